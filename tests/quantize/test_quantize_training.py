"""Training through floating masters, which an export writes as integers again."""

import numpy as np
import onnx
import pytest
from onnx_models import by_name, four_bit, load, model, node, run, run_onnxruntime
from quantizing import (
    STANDARD,
    convolutional,
    error,
    exported,
    normal,
    perceptron,
    quantize,
    quantize_with_onnxruntime,
    run_optimized,
    stored,
    transformer,
    type_counts,
    with_layers,
)
from wick_api import WickError, from_numpy, to_numpy, wk


def parameters_of(module):
    return {name: to_numpy(x) for name, x in by_name(wk.named_parameters(module)).items()}


def assert_same_tensors(actual, expected):
    actual, expected = stored(actual), stored(expected)
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert actual[name].dtype == values.dtype
        np.testing.assert_array_equal(actual[name], values, name)


def backward(module, data, slopes):
    y = wk.forward_multi(module, [from_numpy(x) for x in data])[0]
    wk.backward(wk.sum(wk.mul(y, from_numpy(slopes)), (), False))
    return {k: to_numpy(wk.grad(x)) for k, x in by_name(wk.named_parameters(module)).items()}


@pytest.mark.parametrize("make", [convolutional, transformer, perceptron])
def test_a_trainable_model_has_the_exact_weights_and_writes_the_same_file(make, path):
    proto, data = make()
    plain, trainable = quantize(proto, data), quantize(proto, data, trainable=True)
    expected = exported(plain, path)
    result = exported(trainable, path)
    assert_same_tensors(result, expected)
    assert sorted(map(str, result.graph.node)) == sorted(map(str, expected.graph.node))
    assert error(run(trainable, *data)[0], run(plain, *data)[0]) < 2e-3
    masters = parameters_of(trainable)
    for name, exact in parameters_of(load(proto)).items():
        np.testing.assert_array_equal(masters[name], exact)


def test_gradients_pass_straight_through():
    text = "(float[n, 8] x) => (float[n, 3] y) { y = Gemm <transB = 1> (x, only_w, only_b) }"
    x, slopes = normal(16, 8), normal(16, 3)
    module = quantize(with_layers(text, {"only": (3, 8)}), [x], trainable=True)
    step = (x.max() - x.min()) / 255
    zero = np.round(-x.min() / step)
    rounded = (np.clip(np.round(x / step) + zero, 0, 255) - zero) * step
    gradients = backward(module, [x], slopes)
    np.testing.assert_allclose(gradients["only.weight"], slopes.T @ rounded, atol=1e-4)
    np.testing.assert_allclose(gradients["only.bias"], slopes.sum(0), atol=1e-4)


@pytest.mark.parametrize("make", [convolutional, transformer])
def test_every_master_gets_about_the_floating_models_gradient(make):
    proto, data = make()
    slopes = normal(*run_optimized(proto, data).shape)
    exact = backward(load(proto), data, slopes)
    gradients = backward(quantize(proto, data, trainable=True), data, slopes)
    for name in exact.keys() - {"embedding.weight"}:
        assert error(gradients[name], exact[name]) < 0.3, name
    assert all(np.abs(gradient).max() > 0 for gradient in gradients.values())


def file_from_onnxruntime(folder):
    """A channel with tiny weights gives a bias that a float32 cannot hold."""
    weight = normal(48, 40, gain=0.1)
    weight[0] *= 1e-5
    proto, data = perceptron(first_w=weight)
    onnx.save(proto, folder / "float.onnx")
    path = quantize_with_onnxruntime(folder / "float.onnx", folder / "qdq.onnx", [{"x": data[0]}])
    return onnx.load(path), data


def test_an_untrained_round_trip_gives_the_same_integers(tmp_path, path):
    proto, _ = file_from_onnxruntime(tmp_path)
    assert np.abs(stored(proto)["first.bias_quantized"]).max() > 2**25
    module = load(proto, master_weights=True)
    assert parameters_of(module).keys() == stored(perceptron()[0]).keys()
    assert_same_tensors(exported(module, path), proto)
    assert_same_tensors(exported(wk.module_clone(module), path, opset=21), proto)


@pytest.mark.parametrize("is_traced", [False, True])
def test_what_was_trained_is_what_onnxruntime_runs(is_traced, tmp_path, path):
    proto, (x,) = file_from_onnxruntime(tmp_path)
    target = from_numpy(0.5 * run_optimized(proto, [x]))
    module = load(proto, master_weights=True, freeze="second")
    optimizer = wk.adam(wk.parameters(module), lr=3e-3)
    losses = []
    for _ in range(30):
        loss = wk.mse_loss(wk.forward(module, from_numpy(x)), target)
        wk.zero_grad(optimizer)
        wk.backward(loss)
        wk.step(optimizer)
        losses.append(wk.item(loss))
    assert losses[-1] < 0.2 * losses[0]

    subject = wk.nn_sequential([module]) if is_traced else module
    wk.export_onnx(subject, [from_numpy(x)], path)
    result = onnx.load(path)
    assert error(run_optimized(result, [x]), run(module, x)[0]) < 5e-3
    assert type_counts(result) == type_counts(proto)
    before, after = stored(proto), stored(result)
    levels = [name for name in before if name.endswith("_quantized")]
    changed = {name.split(".")[0] for name in levels if np.any(before[name] != after[name])}
    assert changed == {"first", "third"}


@pytest.mark.parametrize("is_traced", [False, True])
def test_four_bits_stay_four_bits(is_traced, path):
    proto, (x,) = perceptron()
    packed = exported(quantize(proto, [], STANDARD), path)
    module = load(packed, master_weights=True)
    with wk.scope():
        wk.set_grad_enabled(False)
        wk.mul_(by_name(wk.named_parameters(module))["third.weight"], 100.0)
    wk.export_onnx(wk.nn_sequential([module]) if is_traced else module, [from_numpy(x)], path)
    before, after = stored(packed), stored(onnx.load(path))
    np.testing.assert_array_equal(after["first.weight_quantized"], before["first.weight_quantized"])
    assert after["third.weight_quantized"].dtype == before["third.weight_quantized"].dtype
    assert error(run_onnxruntime(path, x)[0], run(module, x)[0]) < 1e-5


def two_layers(scale):
    """They share their scale and zero point."""
    nodes = [
        node("DequantizeLinear", "a, scale, zero", "first"),
        node("DequantizeLinear", "b, scale, zero", "second"),
        node("MatMul", "x, first", "h"),
        node("MatMul", "h, second", "y"),
    ]
    levels = np.arange(16).reshape(4, 4)
    constants = {"a": four_bit(levels, False), "b": four_bit(15 - levels, False)}
    constants |= {"scale": np.float32(scale), "zero": four_bit(3, False)}
    return model(nodes, {"x": ["n", 4]}, {"y": ["n", 4]}, constants, 21)


def test_layers_that_share_a_grid(path):
    module = load(two_layers(0.1), master_weights=True)
    np.testing.assert_allclose(
        parameters_of(module)["a"].flat, 0.1 * (np.arange(16) - 3), atol=1e-6
    )
    assert_same_tensors(exported(module, path), two_layers(0.1))


@pytest.mark.parametrize("scale", [0, np.inf, np.nan])
def test_a_scale_of_zero_is_refused(scale):
    with pytest.raises(WickError, match='"a" cannot be trained, since its scale "scale" is zero'):
        load(two_layers(scale), master_weights=True)


def test_a_layer_in_a_loop_trains(path):
    text = """(float[n, 8] x) => (float[n, 8] y) {
        y = Loop (trips, , x) <body = step (int64 i, bool go, float[n, 8] h)
                                        => (bool on, float[n, 8] next) {
            on = Identity (go)
            next = MatMul (h, cell_w)
        }>
    }"""
    proto = with_layers(text, {"cell": (8, 8)}, trips=np.int64(2))
    data, slopes = [normal(32, 8)], normal(32, 8, seed=1)
    wider = [1.1 * data[0]]  # so that nothing saturates
    module = quantize(proto, wider, trainable=True)
    exact = backward(load(proto), data, slopes)["cell.weight"]
    assert error(backward(module, data, slopes)["cell.weight"], exact) < 0.05
    assert_same_tensors(exported(module, path), exported(quantize(proto, wider), path))
