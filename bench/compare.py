"""Alternates wick and PyTorch on each workload, and prints a table of their best medians."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

import torch
from torch_workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("WICK_BUILD", HERE.parent / "build"))
WICK = [str(BUILD / "bench" / "wick_bench")]
TORCH = [sys.executable, str(HERE / "torch_bench.py")]
COLUMNS = ["workload", "threads", "wick ms", "PyTorch ms", "ratio"]
COLUMNS += ["wick of peak", "wick MB", "PyTorch MB"]


def benchmark_environment() -> dict[str, str]:
    """Without the settings that hold OpenBLAS to an older CPU. PyTorch follows WICK_ISA=avx2."""
    slowing = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}
    environment = {name: value for name, value in os.environ.items() if name not in slowing}
    if environment.get("WICK_ISA") == "avx2":
        environment["ATEN_CPU_CAPABILITY"] = "avx2"
        environment["ONEDNN_MAX_CPU_ISA"] = environment["MKL_ENABLE_INSTRUCTIONS"] = "AVX2"
        environment["OPENBLAS_CORETYPE"] = "Haswell"
    return environment


def measure(program: list[str], name: str, threads: int, options: argparse.Namespace) -> Any:
    command = [*program, name, "--threads", str(threads), "--seconds", str(options.seconds)]
    batch = options.batch
    if options.batch_times and name in WORKLOADS:
        batch = options.batch_times * WORKLOADS[name].input[0]
    command += ["--batch", str(batch)] if batch else []
    command += ["--extra", str(options.extra)] if options.extra else []
    command += ["--eager"] if program is WICK and getattr(options, "eager", False) else []
    return json.loads(subprocess.check_output(command, env=benchmark_environment()))


def cpu_name() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else platform.machine()


def openblas_kernel() -> str:
    """What OpenBLAS says that it chose, as wick_bench loads it."""
    environment = benchmark_environment() | {"OPENBLAS_VERBOSE": "2"}
    usage = subprocess.run(WICK, env=environment, capture_output=True, text=True, check=False)
    found = re.search(r"Core: (\w+)", usage.stdout + usage.stderr)
    return found[1] if found else "none"


def print_row(cells: list[str], columns: list[str] = COLUMNS) -> None:
    padded = (cell.rjust(max(len(title), 8)) for cell, title in zip(cells, columns, strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)


def print_header(columns: list[str]) -> None:
    print_row(columns, columns)
    print_row(["---:"] * len(columns), columns)


def compare(name: str, threads: int, peak: float, options: argparse.Namespace) -> list[str]:
    rounds = [
        [measure(program, name, threads, options) for program in (WICK, TORCH)]
        for _ in range(options.rounds)
    ]
    ours, theirs = (min(runs, key=lambda run: run["step_us"]) for runs in zip(*rounds, strict=True))
    return [
        name,
        str(threads),
        f"{ours['step_us'] / 1000:.4g}",
        f"{theirs['step_us'] / 1000:.4g}",
        f"{theirs['step_us'] / ours['step_us']:.2f}x",
        f"{ours['gflops'] / peak:.0%}",
        f"{ours['peak_mb']:.0f}",
        f"{theirs['peak_mb']:.0f}",
    ]


def parse_options(
    parser: argparse.ArgumentParser, known: Collection[str], seconds: float = 2
) -> argparse.Namespace:
    """Adds what the comparisons share: names among those known, the seconds and the rounds."""
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    parser.add_argument(
        "--seconds", type=float, default=seconds, help="of each run (default: %(default)s)"
    )
    parser.add_argument("--rounds", type=int, default=3, help="runs of each program (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no model {', '.join(unknown)}")
    if options.rounds < 1:
        parser.error("--rounds must be positive")
    return options


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--batch", type=int, help="another batch size")
    parser.add_argument("--batch-times", type=int, help="a multiple of each workload's batch size")
    parser.add_argument("--extra", type=int, help="added to each hidden width and image side")
    parser.add_argument("--eager", action="store_true", help="time wick's plain loop, not a plan")
    options = parse_options(parser, WORKLOADS)
    peaks = {threads: measure(WICK, "peak", threads, options) for threads in options.threads}
    print(f"{cpu_name()}; PyTorch {torch.__version__}; OpenBLAS kernel {openblas_kernel()}")
    for threads, peak in peaks.items():
        print(f"FMA peak with {peak['isa']}, threads = {threads}: {peak['gflops']:.0f} GFLOP/s")
    print("Memory is the resident peak: all of wick's, and PyTorch's above that of its import.\n")
    print_header(COLUMNS)
    for name in options.names or WORKLOADS:
        for threads, peak in peaks.items():
            print_row(compare(name, threads, peak["gflops"], options))


if __name__ == "__main__":
    main()
