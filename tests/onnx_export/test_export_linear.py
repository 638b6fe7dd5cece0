"""Linear layers on more than two dimensions: their nodes, and what other tools make of them."""

import numpy as np
import onnx
import pytest
from onnx_models import by_name
from onnxruntime import quantization
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session, run_session
from wick_api import to_numpy, wk

WIDTH = 128
SIGNATURES = [None, f"x[batch, 5, {WIDTH}]", f"x[batch, time, {WIDTH}]"]


def perceptron(bias=True):
    wk.seed(0)
    first, last = wk.nn_linear(WIDTH, 256, bias=bias), wk.nn_linear(256, 64, bias=bias)
    return wk.nn_sequential([first, wk.nn_relu(), last])


def export(model, path, signature, **options):
    wk.export_onnx(model, [wk.randn((2, 5, WIDTH))], path, inputs=signature, **options)
    return load_checked(path).graph


def parameter_names(model):
    return list(by_name(wk.named_parameters(model)))


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, name):
        self.feeds = iter([{name: to_numpy(wk.randn((2, 5, WIDTH)))} for _ in range(16)])

    def get_next(self):
        return next(self.feeds, None)


def quantize_static(source, target):
    name = onnx.load(source).graph.input[0].name
    quantization.quantize_static(source, target, Calibration(name), reduce_range=True)


def quantize_dynamic(source, target):
    quantization.quantize_dynamic(source, target, reduce_range=True)


def assert_quantized_is_close(model, path):
    x = wk.randn((2, 5, WIDTH))
    expected, actual = to_numpy(wk.forward(model, x)), run_session(open_session(path), [x])[0]
    assert np.linalg.norm(actual - expected) < 0.06 * np.linalg.norm(expected)


@pytest.mark.parametrize("quantize", [quantize_dynamic, quantize_static])
@pytest.mark.parametrize("signature", SIGNATURES)
@pytest.mark.parametrize("bias", [True, False])
def test_the_quantizer_takes_them(tmp_path, bias, signature, quantize):
    model, path, small = perceptron(bias), tmp_path / "float.onnx", tmp_path / "int8.onnx"
    shapes = {x.name: list(x.dims) for x in export(model, path, signature).initializer}
    assert (shapes["0.weight"], shapes["2.weight"]) == ([256, WIDTH], [64, 256])
    quantize(path, small)
    assert small.stat().st_size < 0.3 * path.stat().st_size
    assert_quantized_is_close(model, small)


@pytest.mark.parametrize("shape", [(-1, 5, WIDTH), (-1, WIDTH)])
def test_the_quantizer_does_not_spoil_a_shared_weight(tmp_path, shape):
    layer = wk.nn_linear(WIDTH, WIDTH)
    model = module_of(
        lambda x: wk.forward(layer, wk.tanh(wk.forward(layer, wk.reshape(x, shape)))), layer=layer
    )
    export(model, tmp_path / "float.onnx", SIGNATURES[1])
    quantize_dynamic(tmp_path / "float.onnx", tmp_path / "int8.onnx")
    assert_quantized_is_close(model, tmp_path / "int8.onnx")


@pytest.mark.parametrize("opset", [7, 11, 13, 17])
def test_they_are_right_at_every_size(tmp_path, opset):
    model, path = perceptron(), tmp_path / "model.onnx"
    export(model, path, SIGNATURES[2], opset=opset)
    for optimized in False, True:
        session = open_session(path, optimized)
        for batch, time in (1, 1), (3, 70), (0, 4), (4, 0), (0, 0):
            x = wk.randn((batch, time, WIDTH))
            assert_same_results(session, [x], [wk.forward(model, x)], what=f"{batch} by {time}")


def test_layers_share_their_reshapes(tmp_path):
    query, key = wk.nn_linear(WIDTH, 8), wk.nn_linear(WIDTH, 8)

    def forward(x):
        return [wk.reshape(wk.forward(layer, x), (-1, 5, 2, 4)) for layer in (query, key)]

    model, path = module_of(forward, query=query, key=key), tmp_path / "model.onnx"
    nodes = [node.op_type for node in export(model, path, SIGNATURES[1]).node]
    assert nodes == ["Reshape", "Gemm", "Reshape", "Gemm", "Reshape"]
    x = wk.randn((3, 5, WIDTH))
    assert_same_results(open_session(path), [x], wk.forward_multi(model, [x]))


@pytest.mark.parametrize("signature", SIGNATURES)
def test_they_are_imported_and_planned_as_linear_layers(tmp_path, signature):
    model, path, x = perceptron(), tmp_path / "model.onnx", wk.randn((2, 5, WIDTH))
    export(model, path, signature)
    imported = wk.import_onnx(path)
    assert parameter_names(imported) == parameter_names(model)
    plan = wk.plan_module(imported, [x])
    steps = wk.plan_to_string(plan)
    assert (steps.count("fused_linear"), steps.count("relu")) == (2, 0), steps
    expected = to_numpy(wk.forward(model, x))
    np.testing.assert_allclose(to_numpy(wk.plan_forward(plan, [x])[0]), expected, atol=1e-5)


def test_they_keep_to_the_allowed_operators(tmp_path):
    allowed = ["Add", "MatMul", "Relu", "Transpose"]
    graph = export(perceptron(), tmp_path / "m.onnx", None, allowed_operators=",".join(allowed))
    assert sorted({node.op_type for node in graph.node}) == allowed
