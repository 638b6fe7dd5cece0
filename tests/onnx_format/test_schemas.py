"""The table of schemas against the onnx package."""

import importlib.util
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "onnx_schemas.py"


def test_the_table_is_current():
    spec = importlib.util.spec_from_file_location("onnx_schemas", SCRIPT)
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    assert script.TABLE.read_text() == script.table()
