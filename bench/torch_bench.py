"""Times a workload in PyTorch at its best, and prints a line of JSON like wick_bench's."""

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch_workloads import WORKLOADS, Trainer

WARM_UP_STEPS = 3
FEWEST_STEPS = 3


def peak_resident_mb() -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def time_calls(call: Callable[[], object], seconds: float) -> list[float]:
    for _ in range(WARM_UP_STEPS):
        call()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < FEWEST_STEPS or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return times


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    return statistics.median(time_calls(call, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=WORKLOADS)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--batch", type=int)
    parser.add_argument("--extra", type=int, default=0)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # which is not float32
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)

    work = WORKLOADS[options.name]
    work.optimizer([torch.zeros(1)])  # the first optimizer imports much more of PyTorch
    imported_mb = peak_resident_mb()
    trainer = Trainer(work, options.batch, options.extra, device=options.device)
    step = median_seconds(trainer.step, options.seconds)
    peak_mb = peak_resident_mb() - imported_mb
    if options.device.startswith("cuda"):
        peak_mb = torch.cuda.max_memory_allocated(options.device) / 1e6
    if len(work.input) == 4:
        trainer = Trainer(
            work, options.batch, options.extra, channels_last=True, device=options.device
        )
        step = min(step, median_seconds(trainer.step, options.seconds))
    result = {"workload": options.name, "threads": options.threads, "step_us": step * 1e6}
    print(json.dumps(result | {"peak_mb": peak_mb, "version": torch.__version__}))


if __name__ == "__main__":
    main()
