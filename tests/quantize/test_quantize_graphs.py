"""What is found as a layer in all sorts of graphs, what is left, and what is refused."""

import numpy as np
import onnx
import pytest
from onnx_models import by_name, load, parse, run, run_onnxruntime
from quantizing import (
    DYNAMIC,
    FORMATS,
    INT4,
    INT8,
    STANDARD,
    convolutional,
    error,
    exported,
    normal,
    perceptron,
    quantize,
    report_of,
    run_optimized,
    run_unsigned,
    stored,
    transformer,
    type_counts,
    with_layers,
)
from wick_api import WickError, from_numpy, to_numpy, wk

TOLERANCE = {INT8: 0.05, DYNAMIC: 0.05, INT4: 0.25, STANDARD: 0.25}


def check(proto, data, to, path, judge=run_optimized, **options):
    """Returns why each layer was left, or None."""
    module = quantize(proto, data, to, **options)
    exact = run_optimized(proto, data)
    assert error(judge(exported(module, path), data), exact) < TOLERANCE[to]
    assert error(run(module, *data)[0], exact) < TOLERANCE[to]
    layers = report_of(module)[1]
    return {name: v.left_because and v.left_because.decode() for name, v in layers.items()}


@pytest.mark.parametrize("to", FORMATS)
def test_weights_that_are_cut_from_one_or_applied_twice(to, path):
    text = """(float[n, 32] x) => (float[n, 32] y) {
        top, bottom = Split (joint_w)
        turned = Transpose (top)
        a = MatMul (x, turned)
        b = Gemm <transB = 1> (a, bottom)
        c = MatMul (b, again_w)
        y = MatMul (c, again_w)
    }"""
    proto = with_layers(text, {"joint": (64, 32), "again": (32, 32)})
    x = normal(64, 32)
    weights = stored(exported(quantize(proto, [x], to), path))
    assert error(run_unsigned(onnx.load(path), [x]), run_onnxruntime(proto, x)[0]) < TOLERANCE[to]
    assert not weights.keys() & {"joint.weight", "again.weight"}
    assert sum("_quantized" in name for name in weights) == 3


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize(
    ("attributes", "bias"),
    [
        ("alpha = 0.5, beta = 2.0, transA = 1", normal(6)),
        ("beta = 0.0", normal(6)),
        ("transA = 0", normal(32, 6)),
        ("transA = 0", normal(32, 1)),
        ("transA = 0", normal(1, 6)),
        ("transA = 0", np.float32(2)),
    ],
)
def test_each_form_of_gemm(attributes, bias, to, path):
    text = f"(float[32, 32] x) => (float[32, 6] y) {{ y = Gemm <{attributes}> (x, only_w, c) }}"
    proto = with_layers(text, {"only": (32, 6)}, c=bias)
    assert check(proto, [normal(32, 32)], to, path) == {"only": None}


def branches():
    text = """(float[n, 32] x, bool flag) => (float[n, 8] y) {
        a = MatMul (x, before_w)
        r = Relu (a)
        y = If (flag) <
            then_branch = one () => (float[n, 8] p) { p = Gemm <transB = 1> (r, yes_w, yes_b) },
            else_branch = other () => (float[n, 8] q) { q = MatMul (r, no_w) }>
    }"""
    return with_layers(text, {"before": (32, 32), "yes": (8, 32), "no": (32, 8)})


@pytest.mark.parametrize("to", FORMATS)
def test_layers_in_branches(to, path):
    left = check(branches(), [normal(64, 32), np.array(True)], to, path)
    unreached = "no calibration data reached it" if to == INT8 else None
    assert left == {"before": None, "yes": None, "no": unreached}
    other = [normal(64, 32), np.array(False)]
    assert error(run_optimized(path, other), run_optimized(branches(), other)) < TOLERANCE[to]


@pytest.mark.parametrize("to", FORMATS)
def test_a_layer_in_a_loop_is_calibrated_on_every_trip(to, path):
    text = """(float[n, 32] x) => (float[n, 32] y) {
        y = Loop (trips, , x) <body = step (int64 i, bool go, float[n, 32] h)
                                        => (bool on, float[n, 32] next) {
            on = Identity (go)
            p = MatMul (h, cell_w)
            next = Add (p, h)
        }>
    }"""
    proto = with_layers(text, {"cell": (32, 32)}, trips=np.int64(4))
    judge = run_unsigned if to == DYNAMIC else run_optimized
    assert check(proto, [normal(64, 32)], to, path, judge) == {"cell": None}


@pytest.mark.parametrize("outputs", ["y", ", y"])
def test_an_lstm_is_quantized_dynamically(outputs, path):
    shape = "[t, 2, n, 16]" if outputs == "y" else "[2, n, 16]"
    text = f"""(float[t, n, 24] x) => (float{shape} y) {{
        first, last = LSTM <hidden_size = 16, direction = "bidirectional", layout = 0> (x, w, r, b)
    }}"""
    weights = {"w": normal(2, 64, 24), "r": normal(2, 64, 16), "b": normal(2, 128)}
    proto = with_layers(text, {}, **{name: 0.2 * x for name, x in weights.items()})
    proto.graph.node[0].output[:] = [name.strip() for name in outputs.split(",")]
    assert check(proto, [normal(5, 3, 24)], DYNAMIC, path) == {"node 0": None}
    assert type_counts(onnx.load(path)) == {"DynamicQuantizeLSTM": 1}


def test_floating_values_join_an_int8_one(path):
    text = """(float[n, 4, 8] x) => (float[n, 2, 8] y) {
        c = Conv (x, first_w)
        s = Sin (x)
        t = Tanh (x)
        j = Concat <axis = 1> (s, t, c)
        y = Conv (j, second_w)
    }"""
    proto = with_layers(text, {"first": (4, 4, 1), "second": (2, 12, 1)})
    assert check(proto, [normal(16, 4, 8)], INT8, path) == {"first": None, "second": None}


def test_a_model_that_wick_cannot_run_needs_no_run(path):
    text = """(float[n, 32] x) => (float[n, 8] y) {
        h = MatMul (x, w)
        y = other.Mystery (h)
    }"""
    module = quantize(load(parse(text, w=normal(32, 8)), allow_unsupported=True), [], INT4)
    assert type_counts(exported(module, path)) == {"MatMulNBits": 1, "Mystery": 1}


def test_adapters_stay_exact():
    module = load(perceptron()[0])
    wk.lora_add(module, 2)
    left = {v.left_because for v in report_of(quantize(module, [], INT4))[1].values()}
    assert left == {None, b"it is an adapter"}


def test_what_is_left_is_named_with_its_reason(path):
    text = """(float[n, 8, 8] x) => (float[n, 8, 8] y) {
        a = MatMul (x, mel)
        b = Conv (a, conv_w)
        c = MatMul (left_w, b)
        d = MatMul (c, stack)
        y = MatMul (d, plain_w)
    }"""
    layers = {"conv": (8, 8, 1), "left": (8, 8), "plain": (8, 8)}
    proto = with_layers(text, layers, stack=normal(1, 8, 8), mel=normal(8, 8))
    proto.metadata_props.add(key="wick.buffers", value="mel")
    assert check(proto, [normal(4, 8, 8)], INT4, path) == {
        "conv": "this format has no such operator",
        "left": "its weight is its first operand",
        "node 3": "its weight has the shape [1, 8, 8]",
        "plain": None,
    }


@pytest.mark.parametrize(
    ("skip", "left"),
    [
        ("query", {"query"}),
        ("up, down.weight", {"up", "down"}),
        ("*e*y", {"query", "key"}),
        ('"node 3"', {"key"}),
        ("embedding", {"node 0", "node 19"}),
    ],
)
def test_layers_are_skipped_by_name(skip, left, path):
    reasons = check(*transformer(), INT4, path, skip=skip)
    assert {name for name, reason in reasons.items() if reason} == left


def test_a_module_path_of_pytorchs_older_exporter_is_a_name(path):
    proto, data = perceptron()
    proto.graph.node[2].name = "/body/body.1/dense/Gemm"
    assert [bool(v) for v in check(proto, data, INT8, path, skip="body.1").values()] == [0, 1, 0]


@pytest.mark.parametrize("to", FORMATS)
def test_the_original_is_unchanged_and_its_description_is_kept(to, path):
    proto, data = transformer()
    proto.doc_string = "a block"
    proto.metadata_props.add(key="author", value="someone")
    original = load(proto, freeze="gain")
    wk.train(original)
    module = quantize(original, data, to)
    result = exported(module, path)
    assert (result.graph.input, result.graph.output) == (proto.graph.input, proto.graph.output)
    assert (result.doc_string, result.metadata_props[0].value) == ("a block", "someone")
    assert wk.is_training(original)
    gain = by_name(wk.named_parameters(module))["gain"]
    assert not wk.requires_grad(gain)
    wk.zero_(gain)
    for name, tensor in by_name(wk.state_dict(original)).items():
        np.testing.assert_array_equal(to_numpy(tensor), stored(proto)[name])


def network_in_c():
    convolution = [wk.nn_conv2d(3, 8, (3,)), wk.nn_batch_norm2d(8), wk.nn_relu()]
    head = [wk.nn_flatten(1, -1), wk.nn_dropout(0.5), wk.nn_linear(8 * 36, 10)]
    network = wk.nn_sequential(convolution + head)
    wk.forward(network, from_numpy(normal(16, 3, 8, 8, gain=3)))
    return network


@pytest.mark.parametrize("to", FORMATS)
def test_a_module_in_c_takes_any_batch_afterwards(to, path):
    network = network_in_c()
    module = quantize(network, [normal(100, 3, 8, 8)], to, batch_size=32)
    result = exported(module, path)
    assert ("BatchNormalization" in type_counts(result)) == (to != INT8)
    assert list(report_of(module)[1]) == ["0", "5"]
    wk.eval(network)
    x = normal(3, 3, 8, 8)
    assert error(run_optimized(result, [x]), run(network, x)[0]) < TOLERANCE[to]


@pytest.mark.parametrize("to", FORMATS)
def test_the_joint_weight_of_an_attention_layer_in_c(to, path):
    network = wk.nn_transformer_encoder_layer(32, 4, dim_feedforward=64, batch_first=True)
    wk.module_set_signature(network, "x[batch, time, _]", "y")
    module = quantize(network, [normal(8, 6, 32)], to)
    result = exported(module, path)
    assert max(x.size for x in stored(result).values() if x.dtype == np.float32) <= 3 * 32
    wk.eval(network)
    x = normal(3, 9, 32)
    assert error(run_optimized(result, [x]), run(network, x)[0]) < TOLERANCE[to]


def with_folded_names():
    """As PyTorch's older exporter writes linear layers on sequences."""
    text = """(float[n, t, 32] x) => (float[n, t, 8] y) {
        a = MatMul (x, folded_1)
        b = Relu (a)
        c = MatMul (b, folded_2)
        y = Add (out_b, c)
    }"""
    proto = with_layers(text, {}, folded_1=normal(32, 32), folded_2=normal(32, 8), out_b=normal(8))
    names = {"folded_1": "onnx::MatMul_1", "folded_2": "onnx::MatMul_2", "out_b": "mlp.out.bias"}
    for tensor in proto.graph.initializer:
        tensor.name = names[tensor.name]
    for node, scope in zip(proto.graph.node, ["mlp/up", "mlp", "mlp/out", "mlp/out"], strict=True):
        node.name = f"/{scope}/{node.op_type}"
        node.input[:] = [names.get(name, name) for name in node.input]
    return load(proto), [normal(4, 3, 32)]


@pytest.mark.parametrize("to", FORMATS)
@pytest.mark.parametrize(
    "make",
    [
        with_folded_names,
        lambda: (load(perceptron()[0]), perceptron()[1]),
        lambda: (network_in_c(), [normal(4, 3, 8, 8)]),
    ],
)
def test_linear_layers_keep_their_names(make, to):
    original, data = make()
    before, after = (
        [layer.name for layer in wk.lora_layers(module)]
        for module in (original, quantize(original, data, to))
    )
    assert before and after == before


# Bad input

X = normal(8, 40)


def spoiled(x, value):
    x = x.copy()
    x.flat[-1] = value
    return x


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "calibration data is empty"),
        ([X[:0]], {}, "calibration data is empty"),
        ([spoiled(X, np.nan)], {}, "not finite: input 0 of batch 0"),
        ([spoiled(X, -np.inf)], {"batch_size": 2}, "not finite: input 0 of batch 0"),
        ([np.full_like(X, 3e38)], {}, 'the value "a" is not finite on the calibration data'),
        ([X[:, :7]], {}, r"has the shape \[8, 7\], but its axis 1 is fixed at 40"),
        ([X[0]], {}, "the model takes 2 dimensions"),
        ([X.astype(np.float64)], {}, "is float64, but the model takes float32"),
        ([X, X], {}, "takes 1 inputs, not 2"),
        ([X], {"skip": "first, fourth"}, 'cannot skip "fourth": no layer has such a name'),
        ([X], {"skip": "*"}, "no layer is left to quantize"),
        ([X], {"opset": 12}, "opset 12 is too low for static int8, which needs opset 13"),
        ([], {"opset": 20, "to": STANDARD}, "opset 20 is too low .* needs opset 21"),
        ([X], {"opset": 99}, "opset 99 is outside the supported range"),
        ([X], {"percentile": 0.999}, "the percentile is 0.999"),
        ([], {"block_size": 48, "to": INT4}, "the block size is 48"),
        ([], {"trainable": True, "to": INT4}, "only static int8 can be trainable"),
        ([X], {"to": 7}, "7 is not a format"),
    ],
)
def test_bad_input_is_refused_by_its_cause(data, options, message):
    with pytest.raises(WickError, match=message):
        quantize(perceptron()[0], data, **options)


@pytest.mark.parametrize("to", FORMATS)
def test_models_that_cannot_be_quantized_are_refused(to):
    proto, data = perceptron()
    with pytest.raises(WickError, match="quantized already"):
        quantize(quantize(proto, data, to), data, to)
    with pytest.raises(WickError, match='the layer "second" has weights that are not finite'):
        quantize(perceptron(second_w=spoiled(normal(33, 48), np.nan))[0], data, to)
    with pytest.raises(WickError, match="has no convolution, linear layer or embedding"):
        quantize(parse("(float[n, 40] x) => (float[n, 40] y) { y = Relu (x) }"), data, to)
    wide = load(proto)
    wk.module_to(wide, wk.FLOAT64)
    with pytest.raises(WickError, match='Gemm "first", .* its weight is float64; convert'):
        quantize(wide, [data[0].astype(np.float64)], to)


def test_other_misuse_is_refused():
    with pytest.raises(WickError, match="needs example inputs"):
        quantize(network_in_c(), [], INT4)
    with pytest.raises(WickError, match="was not returned by wk_quantize"):
        wk.quantize_report_of(load(convolutional()[0]))


@pytest.mark.parametrize("hidden", [-1e4, -np.inf])
@pytest.mark.parametrize(
    "step",
    [
        "s = Sigmoid (masked)",
        "turned = Transpose <perm = [0, 1, 3, 2]> (masked) s = Sigmoid (turned)",
        "twice = Add (masked, a) s = Elu (twice)",
        "s = Relu (masked)",
        "joined = Concat <axis = 1> (a, masked) s, rest = Split <axis = 1> (joined)",
    ],
)
def test_a_mask_does_not_drown_what_follows(step, hidden, path):
    text = f"""(float[n, 4, 6, 6] x) => (float[n, 4, 6, 6] y) {{
        a = Conv (x, first_w)
        is_shown = Greater (x, zero)
        mask = Where (is_shown, zero, hidden)
        masked = Add (a, mask)
        {step}
        y = Conv (s, second_w)
    }}"""
    layers = {"first": (4, 4, 1, 1), "second": (4, 4, 1, 1)}
    proto = with_layers(text, layers, zero=np.float32(0), hidden=np.float32(hidden))
    check(proto, [normal(8, 4, 6, 6)], INT8, path)


def test_an_input_of_a_fixed_shape_is_not_cut_and_may_be_constant(path):
    text = """(float[4] gains, float[n, 4] x) => (float[n, 3] y) {
        scaled = Mul (x, gains)
        y = MatMul (scaled, fc_w)
    }"""
    proto, gains = with_layers(text, {"fc": (4, 3)}), np.full(4, 2, np.float32)
    for count in 4, 9:
        check(proto, [gains, normal(count, 4)], INT8, path, batch_size=2)
    with pytest.raises(WickError, match="one constant in each input"):
        quantize(proto, [gains, np.ones((9, 4), np.float32)])
