"""Quantized models in `wick convert` and `wick train`, judged by ONNX Runtime as it optimises."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_close, four_bit, model, node, randn
from onnxruntime import quantization
from safetensors.numpy import save_file
from wick_program import onnxruntime_outputs, wick

X, TARGET = randn(8, 2, 3, 3), randn(8, 3)
TRAIN = "train m.onnx --data d.safetensors --loss mse --out out.onnx"
CURE = "train the float model, then quantize it again"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file({"x": X, "target": TARGET}, "d.safetensors")


def save_float_model(path, last=None):
    """Its channels differ in size, so that one scale cannot serve them all."""
    nodes = [
        node("Conv", "x, conv.weight, conv.bias", "c"),
        node("Flatten", "c", "f"),
        node("Gemm", "f, fc.weight, fc.bias", "g" if last else "y", transB=1),
        *([last] if last else []),
    ]
    weights = {
        "conv.weight": randn(4, 2, 3, 3) * np.float32([1, 0.02, 0.3, 0.05]).reshape(4, 1, 1, 1),
        "conv.bias": randn(4),
        "fc.weight": randn(3, 4) * np.float32([[1], [0.03], [0.2]]),
        "fc.bias": randn(3),
    }
    onnx.save(model(nodes, {"x": ["n", 2, 3, 3]}, {"y": ["n", 3]}, weights), path)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": X}])

    def get_next(self):
        return next(self.batches, None)


def quantize(form, **options):
    save_float_model("float.onnx")
    options |= {"per_channel": True, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(
            "float.onnx", "m.onnx", op_types_to_quantize=["MatMul"], **options
        )
    else:
        form = quantization.QuantFormat[form]
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            "float.onnx", "m.onnx", Samples(), form, activation_type=unsigned, **options
        )


def stored(path):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


@pytest.mark.parametrize("opset", [10, 11, 12])
@pytest.mark.parametrize("symmetric", [False, True])
def test_scales_for_each_channel_survive_an_old_opset(opset, symmetric):
    quantize("QDQ", extra_options={"WeightSymmetric": symmetric})
    wick(f"convert m.onnx old.onnx --opset {opset}")
    assert_close(onnxruntime_outputs("old.onnx", x=X), onnxruntime_outputs("m.onnx", x=X))
    wick("convert old.onnx m.onnx")
    assert CURE in wick(TRAIN, status=1).stderr
    assert CURE in wick(f"{TRAIN} --unfreeze *", status=1).stderr


def test_they_survive_a_trace_too():
    quantize("QDQ")
    proto = onnx.load("m.onnx")
    proto.graph.node.append(node("Trilu", "y", "upper"))
    proto.graph.output[0].name = "upper"
    onnx.save(proto, "m.onnx")
    wick("convert m.onnx old.onnx --opset 11")
    assert_close(onnxruntime_outputs("old.onnx", x=X), onnxruntime_outputs("m.onnx", x=X))


LEVELS = np.arange(-6, 6).reshape(3, 4)


@pytest.mark.parametrize(
    ("levels", "scale", "attributes"),
    [
        (LEVELS.astype(np.int8), randn(3, 2) ** 2, {"block_size": 2}),
        (LEVELS.astype(np.int16), randn(3) ** 2, {"axis": 0}),
        (four_bit(LEVELS, True), randn(3) ** 2, {"axis": 0}),
    ],
)
@pytest.mark.parametrize("opset", [11, 17])
def test_weights_that_would_be_rounded_anew_are_refused(levels, scale, attributes, opset):
    nodes = [
        node("QuantizeLinear", "x, step", "q"),
        node("DequantizeLinear", "q, step", "a"),
        node("DequantizeLinear", "levels, scale", "w", **attributes),
        node("Gemm", "a, w", "y", transB=1),
    ]
    constants = {"step": np.float32(0.1), "levels": levels, "scale": scale}
    onnx.save(model(nodes, {"x": [2, 4]}, {"y": [2, 3]}, constants, 21), "m.onnx")
    assert "use opset 21" in wick(f"convert m.onnx o.onnx --opset {opset}", status=1).stderr
    wick("convert m.onnx o.onnx --opset 21")
    assert onnx.load("o.onnx").graph.node == onnx.load("m.onnx").graph.node


def test_a_qdq_model_trains_but_its_scales_do_not():
    quantize("QDQ")
    for item in ["fc.weight_scale", "fc.weight_zero_point", "x_scale"]:
        assert f'cannot unfreeze "{item}"' in wick(f"{TRAIN} --unfreeze {item}", status=1).stderr
    printed = wick(f"{TRAIN} --unfreeze * --lr 0.01 --epochs 9").stdout
    (y,) = onnxruntime_outputs("out.onnx", x=X)
    assert float(printed.split("loss ")[-1].split()[0]) == pytest.approx(
        ((y - TARGET) ** 2).mean(), rel=1e-3
    )
    before, after = stored("m.onnx"), stored("out.onnx")
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {name for name in before if name.endswith("_quantized")}


def test_a_model_of_integer_operators_is_measured_but_not_trained():
    quantize("QOperator")
    message = wick(TRAIN, status=1).stderr
    assert CURE in message
    assert "--unfreeze" not in message
    for item in ["*", "fc", "fc.weight_scale", "fc.weight_zero_point", "x_scale"]:
        message = wick(f"{TRAIN} --unfreeze {item}", status=1).stderr
        assert f'cannot unfreeze "{item}"' in message
        assert CURE in message

    (expected,) = onnxruntime_outputs("m.onnx", x=X)
    loss = wick(f"{TRAIN} --epochs 0").stdout.split("loss ")[1].split()[0]
    assert float(loss) == pytest.approx(((expected - TARGET) ** 2).mean(), rel=1e-3)
    assert_close(onnxruntime_outputs("out.onnx", x=X), [expected])


def test_unfreezing_all_leaves_the_scales_of_a_dynamically_quantized_model():
    quantize("dynamic")
    wick(f"{TRAIN} --unfreeze *")
    before, after = stored("m.onnx"), stored("out.onnx")
    changed = {name for name in before if not np.array_equal(before[name], after[name])}
    assert changed == {"conv.weight", "conv.bias", "fc.bias"}


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_a_quantized_head_is_refused_with_a_cure(form):
    quantize(form)
    assert CURE in wick(f"{TRAIN} --classes 3", status=1).stderr


def test_the_cure_for_another_end_works():
    save_float_model("m.onnx", last=node("Mul", "g, g", "y"))
    assert "`wick convert --select 'g'`" in wick(f"{TRAIN} --classes 3", status=1).stderr
    wick("convert m.onnx m.onnx --select g")
    wick(f"{TRAIN} --classes 3")
