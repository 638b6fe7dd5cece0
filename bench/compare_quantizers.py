"""Quantizes models with wick and with ONNX Runtime, and prints a table of each file's error and
time in ONNX Runtime."""

import argparse
import logging
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision
from compare_inference import FOLDER, WICK, Arrays, export
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from safetensors.numpy import save_file
from safetensors.torch import load_file

SAMPLES = 16  # to calibrate on; as many others measure the error


def pictures() -> torch.Tensor:
    """Noise at several scales, which has the spectrum of a photograph."""
    layers = [torch.randn(2 * SAMPLES, 3, size, size) for size in (3, 7, 14, 56)]
    resized = [torch.nn.functional.interpolate(x, 224, mode="bilinear") for x in layers]
    return torch.stack(resized).sum(0) * 0.75


def classifier(name: str, path: Path) -> Arrays:
    """Only ResNet-18 is trained. The others get real statistics, so that the signal survives."""
    model, images = getattr(torchvision.models, name)(), pictures()
    if name == "resnet18":
        weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
        model.load_state_dict(load_file(weights))
    else:
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1
        with torch.no_grad():
            model(images[:8])
    export(model, path, {"image": images[:1]}, ["logits"])
    return {"image": images.numpy()}


def minilm(_: str, path: Path) -> Arrays:
    source = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    subprocess.run([WICK, "convert", source, path, "--opset", "13"], check=True)
    ids = np.random.default_rng(0).integers(2000, 12000, (2 * SAMPLES, 96))
    ids[:, 0], ids[:, -1] = 101, 102
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


MODELS: dict[str, tuple[Callable[[str, Path], Arrays], list[str]]] = {
    "resnet18": (classifier, ["int8"]),
    "mobilenet_v2": (classifier, ["int8"]),
    "efficientnet_b0": (classifier, ["int8"]),
    "minilm": (minilm, ["int8", "int8-dynamic"]),
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Arrays]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Arrays | None:
        return next(self.feeds, None)


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options)


def best_times(paths: list[Path], feed: Arrays, seconds: float) -> list[float]:
    """Alternates the files, and gives each one's least time in milliseconds."""
    sessions = [open_session(path) for path in paths]
    best, end = [np.inf] * len(paths), time.perf_counter() + seconds
    while time.perf_counter() < end:
        for index, session in enumerate(sessions):
            start = time.perf_counter()
            session.run(None, feed)
            best[index] = min(best[index], 1000 * (time.perf_counter() - start))
    return best


def outputs_of(path: Path, feeds: list[Arrays]) -> np.ndarray:
    session = open_session(path)
    return np.concatenate([session.run(None, feed)[0] for feed in feeds])


def compare(name: str, seconds: float) -> None:
    make, formats = MODELS[name]
    original, ours, theirs = (FOLDER / f"{name}_{who}.onnx" for who in ("float", "wick", "ort"))
    data, data_path = make(name, original), FOLDER / f"{name}_calibration.safetensors"
    save_file({key: x[:SAMPLES] for key, x in data.items()}, data_path)
    feeds = [{key: x[i : i + 1] for key, x in data.items()} for i in range(2 * SAMPLES)]
    exact = outputs_of(original, feeds[SAMPLES:])
    for to in formats:
        command = [WICK, "quantize", str(original), str(ours), "--to", to, "--quiet"]
        subprocess.run([*command, "--data", data_path], check=True, stdout=subprocess.DEVNULL)
        if to == "int8":
            samples, unsigned = Samples(feeds[:SAMPLES]), quantization.QuantType.QUInt8
            quantization.quantize_static(
                original, theirs, samples, per_channel=True, activation_type=unsigned
            )
        else:
            quantization.quantize_dynamic(original, theirs, per_channel=True)
        errors = [
            np.linalg.norm(outputs_of(path, feeds[SAMPLES:]) - exact) / np.linalg.norm(exact)
            for path in (ours, theirs)
        ]
        times = best_times([ours, theirs], feeds[0], seconds)
        cells = [f"{e:.1%}" for e in errors] + [f"{t:.2f}" for t in times]
        print(f"| {name} | {to} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--seconds", type=float, default=3)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    FOLDER.mkdir(parents=True, exist_ok=True)
    print("| model | format | error: wick | ONNX Runtime | ms: wick's file | ONNX Runtime's |")
    print("| --- " * 6 + "|")
    for name in arguments.models:
        torch.manual_seed(0)
        compare(name, arguments.seconds)


if __name__ == "__main__":
    main()
