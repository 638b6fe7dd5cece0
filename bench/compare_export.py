"""Times the export of ResNet-18 against PyTorch's, and that of ever longer chains of nodes."""

import argparse
import io
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

import torch
from compare import BUILD, benchmark_environment, cpu_name, print_header, print_row
from torch_bench import median_seconds
from torch_workloads import WORKLOADS

WICK = str(BUILD / "bench" / "wick_bench_export")
RESNET_COLUMNS = ["ResNet-18 to", "wick ms", "PyTorch ms", "ratio"]
CHAIN_COLUMNS = ["nodes", "fixed ms", "us a node", "dynamic ms", "us a node"]


def wick_seconds(*arguments: object) -> float:
    output = subprocess.check_output([WICK, *map(str, arguments)], env=benchmark_environment())
    return float(json.loads(output)["export_us"]) / 1e6


def torch_seconds(path: Path | None, seconds: float) -> float:
    work = WORKLOADS["resnet18"]
    model, example = work.model(0).eval(), (torch.randn(1, *work.input[1:]),)

    def export() -> None:
        torch.onnx.export(model, example, path or io.BytesIO(), opset_version=17, dynamo=False)

    with warnings.catch_warnings(action="ignore"):
        return float(median_seconds(export, seconds))


def compare_resnet(path: Path | None, options: argparse.Namespace) -> list[str]:
    arguments = ["resnet18", "--seconds", options.seconds, *(["--out", path] if path else [])]
    rounds = [
        (wick_seconds(*arguments), torch_seconds(path, options.seconds))
        for _ in range(options.rounds)
    ]
    ours, theirs = map(min, zip(*rounds, strict=True))
    times = [f"{ours * 1000:.1f}", f"{theirs * 1000:.1f}", f"{theirs / ours:.2f}x"]
    return ["a file" if path else "memory", *times]


def time_chain(nodes: int, rounds: int) -> list[str]:
    cells = [str(nodes)]
    for inputs in "x", "x[batch, _]":
        arguments = ["chain", "--nodes", nodes, "--inputs", inputs]
        best = min(wick_seconds(*arguments) for _ in range(rounds))
        cells += [f"{best * 1000:.1f}", f"{best * 1e6 / nodes:.1f}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --export", description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seconds", type=float, default=1, help="of each run (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each program (default: 3)")
    options = parser.parse_args()
    if min(options.rounds, options.seconds, *options.nodes) <= 0:
        parser.error("every number must be positive")
    print(f"{cpu_name()}; PyTorch {torch.__version__}, with dynamo=False")
    print("ResNet-18 has fixed shapes. wick syncs its file to the disk, and PyTorch does not.\n")
    print_header(RESNET_COLUMNS)
    with tempfile.TemporaryDirectory() as folder:
        for path in None, Path(folder, "resnet18.onnx"):
            print_row(compare_resnet(path, options), RESNET_COLUMNS)
    print()
    print_header(CHAIN_COLUMNS)
    for nodes in options.nodes:
        print_row(time_chain(nodes, options.rounds), CHAIN_COLUMNS)


if __name__ == "__main__":
    main()
