"""Times a workload on one rank and on two, of one thread each, beside DistributedDataParallel."""

import argparse
import json
import subprocess
import tempfile
from typing import Any

import torch
from compare import WICK, benchmark_environment, cpu_name
from torch_bench import median_seconds
from torch_workloads import WORKLOADS, Trainer

MPIRUN = ["mpirun", "--oversubscribe", "--allow-run-as-root", "--bind-to", "none"]


def wick_step_seconds(name: str, ranks: int) -> float:
    program = [f"{WICK[0]}_mpi", name, "--threads", "1", "--seconds", "0", "--steps", "5"]
    lines = subprocess.check_output(
        [*MPIRUN, "-n", str(ranks), *program], env=benchmark_environment()
    )
    return max(float(json.loads(line)["step_us"]) for line in lines.splitlines()) / 1e6


def run_torch_rank(rank: int, name: str, ranks: int, store: str, results: Any) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=ranks)
    work = WORKLOADS[name]
    trainer = Trainer(work, None, channels_last=len(work.input) == 4)
    trainer.model = torch.nn.parallel.DistributedDataParallel(trainer.model)
    results.put(median_seconds(trainer.step, 0))
    torch.distributed.destroy_process_group()


def torch_step_seconds(name: str, ranks: int) -> float:
    results = torch.multiprocessing.get_context("spawn").SimpleQueue()
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(
            run_torch_rank, (name, ranks, f"{folder}/store", results), ranks
        )
    return max(float(results.get()) for _ in range(ranks))


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --mpi", description=__doc__)
    parser.add_argument("name", nargs="?", choices=WORKLOADS, default="resnet18")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    programs = {"wick": wick_step_seconds, "PyTorch": torch_step_seconds}
    rounds = [
        {(label, n): time(options.name, n) for n in (1, 2) for label, time in programs.items()}
        for _ in range(options.rounds)
    ]
    print(f"{cpu_name()}; {options.name}\n\n| | 1 rank, ms | 2 ranks, ms | throughput |")
    print("| --- | ---: | ---: | ---: |")
    for label in programs:
        one, two = (min(times[label, n] for times in rounds) for n in (1, 2))
        print(f"| {label} | {one * 1000:.0f} | {two * 1000:.0f} | {2 * one / two:.2f}x |")


if __name__ == "__main__":
    main()
