"""Alternates wick on a Vulkan device and PyTorch on CUDA, and prints their best median steps."""

import argparse
import json
import subprocess
import sys
from typing import Any

import torch
from compare import BUILD, TORCH, WICK, parse_options, print_header, print_row
from torch_workloads import WORKLOADS

COLUMNS = ["workload", "eager ms", "plan ms", "PyTorch ms", "eager ratio", "plan ratio"]
COLUMNS += ["GFLOP/s", "wick MB", "PyTorch MB"]


def measure(program: list[str], name: str, more: list[str], options: argparse.Namespace) -> Any:
    command = [*program, name, "--seconds", str(options.seconds), *more]
    command += ["--batch", str(options.batch)] if options.batch else []
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed")
    return json.loads(done.stdout)


def compare(name: str, options: argparse.Namespace) -> list[str]:
    on_device = ["--device", options.on, "--no-fallback"]
    ways = [(WICK, [*on_device, "--eager"]), (WICK, on_device), (TORCH, ["--device", options.peer])]
    rounds = [
        [measure(program, name, more, options) for program, more in ways]
        for _ in range(options.rounds)
    ]
    eager, plan, theirs = (
        min(runs, key=lambda run: run["step_us"]) for runs in zip(*rounds, strict=True)
    )
    return [
        name,
        *(f"{run['step_us'] / 1000:.4g}" for run in (eager, plan, theirs)),
        *(f"{theirs['step_us'] / run['step_us']:.2f}x" for run in (eager, plan)),
        f"{plan['gflops']:.0f}",
        f"{plan['device_mb']:.0f}",
        f"{theirs['peak_mb']:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --device", description=__doc__)
    parser.add_argument("--on", default="vulkan", help="wick's device (default: the first GPU)")
    parser.add_argument("--peer", default="cuda", help="PyTorch's device (default: cuda)")
    parser.add_argument("--batch", type=int, help="another batch size")
    options = parse_options(parser, WORKLOADS)
    on_cuda = options.peer.startswith("cuda")
    if on_cuda and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device; name another with --peer, such as cpu")
    subprocess.run([BUILD / "wick", "devices"], check=True)
    peer = torch.cuda.get_device_name(options.peer) if on_cuda else options.peer
    print(f"wick on {options.on}; PyTorch {torch.__version__} on {peer}, with TF32 off")
    print("Each step reads its loss. Memory is the peak of what tensors take on the device.\n")
    print_header(COLUMNS)
    for name in options.names or WORKLOADS:
        print_row(compare(name, options), COLUMNS)


if __name__ == "__main__":
    main()
