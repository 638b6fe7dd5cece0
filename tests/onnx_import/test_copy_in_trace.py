"""An export that has to trace still copies each imported node that it can."""

import numpy as np
import onnx
import pytest
from failing_allocator import fail_each_allocation
from onnx_models import assert_close, by_name, four_bit, load, parse, randn, run, run_onnxruntime
from python_models import cond, module_of
from wick_api import WickError, from_numpy, to_numpy, wk


def nested(net, after=lambda y: y):
    return module_of(lambda *xs: [after(y) for y in wk.forward_multi(net, list(xs))], net=net)


@pytest.fixture
def export(tmp_path):
    def run_export(module, *examples, **options):
        wk.export_onnx(module, [from_numpy(x) for x in examples], tmp_path / "m.onnx", **options)
        result = onnx.load(tmp_path / "m.onnx")
        onnx.checker.check_model(result, full_check=True)
        return result

    return run_export


def copied(proto):
    return [node.op_type for node in proto.graph.node if "/" not in node.name]


def axes(value):
    return [d.dim_param or d.dim_value or None for d in value.type.tensor_type.shape.dim]


def stored_types(proto):
    return {tensor.name: tensor.data_type for tensor in proto.graph.initializer}


def assert_same(result, original, *calls, after=lambda y: y):
    for inputs in calls:
        expected = [after(y) for y in run_onnxruntime(original, *inputs)]
        assert_close(run_onnxruntime(result, *inputs), expected)


def quantized(weight):
    text = """(float[n, 4] x) => (float[n, 4] y) {
        q = QuantizeLinear(x, s) a = DequantizeLinear(q, s)
        b = DequantizeLinear(w, s) p = MatMul(a, b) r = Add(p, s) m = Mish(r)
        c = DequantizeLinear(w, s) y = MatMul(m, c) }"""
    return parse(text, 21, s=np.float32(0.125), w=weight)


LEVELS = np.arange(-8, 8).reshape(4, 4)


@pytest.mark.parametrize("weight", [LEVELS.astype(np.int8), four_bit(LEVELS, True)])
def test_quantized_weights_keep_their_form(weight, export):
    original = quantized(weight)
    original.graph.node[3].doc_string = "the product"
    result = export(nested(load(original), wk.neg), randn(2, 4), inputs="x[n, 4]", opset=21)
    assert copied(result) == [node.op_type for node in original.graph.node]
    assert stored_types(result) == {f"net.{k}": v for k, v in stored_types(original).items()}
    assert (result.graph.node[3].doc_string, axes(result.graph.output[0])) == (
        "the product",
        ["n", 4],
    )
    assert_same(result, original, [randn(5, 4)], after=np.negative)


def test_only_the_node_that_the_opset_lacks_is_rewritten(export):
    original = quantized(LEVELS.astype(np.int8))
    result = export(load(original), opset=13)
    assert copied(result) == [n.op_type for n in original.graph.node if n.op_type != "Mish"]
    assert stored_types(original).items() <= stored_types(result).items()
    assert_same(result, original, [randn(5, 4)], [randn(1, 4)])


def test_a_weight_stays_quantized_where_its_node_is_rewritten(export):
    text = """(float[n, 4] x) => (float[n, 4] y) {
        b = DequantizeLinear<block_size = 2>(w, s) y = MatMul(x, b) }"""
    original = parse(text, 21, w=LEVELS.astype(np.int8), s=randn(4, 2))
    result = export(load(original), opset=13)
    assert stored_types(original).items() <= stored_types(result).items()
    assert_same(result, original, [randn(5, 4)])


def test_operators_can_be_rewritten_by_name(export):
    original = parse("(float[n] x) => (float[n] y) { a = Neg(x) y = com.microsoft.Gelu(a) }")
    original.opset_import.add(domain="com.microsoft", version=1)
    kept = export(nested(load(original)), randn(2), inputs="x[n]")
    assert [opset.domain for opset in kept.opset_import] == ["", "com.microsoft"]
    result = export(load(original), rewritten_operators="Gelu")
    assert (copied(result), len(result.opset_import)) == (["Neg"], 1)
    assert_same(result, original, [randn(5)])


def test_folding_a_batch_norm_leaves_the_other_nodes(export):
    text = """(float[n, 3] x) => (float[n, 3] y) {
        q = QuantizeLinear(x, s) a = DequantizeLinear(q, s)
        p = Gemm<transB = 1>(a, w, v) y = BatchNormalization(p, v, v, v, v) }"""
    original = parse(text, s=np.float32(0.125), w=randn(3, 3), v=randn(3) ** 2)
    result = export(load(original), fold_batch_norm=True)
    assert [n.op_type for n in result.graph.node] == ["QuantizeLinear", "DequantizeLinear", "Gemm"]
    assert_same(result, original, [randn(5, 3)])


def test_seeds_and_defaults_survive(export):
    text = """(float[n] x, float gain) => (float[n] y) {
        r = RandomUniformLike<seed = 7.0>(x) y = Mul(r, gain) }"""
    original = parse(text, gain=np.float32(2))
    result = export(nested(load(original)), randn(2), inputs="x[n]")
    assert [value.name for value in result.graph.input] == ["x", "net.gain"]
    assert_same(result, original, [randn(5)])


SIZE = "s = Shape(x) n = Gather(s, one)"
UNFOLLOWED = {
    "rank": f"""{SIZE} c = Equal(n, one) z = If(c) <
        then_branch = a () => (float[?] p) {{ p = Squeeze(x, ones) }},
        else_branch = b () => (float[?, ?] p) {{ p = Identity(x) }}>
        r = Shape(z) k = Size(r) f = Cast<to = 1>(k) y = Mul(x, f)""",
    "squeeze": "z = Squeeze(x) r = Shape(z) k = Size(r) f = Cast<to = 1>(k) y = Mul(x, f)",
    "constant branch": f"""{SIZE} c = Equal(n, one) z = If(c) <
        then_branch = a () => (float p) {{ p = Constant<value_float = 3.0>() }},
        else_branch = b () => (float p) {{ m = ReduceMax<keepdims = 0>(x) p = Mul(m, w) }}>
        y = Add(x, z)""",
    "sequence": f"""{SIZE} e = SequenceEmpty() all = Loop(n, "", e) <
        body = step (int64 i, bool c, seq(float) old) => (bool d, seq(float) new) {{
            d = Identity(c) t = Gather<axis = 1>(x, i) u = Mul(t, w)
            new = SequenceInsert(old, u) }}>
        y = ConcatFromSequence<axis = 1, new_axis = 1>(all)""",
    "pieces": "all = SplitToSequence<axis = 1>(x) y = ConcatFromSequence<axis = 0>(all)",
}


def unfollowed(name):
    text = f"(float[b, t] x) => (float[?, ?] y) {{ {UNFOLLOWED[name]} }}"
    return parse(text, 13, one=np.int64(1), ones=[1], w=np.float32(-2))


@pytest.mark.parametrize("example", [(2, 1), (3, 4)])
@pytest.mark.parametrize("name", UNFOLLOWED)
def test_nodes_that_a_trace_cannot_follow(name, example, export):
    original = unfollowed(name)
    result = export(nested(load(original), wk.neg), randn(*example), inputs="x[b, t]")
    calls = [randn(2, 1)], [randn(1, 1)], [randn(3, 7)]
    assert_same(result, original, *calls, after=np.negative)


@pytest.mark.parametrize("name", [*UNFOLLOWED, "quantized"])
def test_each_allocation_may_fail(name, tmp_path):
    original = unfollowed(name) if name in UNFOLLOWED else quantized(four_bit(LEVELS, True))
    outer, x = wk.nn_sequential([load(original)]), from_numpy(randn(2, 4))
    path = tmp_path / "m.onnx"
    options = {"inputs": "x[b, t]", "opset": 21}
    assert fail_each_allocation(lambda: wk.export_onnx(outer, [x], path, **options)) > 10
    assert_same(path, original, [randn(3, 4)])


def test_no_op_takes_a_value_whose_rank_may_change(export):
    text = (
        "(float[b, t] x) => (float y) { z = Squeeze(x) m = Mish(z) y = ReduceSum<keepdims = 0>(m) }"
    )
    with pytest.raises(WickError, match="node 1.*change its rank.*Mish node cannot be copied"):
        export(load(parse(text, 18)))


def test_no_op_takes_the_items_of_a_sequence_that_was_copied(export):
    with pytest.raises(WickError, match="is a sequence"):
        export(load(unfollowed("pieces")), rewritten_operators="ConcatFromSequence")


def test_no_size_is_read_from_a_value_whose_rank_may_change(export):
    text = "(float[b, t] x) => (float[?] y) { z = Squeeze(x) y = Reshape(z, all) }"
    net = load(parse(text, all=[-1]), outputs="z")
    with pytest.raises(WickError, match="change its rank"):
        export(nested(net, lambda z: wk.size_of(z, -1)), randn(2, 3), inputs="x[b, t]")


def test_fixed_sizes_stay_known(export):
    text = """(float[b, t, 6] x) => (float[b, t, 2, 3] y) { s = Shape<end = 2>(x)
        all = Concat<axis = 0>(s, rest) y = Reshape(x, all) }"""
    original = parse(text, rest=[2, 3])
    result = export(nested(load(original)), randn(1, 1, 6), inputs="x[b, t, 6]")
    assert axes(result.graph.output[0])[2:] == [2, 3]
    assert_same(result, original, [randn(4, 5, 6)])


def test_a_survey_of_sizes_sees_through_copied_nodes(export):
    original, net = unfollowed("pieces"), load(unfollowed("pieces"))
    outer = module_of(lambda x: wk.mul(wk.forward(net, x), wk.scalar(wk.size(x, 1))), net=net)
    result = export(outer, randn(2, 3), inputs="x[b, t=1..5]")
    assert_same(result, original, [randn(3, 5)], after=lambda y: 5 * y)


@pytest.mark.parametrize("in_branch", [False, True])
def test_a_gradient_through_copied_nodes(in_branch, export):
    original = quantized(LEVELS.astype(np.int8))
    net = load(original)

    def value_and_gradient(x):
        wk.requires_grad_(x, True)
        positive = wk.gt(wk.sum(x, (), False), wk.scalar(0))
        y = (
            cond(positive, lambda a: wk.forward(net, a), wk.sin, [x])[0]
            if in_branch
            else wk.forward(net, x)
        )
        return [y, *wk.autograd_grad([wk.sum(y, (), False)], [x])]

    outer, x = module_of(value_and_gradient, net=net), abs(randn(5, 4))
    result = export(outer, abs(randn(2, 4)), inputs="x[n, 4]", opset=21)
    assert_close(run_onnxruntime(result, x), run(outer, x), 1e-4)
    assert_close(run_onnxruntime(result, x)[:1], run_onnxruntime(original, x))


def test_no_gradient_is_made_up_for_a_node_that_was_not_followed(export):
    net = load(unfollowed("pieces"))

    def gradient(x):
        y = wk.forward(net, wk.requires_grad_(x, True))
        return list(wk.autograd_grad([wk.sum(y, (), False)], [x]))

    with pytest.raises(WickError, match="gradient is needed through an imported node"):
        export(module_of(gradient, net=net), randn(2, 3), inputs="x[b, t]")


DETECTOR = """(float[1, n, 4] boxes, float[1, n, 3] features) => (float[k, 4] found) {
    logits = MatMul(features, w) chances = Sigmoid(logits)
    scores = Transpose<perm = [0, 2, 1]>(chances)
    kept = NonMaxSuppression(boxes, scores, most, half, half) places = Gather<axis = 1>(kept, two)
    rows = Squeeze(boxes, first) found = Gather(rows, places) }"""


def detector(weight):
    return parse(DETECTOR, w=weight, most=[5], half=np.float32([0.5]), two=np.int64(2), first=[0])


def scene(count):
    return abs(randn(1, count, 4)).cumsum(2), randn(1, count, 3)


def test_a_detector_with_a_new_head(export):
    net, head = load(detector(randn(3, 1))), wk.nn_linear(3, 2, bias=False)
    wk.set_submodule(net, "node 0", head)
    result = export(net, *scene(4), allow_host_reads=True)
    assert "NonMaxSuppression" in copied(result)
    weight = to_numpy(by_name(wk.named_parameters(head))["weight"])
    assert_same(result, detector(weight.T), scene(30), scene(1))


def test_a_detector_is_tuned_before_its_suppression_and_written_whole(export):
    original, (boxes, features) = detector(randn(3, 1)), scene(20)
    whole, front = load(original), load(original, outputs="logits")
    optimizer = wk.sgd(wk.parameters(front), lr=0.5)
    inputs = [from_numpy(boxes), from_numpy(features)]
    wk.backward(wk.mean(wk.forward_multi(front, inputs)[0], (), False))
    wk.step(optimizer)
    wk.load_state_dict(whole, wk.state_dict(front), strict=False)
    tuned = detector(randn(3, 1) - 0.5 * features.mean(1).T)
    assert_same(export(whole), tuned, scene(30), scene(7))
