"""The layers of imported networks, in the versions and forms that the conformance data lacks."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_models import (
    TRACED,
    assert_close,
    by_name,
    load,
    model,
    node,
    randn,
    run,
    run_onnxruntime,
)
from wick_api import WickError, from_numpy, to_numpy, wk


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def quantized(dtype, *shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype)


def one_node(op_type, opset, x, *constants, outputs="y", **attributes):
    """A model of the input `x`. A constant that is None is left out, as is an unnamed output."""
    given = {f"c{i}": value for i, value in enumerate(constants) if value is not None}
    names = ["x"] + [f"c{i}" if f"c{i}" in given else "" for i in range(len(constants))]
    inputs = {"x": (helper.np_dtype_to_tensor_dtype(x.dtype), list(x.shape))}
    proto = model([node(op_type, ",".join(names), outputs, **attributes)], inputs, {}, given, opset)
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs.split(",") if name)
    return proto


def case(op_type, opset, *operands, **attributes):
    return pytest.param(
        one_node(op_type, opset, *operands, **attributes), operands[0], id=f"{op_type}-{opset}"
    )


def compute(op_type, opset, x, *constants, **attributes):
    return run(load(one_node(op_type, opset, x, *constants, **attributes)), x)


IMAGE = randn(2, 4, 7, 6)
LINE = randn(2, 4, 9)
VOLUME = randn(1, 2, 4, 5, 3)
STATISTICS = [randn(4), randn(1, 4)[0], randn(2, 4)[0], np.abs(randn(3, 4)[0]) + 0.5]
BYTES = quantized(np.uint8, 1, 4, 5, 5)
NONE = floats()
BOXES = floats([0, 0, 4, 5], [1.5, -3, 9, 4], [2, 2, 2.2, 2.1])
HEADS = randn(2, 4, 3, 8), randn(2, 2, 5, 8), randn(2, 2, 5, 6)

LAYERS = [
    case("Gemm", 7, randn(3, 2), randn(4, 3), randn(2, 1), transA=1, transB=1, beta=0.5),
    case("Gemm", 11, randn(2, 3), randn(3, 4), alpha=2.0),
    case("Det", 11, randn(3, 5, 5)),
    case("Det", 11, floats([0, 1, 2], [0, 3, 4], [0, 5, 7])),
    case(
        "Conv",
        7,
        IMAGE,
        randn(6, 2, 2, 3),
        randn(6),
        group=2,
        strides=[2, 2],
        auto_pad="SAME_LOWER",
    ),
    case("Conv", 11, LINE, randn(3, 4, 4), strides=[3], auto_pad="SAME_UPPER"),
    case("Conv", 11, VOLUME, randn(3, 2, 2, 2, 2), pads=[0, 1, 2, 1, 0, 0], dilations=[2, 1, 1]),
    case(
        "ConvTranspose",
        7,
        IMAGE,
        randn(4, 3, 3, 3),
        randn(3),
        strides=[2, 2],
        auto_pad="SAME_LOWER",
    ),
    case(
        "ConvTranspose",
        11,
        IMAGE,
        randn(4, 1, 3, 3),
        group=4,
        strides=[2, 3],
        output_shape=[12, 19],
    ),
    case("ConvTranspose", 11, LINE, randn(4, 2, 3), strides=[2], pads=[2, 0], output_padding=[1]),
    case("Col2Im", 18, randn(2, 12, 12), ints(5, 6), ints(2, 3), strides=[2, 1], pads=[1, 0, 0, 0]),
    case(
        "DeformConv",
        19,
        IMAGE,
        randn(6, 2, 2, 3),
        randn(2, 24, 4, 4),
        randn(6),
        randn(2, 12, 4, 4),
        group=2,
        offset_group=2,
        strides=[2, 1],
        pads=[1, 0, 0, 0],
    ),
    case("MaxPool", 7, IMAGE, kernel_shape=[3, 2], strides=[2, 2], auto_pad="SAME_LOWER"),
    case("MaxPool", 8, IMAGE, kernel_shape=[2, 3], pads=[1, 2, 0, 1], outputs="y,i"),
    case("MaxPool", 12, VOLUME, kernel_shape=[2, 2, 2], storage_order=1, outputs="y,i"),
    case("AveragePool", 7, LINE, kernel_shape=[3], pads=[2, 1], count_include_pad=1),
    case("LpPool", 11, IMAGE, kernel_shape=[3, 2], pads=[1, 0, 1, 1], p=3),
    case("GlobalLpPool", 7, IMAGE, p=3),
    case("GlobalAveragePool", 7, VOLUME),
    case("GlobalMaxPool", 7, LINE),
    case(
        "MaxUnpool",
        11,
        randn(1, 1, 2, 2),
        ints([[[6, 3], [15, 18]]]),
        ints(1, 1, 5, 5),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    case("BatchNormalization", 9, randn(3, 4), *STATISTICS, epsilon=0.1),
    case("BatchNormalization", 7, LINE, *[np.abs(randn(4, 4, 9)[i]) for i in range(4)], spatial=0),
    case("InstanceNormalization", 7, LINE, *STATISTICS[:2]),
    case("InstanceNormalization", 7, randn(1, 4, 1, 1), *STATISTICS[:2]),
    case("LayerNormalization", 17, IMAGE, randn(6), randn(7, 1), axis=2, outputs="y,,s"),
    case("RMSNormalization", 23, IMAGE, randn(6), axis=2),
    case("LpNormalization", 7, LINE, p=1, axis=1),
    case("MeanVarianceNormalization", 13, LINE, axes=[2]),
    case("LRN", 7, IMAGE, size=3, alpha=0.5, bias=2.0),
    case("Dropout", 7, IMAGE),
    *[
        case(name, opset, LINE, axis=1)
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for opset in (7, 11)
    ],
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 1.5, 2.0]),
    case("Upsample", 9, IMAGE, floats(1, 1, 2, 2.5), mode="linear"),
    case("Resize", 10, IMAGE, floats(1, 1, 0.6, 1.7)),
    case("Resize", 10, IMAGE, floats(1, 1, 0.6, 1.7), mode="linear"),
    case(
        "Resize",
        11,
        IMAGE,
        NONE,
        floats(1, 1, 1.5, 0.7),
        mode="linear",
        coordinate_transformation_mode="align_corners",
    ),
    case(
        "Resize",
        11,
        IMAGE,
        NONE,
        NONE,
        ints(2, 4, 7, 5),
        nearest_mode="round_prefer_ceil",
        coordinate_transformation_mode="tf_half_pixel_for_nn",
    ),
    case("Resize", 13, IMAGE, None, floats(1, 2, 1.5, 1), mode="linear"),
    case("Resize", 13, IMAGE, None, floats(2, 1.5, 1, 0.5)),
    case("Resize", 13, randn(5, 4), None, floats(1.6, 2), mode="cubic"),
    case("Resize", 13, BYTES, None, floats(1, 1, 2, 3)),
    case(
        "Resize",
        13,
        randn(1, 1, 10, 9),
        None,
        floats(1, 1, 0.7, 1 / 3),
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    ),
    case("GridSample", 16, IMAGE, randn(2, 3, 4, 2), mode="bicubic", padding_mode="reflection"),
    case("RoiAlign", 10, IMAGE, BOXES, ints(1, 0, 1), output_height=2, output_width=3),
    case(
        "RoiAlign",
        16,
        IMAGE,
        BOXES,
        ints(1, 0, 1),
        output_height=2,
        spatial_scale=0.5,
        sampling_ratio=2,
    ),
    case(
        "NonMaxSuppression",
        11,
        randn(2, 30, 4),
        randn(2, 3, 30),
        ints(9),
        floats(0.1),
        floats(-0.5),
    ),
    case("Attention", 23, *HEADS, randn(3, 5) > -0.5, is_causal=1),
    case("DFT", 17, randn(1, 1000, 2, 1) / 30, np.int64(1024), onesided=1),
    case("DFT", 20, randn(3, 1024, 2), inverse=1),
    case("STFT", 17, randn(2, 40, 1), np.int64(3), randn(16), onesided=0),
    case(
        "ConvInteger",
        10,
        BYTES,
        quantized(np.uint8, 3, 4, 2, 3),
        np.uint8(9),
        np.uint8(200),
        strides=[2, 1],
        dilations=[1, 2],
        pads=[0, 1, 2, 3],
    ),
    case("QuantizeLinear", 10, IMAGE, np.float32(0.01), np.int8(3)),
    case("DequantizeLinear", 13, BYTES, np.abs(randn(5)), quantized(np.uint8, 5), axis=-2),
    case(
        "MatMulInteger", 10, BYTES, quantized(np.uint8, 5, 3), np.uint8(7), quantized(np.uint8, 3)
    ),
    # Sums that float32 could not hold in one piece.
    case("MatMulInteger", 10, np.full((2, 701), 255, np.uint8), np.full((701, 3), 255, np.uint8)),
    case(
        "QLinearConv",
        10,
        BYTES,
        np.float32(0.02),
        np.uint8(120),
        quantized(np.uint8, 2, 2, 3, 3),
        floats(0.011, 0.023),
        np.uint8(128),
        np.float32(0.13),
        np.uint8(99),
        np.array([500, -900], np.int32),
        group=2,
        pads=[1, 1, 1, 1],
    ),
]


def recurrent(op_type, opset, *, full=True, **attributes):
    """Five steps of a batch of three, with every input or with only those that are required."""
    rows = 4 * {"RNN": 1, "GRU": 3, "LSTM": 4}[op_type]
    sides = 2 if attributes.get("direction") == "bidirectional" else 1
    operands = [randn(5, 3, 2), randn(sides, rows, 2) / 2, randn(sides, rows, 4) / 2]
    if full:
        operands += [randn(sides, 2 * rows), np.array([2, 5, 3], np.int32), randn(sides, 3, 4)]
    if full and op_type == "LSTM":
        operands += [randn(2, sides, 3, 4)[1], randn(sides, 12)]
    attributes.setdefault("outputs", "y,h,c" if op_type == "LSTM" else "y,h")
    return case(op_type, opset, *operands, hidden_size=4, **attributes)


RECURRENT = [
    *[
        recurrent(name, 14, direction=direction)
        for name in ("RNN", "GRU", "LSTM")
        for direction in ("forward", "reverse", "bidirectional")
    ],
    *[recurrent("LSTM", 7, full=False, outputs=outputs) for outputs in ("y", ",h", ",,c", "y,,c")],
    recurrent("GRU", 7, outputs=",h", linear_before_reset=1, direction="bidirectional"),
    recurrent(
        "GRU",
        14,
        clip=0.7,
        activations=["HardSigmoid", "Softsign"],
        activation_alpha=[0.3],
        activation_beta=[0.4],
    ),
    recurrent("RNN", 7, direction="bidirectional", activations=["Relu", "Tanh"], clip=1.5),
    recurrent("LSTM", 14, input_forget=1, clip=0.8),
    recurrent(
        "LSTM",
        22,
        direction="bidirectional",
        activations=["Sigmoid", "LeakyRelu", "Tanh", "HardSigmoid", "Elu", "Softplus"],
        activation_alpha=[0.1, 0.3, 0.7],
        activation_beta=[0.6],
    ),
]


@pytest.mark.parametrize(("proto", "x"), LAYERS + RECURRENT)
def test_matches_onnxruntime(proto, x):
    assert_close(run(load(proto), x), run_onnxruntime(proto, x), 1e-4)


@pytest.mark.parametrize("way", [{}, TRACED], ids=["copied", "traced"])
@pytest.mark.parametrize(("proto", "x"), LAYERS + RECURRENT)
def test_survives_export_and_import(proto, x, way, tmp_path):
    path, op_type = tmp_path / "again.onnx", proto.graph.node[0].op_type
    if op_type == "NonMaxSuppression" and way:
        with pytest.raises(WickError, match="NonMaxSuppression"):
            wk.export_onnx(load(proto), [from_numpy(x)], path, **way)
        return
    wk.export_onnx(load(proto), [from_numpy(x)], path, **way)
    other = np.flip(x, -1).copy()
    expected = run_onnxruntime(proto, other)
    assert_close(run_onnxruntime(path, other), expected, 1e-4)
    assert_close(run(wk.import_onnx(path), other), expected, 1e-4)
    if op_type in ("RNN", "GRU", "LSTM"):
        assert [n.op_type for n in onnx.load(path).graph.node].count(op_type) == 1


FREE_AXES = [
    ("Conv", 13, [randn(3, 4, 3, 3)], {"auto_pad": "SAME_UPPER"}),
    ("ConvTranspose", 13, [randn(4, 3, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    (
        "MaxPool",
        13,
        [],
        {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2], "outputs": "y,i"},
    ),
    ("GlobalAveragePool", 13, [], {}),
    ("InstanceNormalization", 13, STATISTICS[:2], {}),
    ("LRN", 13, [], {"size": 3}),
    ("Softmax", 11, [], {"axis": 2}),
    ("Resize", 13, [None, floats(1, 1, 2, 2)], {}),
    (
        "Resize",
        13,
        [None, floats(1, 1, 2, 2)],
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    ),
    ("Upsample", 9, [floats(1, 1, 2, 2)], {}),
    ("Attention", 23, ["x", "x"], {"is_causal": 1}),
    ("Attention", 23, ["x", "x"], {"is_causal": 1, "softcap": 2.0}),
]


@pytest.mark.parametrize(("op_type", "opset", "constants", "attributes"), FREE_AXES)
def test_free_axes_survive_export(op_type, opset, constants, attributes, tmp_path):
    if op_type == "Attention":
        proto = one_node(op_type, opset, IMAGE, **attributes)
        proto.graph.node[0].input.extend(constants)
    else:
        proto = one_node(op_type, opset, IMAGE, *constants, **attributes)
    wk.export_onnx(
        load(proto, inputs="x[batch, 4, height, 6]"), [from_numpy(IMAGE)], tmp_path / "free.onnx"
    )
    proto.graph.input[0].type.tensor_type.ClearField("shape")
    x = randn(3, 4, 10, 6)
    # ONNX Runtime caps the scores after masking them, which lets a query see later keys.
    capped = "softcap" in attributes
    expected = (
        ReferenceEvaluator(proto).run(None, {"x": x}) if capped else run_onnxruntime(proto, x)
    )
    assert_close(run_onnxruntime(tmp_path / "free.onnx", x), expected, 1e-4)


@pytest.mark.parametrize(("proto", "x"), RECURRENT[9:13])
def test_recurrent_nodes_keep_free_steps_and_batch(proto, x, tmp_path):
    wk.export_onnx(
        load(proto, inputs="x[steps, batch, 2]"), [from_numpy(x)], tmp_path / "free.onnx"
    )
    free = onnx.ModelProto.FromString(proto.SerializeToString())
    free.graph.input[0].type.tensor_type.ClearField("shape")
    x = randn(9, 7, 2)
    assert_close(run_onnxruntime(tmp_path / "free.onnx", x), run_onnxruntime(free, x), 1e-4)


def test_a_batch_first_layout_applies_to_the_states_too():
    x, state, weights = (
        randn(5, 3, 2),
        randn(2, 3, 4),
        [randn(2, 16, 2), randn(2, 16, 4), None, None],
    )
    options = {"hidden_size": 4, "direction": "bidirectional", "outputs": "y,h,c"}
    y, h, c = run_onnxruntime(one_node("LSTM", 14, x, *weights, state, -state, **options), x)
    x, state = x.swapaxes(0, 1), state.swapaxes(0, 1)
    actual = compute("LSTM", 14, x, *weights, state, -state, layout=1, **options)
    assert_close(actual, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1), c.swapaxes(0, 1)])


@pytest.mark.parametrize("opset", [11, 17, 19, 22])
def test_the_last_windows_in_ceil_mode(opset):
    square = np.arange(1, 17, dtype=np.float32).reshape(1, 1, 4, 4)
    window = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "ceil_mode": 1}
    (y,) = compute("AveragePool", opset, square, strides=[2, 2], count_include_pad=1, **window)
    assert y[0, 0, -1, -1] == 4
    (y,) = compute(
        "AveragePool", opset, floats([[1, 2, 3, 4, 5]]), kernel_shape=[2], strides=[2], ceil_mode=1
    )
    assert y.ravel().tolist() == [1.5, 3.5, 5]
    assert compute("MaxPool", opset, randn(1, 3, 2, 2), strides=[3, 3], **window)[0].shape == (
        1,
        3,
        1,
        1,
    )


def test_resizing_finds_the_exact_places():
    row = np.arange(26, dtype=np.float32).reshape(1, 1, 1, 26)
    assert (
        compute("Resize", 13, row[..., :10], None, None, ints(1, 1, 1, 1), mode="linear")[0].item()
        == 4.5
    )
    (y,) = compute(
        "Resize",
        13,
        row,
        None,
        None,
        ints(1, 1, 1, 64),
        nearest_mode="floor",
        coordinate_transformation_mode="asymmetric",
    )
    assert y[0, 0, 0, 32] == 13
    large = ints(2**60 + 1, 2**60 + 3)
    assert compute("Resize", 13, large, None, floats(2))[0].tolist() == large.repeat(2).tolist()


@pytest.mark.parametrize("softcap", [0.0, 2.0])
def test_a_query_that_sees_no_key_gives_zero(softcap):
    (y,) = compute("Attention", 23, *HEADS, np.tri(3, 5, -1, dtype=bool), softcap=softcap)
    assert (y[:, :, 0] == 0).all() and (y[:, :, 1:] != 0).all()


def test_forms_that_onnxruntime_lacks():
    assert_close(
        compute("Upsample", 1, IMAGE, height_scale=2.0, width_scale=3.0),
        [IMAGE.repeat(2, 2).repeat(3, 3)],
    )
    scale, bias = floats(2, 3), floats(-1, 1)
    per_channel = one_node(
        "GroupNormalization", 21, IMAGE, scale.repeat(2), bias.repeat(2), num_groups=2
    )
    assert_close(
        compute("GroupNormalization", 18, IMAGE, scale, bias, num_groups=2),
        run_onnxruntime(per_channel, IMAGE),
    )
    squares = IMAGE**2 + np.pad(IMAGE[:, 1:] ** 2, [(0, 0), (0, 1), (0, 0), (0, 0)])
    assert_close(compute("LRN", 13, IMAGE, size=2, alpha=1.0), [IMAGE / (1 + squares / 2) ** 0.75])


@pytest.mark.parametrize("length", [600, 1031, 2 * 521])
def test_long_transforms(length):
    x = randn(2, length, 2)
    expected = np.fft.fft(x.astype(np.float64) @ [1, 1j])
    assert_close(
        compute("DFT", 17, x), [np.stack([expected.real, expected.imag], -1).astype(np.float32)]
    )


def test_batch_norm_follows_the_mode():
    scale, bias, mean, variance = STATISTICS
    proto = one_node("BatchNormalization", 15, randn(6, 4), *STATISTICS, momentum=0.8)
    module, x = load(proto), randn(6, 4)
    assert_close(run(module, x), run_onnxruntime(proto, x))
    wk.train(module)
    assert_close(run(module, x), [(x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5) * scale + bias])
    mean, variance = 0.8 * mean + 0.2 * x.mean(0), 0.8 * variance + 0.2 * x.var(0, ddof=1)
    wk.eval(module)
    assert_close(run(module, x), [(x - mean) / np.sqrt(variance + 1e-5) * scale + bias])


def test_dropout_follows_the_mode():
    module = load(one_node("Dropout", 13, IMAGE, np.float32(0.25), outputs="y,mask"))
    assert_close(run(module, IMAGE)[:1], [IMAGE])
    wk.train(module)
    y, mask = run(module, IMAGE)
    assert 0.65 < mask.mean() < 0.85
    assert_close([y], [IMAGE * mask / 0.75])


WEIGHTED = (
    "Gemm",
    "Conv",
    "ConvTranspose",
    "DeformConv",
    "LayerNormalization",
    "RNN",
    "GRU",
    "LSTM",
)


@pytest.mark.parametrize(
    ("proto", "x"), [c for c in LAYERS + RECURRENT[:9] if c.id.split("-")[0] in WEIGHTED]
)
def test_weights_get_the_gradient_that_onnxruntime_implies(proto, x):
    module = load(proto)
    y = wk.forward_multi(module, [from_numpy(x)])[0]
    factors = randn(*wk.shape(y))
    wk.backward(wk.sum(wk.mul(y, from_numpy(factors)), (), False))
    grad = to_numpy(wk.grad(by_name(wk.named_parameters(module))["c0"]))
    weight, direction = onnx.numpy_helper.to_array(proto.graph.initializer[0]), randn(*grad.shape)

    def loss_at(step):
        moved = onnx.ModelProto.FromString(proto.SerializeToString())
        moved.graph.initializer[0].CopyFrom(
            onnx.numpy_helper.from_array(weight + step * direction, "c0")
        )
        return np.sum(run_onnxruntime(moved, x)[0] * factors, dtype=np.float64)

    slope = (loss_at(0.003) - loss_at(-0.003)) / 0.006
    assert np.sum(grad * direction) == pytest.approx(slope, rel=0.01, abs=0.01)


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (one_node("Conv", 11, IMAGE, randn(2, 4, 3, 3), pads=[1, 1]), "pads has 2 items"),
        (one_node("Conv", 11, IMAGE, randn(2, 4, 3, 3), kernel_shape=[2, 2]), "disagrees"),
        (one_node("Conv", 11, IMAGE, randn(2, 4, 3, 3), auto_pad="SAME"), "auto_pad"),
        (one_node("MaxPool", 12, IMAGE, kernel_shape=[2, 2], strides=[0, 1]), "strides"),
        (one_node("AveragePool", 11, IMAGE), "kernel_shape"),
        (one_node("Softmax", 13, IMAGE, axis=4), "axis"),
        (one_node("Resize", 13, IMAGE, None, floats(2, 2)), "scales has 2 items"),
        (one_node("Resize", 13, IMAGE, None, floats(1, 1, np.nan, 1)), "the scale nan"),
        (one_node("Resize", 13, IMAGE), "one of scales and sizes"),
        (one_node("Col2Im", 18, IMAGE[0], ints(9, 9), ints(2, 2)), "does not hold"),
        (one_node("Attention", 23, IMAGE[0], IMAGE[0], IMAGE[0]), "q_num_heads"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_nodes_are_named(proto, message):
    shape = [dim.dim_value for dim in proto.graph.input[0].type.tensor_type.shape.dim]
    with pytest.raises(WickError, match=message):
        run(load(proto), randn(*shape))


def damaged_copies(proto):
    """With one constant of another shape, or one integer attribute at an odd value."""
    for index, tensor in enumerate(proto.graph.initializer):
        dtype = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        for shape in [(), (0,), (3,), (2, 0, 2), (1,) * 8]:
            copy = onnx.ModelProto.FromString(proto.SerializeToString())
            copy.graph.initializer[index].CopyFrom(
                onnx.numpy_helper.from_array(np.zeros(shape, dtype), tensor.name)
            )
            yield copy
    for index in range(len(proto.graph.node[0].attribute)):
        for value in (0, -9, 2**63 - 1, -(2**63)):
            copy = onnx.ModelProto.FromString(proto.SerializeToString())
            attribute = copy.graph.node[0].attribute[index]
            if attribute.type in (attribute.INT, attribute.INTS):
                attribute.i, attribute.ints[:] = value, [value] * len(attribute.ints)
                yield copy


@pytest.mark.parametrize(("proto", "x"), LAYERS + RECURRENT[:9:3])
def test_odd_operands_give_a_result_or_an_error(proto, x):
    trials = [(copy, x) for copy in damaged_copies(proto)]
    shapeless = onnx.ModelProto.FromString(proto.SerializeToString())
    shapeless.graph.input[0].type.tensor_type.ClearField("shape")
    shapes = [(), (3,), (1,) * 8, (0, *x.shape[1:]), (*x.shape[:-1], 0)]
    for trial, value in trials + [(shapeless, np.ones(shape, x.dtype)) for shape in shapes]:
        try:
            assert len(run(load(trial), value)) == len(proto.graph.output)
        except WickError as error:
            assert proto.graph.node[0].op_type in str(error)
