"""Static and dynamic int8, beside ONNX Runtime's own quantizer and through its optimizer."""

import numpy as np
import onnx
import pytest
from onnx_models import load, run, run_onnxruntime
from quantizing import (
    DYNAMIC,
    INT8,
    convolutional,
    error,
    exported,
    fused_types,
    normal,
    perceptron,
    quantize,
    quantize_with_onnxruntime,
    report_of,
    run_optimized,
    stored,
    transformer,
    type_counts,
    with_layers,
)
from wick_api import wk

MODELS = [convolutional, transformer, perceptron]


@pytest.mark.parametrize("to", [INT8, DYNAMIC])
@pytest.mark.parametrize("make", MODELS)
def test_the_error_is_no_worse_than_that_of_onnxruntimes_quantizer(make, to, path, tmp_path):
    proto, data = make()
    onnx.save(proto, tmp_path / "float.onnx")
    feeds = [{proto.graph.input[0].name: data[0]}] if to == INT8 else None
    theirs = quantize_with_onnxruntime(tmp_path / "float.onnx", tmp_path / "theirs.onnx", feeds)
    module = quantize(proto, data, to)
    exact, ours = run_optimized(proto, data), run_optimized(exported(module, path), data)
    assert error(ours, exact) <= 1.25 * error(run_onnxruntime(theirs, *data)[0], exact)
    assert error(run(module, *data)[0], ours) < 0.5 * error(ours, exact)
    assert report_of(module)[0].output_error == pytest.approx(error(ours, exact), rel=0.1)


def test_a_convolutional_network_stays_int8_throughout(path, tmp_path):
    result = exported(quantize(*convolutional()), path)
    assert not type_counts(result).keys() & {"Relu", "Clip"}
    assert fused_types(result, tmp_path) == {
        "QuantizeLinear": 1,
        "QLinearConv": 5,
        "MaxPool": 1,
        "QLinearAdd": 1,
        "QLinearSigmoid": 1,
        "QLinearMul": 1,
        "QLinearConcat": 1,
        "QLinearAveragePool": 1,
        "QLinearGlobalAveragePool": 1,
        "Flatten": 1,
        "QGemm": 2,
    }


@pytest.mark.parametrize("to", [INT8, DYNAMIC])
def test_each_product_of_a_transformer_is_fused(to, path, tmp_path):
    fused = fused_types(exported(quantize(*transformer(), to), path), tmp_path)
    assert fused["MatMulIntegerToFloat"] + fused["DynamicQuantizeMatMul"] == 6
    assert fused["LayerNormalization"] + fused["SkipLayerNormalization"] == 2


def test_a_product_whose_clamp_feeds_no_layer_is_fused(path, tmp_path):
    text = """(float[n, 8] x) => (float[n, 4] y) {
        p = MatMul (x, only_w)
        s = Add (p, only_b)
        r = Relu (s)
        y = Softmax (r)
    }"""
    module = quantize(with_layers(text, {"only": (8, 4)}), [normal(16, 8)])
    assert fused_types(exported(module, path), tmp_path)["QGemm"] == 1


def test_scales_and_levels_follow_from_the_ranges(path):
    proto, (x,) = perceptron()
    before, after = stored(proto), stored(exported(quantize(proto, [x]), path))
    scale = (x.max() - x.min()) / 255
    assert after["x_scale"] == pytest.approx(scale, rel=1e-6)
    assert after["x_zero_point"] == np.round(-x.min() / scale)
    hidden = np.maximum(x @ before["first.weight"].T + before["first.bias"], 0)
    assert (after["b_scale"], after["b_zero_point"]) == (
        pytest.approx(hidden.max() / 255, rel=1e-5),
        0,
    )

    scales = np.abs(before["first.weight"]).max(1) / 127
    np.testing.assert_allclose(after["first.weight_scale"], scales, rtol=1e-6)
    for name, steps in ("weight", scales[:, None]), ("bias", scales * scale):
        exact = before[f"first.{name}"] / steps
        assert np.abs(after[f"first.{name}_quantized"] - exact).max() < 0.51
    assert [after[f"first.{n}_quantized"].dtype for n in ("weight", "bias")] == [np.int8, np.int32]
    np.testing.assert_array_equal(
        after["first.bias_scale"], after["first.weight_scale"] * after["x_scale"]
    )


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_a_percentile_leaves_outliers_out_in_any_batches(size, path):
    proto, _ = perceptron()
    x = normal(500, 40, gain=size)
    x[3, 3], x[400, 7] = 1e4 * size, -1e3 * size
    found = [
        stored(exported(quantize(proto, [x], percentile=99, batch_size=n), path)) for n in (0, 50)
    ]
    assert found[0]["x_scale"] == found[1]["x_scale"]
    span = np.percentile(x, 99) - np.percentile(x, 1)
    assert span <= 255 * found[0]["x_scale"] <= 1.04 * span


def test_a_bias_that_dwarfs_its_weights_does_not_overflow(path):
    weight = normal(48, 40, gain=0.1)
    weight[0], weight[1], weight[2] = 1e-12 * weight[0], 0, 0.25
    proto, data = perceptron(first_w=weight, first_b=np.full(48, 3, np.float32))
    module = quantize(proto, data)
    exact = run_optimized(proto, data)
    assert error(run_optimized(exported(module, path), data), exact) < 0.02
    assert error(run(module, *data)[0], exact) < 0.02


@pytest.mark.parametrize("to", [INT8, DYNAMIC])
@pytest.mark.parametrize(
    "changes",
    [
        {"first_b": np.full(48, -100, np.float32)},
        {"second_w": np.zeros((33, 48), np.float32)},
        {"second_w": np.zeros((33, 48), np.float32), "second_b": np.zeros(33, np.float32)},
    ],
)
def test_a_dead_layer_gives_no_nan(changes, to, path):
    proto, data = perceptron(**changes)
    result = exported(quantize(proto, data, to), path)
    assert all(x.min() > 0 for name, x in stored(result).items() if name.endswith("_scale"))
    assert error(run_optimized(result, data), run_optimized(proto, data)) < 0.02


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0.5, 2), (-3, -1), (0, 0.25), (-9, 0)])
@pytest.mark.parametrize("shift", [0, -50])
def test_a_clamp_holds_on_data_that_calibration_never_saw(low, high, shift, path):
    text = """(float[n, 2, 4] x) => (float[n, 3, 4] y) {
        c = Conv (x, conv_w, conv_b)
        y = Clip (c, low, high)
    }"""
    bounds = {"low": np.float32(low), "high": np.float32(high)}
    proto = with_layers(text, {"conv": (3, 2, 1)}, conv_b=np.full(3, shift, np.float32), **bounds)
    x = normal(64, 2, 4, gain=2)
    result = exported(quantize(proto, [x]), path)
    np.testing.assert_allclose(run_optimized(result, [x]), run_optimized(proto, [x]), atol=0.06)
    y = run_optimized(result, [100 * x])
    assert y.min() >= low - 0.02 and y.max() <= high + 0.02


def test_a_skipped_layer_stays_exact_and_the_report_shows_which_to_skip(path):
    proto, data = perceptron()
    weights = stored(proto)
    gains = np.where(np.arange(48) == 0, 300, 1).astype(np.float32)
    proto, _ = perceptron(
        first_w=weights["first.weight"] * gains[:, None],
        first_b=weights["first.bias"] * gains,
        second_w=weights["second.weight"] / gains,
    )
    report, layers = report_of(quantize(proto, data))
    assert max(layers, key=lambda name: layers[name].error) == "second"
    assert report.output_error > 0.2

    module = quantize(proto, data, skip="second")
    assert report_of(module)[1]["second"].left_because == b"it was named to be skipped"
    result = exported(module, path)
    assert error(run_optimized(result, data), run_optimized(proto, data)) < 0.03
    assert stored(result)["second.weight"].dtype == np.float32


def test_the_error_of_a_layer_is_that_of_its_result():
    proto, (x,) = perceptron()
    weights = stored(proto)
    w, b = weights["first.weight"], weights["first.bias"]
    step, scales = (x.max() - x.min()) / 255, np.abs(w).max(1, keepdims=True) / 127
    zero = np.round(-x.min() / step)
    rounded_x = (np.clip(np.round(x / step) + zero, 0, 255) - zero) * step
    rounded_w = np.round(w / scales) * scales
    layer = report_of(quantize(proto, [x]))[1]["first"]
    assert (layer.type, layer.weight_count) == (b"Gemm", w.size)
    assert layer.weight_error == pytest.approx(error(rounded_w, w), rel=1e-3)
    assert layer.error == pytest.approx(error(rounded_x @ rounded_w.T + b, x @ w.T + b), rel=1e-3)


@pytest.mark.parametrize("groups", [1, 2])
def test_transposed_convolutions_and_batch_norms(groups, path):
    text = f"""(float[n, 4, 5, 5] x) => (float[n, 2, 10, 10] y) {{
        u = ConvTranspose <strides = [2, 2], group = {groups}> (x, up_w)
        v = BatchNormalization (u, gain, shift, mean, variance)
        r = Relu (v)
        y = Conv (r, mix_w, mix_b)
    }}"""
    norm = {name: normal(6, seed=i) for i, name in enumerate(["gain", "shift", "mean"])}
    layers = {"up": (4, 6 // groups, 2, 2), "mix": (2, 6, 1, 1)}
    proto = with_layers(text, layers, variance=np.full(6, 0.5, np.float32), **norm)
    data = [normal(32, 4, 5, 5)]
    module = quantize(proto, data)
    result = exported(module, path)
    assert list(report_of(module)[1]) == ["up", "mix"]
    assert not type_counts(result).keys() & {"BatchNormalization", "Relu"}
    assert error(run_optimized(result, data), run_optimized(proto, data)) < 0.04


def test_a_fixed_batch_is_kept_and_the_data_is_cut_to_it(path):
    proto, (x,) = perceptron()
    whole = stored(exported(quantize(proto, [x]), path))
    result = exported(quantize(load(proto, inputs="x[5, 40]"), [x]), path)
    assert result.graph.input[0].type.tensor_type.shape.dim[0].dim_value == 5
    for name in "x_scale", "b_scale", "d_scale":
        assert stored(result)[name] == pytest.approx(whole[name], rel=1e-5)


@pytest.mark.parametrize(("to", "opset"), [(INT8, 13), (DYNAMIC, 11)])
def test_an_old_file_rises_to_the_opset_that_it_needs(to, opset, path):
    text = """(int64[n] ids) => (float[n, 4] y) {
        x = Gather (table_w, ids)
        y = MatMul (x, head_w)
    }"""
    proto = with_layers(text, {"table": (30, 16), "head": (16, 4)}, opset=9)
    module = quantize(proto, [np.arange(30)], to)
    assert wk.onnx_info_of(module).contents.opset == opset
    result = exported(module, path, opset=opset)
    assert error(run_optimized(result, [np.arange(30)]), run(load(proto), np.arange(30))[0]) < 0.02
