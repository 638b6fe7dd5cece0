"""Quantized graphs: 4-bit constants, and gradients that pass straight through the rounding."""

import numpy as np
import pytest
from failing_allocator import fail_each_allocation
from onnx import TensorProto, helper
from onnx_models import (
    assert_close,
    by_name,
    four_bit,
    input_gradient,
    load,
    model,
    node,
    randn,
    run,
    run_onnxruntime,
)
from wick_api import WickError, from_numpy, to_numpy, wk

SCALE, ZERO = np.float32(0.01), np.int8(3)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("raw", [False, True])
def test_four_bit_weights(signed, raw):
    levels = np.arange(15).reshape(5, 3) - 8 * signed
    nodes = [node("DequantizeLinear", "q, s, z", "w", axis=0, block_size=2)]
    constants = {"s": randn(3, 3), "z": four_bit(levels[1:4], signed)}
    proto = model(
        [*nodes, node("MatMul", "x, w", "y")], {"x": [2, 5]}, {"y": [2, 3]}, constants, 21
    )
    code = TensorProto.INT4 if signed else TensorProto.UINT4
    stored = model([], {}, {}, {"q": four_bit(levels, signed)}).graph.initializer[0]
    proto.graph.initializer.append(stored if raw else helper.make_tensor("q", code, [5, 3], levels))
    assert_close(run(load(proto), randn(2, 5)), run_onnxruntime(proto, randn(2, 5)))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("zero_point", ["z", ""])
def test_quantizing_to_four_bits(signed, zero_point):
    code = {} if zero_point else {"output_dtype": TensorProto.INT4 if signed else TensorProto.UINT4}
    nodes = [
        node("QuantizeLinear", f"x, s, {zero_point}", "q", **code),
        node("DequantizeLinear", f"q, s, {zero_point}", "y"),
    ]
    constants = {"s": np.float32(0.1), "z": four_bit(2, signed)}
    proto = model(nodes, {"x": [40]}, {"y": [40]}, constants, 21)
    assert_close(run(load(proto), randn(40)), run_onnxruntime(proto, randn(40)))


def test_other_readers_of_four_bits_are_refused():
    nodes = [node("Identity", "z", "same"), node("QuantizeLinear", "x, s, same", "y")]
    proto = model(nodes, {"x": [4]}, {"y": (0, [4])}, {"s": SCALE, "z": four_bit(2, True)}, 21)
    with pytest.raises(WickError, match="unsupported: Identity of the element type int4"):
        load(proto)


def unsaturated(x, low=-128, high=127):
    levels = np.round(x / SCALE) + ZERO
    return ((levels >= low) & (levels <= high)).astype(np.float32)


X, SLOPES = randn(2, 3, 4), randn(2, 3, 4)[::-1].copy()


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (node("Identity", "q", "r"), SLOPES * unsaturated(X)),
        (node("Cast", "q", "r", to=TensorProto.INT8), SLOPES * unsaturated(X)),
        (node("Clip", "q, low, high", "r"), SLOPES * unsaturated(X, 0, 50)),
        (node("Gather", "q, order", "r"), SLOPES[::-1] * unsaturated(X)),
    ],
)
def test_gradients_are_those_of_fake_quantization(between, expected):
    nodes = [
        node("QuantizeLinear", "x, s, z", "q"),
        between,
        node("DequantizeLinear", "r, s, z", "y"),
    ]
    constants = {"s": SCALE, "z": ZERO, "low": np.int8(0), "high": np.int8(50), "order": [1, 0]}
    proto = model(nodes, {"x": [2, 3, 4]}, {"y": [2, 3, 4]}, constants)
    y, gradient = input_gradient(load(proto), X, slopes=SLOPES)
    assert_close([y, gradient], [*run_onnxruntime(proto, X), expected])
    assert fail_each_allocation(lambda: input_gradient(load(proto), X, slopes=SLOPES)) > 10


def test_a_weight_behind_quantization_trains():
    nodes = [
        node("QuantizeLinear", "w, s, z", "q"),
        node("DequantizeLinear", "q, s, z", "v"),
        node("MatMul", "x, v", "y"),
    ]
    w, x = randn(4, 3), randn(2, 4)
    module = load(model(nodes, {"x": [2, 4]}, {"y": [2, 3]}, {"w": w, "s": SCALE, "z": ZERO}))
    wk.backward(wk.sum(wk.forward(module, from_numpy(x)), (), False))
    parameters = by_name(wk.named_parameters(module))
    assert list(parameters) == ["w"]
    assert_close([to_numpy(wk.grad(parameters["w"]))], [x.sum(0)[:, None] * unsaturated(w)])


def test_a_quantized_weight_that_two_layers_dequantize():
    nodes = [
        node("QuantizeLinear", "w, s, z", "q"),
        node("DequantizeLinear", "q, s, z", "u"),
        node("DequantizeLinear", "q, s, z", "v"),
        node("MatMul", "x, u", "a"),
        node("MatMul", "x, v", "b"),
        node("Add", "a, b", "y"),
    ]
    w, x = randn(4, 3), randn(2, 4)
    module = load(model(nodes, {"x": [2, 4]}, {"y": [2, 3]}, {"w": w, "s": SCALE, "z": ZERO}))
    wk.backward(wk.sum(wk.forward(module, from_numpy(x)), (), False))
    gradient = wk.grad(by_name(wk.named_parameters(module))["w"])
    assert_close([to_numpy(gradient)], [2 * x.sum(0)[:, None] * unsaturated(w)])


def test_gradients_pass_through_dynamic_quantization():
    nodes = [
        node("DynamicQuantizeLinear", "x", "q, step, zero"),
        node("MatMulInteger", "q, w, zero, z", "sums"),
        node("Cast", "sums", "real", to=TensorProto.FLOAT),
        node("Mul", "step, s", "both"),
        node("Mul", "real, both", "y"),
    ]
    w = (randn(4, 4) * 30).astype(np.int8)
    proto = model(nodes, {"x": [2, 3, 4]}, {"y": [2, 3, 4]}, {"w": w, "s": SCALE, "z": ZERO})
    y, gradient = input_gradient(load(proto), X, slopes=SLOPES)
    assert_close([y, gradient], [*run_onnxruntime(proto, X), SLOPES @ ((w - ZERO) * SCALE).T])
