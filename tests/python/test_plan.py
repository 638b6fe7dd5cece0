"""Plans and folded batch norms, judged by PyTorch's files and ONNX Runtime."""

import re
import subprocess

import pytest
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import BUILD, wk


def normalized_layers():
    layers = [wk.nn_conv2d(2, 4, (3,), padding=(1,), bias=False), wk.nn_batch_norm2d(4)]
    layers += [wk.nn_relu(), wk.nn_batch_norm2d(4)]
    layers += [wk.nn_conv_transpose2d(4, 6, (2,), groups=2), wk.nn_batch_norm2d(6, affine=False)]
    layers += [wk.nn_adaptive_avg_pool2d((1,)), wk.nn_flatten(1, -1)]
    model = wk.nn_sequential([*layers, wk.nn_linear(6, 3), wk.nn_batch_norm1d(3)])
    for name in "1.weight", "1.bias", "9.weight", "9.bias":
        wk.uniform_(wk.detach(wk.get_parameter(model, name)), -2, 2, None)
    wk.forward(model, wk.randn((3, 2, 4, 4)))
    return model


@pytest.mark.parametrize("opset", [9, 17])
def test_export_folds_batch_norms(opset, tmp_path):
    model, path = normalized_layers(), tmp_path / "folded.onnx"
    options = {"opset": opset, "inputs": "image[n, _, m, _]", "fold_batch_norm": True}
    wk.export_onnx(model, [wk.randn((2, 2, 5, 4))], path, **options)
    graph = load_checked(path).graph
    assert [node.op_type for node in graph.node].count("BatchNormalization") == 1  # after the ReLU
    names = {x.name for x in graph.initializer if re.match(r"[^3]\.", x.name)}
    assert names == {f"{layer}.{role}" for layer in (0, 4, 8) for role in ("weight", "bias")}
    wk.eval(model)
    for shape in (1, 2, 3, 4), (5, 2, 9, 4):
        x = wk.randn(shape)
        assert_same_results(open_session(path), [x], [wk.forward(model, x)])


def test_streaming_lstm_example():
    printed = subprocess.check_output([BUILD / "examples" / "streaming_lstm"], text=True)
    before, after, difference = map(float, re.findall(r": (\S+)", printed))
    assert after < before / 3
    assert difference < 1e-4
