"""Times the training step on one and two threads, on two CPUs that busy processes share."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator

import torch
from compare import WICK, benchmark_environment, cpu_name, parse_options, print_header, print_row
from torch_bench import time_calls
from torch_workloads import WORKLOADS, Trainer

COLUMNS = ["workload", "neighbours", "wick ms, 1", "wick ms, 2", "wick 2/1"]
COLUMNS += ["PyTorch ms, 1", "PyTorch ms, 2", "PyTorch 2/1"]
SPIN_WHILE_PARENT_LIVES = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(10**5))"


@contextlib.contextmanager
def busy_neighbours(count: int) -> Iterator[None]:
    command = [sys.executable, "-c", SPIN_WHILE_PARENT_LIVES]
    neighbours = [subprocess.Popen(command) for _ in range(count)]
    try:
        yield
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()


def wick_timer(name: str, seconds: float) -> Callable[[int], float]:
    def mean_ms(threads: int) -> float:
        command = [*WICK, name, "--threads", str(threads), "--seconds", str(seconds), "--mean", "1"]
        line = subprocess.check_output(command, env=benchmark_environment())
        return float(json.loads(line)["step_us"]) / 1000

    return mean_ms


def torch_timer(name: str, seconds: float) -> Callable[[int], float]:
    work = WORKLOADS[name]
    trainer = Trainer(work, None, channels_last=len(work.input) == 4)

    def mean_ms(threads: int) -> float:
        torch.set_num_threads(threads)
        return statistics.mean(time_calls(trainer.step, seconds)) * 1000

    return mean_ms


def one_and_two_threads(mean_ms: Callable[[int], float], rounds: int) -> list[str]:
    """No round is left out, since the stalls are what is measured."""
    times = [(mean_ms(1), mean_ms(2)) for _ in range(rounds)]
    one, two = map(statistics.mean, zip(*times, strict=True))
    return [f"{one:.4g}", f"{two:.4g}", f"{two / one:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --busy", description=__doc__)
    options = parse_options(parser, WORKLOADS, seconds=1)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    torch.set_flush_denormal(True)
    print(f"{cpu_name()}; PyTorch {torch.__version__}; mean step times on 1 and 2 threads\n")
    print_header(COLUMNS)
    for name in options.names or ["mlp", "cnn", "gru", "gpt"]:
        timers = [timer(name, options.seconds) for timer in (wick_timer, torch_timer)]
        for count in range(3):
            with busy_neighbours(count):
                ours, theirs = (one_and_two_threads(timer, options.rounds) for timer in timers)
            print_row([name, str(count), *ours, *theirs], COLUMNS)


if __name__ == "__main__":
    main()
