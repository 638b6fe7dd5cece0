"""Exporting a model on some shapes, and judging its file on others."""

import numpy as np
import onnxruntime
import pytest
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import wk


def randn(*shape):
    return wk.randn(shape)


def sessions(path):
    """With the runtime's optimiser off, and on."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return open_session(path), onnxruntime.InferenceSession(path, options)


def check(model, path, example, others=(), **options):
    """Exports on one list of shapes, and compares in ONNX Runtime on that and the others."""
    wk.export_onnx(model, [randn(*shape) for shape in example], path, **options)
    proto, both = load_checked(path), sessions(path)
    for shapes in [example, *others]:
        with wk.scope():
            inputs = [randn(*shape) for shape in shapes]
            eager = wk.forward_multi(model, [wk.clone(x) for x in inputs])
            for session in both:
                assert_same_results(session, inputs, eager, what=str(shapes))
    return proto


def assert_file_fails(path, shapes, message):
    for session in sessions(path):
        names = [value.name for value in session.get_inputs()]
        feed = {name: np.ones(shape, "f") for name, shape in zip(names, shapes, strict=True)}
        with pytest.raises(Exception, match=f"ONNXRuntimeError.*{message}"):
            session.run(None, feed)


def operators(proto):
    return [node.op_type for node in proto.graph.node]


def axes(value):
    return [dim.dim_param or dim.dim_value or None for dim in value.type.tensor_type.shape.dim]
