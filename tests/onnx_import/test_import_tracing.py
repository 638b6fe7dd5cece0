"""An imported model whose nodes are written in wick's ops, not copied, is right at every size."""

import numpy as np
import pytest
from onnx import numpy_helper, parser
from onnx_models import assert_close, load, randn, run, run_onnxruntime
from python_models import module_of
from versus_onnxruntime import load_checked
from wick_api import WickError, from_numpy, wk

SIZES = [(2, 6), (1, 1), (3, 2), (5, 9), (2, 70)]
READS_SIZES = """s = Shape(x) b = Gather(s, i0) t = Gather(s, i1)
    batch = Unsqueeze(b, v0) time = Unsqueeze(t, v0)"""
CONSTANTS = {
    **{f"i{i}": np.int64(i) for i in range(5)},
    **{f"v{i}": np.int64([i]) for i in range(5)},
    "minus": np.int64([-1]),
    "lowest": np.int64([-(2**63)]),
    "zero": np.float32(0),
    "gains": randn(4),
    "pair": np.float32([-1, 2]),
    "w": randn(4, 4) / 4,
    "filters": randn(2, 4, 3),
    "bytes": np.arange(24, dtype=np.uint8).reshape(2, 4, 3),
}


def parsed(nodes, rank, opset=18):
    """A model from x [batch, time, 4] to y."""
    text = f"""<ir_version: 8, opset_import: ["": {opset}]>
        g (float[batch, time, 4] x) => (float[{",".join("?" * rank)}] y) {{ {nodes} }}"""
    proto = parser.parse_model(text)
    words = set(text.replace(",", " ").replace("(", " ").replace(")", " ").split())
    proto.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name)
        for name, value in CONSTANTS.items()
        if name in words
    )
    return proto


def traced(proto, path, opset=18, axes="batch, time, 4"):
    inner = load(proto)
    outer = module_of(lambda x: wk.forward(inner, x), inner=inner)
    options = {"opset": opset, "inputs": f"x[{axes}]", "rewritten_operators": "*"}
    wk.export_onnx(outer, [from_numpy(randn(2, 6, 4))], path, **options)
    return load_checked(path)


def assert_same(proto, written, sizes=SIZES):
    for size in sizes:
        x = randn(*size, 4)
        expected = run_onnxruntime(proto, x)
        assert_close(run(load(proto), x), expected, 1e-4)
        assert_close(run_onnxruntime(written, x), expected, 1e-4)


def branches(if_true, if_false):
    return f"""y = If(c) <then_branch = a () => (float[] p) {{ {if_true} }},
        else_branch = b () => (float[] q) {{ {if_false} }}>""".replace("float[] ", "")


CHANNELS_FIRST = "c = Transpose<perm = [0, 2, 1]>(x)"
NEGATIVE = "sum = ReduceSum<keepdims = 0>(x) c = Less(sum, zero)"

# The nodes, and the axes of their result. One that has no name is "?".
OPERATORS = {
    "reshape with 0": (
        "n = Concat<axis = 0>(v0, v0, v2, minus) y = Reshape(x, n)",
        "batch time 2 2",
    ),
    "reshape and back": (
        "f = Flatten<axis = 2>(x) n = Concat<axis = 0>(batch, time, v4) y = Reshape(f, n)",
        "batch time 4",
    ),
    "a computed 0": (
        "z = Min(time, v2) r = Sub(z, v1) k = Mul(r, batch) n = Concat<axis = 0>(k, minus) "
        "y = Reshape(x, n)",
        "? ?",
    ),
    "slice": ("h = Div(time, v2) y = Slice(x, h, time, v1, v2)", "batch ? 4"),
    "slice backwards": ("y = Slice(x, time, lowest, v1, minus)", "batch ? 4"),
    "expand": ("m = ReduceSum(x, v1) y = Expand(m, s)", "batch time 4"),
    "split": (
        "r = Sub(time, v1) n = Concat<axis = 0>(v1, r) u, y = Split<axis = 1>(x, n)",
        "batch ? 4",
    ),
    "pad": ("r = Mod(time, v4) n = Concat<axis = 0>(v1, r) y = Pad(x, n, , v1)", "batch ? 4"),
    "crop or pad": ("y = CenterCropPad<axes = [1]>(x, v4)", "batch 4 4"),
    "tile": ("n = Concat<axis = 0>(v1, v1, time) y = Tile(x, n)", "batch time ?"),
    "triangle": ("k = Sub(i2, t) y = Trilu(x, k)", "batch time 4"),
    "one-hot": ("r = Range(i0, t, i1) y = OneHot(r, t, pair)", "time time"),
    "constant": ("y = ConstantOfShape(s)", "batch time 4"),
    "gather from the end": ("y = Gather<axis = 1>(x, minus)", "batch 1 4"),
    "top k": ("k = Min(time, v3) y, i = TopK<axis = 1>(x, k)", "batch ? 4"),
    "same padding": (
        f'{CHANNELS_FIRST} y = Conv<auto_pad = "SAME_UPPER", strides = [2]>(c, filters)',
        "batch 2 ?",
    ),
    "integers with same padding": (
        f"{CHANNELS_FIRST} a = Abs(c) u = Cast<to = 2>(a) "
        'z = ConvInteger<auto_pad = "SAME_LOWER", strides = [2]>(u, bytes) y = Cast<to = 1>(z)',
        "batch 2 ?",
    ),
    "places of maxima": (
        f"{CHANNELS_FIRST} m, i = MaxPool<kernel_shape = [2], pads = [1, 0]>(c) "
        "y = Cast<to = 1>(i)",
        "batch 4 time",
    ),
    "resize to sizes": (
        f"{CHANNELS_FIRST} l = Add(time, v3) n = Concat<axis = 0>(batch, v4, l) "
        'y = Resize<mode = "linear">(c, , , n)',
        "batch 4 ?",
    ),
    "norm over time": ("y = LayerNormalization<axis = 1>(x, gains)", "batch time 4"),
    "window": ("n = Add(t, i1) y = HannWindow(n)", "?"),
}


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("name", OPERATORS)
def test_operators_follow_sizes(tmp_path, name, opset):
    nodes, axes = OPERATORS[name]
    proto = parsed(f"{READS_SIZES} {nodes}", len(axes.split()))
    written = traced(proto, tmp_path / "m.onnx", opset)
    assert_same(proto, written)
    dims = written.graph.output[0].type.tensor_type.shape.dim
    for dim, axis in zip(dims, axes.split(), strict=True):
        assert axis in ("?", dim.dim_param or str(dim.dim_value))


STEP = "a = MatMul(old, w) z = Add(a, item) new = Tanh(z)"
CONSTRUCTS = {
    "If": f"c = Greater(t, i4) {branches('p = Neg(x)', 'q = Slice(x, v0, v1, v1)')}",
    "Loop": f"""start = ReduceSum<keepdims = 0>(x, v1)
        last, y = Loop(t, "", start) <body = g (int64 i, bool c, float[?, 4] old)
            => (bool d, float[?, 4] new, float[?, 4] out) {{
            d = Identity(c) item = Gather<axis = 1>(x, i) {STEP} out = Neg(new) }}>""",
    "Scan": f"""start = ReduceSum<keepdims = 0>(x, v1)
        last, y = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1],
            scan_input_directions = [1], scan_output_axes = [2],
            body = g (float[?, 4] old, float[?, 4] item) => (float[?, 4] new, float[?, 4] out) {{
            {STEP} out = Neg(new) }}>""",
}


@pytest.mark.parametrize("opset", [11, 18])
@pytest.mark.parametrize("name", CONSTRUCTS)
def test_control_flow_stays(tmp_path, name, opset):
    proto = parsed(f"{READS_SIZES} {CONSTRUCTS[name]}", 3)
    written = traced(proto, tmp_path / "m.onnx", opset)
    assert name in [node.op_type for node in written.graph.node]
    assert_same(proto, written)


def collecting(trips):
    """A loop that carries a sequence."""
    return parsed(
        f"""{READS_SIZES} none = SequenceEmpty()
        all = Loop({trips}, "", none) <body = g (int64 i, bool c, seq(float[?, ?, 4]) old)
            => (bool d, seq(float[?, ?, 4]) new) {{
            d = Identity(c) f = Cast<to = 1>(i) item = Add(x, f) new = SequenceInsert(old, item) }}>
        y = ConcatFromSequence<axis = 1>(all)""",
        3,
    )


def test_a_loop_over_a_sequence_is_unrolled_or_refused(tmp_path):
    assert_same(collecting("i3"), traced(collecting("i3"), tmp_path / "m.onnx"))
    with pytest.raises(WickError, match='follows the axis "time"'):
        traced(collecting("t"), tmp_path / "m.onnx")


def test_a_loop_that_indexes_a_sequence_is_unrolled(tmp_path):
    proto = parsed(
        """parts = SplitToSequence<axis = 2, keepdims = 0>(x)
        y = Loop(i4, "") <body = g (int64 i, bool c) => (bool d, float[?, ?] out) {
            d = Identity(c) out = SequenceAt(parts, i) }>""",
        3,
    )
    assert_same(proto, traced(proto, tmp_path / "m.onnx"))


def test_a_branch_that_gives_a_sequence_is_refused(tmp_path):
    nodes = branches("p = SequenceConstruct(x)", "n = Neg(x) q = SequenceConstruct(n)")
    proto = parsed(f"{NEGATIVE} {nodes.replace('y =', 'l =')} y = SequenceAt(l, i0)", 3)
    x = np.abs(randn(2, 3, 4))
    assert_close(run(load(proto), x), [-x])
    with pytest.raises(WickError, match="a sequence or an optional cannot pass"):
        traced(proto, tmp_path / "m.onnx")


def test_branches_of_two_ranks_need_a_size_that_decides(tmp_path):
    nodes = branches("p = Squeeze(x, v1)", "q = Identity(x)")
    proto = parsed(f"{READS_SIZES} c = Equal(t, i1) {nodes}", 3)
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    for time, shape in (1, (2, 4)), (3, (2, 3, 4)):
        x, module = randn(2, time, 4), load(proto)
        assert_close(run(module, x), [x.reshape(shape)])
        plan = wk.plan_module(module, [from_numpy(x)])
        assert wk.shape(wk.plan_forward(plan, [from_numpy(x)])[0]) == shape
    with pytest.raises(WickError, match='follows the axis "time"'):
        traced(proto, tmp_path / "m.onnx")
    assert_same(proto, traced(proto, tmp_path / "m.onnx", axes="batch, 6, 4"), [(3, 6)])
    assert_same(proto, traced(proto, tmp_path / "m.onnx", axes="batch, time=2..9, 4"), [(3, 9)])


def test_an_untaken_branch_may_be_invalid():
    proto = parsed(f"{NEGATIVE} {branches('p = Reshape(x, v3)', 'q = Neg(x)')}", 3)
    x = np.abs(randn(2, 5, 4))
    assert_close(run(load(proto), x), [-x])


def test_a_scan_with_a_batch_axis_and_lengths(tmp_path):
    proto = parsed(
        f"""start = ReduceSum<axes = [1], keepdims = 0>(x)
        last, y = Scan("", start, x) <num_scan_inputs = 1,
            body = g (float[4] old, float[4] item) => (float[4] new, float[4] out) {{
            {STEP} out = Neg(new) }}>""",
        3,
        opset=8,
    )
    assert_same(proto, traced(proto, tmp_path / "m.onnx", 18))
    proto.graph.node[1].input[0] = "lengths"
    proto.graph.initializer.append(numpy_helper.from_array(np.int64([6, 2]), "lengths"))
    written = traced(proto, tmp_path / "m.onnx", 18, "2, time, 4")
    assert_same(proto, written, [(2, 6), (2, 9)])
