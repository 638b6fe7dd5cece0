"""Times Python expressions in PyTorch, and prints a line of JSON like wick_bench_ops's."""

import argparse
import json
import timeit

import torch
from torch_bench import median_seconds

SIDE = 2048
SMALL_REPEATS = 1000


def operands() -> dict[str, object]:
    """Those of programs/ops.c."""
    return {
        "small": torch.randn(16),
        "leaf": torch.randn(16, requires_grad=True),
        "a": torch.randn(SIDE, SIDE),
        "b": torch.randn(SIDE, SIDE),
        "row": torch.randn(SIDE),
        "images": torch.randn(16, 64, 56, 56),
        "gelu": torch.nn.functional.gelu,
    }


def microseconds(expression: str, names: dict[str, object], seconds: float) -> float:
    timer = timeit.Timer(expression, globals=names)
    repeats = SMALL_REPEATS if "small" in expression else 1
    return float(median_seconds(lambda: timer.timeit(repeats), seconds)) * 1e6 / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("expressions", nargs="+")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    names = operands()
    print(json.dumps({e: microseconds(e, names, options.seconds) for e in options.expressions}))


if __name__ == "__main__":
    main()
