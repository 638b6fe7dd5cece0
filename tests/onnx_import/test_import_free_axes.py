"""Freeing a batch axis that is fixed at 1: each sample gets its own result, or a node is named."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper
from onnx_models import assert_close, load, randn, run, run_onnxruntime
from wick_api import WickError

WEIGHTS = {"w": randn(4, 4), "v": randn(4), "one": randn(1, 2, 4), "five": randn(5, 2, 4)}
WEIGHTS |= {"rw": randn(1, 3, 4), "rr": randn(1, 3, 3), "kernel": randn(3, 2, 2)}
SIZES = "s = Shape(x) n = Gather(s, i0)"
STEPS = "t = Transpose<perm = [1, 0, 2]>(x)"
BACK = "y = Transpose<perm = [1, 0, 2]>(h)"


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>()"


def batch_of_one(body, axes="1, 2, 4"):
    """The last node is named `culprit`, unless a node gives a value of that name."""
    lists = " ".join(ints(f"i{i}", i) for i in range(4))
    proto = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 18]> g (float[{axes}] x) => (y) {{ {lists} {body} }}'
    )
    proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in WEIGHTS.items())
    nodes = proto.graph.node
    for node in nodes:
        node.output[0] = node.output[0].replace("omitted", "")
    next((node for node in nodes if "culprit" in node.output), nodes[-1]).name = "culprit"
    return proto


def assert_apart(proto, axes, x):
    expected = np.concatenate([run_onnxruntime(proto, sample[None])[0] for sample in x])
    assert_close(run(load(proto, inputs=axes), x), [expected])


@pytest.mark.parametrize(
    "body",
    [
        "m = ReduceMax(x, i2) d = Div(x, m) y = Add(d, one)",
        "m = ReduceMean<keepdims = 0>(x, i1) y = Gemm(m, w, v)",
        "t = Transpose<perm = [0, 2, 1]>(x) a = MatMul(x, t) p = Softmax(a) y = MatMul(p, x)",
        "t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(w, t)",
        "y = MatMul(x, v)",
        'y = Einsum<equation = "b...i, ij -> b...j">(x, w)',
        'y = Einsum<equation = "...i, ...j -> ...ij">(x, x)',
        "y = LayerNormalization(x, v, v)",
        "c = Conv(x, kernel) y = Flatten(c)",
        "a, b = Split<axis = 2, num_outputs = 2>(x) y = Concat<axis = 1>(b, a)",
        "u = Unsqueeze(x, i0) g = Gather<axis = 2>(u, i1) y = Squeeze(g, i0)",
        "a = ArgMax<axis = 2, keepdims = 0>(x) y = Gather(w, a)",
        f"{ints('end', 2**62)} a = Slice(x, i0, end, i0) y = Slice(a, i1, i3, i2)",
        f"{ints('p', 0, 1, 0, 0, 0, 2)} a = Pad(x, p) {ints('r', 1, 2, 1)} y = Tile(a, r)",
        "f = Constant<value_floats = [1.0, 1.0, 2.0]>() y = Resize(x, , f)",
        f"{STEPS} omitted, h = RNN<hidden_size = 3>(t, rw, rr) {BACK}",
        f"{ints('rows', 2, 4)} {ints('back', 1, 8)} r = Reshape(x, rows) m = MatMul(r, w)"
        " y = Reshape(m, back)",
        f"{STEPS} {ints('heads', 2, 2, 2)} {ints('back', 2, 1, 4)} r = Reshape(t, heads)"
        f" p = Softmax(r) h = Reshape(p, back) {BACK}",
        f"{ints('shape', 1, -1, 2)} y = Reshape<allowzero = 1>(x, shape)",
        f"{SIZES} k = Mul(n, i2) {ints('rest', -1)} c = Concat<axis = 0>(k, rest) r = Reshape(x, c)"
        " y = Reshape(r, s)",
        f"{SIZES} c = Concat<axis = 0>(n, i1, i1) e = Expand(one, c) y = Concat<axis = 1>(e, x)",
    ],
)
def test_each_sample_keeps_its_result(body):
    assert_apart(batch_of_one(body), "x[batch, _, _]", randn(3, 2, 4))


def test_beside_another_free_axis():
    proto = batch_of_one(f"{ints('shape', 1, -1, 2, 2)} y = Reshape(x, shape)", "1, time, 4")
    assert_apart(proto, "x[batch, _, _]", randn(3, 5, 4))


@pytest.mark.parametrize(
    "body",
    [
        "culprit = ReduceMax(x) y = Div(x, culprit)",
        "y = ReduceSum(x, i0)",
        "y = Softmax<axis = 0>(x)",
        "y = LayerNormalization<axis = 0>(x, one)",
        "z = Constant<value_int = 0>() y = CumSum(x, z)",
        "culprit = Gather(x, i0) y = Add(x, culprit)",
        "y = Slice(x, i0, i1, i0)",
        "y = Squeeze(x)",
        "y = Add(x, five)",
        "y = Concat<axis = 0>(x, x)",
        f"{ints('p', 1, 0, 0, 0, 0, 0)} y = Pad(x, p)",
        f"{ints('r', 2, 1, 1)} y = Tile(x, r)",
        f"{ints('shape', 3, 2, 4)} y = Expand(x, shape)",
        "f = Flatten(x) t = Transpose(f) y = MatMul(f, t)",
        "f = Flatten(x) t = Transpose(f) y = MatMul(t, f)",
        "f = Flatten(x) t = Transpose(f) y = Add(f, t)",
        'y = Einsum<equation = "bij, ckj -> bik">(x, x)',
        "y, last = RNN<hidden_size = 3>(x, rw, rr)",
        f"{ints('flat', -1)} r = Reshape(x, flat) y = Softmax(r)",
        f"{SIZES} c = Cast<to = 1>(n) y = Div(x, c)",
        f"{SIZES} culprit = Add(n, i1) c = Cast<to = 1>(culprit) y = Div(x, c)",
        "y, scale, zero = DynamicQuantizeLinear(x)",
    ],
)
def test_a_node_that_may_mix_samples_is_named(body):
    with pytest.raises(WickError, match='"batch" cannot be freed: .*"culprit"'):
        load(batch_of_one(body), inputs="x[batch, _, _]")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ("x[batch, _, 5]", "does not run at the sizes that were given"),
        ("x[batch, _, width]", '"width" cannot be freed'),
    ],
)
def test_the_batch_axis_is_not_blamed_for_another(inputs, message):
    body = f"h = Add(x, v) {ints('flat', 1, 2, -1)} t = Relu(h) y = Reshape<allowzero = 1>(t, flat)"
    with pytest.raises(WickError, match=message):
        load(batch_of_one(body), inputs=inputs)
