"""Times the reading of a table against pandas.read_csv, for several ways to write numbers."""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(os.environ.get("WICK_BUILD", Path(__file__).resolve().parents[1] / "build"))
WICK = [str(BUILD / "bench" / "wick_bench_csv")]
PANDAS_PROGRAM = """
import json, re, sys, time, pandas
def peak_mb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
before, start, cpu = peak_mb(), time.perf_counter(), time.process_time()
table = pandas.read_csv(sys.argv[1])
used = {"seconds": time.perf_counter() - start, "cpu": time.process_time() - cpu}
print(json.dumps(used | {"mb": peak_mb() - before, "sum": float(table.abs().sum().sum())}))
"""
PANDAS = [sys.executable, "-c", PANDAS_PROGRAM]
FORMATS = ["%d", "%.4f", "%r", "%.18e"]  # the last two as pandas and numpy.savetxt write
COLUMNS, BLOCK_ROWS = 10, 10_000


def write_table(path: Path, style: str, rows: int) -> None:
    generator = random.Random(0)
    block = "".join(
        ",".join(style % generator.gauss(0, 100) for _ in range(COLUMNS)) + "\n"
        for _ in range(BLOCK_ROWS)
    )
    with path.open("w") as file:
        file.write(",".join(f"x{c}" for c in range(COLUMNS)) + "\n")
        file.writelines([block] * (rows // BLOCK_ROWS))


def compare(path: Path, rounds: int) -> list[str]:
    runs = [
        [json.loads(subprocess.check_output([*program, path])) for program in (WICK, PANDAS)]
        for _ in range(rounds)
    ]
    best = [min(side, key=lambda run: run["seconds"]) for side in zip(*runs, strict=True)]
    if not math.isclose(best[0]["sum"], best[1]["sum"]):
        sys.exit(f"wick and pandas read different numbers: {best}")
    figures = [("seconds", 2), ("cpu", 2), ("mb", 0)]
    return [f"{run[name]:.{places}f}" for name, places in figures for run in best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=FORMATS, help="such as %%.3f")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| numbers | wick s | pandas s | wick CPU s | pandas CPU s | wick MB | pandas MB |")
    print("| ---: " * 7 + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for style in options.formats:
            write_table(path, style, options.rows)
            print(f"| `{style}` | {' | '.join(compare(path, options.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
