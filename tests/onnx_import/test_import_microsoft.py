"""ONNX Runtime's own operators, against ONNX Runtime."""

import numpy as np
import pytest
from failing_allocator import fail_each_allocation
from onnx_models import (
    FLOAT,
    assert_close,
    by_name,
    four_bit,
    input_gradient,
    load,
    lone_node,
    model,
    node,
    run,
    run_onnxruntime,
)
from wick_api import WickError, from_numpy, to_numpy, wk

DOMAIN = "com.microsoft"
LOWEST = float(np.finfo(np.float32).min)
draw = np.random.default_rng(0)


def noise(*shape):
    return draw.standard_normal(shape).astype(np.float32)


def scales(*shape):
    return np.asarray(draw.uniform(0.01, 0.03, shape), np.float32)


def levels(dtype, *shape):
    """Of 7 bits where they are signed, whose products ONNX Runtime sums exactly on every CPU."""
    return np.asarray(draw.integers(*(-64, 64) if dtype == "int8" else (0, 256), shape), dtype)


def i32(*values):
    return np.array(values, np.int32)


def case(op_type, *operands, domain=DOMAIN, **attributes):
    proto = lone_node(domain, op_type, *operands, **attributes)
    return pytest.param(proto, operands[0], id="-".join([op_type, *attributes]))


X, FEATURES = noise(2, 3, 8), noise(8)
IMAGE, FILTERS = noise(2, 4, 6, 5), noise(4, 2, 3, 3)
CONV = {"group": 2, "pads": [1, 1, 1, 1]}

FUSED = [
    case("Gelu", X),
    case("BiasGelu", X, FEATURES),
    case("FastGelu", X),
    case("FastGelu", X, FEATURES),
    case("QuickGelu", X),
    case("QuickGelu", X, alpha=1.0),
    case("FusedMatMul", X, noise(8, 4), alpha=0.5),
    case("FusedMatMul", X, noise(2, 4, 3), transA=1, transB=1),
    case("FusedMatMul", FEATURES, noise(8, 4), transA=1),
    case("FusedMatMul", noise(2, 3, 4, 5), noise(5, 3, 4, 6), transBatchA=1, transBatchB=1),
    case("FusedMatMul", noise(2, 3, 4, 5), noise(3, 4, 2, 6), transBatchA=1, transA=1),
    case("FusedConv", IMAGE, FILTERS, noise(4), IMAGE * 2, activation="Relu", **CONV),
    case("FusedConv", IMAGE, FILTERS, activation="Sigmoid", strides=[2, 1], **CONV),
    case("FusedConv", IMAGE, FILTERS, activation="Tanh", dilations=[2, 1], **CONV),
    case("FusedConv", IMAGE, FILTERS, activation="LeakyRelu", activation_params=[0.2], **CONV),
    case("FusedConv", IMAGE, FILTERS, activation="Clip", activation_params=[-1.0, 2.0], **CONV),
    case(
        "FusedConv", IMAGE, FILTERS, activation="HardSigmoid", activation_params=[0.1, 0.4], **CONV
    ),
    case(
        "FusedGemm", X[0], noise(4, 8), noise(4), activation="Relu", transB=1, alpha=2.0, beta=0.5
    ),
    case("FusedGemm", X[0], noise(8, 4), activation="LeakyRelu", activation_alpha=0.3),
    case("FusedGemm", X[0], noise(8, 4), activation="Elu", activation_alpha=0.3),
]

WORDS, SEGMENTS, PADDED = (
    i32([1, 4, 0], [2, 2, 3]),
    i32([0, 0, 1], [0, 1, 1]),
    i32([1, 1, 0], [1, 0, 0]),
)
TABLES = noise(5, 8), noise(6, 8)

NORMS = [
    case("LayerNormalization", X, FEATURES, noise(8), domain=""),
    case("SimplifiedLayerNormalization", X, FEATURES, domain="", outputs="y,deviation"),
    case("SimplifiedLayerNormalization", X, noise(3, 8), domain="", axis=1, epsilon=0.1),
    case("SkipLayerNormalization", X, noise(2, 3, 8), FEATURES),
    case("SkipLayerNormalization", X, noise(3, 8), FEATURES, noise(8), noise(8), outputs="y,,,sum"),
    case("SkipLayerNormalization", X, noise(1, 3, 8), FEATURES, None, noise(8), epsilon=0.5),
    case("SkipSimplifiedLayerNormalization", X[0], noise(3, 8), FEATURES, epsilon=0.5),
    case("SkipSimplifiedLayerNormalization", X, -X[::-1], FEATURES, noise(8), outputs="y,,,sum"),
    case("EmbedLayerNormalization", WORDS, None, *TABLES, None, FEATURES, noise(8), outputs="y,n"),
    case(
        "EmbedLayerNormalization",
        *(WORDS, SEGMENTS, *TABLES, noise(2, 8), FEATURES, noise(8), PADDED, i32([5, 3, 1])),
        outputs="y,n,sum",
        epsilon=0.1,
        mask_index_type=1,
    ),
]

PROJECTION = noise(8, 24) / 2, noise(24)
LEFT_PADDED = i32([0, 1, 1], [0, 0, 0])
KEYS = noise(2, 5, 8), noise(2, 5, 12)
PAST = noise(2, 2, 4, 4), noise(2, 2, 4, 4)
SELF = noise(2, 3, 8), noise(2, 3, 8)


def attention(*operands, **attributes):
    return case("Attention", X, *PROJECTION, *operands, num_heads=2, **attributes)


def multi_head(*operands, **attributes):
    example = case("MultiHeadAttention", X, *operands, num_heads=2, **attributes)
    for output in example.values[0].graph.output:
        output.type.tensor_type.elem_type = FLOAT
    return example


ATTENTION = [
    attention(scale=0.2),
    attention(i32(2, 1)),
    attention(i32(3, 2, 1, 0)),
    attention(PADDED, mask_filter_value=-2.0),
    attention(i32([1], [1])),
    attention(draw.integers(0, 2, (2, 3, 3), np.int32) | np.eye(3, dtype=np.int32)),
    attention(LEFT_PADDED, mask_filter_value=LOWEST),
    attention(LEFT_PADDED, unidirectional=1, mask_filter_value=LOWEST),
    attention(None, None, noise(1, 2, 3, 3), unidirectional=1),
    attention(i32(7, 6), noise(2, 2, 2, 4, 4), unidirectional=1, outputs="y,present"),
    case("Attention", X, noise(8, 14), noise(14), num_heads=2, qkv_hidden_sizes=[4, 4, 6]),
    multi_head(*KEYS, scale=0.3),
    multi_head(*KEYS, noise(28), i32(4, 2), noise(2, 1, 3, 5)),
    multi_head(*KEYS, None, i32([1, 1, 0, 1, 0], [0, 1, 1, 1, 1]), mask_filter_value=-1.0),
    multi_head(*PAST, noise(24)),
    multi_head(*SELF, unidirectional=1),
    multi_head(*SELF, noise(24), None, None, *PAST, unidirectional=1, outputs="y,k,v"),
    multi_head(*SELF, None, PADDED, noise(1, 2, 3, 3), outputs="y,k,v,scores"),
]

ANGLES = noise(12, 8)
PLACES = np.array([[3, 0, 7], [1, 2, 3]])


def caches(pairs):
    return np.cos(ANGLES[:, :pairs]), np.sin(ANGLES[:, :pairs])


def group_query(length, room, counts, *more, head=16, packed=False, **attributes):
    """`room` is the length of the past, and `counts` are those of the keys with the new ones."""
    batch = len(counts)
    new = [noise(batch, length, heads * head) for heads in (4, 2, 2)]
    new = [np.concatenate(new, 2), None, None] if packed else new
    past = [None if room is None else noise(batch, 2, room, head) for _ in "kv"]
    lengths = i32(*counts) - 1, np.int32(max(counts))
    return case(
        "GroupQueryAttention",
        *(*new, *past, *lengths, *more),
        **{"num_heads": 4, "kv_num_heads": 2, "outputs": "y,k,v", **attributes},
    )


DECODERS = [
    case("RotaryEmbedding", X, PLACES, *caches(2)),
    case("RotaryEmbedding", X, np.array([4]), *caches(2), interleaved=1, scale=1.0),
    case("RotaryEmbedding", noise(2, 2, 3, 8), PLACES, *caches(4)),
    case(
        "RotaryEmbedding", noise(2, 3, 16), PLACES, *caches(2), num_heads=2, rotary_embedding_dim=4
    ),
    group_query(3, None, [3, 3]),
    group_query(3, 0, [3, 3], packed=True, scale=0.1),
    group_query(3, 7, [3, 3], *caches(8), do_rotary=1),
    group_query(1, 4, [5, 3], *caches(8), do_rotary=1, rotary_interleaved=1),
    group_query(1, 9, [5, 3], *caches(8), head=32, packed=True, do_rotary=1),
    group_query(3, 4, [7], *caches(8), do_rotary=1),
    group_query(3, None, [3, 3], *caches(8), PLACES, do_rotary=1),
    group_query(1, 4, [5, 5], *caches(8), PLACES[:, :1], do_rotary=1),
    group_query(6, None, [6], local_window_size=2),
    group_query(1, 6, [7, 4], local_window_size=3, softcap=1.5),
    group_query(3, 2, [5], smooth_softmax=1),
    group_query(3, 8, [5], None, None, None, noise(1, 4, 3, 5)),
    group_query(3, 2, [5], None, None, None, noise(1, 1, 3, 5), noise(4), softcap=2.0),
]


def n_bits(bits, depth, zero_points=None, *more, **attributes):
    blocks = -(-depth // 16)
    zero_points = {
        None: None,
        "packed": levels("uint8", 5 * -(-blocks * bits // 8)),
        "floating": noise(5, blocks) + 8,
    }[zero_points]
    weights = levels("uint8", 5, blocks, 2 * bits), scales(5, blocks), zero_points
    sizes = {"K": depth, "N": 5, "bits": bits, "block_size": 16}
    return case("MatMulNBits", noise(2, 3, depth), *weights, *more, **sizes, **attributes)


BLOCKS = [
    n_bits(4, 32),
    n_bits(4, 48, "packed", None, noise(5), accuracy_level=1),
    n_bits(4, 40, "floating"),
    n_bits(8, 40),
    n_bits(8, 48, "packed"),
    n_bits(2, 48),
    n_bits(2, 80, "packed"),
]


@pytest.mark.parametrize(("proto", "x"), FUSED + NORMS + ATTENTION + DECODERS + BLOCKS)
def test_values_and_gradients(proto, x):
    module, expected = load(proto), run_onnxruntime(proto, x)
    assert_close(run(module, x), expected, 1e-4)
    inputs = [from_numpy(x)]
    planned = wk.plan_forward(wk.plan_module(module, inputs), inputs)
    assert_close([to_numpy(y) for y in planned], expected, 1e-4)
    if x.dtype.kind != "f":
        return
    local = np.random.default_rng(1)
    slopes, way = (local.standard_normal(a.shape).astype(np.float32) for a in (expected[0], x))
    gradient = input_gradient(module, x, slopes=slopes)[1]
    assert np.isfinite(gradient).all()
    if LOWEST in [attribute.f for attribute in proto.graph.node[0].attribute]:
        return  # It swallows the scores in a hidden row, which then differ by nothing.
    ahead, behind = (run_onnxruntime(proto, x + step * way)[0] for step in (1e-3, -1e-3))
    slope = ((ahead - behind) * slopes).sum() / 2e-3
    np.testing.assert_allclose((gradient * way).sum(), slope, rtol=0.02, atol=0.02)


def test_a_padded_first_call_of_group_query_attention():
    proto, x = group_query(4, None, [4, 2]).values
    actual, expected = run(load(proto), x), run_onnxruntime(proto, x)
    for results in actual, expected:
        results[0][1, 2:] = 0  # What padding attends to is not defined.
    assert_close(actual, expected)


@pytest.mark.parametrize("hiding", ["padding", "bias", "bias and scores"])
def test_a_query_that_sees_nothing_trains(hiding):
    bias = np.where(np.eye(3, k=-1), 0, -np.inf).astype(np.float32)[None, None]
    hidden = (LEFT_PADDED,) if hiding == "padding" else (None, bias)
    outputs = "y,k,v,scores" if hiding == "bias and scores" else "y"
    proto, x = multi_head(
        *SELF, noise(24), *hidden, mask_filter_value=-np.inf, outputs=outputs
    ).values
    module = load(proto)
    y, gradient = input_gradient(module, x, slopes=x)
    others = [to_numpy(wk.grad(p)) for p in by_name(wk.named_parameters(module)).values()]
    assert len(others) == 3 and all(np.isfinite(a).all() for a in [y, gradient, *others])


def gathering(table, factors, zero_points=None, **attributes):
    """The indices are the model's input."""
    indices = np.array([[0, -1], [2, 0]])
    proto = lone_node(
        DOMAIN,
        "GatherBlockQuantized",
        indices,
        table,
        factors,
        zero_points,
        block_size=16,
        **attributes,
    )
    proto.graph.node[0].input[:2] = ["c0", "x"]
    return pytest.param(proto, indices, id="-".join(["GatherBlockQuantized", *attributes]))


def nibbles(signed, *shape):
    return four_bit(draw.integers(0, 16, shape) - 8 * signed, signed)


def operand(dtype, *shape):
    return levels(dtype, *shape), scales(), levels(dtype)


def by_columns(dtype, *shape):
    return levels(dtype, *shape), scales(shape[-1]), levels(dtype, shape[-1])


def result(dtype, scale=0.04):
    return np.float32(scale), np.array(100 if dtype == "uint8" else -20, dtype)


def qlinear_cases(dtype):
    x, image = operand(dtype, 2, 3, 4), operand(dtype, 2, 3, 6, 5)
    chances = np.float32(1 / 256), np.array(np.iinfo(dtype).min, dtype)
    odd = np.float32(0.5), np.array(3, dtype)
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "pads": [1, 0, 1, 1]}
    joined = lone_node(
        DOMAIN, "QLinearConcat", *x, *operand(dtype, 2, 1, 4), *result(dtype), axis=1
    )
    names = list(joined.graph.node[0].input)
    joined.graph.node[0].input[:] = names[-2:] + names[:-2]
    return [
        case("QLinearAdd", *x, *operand(dtype, 4), *result(dtype)),
        case("QLinearAdd", x[0], *odd, x[0][0], *odd, np.float32(1), odd[1]),  # Half are ties.
        case("QLinearMul", *x, *operand(dtype, 2, 1, 4), *result(dtype)),
        case("QLinearSigmoid", *x, *result(dtype, 0.01)),
        case("QLinearLeakyRelu", *x, *result(dtype), alpha=0.2),
        case("QLinearSoftmax", *x, *chances, axis=1, opset=13),
        case("QLinearSoftmax", *x, *chances, axis=1, opset=11),
        case("QLinearAveragePool", *image, *result(dtype), **window),
        case("QLinearAveragePool", *image, *result(dtype), count_include_pad=1, **window),
        case("QLinearAveragePool", *image, *result(dtype), channels_last=1, ceil_mode=1, **window),
        case("QLinearGlobalAveragePool", *image, *result(dtype)),
        case("QLinearGlobalAveragePool", *image, *result(dtype), channels_last=1),
        case("QLinearWhere", noise(3, 4) > 0, *x, *operand(dtype, 4), *result(dtype)),
        case(
            "QLinearConv",
            *image,
            *operand("int8", 2, 5, 2, 2),
            *result(dtype, 0.2),
            channels_last=1,
        ),
        case("DequantizeLinear", x[0], scales(3), levels(dtype, 3), axis=1),
        case("QuantizeLinear", X, *result(dtype)),
        pytest.param(joined, x[0], id="QLinearConcat"),
    ]


def lstm(directions, *optional, per_gate=False, **attributes):
    optional = (*optional, *[None] * (5 - len(optional)))
    shape = (directions, 12) if per_gate else (directions,)
    weights = levels("int8", directions, 4, 12), levels("int8", directions, 3, 12)
    factors = [part for _ in weights for part in (scales(*shape), np.zeros(shape, np.int8))]
    return case(
        "DynamicQuantizeLSTM",
        *(noise(4, 2, 4), *weights, *optional, *factors),
        **{"hidden_size": 3, "outputs": "y,h,c", **attributes},
    )


A, B, COLUMNS = operand("uint8", 3, 8), operand("int8", 8, 4), by_columns("int8", 8, 4)
TOKENS, PROJECTED = operand("uint8", 2, 3, 8), by_columns("int8", 8, 24)

QUANTIZED = [
    gathering(nibbles(True, 3, 40), scales(3, 3)),
    gathering(nibbles(False, 3, 32), scales(3, 2)),
    gathering(nibbles(False, 3, 33), scales(3, 3), nibbles(False, 3, 3)),
    gathering(nibbles(True, 20, 3), scales(2, 3), nibbles(True, 2, 3), quantize_axis=0),
    gathering(nibbles(True, 2, 3, 20), scales(2, 3, 2), gather_axis=1, quantize_axis=-1),
    gathering(levels("uint8", 3, 16), scales(3, 2)),
    gathering(levels("uint8", 3, 32), scales(3, 4), levels("uint8", 3, 2)),
    gathering(levels("uint8", 3, 32), scales(3, 2), levels("uint8", 3, 2), bits=8),
    case("DynamicQuantizeMatMul", X, *B[:2]),
    case("DynamicQuantizeMatMul", X, *COLUMNS, noise(4)),
    case("MatMulIntegerToFloat", A[0], B[0], A[1], B[1]),
    case("MatMulIntegerToFloat", A[0], COLUMNS[0], A[1], COLUMNS[1], A[2], COLUMNS[2], noise(4)),
    case("QGemm", *A, *COLUMNS),
    case(
        "QGemm", A[0].T, *A[1:], B[0].T, *B[1:], i32(900, -70, 0, 5), transA=1, transB=1, alpha=0.5
    ),
    case("QGemm", *A, *COLUMNS, i32(900, -70, 0, 5), *result("uint8", 0.1)),
    case(
        "QAttention",
        *(TOKENS[0], PROJECTED[0], noise(24), TOKENS[1], PROJECTED[1] / 9, i32(3, 2)),
        *(TOKENS[2], PROJECTED[2]),
        num_heads=2,
    ),
    case(
        "QAttention",
        *(TOKENS[0], PROJECTED[0], noise(24), TOKENS[1], scales() / 9, None, None, None),
        noise(2, 2, 2, 4, 4),
        **{"num_heads": 2, "unidirectional": 1, "outputs": "y,present"},
    ),
    case(
        "QEmbedLayerNormalization",
        *(WORDS, SEGMENTS, *[levels("uint8", *shape, 8) for shape in ([5], [6], [2], [], [])]),
        *(PADDED, *[scales() for _ in range(5)], *[levels("uint8") for _ in range(5)]),
        outputs="y,n",
    ),
    lstm(1),
    lstm(1, noise(1, 24), direction="reverse", per_gate=True, clip=0.7),
    lstm(1, None, None, None, None, noise(1, 9), input_forget=1),
    lstm(2, noise(2, 24), i32(2, 3), noise(2, 2, 3), noise(2, 2, 3), direction="bidirectional"),
    *qlinear_cases("uint8"),
    *qlinear_cases("int8"),
]


@pytest.mark.parametrize(("proto", "x"), QUANTIZED)
def test_quantized(proto, x):
    for actual, expected in zip(run(load(proto), x), run_onnxruntime(proto, x), strict=True):
        if expected.dtype.kind == "f":
            assert_close([actual], [expected], 1e-4)
            continue
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        differences = np.abs(actual.astype(int) - expected)
        assert differences.max() <= 1 and differences.mean() < 0.05  # A tie may round either way.


def test_gradients_pass_straight_through_a_quantized_network():
    nodes = [
        node("QuantizeLinear", "x, s, z", "q"),
        node("QGemm", "q, s, z, w, t, n,, s, z", "a", domain=DOMAIN),
        node("QLinearAdd", "a, s, z, q, s, z, s, z", "b", domain=DOMAIN),
        node("DequantizeLinear", "b, s, z", "y"),
    ]
    x, slopes, w = noise(3, 8), noise(3, 8), levels("int8", 8, 8)
    constants = {"s": np.float32(0.1), "z": np.uint8(128), "t": np.float32(0.01), "n": np.int8(0)}
    proto = model(nodes, {"x": [3, 8]}, {"y": [3, 8]}, {"w": w, **constants})
    proto.opset_import.add(domain=DOMAIN, version=1)
    expected = [*run_onnxruntime(proto, x), slopes + slopes @ (w * constants["t"]).T]
    assert_close(input_gradient(load(proto), x, slopes=slopes), expected)


def test_quantized_attention_has_the_gradient_of_the_attention_that_it_stands_for():
    weights, steps, zeros = PROJECTED
    constants = {"w": weights, "t": steps, "n": zeros, "b": PROJECTION[1], "lengths": i32(3, 2)}
    real = [
        node("DequantizeLinear", "q, s, z", "a"),
        node("DequantizeLinear", "w, t, n", "v"),
        node("Attention", "a, v, b, lengths", "y", domain=DOMAIN, num_heads=2),
    ]
    quantized = [
        node("QAttention", "q, w, b, s, t, lengths, z, n", "y", domain=DOMAIN, num_heads=2)
    ]
    results = []
    for nodes in quantized, real:
        first = node("DynamicQuantizeLinear", "x", "q, s, z")
        proto = model([first, *nodes], {"x": [2, 3, 8]}, {"y": [2, 3, 8]}, constants)
        results.append(input_gradient(load(proto), X, slopes=SELF[0]))
    assert_close(*results, 1e-3)


def test_weights_are_parameters_and_tables_of_angles_are_not():
    assert list(by_name(wk.named_parameters(load(attention().values[0])))) == ["c0", "c1"]
    assert not by_name(wk.named_parameters(load(DECODERS[0].values[0])))


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (case("Gelu", X, novel=1), r"unsupported: com\.microsoft\.Gelu with the attribute novel"),
        (case("Gelu", X, FEATURES), r"unsupported: com\.microsoft\.Gelu with input 1"),
        (case("MoE", X), r"unsupported: com\.microsoft\.MoE"),
        (attention(do_rotary=1), "unsupported.*do_rotary"),
        (attention(past_present_share_buffer=1), "unsupported.*past_present_share_buffer"),
        (attention(np.ones((2, 1, 3, 3), np.int32)), "unsupported.*a mask of the shape"),
        (attention(i32(1, 2, 3)), "does not suit a batch of 2"),
        (multi_head(), "unsupported.*packed"),
        (group_query(3, None, [3], k_quant_type="PER_TENSOR"), "unsupported.*k_quant_type"),
        (group_query(3, None, [3], kv_num_heads=3), "no multiple of kv_num_heads"),
        (group_query(3, None, [3], do_rotary=1), "needs cos_cache"),
        (case("RotaryEmbedding", X, PLACES, *caches(2), scale=2.0), "unsupported.*scale"),
        (case("FusedConv", IMAGE, FILTERS, activation="Odd", **CONV), 'activation "Odd"'),
        (n_bits(4, 32, None, np.zeros(32, np.int32)), "unsupported.*g_idx"),
        (n_bits(3, 32), "unsupported.*3 bits"),
        (lstm(1, activations=["Sigmoid", "Relu", "Tanh"]), 'unsupported.*"Relu"'),
    ],
)
def test_refusals(example, message):
    proto, x = example.values
    with pytest.raises(WickError, match=message):
        run(load(proto), x)


EXAMPLES = FUSED + NORMS + ATTENTION + DECODERS + BLOCKS + QUANTIZED
ONE_OF_EACH = {example.values[0].graph.node[0].op_type: example for example in EXAMPLES}


@pytest.mark.parametrize(("proto", "x"), list(ONE_OF_EACH.values()))
def test_each_allocation_may_fail(proto, x):
    assert fail_each_allocation(lambda: run(load(proto), x)) > 3


def damaged(proto):
    """Copies in which one input is omitted or another one, or one integer attribute is extreme."""
    original = proto.graph.node[0]
    for i in range(len(original.input)):
        for name in {"", *original.input}:
            copy = type(proto).FromString(proto.SerializeToString())
            copy.graph.node[0].input[i] = name
            yield copy
    for i in range(len(original.attribute)):
        for value in 0, -1, 2**31, 2**63 - 1, -(2**63):
            copy = type(proto).FromString(proto.SerializeToString())
            copy.graph.node[0].attribute[i].i = value
            yield copy


def test_damaged_nodes_give_an_error_or_a_result():
    refused = 0
    for example in EXAMPLES:
        proto, x = example.values
        for copy in damaged(proto):
            try:
                with wk.scope():
                    run(load(copy), x)
            except WickError:
                refused += 1
    assert refused > 1000
