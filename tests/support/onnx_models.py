"""Small ONNX models for the importer's tests, and running them in wick and in ONNX Runtime."""

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from versus_onnxruntime import open_session
from wick_api import from_numpy, to_numpy, wk

FLOAT = onnx.TensorProto.FLOAT

# Options that make an export write an imported module through wick's ops, and copy no node.
TRACED = {"rewritten_operators": "*"}


def node(op_type, inputs, outputs, **attributes):
    """Inputs and outputs are names with commas between them."""
    names = [
        [name.strip() for name in text.split(",")] if text else [] for text in (inputs, outputs)
    ]
    return helper.make_node(op_type, *names, **attributes)


def declare(values):
    """Each name maps to a float32 shape, or to a pair of an element type and a shape."""
    pairs = {name: v if isinstance(v, tuple) else (FLOAT, v) for name, v in values.items()}
    return [helper.make_tensor_value_info(name, *pair) for name, pair in pairs.items()]


def graph(nodes, inputs, outputs, initializers=None):
    tensors = [
        numpy_helper.from_array(np.asarray(v), name) for name, v in (initializers or {}).items()
    ]
    return helper.make_graph(nodes, "graph", declare(inputs), declare(outputs), tensors)


def model(nodes, inputs, outputs, initializers=None, opset=17, functions=()):
    opsets = [helper.make_opsetid("", opset)] + [helper.make_opsetid("local", 1)] * bool(functions)
    return helper.make_model(
        graph(nodes, inputs, outputs, initializers),
        opset_imports=opsets,
        ir_version=10,
        functions=functions,
    )


def lone_node(domain, op_type, x, *constants, outputs="y", **attributes):
    """A model of the input `x`. A constant that is None is left out, as is an unnamed output."""
    given = {f"c{i}": value for i, value in enumerate(constants) if value is not None}
    names = ["x"] + [f"c{i}" if f"c{i}" in given else "" for i in range(len(constants))]
    inputs = {"x": (helper.np_dtype_to_tensor_dtype(x.dtype), list(x.shape))}
    nodes = [node(op_type, ",".join(names), outputs, domain=domain, **attributes)]
    proto = model(nodes, inputs, {}, given, opset=14)
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split(",") if name)
    if domain:
        proto.opset_import.add(domain=domain, version=1)
    return proto


def parse(text, opset=17, **weights):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "other" : 3]>'
    proto = onnx.parser.parse_model(f"{header} g {text}")
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), name) for name, v in weights.items()
    )
    for index, node in enumerate(proto.graph.node):
        node.name = f"node {index}"
        if not node.domain:
            node.ClearField("domain")
    return proto


def load(proto, **options):
    """Imports a model, or its bytes."""
    data = proto if isinstance(proto, bytes) else proto.SerializeToString()
    return wk.import_onnx_from_memory(np.frombuffer(data + b"\0", np.uint8), len(data), **options)


def run(module, *arrays):
    return [to_numpy(y) for y in wk.forward_multi(module, [from_numpy(x) for x in arrays])]


def input_gradient(module, x, *others, slopes):
    """The first output, and the gradient of its sum, weighted by `slopes`, for the first input."""
    leaf = from_numpy(x, requires_grad=True)
    y = wk.forward_multi(module, [leaf, *map(from_numpy, others)])[0]
    wk.backward(wk.sum(wk.mul(y, from_numpy(slopes)), (), False))
    return to_numpy(y), to_numpy(wk.grad(leaf))


def run_onnxruntime(source, *arrays):
    session = open_session(
        source.SerializeToString() if isinstance(source, onnx.ModelProto) else str(source)
    )
    return session.run(
        None,
        {value.name: np.asarray(x) for value, x in zip(session.get_inputs(), arrays, strict=True)},
    )


def assert_close(actual, expected, tolerance=1e-5):
    for a, e in zip(actual, expected, strict=True):
        assert (a.dtype, a.shape) == (e.dtype, e.shape)
        np.testing.assert_allclose(a, e, rtol=tolerance, atol=tolerance)


def randn(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def four_bit(values, signed):
    code = onnx.TensorProto.INT4 if signed else onnx.TensorProto.UINT4
    return np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(code))


def by_name(items):
    """A list of named tensors or modules as a dict."""
    return {item.name.decode(): getattr(item, item._fields_[1][0]) for item in items}
