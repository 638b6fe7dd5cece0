"""Alternates wick and PyTorch on each ported model, on one thread, and prints time and memory."""

import argparse
import json
import statistics
import subprocess
import sys
from typing import Any

import torch
from compare import (
    BUILD,
    HERE,
    benchmark_environment,
    cpu_name,
    parse_options,
    print_header,
    print_row,
)
from torch_ported import PORTED

COLUMNS = ["ported model", "wick ms", "PyTorch ms", "ratio", "wick MB", "PyTorch MB"]


def best_runs(name: str, options: argparse.Namespace) -> list[Any]:
    """wick's fastest run, and PyTorch's."""
    commands = [
        [str(BUILD / "bench" / "wick_bench_ported"), name, "time", str(options.seconds)],
        [sys.executable, str(HERE / "torch_ported.py"), name, str(options.seconds)],
    ]
    rounds = [
        [
            json.loads(subprocess.check_output(command, env=benchmark_environment()))
            for command in commands
        ]
        for _ in range(options.rounds)
    ]
    return [min(runs, key=lambda run: run["step_us"]) for runs in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --models", description=__doc__)
    options = parse_options(parser, PORTED)
    print(f"{cpu_name()}; PyTorch {torch.__version__}; one thread")
    print("Memory is the resident peak: all of wick's, and PyTorch's above that of its import.\n")
    print_header(COLUMNS)
    ratios = []
    for name in options.names or PORTED:
        runs = best_runs(name, options)
        ratios.append(runs[1]["step_us"] / runs[0]["step_us"])
        times = [f"{run['step_us'] / 1000:.4g}" for run in runs]
        peaks = [f"{run['peak_mb']:.0f}" for run in runs]
        print_row([name, *times, f"{ratios[-1]:.2f}x", *peaks], COLUMNS)
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
