"""Judging an exported file: the onnx checker, and then ONNX Runtime against wick's eager result."""

import functools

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
    # Without VNNI, its 8-bit products saturate unless its optimiser is told to take care.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


@functools.cache
def definition(domain, operator, opset):
    """The version that an opset has of an operator. The body of a function follows the opset."""
    if domain or not onnx.defs.has(operator, opset):
        return opset
    schema = onnx.defs.get_schema(operator, opset)
    is_function = schema.has_function or schema.has_context_dependent_function
    return opset if is_function else schema.since_version


def operators_in(graph):
    for node in graph.node:
        yield node.domain, node.op_type
        for attribute in node.attribute:
            if attribute.type == attribute.GRAPH:
                yield from operators_in(attribute.g)


def meaning(model):
    """Equal for files of different opsets that a runtime must treat alike: they have the same
    graph, and none of its operators has changed in between. So only one of them need be run."""
    opset = next((opset.version for opset in model.opset_import if not opset.domain), 0)
    versions = {name: definition(*name, opset) for name in set(operators_in(model.graph))}
    functions = [function.SerializeToString() for function in model.functions]
    return model.graph.SerializeToString(), frozenset(versions.items()), *functions


def run_session(session, inputs):
    names = [value.name for value in session.get_inputs()]
    return session.run(None, {name: to_numpy(x) for name, x in zip(names, inputs, strict=True)})


def assert_same_results(session, inputs, eager, *, values=True, tolerance=1e-4, what=""):
    for actual, tensor in zip(run_session(session, inputs), eager, strict=True):
        expected = to_numpy(tensor)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
        if not values or actual.tobytes() == expected.tobytes():
            continue
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(
                actual, expected, rtol=tolerance, atol=tolerance, err_msg=what
            )
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=what)
