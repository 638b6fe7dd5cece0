"""Judging an exported file: the onnx checker, and then ONNX Runtime against wick's eager result."""

import numpy as np
import onnx
import onnxruntime
from wick_api import to_numpy

OPSETS = range(7, 28)
HIGHEST_RUNNABLE_OPSET = 26

onnxruntime.set_default_logger_severity(4)


def load_checked(path):
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def open_session(path, optimized=False):
    """With its optimiser off unless asked, so that it runs the nodes that were written."""
    options = onnxruntime.SessionOptions()
    if not optimized:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def run_session(session, inputs):
    names = [value.name for value in session.get_inputs()]
    return session.run(None, {name: to_numpy(x) for name, x in zip(names, inputs, strict=True)})


def assert_same_results(session, inputs, eager, *, values=True, tolerance=1e-4, what=""):
    for actual, tensor in zip(run_session(session, inputs), eager, strict=True):
        expected = to_numpy(tensor)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
        if values and expected.dtype.kind == "f":
            np.testing.assert_allclose(
                actual, expected, rtol=tolerance, atol=tolerance, err_msg=what
            )
        elif values:
            np.testing.assert_array_equal(actual, expected, err_msg=what)
