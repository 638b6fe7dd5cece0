"""Running the wick program as a user does."""

import subprocess

import onnx
from versus_onnxruntime import open_session
from wick_api import BUILD

WICK = BUILD / "wick"


def wick(line, *more, status=0, **options):
    """Runs `wick` with the words of `line` and then `more`, and checks its exit status."""
    result = subprocess.run(
        [WICK, *line.split(), *more], capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == status, result.stderr
    assert status == 0 or result.stderr
    return result


def onnxruntime_outputs(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    return open_session(path, optimized=True).run(None, inputs)


def declared(path):
    """The axes of each input and output."""
    graph = onnx.load(path).graph
    weights = {tensor.name for tensor in graph.initializer}
    return {
        value.name: [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in [*graph.input, *graph.output]
        if value.name not in weights
    }


def metadata(path):
    return {entry.key: entry.value for entry in onnx.load(path).metadata_props}
