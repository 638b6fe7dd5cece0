"""Small floating models, and quantizing them with wick and with ONNX Runtime."""

import collections
import copy
import logging

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnx_models import load, parse, run_onnxruntime
from onnx_models import node as new_node
from onnxruntime import quantization
from wick_api import from_numpy, wk

INT8, DYNAMIC = wk.QUANTIZE_INT8, wk.QUANTIZE_INT8_DYNAMIC
INT4, STANDARD = wk.QUANTIZE_INT4, wk.QUANTIZE_INT4_STANDARD
FORMATS = [INT8, DYNAMIC, INT4, STANDARD]


def normal(*shape, seed=0, gain=1.0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * gain).astype(np.float32)


def with_layers(text, layers, opset=17, **others):
    """`layers` maps a name to its weight's shape. The text has `a_w` and `a_b` for the layer `a`,
    which become "a.weight" and "a.bias". Gemm's channels are rows, and MatMul's columns."""
    values = dict(others)
    for seed, (name, shape) in enumerate(layers.items()):
        is_first = len(shape) > 2 or f"{name}_w, {name}_b" in text
        channels = shape[0] if is_first else shape[1]
        values[f"{name}_w"] = normal(*shape, seed=seed, gain=(channels / np.prod(shape)) ** 0.5)
        if f"{name}_b" in text:
            values.setdefault(f"{name}_b", normal(channels, seed=seed, gain=0.2))
    proto = parse(text, opset, **(values | others))
    del proto.opset_import[1:]
    names = {
        f"{name}_{kind[0]}": f"{name}.{kind}" for name in layers for kind in ("weight", "bias")
    }
    for tensor in proto.graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    for node in all_nodes(proto.graph):
        node.input[:] = [names.get(name, name) for name in node.input]
    return proto


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def convolutional():
    """With a residual sum, a concatenation, a depthwise layer, a gate and each kind of pool."""
    text = """(float[n, 3, 16, 16] x) => (float[n, 10] y) {
        c = Conv <pads = [1, 1, 1, 1]> (x, stem_w, stem_b)
        p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
        r = Relu (p)
        d = Conv <pads = [1, 1, 1, 1], group = 16> (r, depthwise_w, depthwise_b)
        e = Clip (d, zero, six)
        f = Conv (e, pointwise_w)
        s = Add (f, r)
        t = Relu (s)
        u = Conv (t, left_w, left_b)
        u2 = Relu (u)
        v = Conv <pads = [1, 1, 1, 1]> (t, right_w, right_b)
        g = Sigmoid (v)
        v2 = Mul (v, g)
        j = Concat <axis = 1> (u2, v2)
        a = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (j)
        m = GlobalAveragePool (a)
        l = Flatten (m)
        h = Gemm <transB = 1> (l, hidden_w, hidden_b)
        k = Relu (h)
        y = Gemm <transB = 1> (k, head_w, head_b)
    }"""
    layers = {"stem": (16, 3, 3, 3), "depthwise": (16, 1, 3, 3), "pointwise": (16, 16, 1, 1)}
    layers |= {"left": (8, 16, 1, 1), "right": (8, 16, 3, 3), "hidden": (32, 16), "head": (10, 32)}
    proto = with_layers(text, layers, zero=np.float32(0), six=np.float32(6))
    return proto, [normal(32, 3, 16, 16)]


def transformer(width=64):
    """One block, whose head is tied to its embedding."""
    text = """(int64[n, t] ids) => (float[n, t, 50] y) {
        x = Gather (embedding_w, ids)
        q0 = MatMul (x, query_w)
        q = Add (q0, query_b)
        k = MatMul (x, key_w)
        v = MatMul (x, value_w)
        kt = Transpose <perm = [0, 2, 1]> (k)
        s = MatMul (q, kt)
        p = Softmax (s)
        a = MatMul (p, v)
        r = Add (a, x)
        z = LayerNormalization (r, gain)
        u0 = MatMul (z, up_w)
        u = Add (up_b, u0)
        g = Relu (u)
        d0 = MatMul (g, down_w)
        d = Add (d0, down_b)
        r2 = Add (d, z)
        z2 = LayerNormalization (r2, gain)
        head = Transpose (embedding_w)
        y = MatMul (z2, head)
    }"""
    layers = {name: (width, width) for name in ("query", "key", "value")}
    layers |= {"embedding": (50, width), "up": (width, 96), "down": (96, width)}
    proto = with_layers(text, layers, gain=1 + normal(width, gain=0.1))
    return proto, [np.random.default_rng(0).integers(0, 50, (16, 12))]


def perceptron(**changes):
    text = """(float[n, 40] x) => (float[n, 5] y) {
        a = Gemm <transB = 1> (x, first_w, first_b)
        b = Relu (a)
        c = Gemm <transB = 1> (b, second_w, second_b)
        d = Relu (c)
        y = Gemm <transB = 1> (d, third_w, third_b)
    }"""
    layers = {"first": (48, 40), "second": (33, 48), "third": (5, 33)}
    return with_layers(text, layers, **changes), [normal(64, 40)]


def quantize(source, data, to=INT8, **options):
    module = load(source) if isinstance(source, onnx.ModelProto) else source
    return wk.quantize(module, [from_numpy(x) for x in data], format=to, **options)


def exported(module, path, **options):
    wk.export_onnx(module, [], path, **options)
    proto = onnx.load(path)
    onnx.checker.check_model(proto, full_check=True)
    return proto


def report_of(module):
    report = wk.quantize_report_of(module).contents
    return report, {layer.name.decode(): layer for layer in report.layers[: report.layer_count]}


def stored(proto):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in proto.graph.initializer}


def type_counts(proto):
    return collections.Counter(node.op_type for node in all_nodes(proto.graph))


def optimized_session(source, saved_as=None):
    """Without VNNI, ONNX Runtime's 8-bit products saturate unless it is told to take care."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    if saved_as:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = str(saved_as)
    is_proto = isinstance(source, onnx.ModelProto)
    return onnxruntime.InferenceSession(source.SerializeToString() if is_proto else source, options)


def run_optimized(source, data):
    session = optimized_session(source)
    return session.run(None, {v.name: x for v, x in zip(session.get_inputs(), data, strict=True)})[
        0
    ]


def make_weights_unsigned(graph):
    nodes = []
    for index, product in enumerate(graph.node):
        for attribute in product.attribute:
            if attribute.HasField("g"):
                make_weights_unsigned(attribute.g)
        for place in (1, 3) if product.op_type == "MatMulInteger" else ():
            product.input.extend([""] * (4 - len(product.input)))
            name = f"{product.output[0]}_{index}_{place}"
            nodes += [
                new_node("Constant", "", f"{name}_shift", value_int=128),
                onnx.helper.make_node(
                    "Cast", [product.input[place]], [f"{name}_wide"], to=onnx.TensorProto.INT64
                )
                if product.input[place]
                else new_node("Constant", "", f"{name}_wide", value_int=0),
                new_node("Add", f"{name}_wide, {name}_shift", f"{name}_raised"),
                new_node("Cast", f"{name}_raised", name, to=onnx.TensorProto.UINT8),
            ]
            product.input[place] = name
        nodes.append(copy.deepcopy(product))
    del graph.node[:]
    graph.node.extend(nodes)


def run_unsigned(proto, data):
    """The same sums from unsigned weights, which never saturate. ONNX Runtime's own option for that
    misses the weights of subgraphs, and fails on one that is used twice."""
    make_weights_unsigned(proto.graph)
    return run_onnxruntime(proto, *data)[0]


def fused_types(proto, folder):
    optimized_session(proto, folder / "optimized.onnx")
    return type_counts(onnx.load(folder / "optimized.onnx"))


def error(actual, exact):
    return np.linalg.norm(actual.astype(np.float64) - exact) / np.linalg.norm(
        exact.astype(np.float64)
    )


class Batches(quantization.CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def quantize_with_onnxruntime(source, target, feeds=None, **options):
    """Statically if there are `feeds`, and with a scale for each channel."""
    logging.disable(logging.WARNING)
    try:
        if feeds:
            quantization.quantize_static(
                source, target, Batches(feeds), per_channel=True, **options
            )
        else:
            quantization.quantize_dynamic(source, target, per_channel=True, **options)
    finally:
        logging.disable(logging.NOTSET)
    return str(target)
