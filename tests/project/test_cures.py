"""The command line rewords the library's cures, so each text that it looks for must still exist."""

import re

from wick_api import ROOT

FOLDERS = ["libtensor", "io", "data", "trace", "plan", "onnx_format", "onnx_export", "onnx_import"]
FOLDERS += ["quantize", "lora"]


def test_each_reworded_cure_is_in_a_message():
    paths = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.c")]
    sources = "".join(re.sub(r'"\s*\n\s*"', "", path.read_text()) for path in paths)
    cures = re.findall(r'^    \{"((?:[^"\\]|\\.)*)"', (ROOT / "cli/cures.c").read_text(), re.M)
    assert len(cures) > 20
    assert [cure for cure in cures if cure not in sources] == []
