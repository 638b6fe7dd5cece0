"""Alternates wick and PyTorch on every family of ops, forward and backward, and prints each
family's summary and the rows from the worst. A ratio is PyTorch's best time over wick's."""

import argparse
import ctypes
import re
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch_ops
from compare import cpu_name, print_header, print_row
from op_cases import Case, all_cases
from wick_ops import Wick

GOAL = 0.9
BATCH_SECONDS = 2e-4  # of one timing, so that the clock and the call into C do not count
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Row(NamedTuple):
    case: Case
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def wait_until_idle() -> None:
    """A library's threads spin for a while after its work, and would take the other's CPUs."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(5e-3)
        if time.process_time() - used < 5e-4:
            return


def best_seconds(repeat: Callable[[int], object], seconds: float) -> float:
    best, count, end = float("inf"), 1, time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        repeat(count)
        now = time.perf_counter()
        best = min(best, (now - start) / count)
        count = max(1, int(BATCH_SECONDS / best))
        if now >= end:
            return best


def check_results(case: Case, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    """Loosely, since it only has to show that both were given the same work."""
    expected = theirs.detach().double()
    if case.family != "random" and not (ours - expected).norm() <= 0.05 * expected.norm():
        raise RuntimeError("the results differ")


def measure(wick: Wick, case: Case, threads: int, options: argparse.Namespace) -> Row:
    operands = torch_ops.make_operands(case)
    with wick.loaded(case, operands):
        expected, call = torch_ops.prepare(case, operands)
        check_results(case, wick.evaluate(expected.shape), expected)

        def repeat_in_torch(count: int) -> None:
            for _ in range(count):
                call()

        turns: list[Callable[[int], object]] = [wick.repeat, repeat_in_torch]
        times = []
        for repeat in turns * options.rounds:
            if threads > 1:
                wait_until_idle()
            times.append(best_seconds(repeat, options.seconds / options.rounds))
    return Row(case, min(times[::2]), min(times[1::2]))


def print_summary(rows: list[Row]) -> None:
    columns = ["family".rjust(12), "rows", "geomean", "worst", f"below {GOAL}"]
    print_header(columns)
    for family in [*dict.fromkeys(row.case.family for row in rows), "all"]:
        ratios = [row.ratio for row in rows if family in (row.case.family, "all")]
        figures = [f"{statistics.geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x"]
        print_row([family, str(len(ratios)), *figures, str(sum(r < GOAL for r in ratios))], columns)


def print_rows(rows: list[Row], below: float) -> None:
    columns = ["ratio", "wick us", "PyTorch us", "case"]
    print_header(columns)
    for row in sorted((row for row in rows if row.ratio < below), key=lambda row: row.ratio):
        times = [f"{seconds * 1e6:.4g}" for seconds in (row.ours, row.theirs)]
        print_row([f"{row.ratio:.2f}x", *times, row.case.name], columns)


def give_torch_its_best() -> None:
    """wick keeps the memory that it frees. Unless malloc does too, page faults decide the race."""
    ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 32 << 20)
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 1 << 30)
    torch.set_flush_denormal(True)


def shorten_torchs_spinning() -> None:
    """LLVM's and Intel's OpenMP spin for 200 ms, for which each of wick's turns would wait."""
    libraries = ctypes.CDLL(torch._C.__file__)
    if hasattr(libraries, "kmp_set_blocktime"):
        libraries.kmp_set_blocktime(2)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench --ops", description=__doc__)
    parser.add_argument(
        "patterns", nargs="*", metavar="PATTERN", help="such as ^index, or 'sum.*int8.*backward'"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1])
    parser.add_argument("--seconds", type=float, default=0.03, help="of each row in each library")
    parser.add_argument("--rounds", type=int, default=3, help="turns that the libraries take")
    parser.add_argument("--below", type=float, default=float("inf"), help="list only such ratios")
    options = parser.parse_args()
    if options.rounds < 1 or min(options.threads) < 1:
        parser.error("--rounds and --threads must be positive")
    options.cases = [c for c in all_cases() if re.search("|".join(options.patterns), c.name)]
    if not options.cases:
        parser.error("no row's name matches")
    return options


def main() -> None:
    options = parse_options()
    give_torch_its_best()
    shorten_torchs_spinning()
    wick = Wick(options.cases)
    for threads in options.threads:
        torch.set_num_threads(threads)
        wick.set_num_threads(threads)
        rows = []
        for case in options.cases:
            try:
                rows.append(measure(wick, case, threads, options))
            except Exception as failure:
                failure.add_note(f"in {case.name}")
                raise
        print(f"\n{cpu_name()}; PyTorch {torch.__version__}; threads = {threads}\n")
        print_summary(rows)
        print()
        print_rows(rows, options.below)


if __name__ == "__main__":
    main()
