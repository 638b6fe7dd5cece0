"""Sequences and optionals inside a graph, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest
from failing_allocator import fail_each_allocation
from onnx import numpy_helper
from onnx_models import assert_close, by_name, load, randn, run, run_onnxruntime
from versus_onnxruntime import assert_same_results, open_session
from wick_api import WickError, from_numpy, to_numpy, wk

CONSTANTS = {
    "zero": 0,
    "one": 1,
    "two": 2,
    "back": -2,
    "far": 7,
    "lengths": [1, 0, 4],
    "yes": True,
    "w": randn(5),
}
X = randn(3, 5)


def parse(body, output="float[?, ?] y"):
    proto = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 18]> g (float[3, 5] x) => ({output}) {{ {body} }}'
    )
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(v), name) for name, v in CONSTANTS.items()
    )
    return proto


JOIN = "y = ConcatFromSequence<axis = 0>(s)"
ROWS = "r = SplitToSequence(x)"
GATHERING_LOOP = f"""e = SequenceEmpty() s = Loop(two, "", e) <body = b (
    int64 i, bool c, seq(float[?, ?]) old) => (bool d, seq(float[?, ?]) new) {{
    d = Identity(c) f = Cast<to = 1>(i) t = Add(x, f) u = Mul(t, w) new = SequenceInsert(old, u)
    }}> {JOIN}"""

GRAPHS = {
    "split by a size": "s = SplitToSequence<axis = 1>(x, two) y = SequenceAt(s, two)",
    "split by lengths": "s = SplitToSequence<axis = -1>(x, lengths) y = SequenceAt(s, two)",
    "split and stack": """s = SplitToSequence<keepdims = 0>(x)
        y = ConcatFromSequence<axis = -1, new_axis = 1>(s)""",
    "construct": f"n = Neg(x) s = SequenceConstruct(x, n, x) {JOIN}",
    "insert": f"{ROWS} a = SequenceInsert(r, x, back) s = SequenceInsert(a, x, zero) {JOIN}",
    "erase": f"{ROWS} a = SequenceErase(r, back) s = SequenceErase(a) {JOIN}",
    "length": f"{ROWS} n = SequenceLength(r) f = Cast<to = 1>(n) y = Mul(x, f)",
    "two appends to one sequence": f"""{ROWS} n = Neg(x) a = SequenceInsert(r, x)
        b = SequenceInsert(r, n) p = ConcatFromSequence<axis = 0>(a)
        q = ConcatFromSequence<axis = 0>(b) o = ConcatFromSequence<axis = 0>(r)
        y = Concat<axis = 0>(p, q, o)""",
    "map": f"""{ROWS} s = SequenceMap(r, w, r) <body = b (float[1, 5] a, float[5] v, float[1, 5] c)
        => (float[1, 5] o) {{ m = Mul(a, v) o = Sub(m, c) }}> {JOIN}""",
    "loop": GATHERING_LOOP,
    "if": f"""{ROWS} s = If(yes) <
        then_branch = a () => (seq(float[?, ?]) p) {{ p = SequenceErase(r) }},
        else_branch = b () => (seq(float[?, ?]) q) {{ q = Identity(r) }}> {JOIN}""",
    "optional sequence": f"{ROWS} o = Optional(r) s = OptionalGetElement(o) {JOIN}",
    "optional through a loop": """e = Optional<type = float[3, 5]>()
        o = Loop(two, "", e) <body = b (int64 i, bool c, optional(float[3, 5]) old)
        => (bool d, optional(float[3, 5]) new) { d = Identity(c) has = OptionalHasElement(old)
        t = If(has) <then_branch = a () => (float[3, 5] p) { v = OptionalGetElement(old)
        p = Mul(v, x) }, else_branch = f () => (float[3, 5] q) { q = Neg(x) }>
        new = Optional(t) }> y = OptionalGetElement(o)""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_against_onnxruntime(name, tmp_path):
    proto = parse(GRAPHS[name])
    module, inputs = load(proto), [from_numpy(X)]
    expected = run_onnxruntime(proto, X)
    assert_close(run(module, X), expected)
    planned = wk.plan_forward(wk.plan_module(module, inputs), inputs)
    assert_close([to_numpy(y) for y in planned], expected)
    wk.export_onnx(module, inputs, tmp_path / "m.onnx")
    assert_same_results(open_session(tmp_path / "m.onnx"), inputs, planned)


@pytest.mark.parametrize("name", GRAPHS)
def test_each_allocation_may_fail(name):
    module = load(parse(GRAPHS[name]))
    assert fail_each_allocation(lambda: run(module, X)) > 3


def test_gradients_pass_through_a_sequence():
    module = load(parse(GATHERING_LOOP))
    wk.backward(wk.sum(wk.forward(module, from_numpy(X)), (), False))
    gradient = wk.grad(by_name(wk.named_parameters(module))["w"])
    assert_close([to_numpy(gradient)], [(2 * X + 1).sum(0)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{ROWS} y = SequenceAt(r, far)", "position 7 is outside a sequence of 3"),
        (f"e = SequenceEmpty() s = SequenceErase(e) {JOIN}", "outside a sequence of 0"),
        (f"s = SequenceEmpty() {JOIN}", "the sequence is empty"),
        ("y = SequenceAt(x, zero)", "is a tensor, but must be a sequence"),
        (f"{ROWS} y = Relu(r)", "input 0 is a sequence"),
        (f"{ROWS} s = SequenceInsert(r, r) {JOIN}", "input 1 is a sequence"),
        (f"{ROWS} s = SequenceInsert(r, one) {JOIN}", "int64"),
        (f"s = SplitToSequence(x, lengths) {JOIN}", "SplitToSequence"),
        ("y = SplitToSequence(x)", 'the output "y" is a sequence'),
        ("e = Optional<type = float[3]>() y = OptionalGetElement(e)", "the optional is empty"),
    ],
)
def test_misuse(body, message):
    with pytest.raises(WickError, match=message):
        run(load(parse(body)), X)


def test_a_sequence_as_the_models_output_is_refused():
    with pytest.raises(WickError, match="unsupported: sequence inputs or outputs"):
        load(parse("y = SplitToSequence(x)", "seq(float[1, 5]) y"))
