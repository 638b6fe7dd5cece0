"""Plans of the files that ONNX Runtime's quantizer writes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import assert_close, load, model, node, randn, run_onnxruntime
from onnxruntime import quantization
from wick_api import from_numpy, to_numpy, wk

X = randn(2, 3, 12, 12)
PADDED = {"pads": [1, 1, 1, 1]}


class OneBatch(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": X}])

    def get_next(self):
        return next(self.batches, None)


def write_float_model(path):
    nodes = [
        node("Conv", "x,w1,b1", "c", **PADDED),
        node("Relu", "c", "r"),
        node("MaxPool", "r", "p", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "p,w2", "d", group=8, **PADDED),
        node("Add", "p,d", "s"),
        node("GlobalAveragePool", "s", "g"),
        node("Flatten", "g", "f"),
        node("MatMul", "f,w3", "y"),
    ]
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 1, 3, 3), "w3": (8, 10)}
    weights = {name: randn(*shape) for name, shape in shapes.items()}
    onnx.save(model(nodes, {"x": list(X.shape)}, {"y": [2, 10]}, weights), path)


def check_plan(path):
    plan = wk.plan_module(wk.import_onnx(path), [from_numpy(X)])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(path, options).run(None, {"x": X})
    actual = to_numpy(wk.plan_forward(plan, [from_numpy(X)])[0])
    np.testing.assert_allclose(actual, expected, atol=np.ptp(expected) / 200)
    listing = wk.plan_to_string(plan)
    assert (listing.count("integer_conv"), listing.count("integer_linear")) == (2, 1), listing
    return listing


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
@pytest.mark.parametrize("data", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_static_files_stay_in_levels(form, data, per_channel, tmp_path):
    write_float_model(tmp_path / "float.onnx")
    quantization.quantize_static(
        tmp_path / "float.onnx",
        tmp_path / "q.onnx",
        OneBatch(),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        reduce_range=True,  # or ONNX Runtime's own sums saturate on some CPUs
        activation_type=quantization.QuantType[data],
    )
    listing = check_plan(tmp_path / "q.onnx")
    assert listing.count("quantize(") == 2, listing


def test_dynamic_files_use_integer_layers(tmp_path):
    write_float_model(tmp_path / "float.onnx")
    quantization.quantize_dynamic(
        tmp_path / "float.onnx", tmp_path / "q.onnx", weight_type=quantization.QuantType.QUInt8
    )
    assert "int32" not in check_plan(tmp_path / "q.onnx")


@pytest.mark.parametrize(("top", "block", "is_packed"), [(8, 32, 1), (128, 0, 1), (8, 24, 0)])
def test_weights_that_alone_are_quantized_stay_packed(top, block, is_packed):
    draw = np.random.default_rng(0)
    factors = (-(-100 // block), 50) if block else (50,)
    stored = {
        "levels": draw.integers(-top, top, (100, 50), np.int8),
        "scale": draw.uniform(0.01, 0.1, factors).astype(np.float32),
        "zero": draw.integers(-3, 3, factors, np.int8),
        "bias": randn(50),
    }
    nodes = [
        node("DequantizeLinear", "levels,scale,zero", "w", axis=int(not block), block_size=block),
        node("Gemm", "x,w,bias", "y"),
    ]
    proto, x = model(nodes, {"x": [7, 100]}, {"y": [7, 50]}, stored, opset=21), randn(7, 100)
    plan = wk.plan_module(load(proto), [from_numpy(x)])
    assert wk.plan_to_string(plan).count("block_linear") == is_packed
    actual = to_numpy(wk.plan_forward(plan, [from_numpy(x)])[0])
    assert_close([actual], run_onnxruntime(proto, x), 1e-4)
