"""Alternates wick and PyTorch on single ops, and prints a table of their best medians."""

import argparse
import json
import subprocess
import sys

import torch
from compare import BUILD, HERE, benchmark_environment, cpu_name, print_header, print_row

WICK = [str(BUILD / "bench" / "wick_bench_ops")]
TORCH = [sys.executable, str(HERE / "torch_ops.py")]
COLUMNS = ["op".rjust(40), "threads", "wick us", "PyTorch us", "ratio"]


def measure(program: list[str], threads: int, seconds: float) -> dict[str, float]:
    command = [*program, "--threads", str(threads), "--seconds", str(seconds)]
    return dict(json.loads(subprocess.check_output(command, env=benchmark_environment())))


def compare(threads: int, options: argparse.Namespace) -> None:
    wick_runs, torch_runs = [], []
    for _ in range(options.rounds):
        wick_runs.append(measure(WICK, threads, options.seconds))
        torch_runs.append(measure([*TORCH, *wick_runs[0]], threads, options.seconds))
    for name in wick_runs[0]:
        ours, theirs = (min(run[name] for run in runs) for runs in (wick_runs, torch_runs))
        times = [f"{ours:.4g}", f"{theirs:.4g}", f"{theirs / ours:.2f}x"]
        print_row([f"`{name}`", str(threads), *times], COLUMNS)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --ops", description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=0.2, help="of each op (default: 0.2)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each program (default: 3)")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    print(f"{cpu_name()}; PyTorch {torch.__version__}")
    print("All is float32. `small` is [16], and so is `leaf`, which requires a gradient.")
    print("`a` and `b` are [2048, 2048], `row` is [2048], and `images` is [16, 64, 56, 56].\n")
    print_header(COLUMNS)
    for threads in options.threads:
        compare(threads, options)


if __name__ == "__main__":
    main()
