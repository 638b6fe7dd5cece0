"""Times a language model's ONNX file in wick and in ONNX Runtime, with a growing cache."""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from compare import BUILD, benchmark_environment, cpu_name

LONGEST_CALL = 128


def peak_mb() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def input_for(wanted: Any, start: int, end: int) -> Any:
    if "past" in wanted.name:
        return np.zeros((1, wanted.shape[1], 0, wanted.shape[3]), np.float32)
    return np.ones((1, end), np.int64) if "mask" in wanted.name else np.arange(start, end)[None]


def run_onnxruntime(model: str, threads: int, prompt: int, tokens: int) -> dict[str, float]:
    """As programs/decode.c. The memory that Python and the library take at first is left out."""
    before = peak_mb()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options)
    inputs = session.get_inputs()
    fresh = [wanted for wanted in inputs if "past" not in wanted.name]
    pasts = [wanted.name for wanted in inputs if "past" in wanted.name]
    outputs: list[Any] = [None]
    outputs += [input_for(wanted, 0, 0) for wanted in inputs if "past" in wanted.name]
    first = second = time.perf_counter()
    ends = [*range(LONGEST_CALL, prompt, LONGEST_CALL), *range(prompt, prompt + tokens + 1)]
    for start, end in zip([0, *ends], ends, strict=False):
        feeds = {wanted.name: input_for(wanted, start, end) for wanted in fresh}
        outputs = session.run(None, feeds | dict(zip(pasts, outputs[1:], strict=True)))
        if end == prompt:
            second = time.perf_counter()
    rates = {"prompt": prompt / (second - first), "tokens": tokens / (time.perf_counter() - second)}
    return rates | {"mb": peak_mb() - before, "best": int(outputs[0].argmax())}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --decode", description=__doc__)
    parser.add_argument("model", help="a decoder with past_key_values among its inputs")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--prompt", type=int, default=32, help="its length (default: 32)")
    parser.add_argument("--tokens", type=int, default=96, help="after it (default: 96)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--eager", action="store_true", help="call the model, with no plan")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    settings = options.model, options.threads, options.prompt, options.tokens
    if options.peer:
        print(json.dumps(run_onnxruntime(*settings)))
        return
    own_program = [str(BUILD / "bench" / "wick_bench_decode"), *map(str, settings)]
    programs = {
        "wick": own_program + ["--eager"] * options.eager,
        f"ONNX Runtime {onnxruntime.__version__}": [sys.executable, *sys.argv, "--peer"],
    }
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in programs}
    for _ in range(options.rounds):
        for name, command in programs.items():
            output = subprocess.check_output(command, env=benchmark_environment())
            runs[name].append(json.loads(output))
    print(f"{cpu_name()}\n\n| | prompt tokens/s | later tokens/s | peak MB | last token |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, own in runs.items():
        best = [f"{max(run[key] for run in own):.0f}" for key in ("prompt", "tokens", "mb", "best")]
        print(f"| {name} | {' | '.join(best)} |")


if __name__ == "__main__":
    main()
