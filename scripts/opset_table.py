"""Prints docs/opsets.md, from exporting every op sample at every opset.

usage: PYTHONPATH=tests/support .venv/judges/bin/python scripts/opset_table.py > docs/opsets.md
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import onnx
from versus_onnxruntime import OPSETS
from wick_api import wk

from samples import SAMPLES

HEADER = """# Ops by opset

The lowest opset from which each of the tests' op samples exports, and the operators that it then
becomes at opset 17. A name is a function with some options, and is defined in `samples/`.
Where its samples differ, the table has the latest opset. `scripts/opset_table.py` writes this page.

| Sample | Fixed shapes | Dynamic axes | Operators |
| --- | --- | --- | --- |"""


def lowest_opset(samples: list[Any], path: Path, dynamic: bool) -> str:
    lowest = "never" if samples else ""
    for opset in reversed(OPSETS):
        with wk.scope():
            if not samples or any(sample.export(path, opset, dynamic) for sample in samples):
                break
        lowest = str(opset)
    return lowest


def operators(samples: list[Any], path: Path) -> str:
    found: set[str] = set()
    for sample in samples:
        if not sample.export(path, 17, False):
            found |= {node.op_type for node in onnx.load(path).graph.node}
    return " ".join(sorted(found))


def main() -> None:
    by_name = defaultdict(list)
    for sample in SAMPLES:
        by_name[sample.name].append(sample)
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sample.onnx")
        for name, samples in sorted(by_name.items()):
            fixed = lowest_opset(samples, path, False)
            dynamic = lowest_opset([s for s in samples if s.has_dynamic_axes], path, True)
            print(f"| {name} | {fixed} | {dynamic} | {operators(samples, path)} |")


if __name__ == "__main__":
    main()
