"""What quantizing costs on Fashion-MNIST, by the command line and as ONNX Runtime measures it."""

import re

import numpy as np
import onnx
import pytest
from fashion import read_fashion
from onnx import numpy_helper
from quantizing import run_optimized, stored, with_layers
from safetensors.numpy import save_file
from wick_program import wick

pytestmark = pytest.mark.slow
TRAIN = "--data train.safetensors --loss cross_entropy --batch-size 64"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_part(part, name, count):
    images, labels = read_fashion(part)
    x = images[:count, None] / np.float32(255)
    save_file({"x": x, "target": labels[:count].astype(np.int64)}, f"{name}.safetensors")
    return x, labels[:count]


def separable_network():
    text = """(float[n, 1, 28, 28] x) => (float[n, 10] y) {
        a = Conv <strides = [2, 2]> (x, stem_w, stem_b)
        b = Relu (a)
        c = Conv <strides = [2, 2], group = 16> (b, depthwise_w, depthwise_b)
        d = Relu (c)
        e = Conv (d, pointwise_w, pointwise_b)
        f = Relu (e)
        g = Flatten (f)
        y = Gemm <transB = 1> (g, head_w, head_b)
    }"""
    layers = {"stem": (16, 1, 4, 4), "depthwise": (16, 1, 3, 3), "pointwise": (16, 16, 1, 1)}
    return with_layers(text, layers | {"head": (10, 16 * 36)})


def spread_channels(path):
    """The same function, with channels of very different sizes, as in many mobile networks."""
    proto = onnx.load(path)
    weights, gains = stored(proto), np.geomspace(1, 1000, 16, dtype=np.float32)
    weights["stem.weight"] = weights["stem.weight"] * gains.reshape(16, 1, 1, 1)
    weights["stem.bias"] = weights["stem.bias"] * gains
    weights["depthwise.weight"] = weights["depthwise.weight"] / gains.reshape(16, 1, 1, 1)
    for tensor in proto.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(weights[tensor.name], tensor.name))
    onnx.save(proto, path)


@pytest.mark.parametrize("cause", ["channels", "outlier"])
def test_training_wins_back_what_calibration_loses(cause):
    samples, _ = save_part("train", "train", 12000)
    x, labels = save_part("t10k", "test", 4000)
    onnx.save(separable_network(), "float.onnx")
    wick(f"train float.onnx {TRAIN} --epochs 6 --lr 5e-3 --out float.onnx")
    samples = samples[:256].copy()
    if cause == "channels":
        spread_channels("float.onnx")
    else:
        samples[0] *= 60
    save_file({"x": samples}, "calibration.safetensors")
    wick("quantize float.onnx calibrated.onnx --to int8 --data calibration.safetensors")
    wick(f"train calibrated.onnx {TRAIN} --epochs 2 --out trained.onnx")

    exact, calibrated, trained = (
        100 * np.mean(run_optimized(f"{name}.onnx", [x]).argmax(1) == labels)
        for name in ("float", "calibrated", "trained")
    )
    print(f"{cause}: {exact:.1f}% in float32, {calibrated:.1f}% calibrated, {trained:.1f}% trained")
    assert exact - calibrated > 3
    assert trained - calibrated > 0.5 * (exact - calibrated)
    measure = "--data test.safetensors --loss cross_entropy --epochs 0 --out same.onnx"
    printed = re.search(r"accuracy ([\d.]+)", wick(f"train trained.onnx {measure}").stdout)[1]
    assert float(printed) == pytest.approx(trained, abs=0.1)
