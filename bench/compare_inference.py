"""Alternates a plan and ONNX Runtime on each model, and prints a table of their best medians."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import torchvision
from compare import BUILD, benchmark_environment, cpu_name, parse_options
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from safetensors.numpy import load_file, save_file

Arrays = dict[str, Any]
WICK = str(BUILD / "wick")
FOLDER = BUILD / "bench" / "models"
OTHER_CLASSIFIERS = [
    "resnet50",
    "resnext50_32x4d",
    "regnet_y_400mf",
    "efficientnet_b0",
    "mobilenet_v3_small",
    "mnasnet1_0",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "densenet121",
    "googlenet",
    "alexnet",
    "vgg11",
    "convnext_tiny",
    "vit_b_32",
    "swin_t",
]
COLUMNS = ["model             ", "threads", "wick us", "ONNX Runtime us", "ratio", "target"]


def export(model: torch.nn.Module, path: Path, inputs: Arrays, outputs: list[str]) -> Arrays:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=17,
            dynamo=False,
        )
    return {name: x.numpy() for name, x in inputs.items()}


def export_classifier(model: torch.nn.Module, path: Path) -> Arrays:
    """The batch norms get real statistics, without which the signal would die out."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        model(torch.randn(2, 3, 224, 224))
    return export(model, path, {"image": torch.randn(1, 3, 224, 224)}, ["logits"])


def classifier(name: str) -> Callable[[Path], Arrays]:
    options = {"init_weights": False, "aux_logits": False} if name == "googlenet" else {}
    return lambda path: export_classifier(torchvision.models.get_model(name, **options), path)


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: list[Arrays]) -> None:
        self.batches = iter(batches)

    def get_next(self) -> Arrays | None:
        return next(self.batches, None)


def export_quantized(model: torch.nn.Module, path: Path) -> Arrays:
    """As ONNX Runtime's quantizer writes it for x86: QDQ, unsigned data, weights by channel."""
    with tempfile.TemporaryDirectory() as folder:
        inputs = export_classifier(model, Path(folder, "float.onnx"))
        quantization.quantize_static(
            Path(folder, "float.onnx"),
            path,
            Calibration([inputs]),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
    return inputs


def fetch_minilm(path: Path, name: str = "model", length: int = 64) -> Arrays:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}.onnx"), path)
    tokens = torch.randint(1000, 30000, (1, length)).numpy()
    return {
        "input_ids": tokens,
        "attention_mask": np.ones_like(tokens),
        "token_type_ids": np.zeros_like(tokens),
    }


class StreamingLstm(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(1, 32)
        self.head = torch.nn.Linear(32, 1)

    def forward(
        self, x: torch.Tensor, h: torch.Tensor, c: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        y, (h, c) = self.lstm(x, (h, c))
        return self.head(y), h, c


def export_lstm(path: Path) -> Arrays:
    inputs = {"x": torch.randn(64, 1, 1), "h": torch.randn(1, 1, 32), "c": torch.randn(1, 1, 32)}
    return export(StreamingLstm(), path, inputs, ["y", "next_h", "next_c"])


# What writes the file and returns its inputs, the threads, and the target.
MODELS: dict[str, tuple[Callable[[Path], Arrays], int, float]] = {
    "resnet18": (classifier("resnet18"), 2, 1.6),
    "mobilenet_v2": (classifier("mobilenet_v2"), 2, 1.5),
    **{name: (classifier(name), 2, 1.25) for name in OTHER_CLASSIFIERS},
    "minilm": (fetch_minilm, 2, 1.5),
    "lstm": (export_lstm, 1, 3),
    "resnet18_int8": (lambda path: export_quantized(torchvision.models.resnet18(), path), 1, 1),
    "mobilenet_int8": (
        lambda path: export_quantized(torchvision.models.mobilenet_v2(), path),
        1,
        1,
    ),
    "minilm_int8": (lambda path: fetch_minilm(path, "model_quantized", 96), 1, 1),
}


def files_of(name: str) -> tuple[Path, Path]:
    """The model and its inputs, which are made on first use."""
    model, inputs = FOLDER / f"{name}.onnx", FOLDER / f"{name}.safetensors"
    if not inputs.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        save_file(MODELS[name][0](model), inputs)
    return model, inputs


def open_session(model: Path, threads: int, level: str = "ORT_ENABLE_ALL") -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.log_severity_level = 3
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def run_wick(model: Path, inputs: Path, threads: int, seconds: float) -> float:
    command = [WICK, "bench", str(model), "--inputs", str(inputs)]
    command += ["--threads", str(threads), "--seconds", str(seconds)]
    return float(
        json.loads(subprocess.check_output(command, env=benchmark_environment()))["run_us"]
    )


def run_onnxruntime(model: Path, inputs: Path, threads: int, seconds: float) -> float:
    """Its buffers are bound once, as a plan's are. The session ends here, and its threads too."""
    session = open_session(model, threads)
    feeds = load_file(inputs)
    binding = session.io_binding()
    for name, x in feeds.items():
        binding.bind_cpu_input(name, x)
    outputs = [onnxruntime.OrtValue.ortvalue_from_numpy(y) for y in session.run(None, feeds)]
    for output, value in zip(session.get_outputs(), outputs, strict=True):
        binding.bind_ortvalue_output(output.name, value)
    times: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(times) < 4:
        session.run_with_iobinding(binding)
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:]) * 1e6


def check_outputs(model: Path, inputs: Path, threads: int) -> None:
    """In a quantized model one tie changes later values by whole levels. So wick may be as far from
    ONNX Runtime as that is from itself without its optimisations."""
    session = open_session(model, threads)
    plain = open_session(model, threads, "ORT_DISABLE_ALL").run(None, load_file(inputs))
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/outputs.safetensors"
        command = [WICK, "run", str(model), "--inputs", str(inputs), "--outputs", path]
        subprocess.check_call([*command, "--plan", "--threads", str(threads)])
        ours = load_file(path)
    theirs = session.run(None, load_file(inputs))
    for output, expected, other in zip(session.get_outputs(), theirs, plain, strict=True):
        margin = max(2e-4 * np.abs(expected).max(), 1.5 * np.abs(expected - other).max())
        np.testing.assert_allclose(ours[output.name], expected, 0, margin, err_msg=model.name)


def print_row(cells: list[str]) -> None:
    padded = (cell.rjust(len(title)) for cell, title in zip(cells, COLUMNS, strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)


def compare(name: str, threads: int, options: argparse.Namespace) -> list[str]:
    model, inputs = files_of(name)
    check_outputs(model, inputs, threads)
    rounds = [
        [run(model, inputs, threads, options.seconds) for run in (run_wick, run_onnxruntime)]
        for _ in range(options.rounds)
    ]
    ours, theirs = (min(times) for times in zip(*rounds, strict=True))
    _, target_threads, target = MODELS[name]
    cells = [name, str(threads), f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}x"]
    return [*cells, f"{target:g}x" if threads == target_threads else ""]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --inference", description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", help="default: those of each target")
    options = parse_options(parser, MODELS)
    print(f"{cpu_name()}; ONNX Runtime {onnxruntime.__version__}\n")
    print_row(COLUMNS)
    print_row(["---:"] * len(COLUMNS))
    for name in options.names or MODELS:
        for threads in options.threads or [MODELS[name][1]]:
            print_row(compare(name, threads, options))


if __name__ == "__main__":
    main()
