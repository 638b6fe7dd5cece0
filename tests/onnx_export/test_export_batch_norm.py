"""Batch norms that are training keep their running statistics, and their updates, in the file."""

import numpy as np
import onnx
import onnxruntime
import pytest
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import WickError, to_numpy, wk


def batch_norms(proto):
    return [node for node in proto.graph.node if node.op_type == "BatchNormalization"]


def attributes(node):
    return {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}


def assert_runs_as_eager(model, path, shapes):
    """Also with the runtime's optimiser, which must not fold such a node into a convolution."""
    for session in open_session(path), onnxruntime.InferenceSession(path):
        for shape in shapes:
            x = wk.add(wk.randn(shape), 2.0)
            assert_same_results(session, [x], [wk.forward(wk.module_clone(model), x)])


@pytest.mark.parametrize("opset", [9, 11, 13, 14, 15, 17, 23])
def test_each_module_is_written_in_its_own_mode(tmp_path, opset):
    frozen, learning = wk.nn_batch_norm2d(3), wk.nn_batch_norm2d(4)
    model = wk.nn_sequential([frozen, wk.nn_conv2d(3, 4, (1,)), learning])
    wk.forward(model, wk.add(wk.randn((5, 3, 2, 2)), 1.0))
    wk.eval(frozen)
    path, options = tmp_path / "m.onnx", {"mode": wk.TRACE_AS_IS, "inputs": "x[n, 3, h, _]"}
    wk.export_onnx(model, [wk.randn((4, 3, 2, 2))], path, opset=opset, **options)

    proto = load_checked(path)
    first, second = batch_norms(proto)
    assert (len(first.output), set(attributes(first))) == (1, {"epsilon"})
    assert attributes(second)["momentum"] == pytest.approx(0.9)
    assert (len(second.output), attributes(second).get("training_mode")) == (
        (3, 1) if opset >= 14 else (5, None)
    )
    assert second.input[1:] == ["2.weight", "2.bias", "2.running_mean", "2.running_var"]
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in proto.graph.initializer}
    for name in second.input[3:]:
        np.testing.assert_array_equal(stored[name], to_numpy(wk.get_buffer(model, name)))
    assert_runs_as_eager(model, path, [(4, 3, 2, 2), (1, 3, 1, 2), (7, 3, 5, 2)])


@pytest.mark.parametrize("opset", [11, 17])
def test_the_runtime_makes_the_same_update(tmp_path, opset):
    norm, x, path = wk.nn_batch_norm1d(3, momentum=0.25), wk.randn((8, 3)), tmp_path / "m.onnx"
    wk.export_onnx(norm, [x], path, mode=wk.TRACE_TRAINING, opset=opset)
    proto = load_checked(path)
    updates = batch_norms(proto)[0].output[1:3]
    proto.graph.output.extend(map(onnx.helper.make_empty_tensor_value_info, updates))
    mean, variance = open_session(proto.SerializeToString()).run(updates, {"input": to_numpy(x)})
    wk.forward(norm, x)
    np.testing.assert_allclose(mean, to_numpy(wk.get_buffer(norm, "running_mean")), atol=1e-6)
    np.testing.assert_allclose(variance, 0.75 + 0.25 * to_numpy(x).var(0), atol=1e-6)


@pytest.mark.parametrize("opset", [7, 8, 9, 13, 17])
def test_updates_do_not_reach_parameters_that_start_equal_to_the_statistics(tmp_path, opset):
    norm, path = wk.nn_batch_norm1d(3), tmp_path / "m.onnx"
    wk.export_onnx(norm, [wk.randn((4, 3))], path, mode=wk.TRACE_TRAINING, opset=opset)
    assert_runs_as_eager(norm, path, [(4, 3)] * 3)


@pytest.mark.parametrize("affine", [False, True])
def test_a_module_that_is_called_twice(tmp_path, affine):
    norm, path = wk.nn_batch_norm1d(3, affine=affine), tmp_path / "m.onnx"
    model = wk.nn_sequential([norm, wk.nn_tanh(), norm])
    wk.export_onnx(model, [wk.randn((4, 3))], path, mode=wk.TRACE_TRAINING, inputs="x[n, 3]")
    assert len(batch_norms(load_checked(path))) == 1
    assert_runs_as_eager(model, path, [(4, 3), (9, 3)])


def test_a_result_that_reads_the_updated_statistics_is_refused(tmp_path):
    norm = wk.nn_batch_norm1d(3)
    model = module_of(
        lambda x: wk.add(wk.forward(norm, x), wk.get_buffer(norm, "running_mean")), norm=norm
    )
    with pytest.raises(WickError, match='"norm.running_mean"'):
        wk.export_onnx(model, [wk.randn((4, 3))], tmp_path / "m.onnx", mode=wk.TRACE_TRAINING)


def test_without_running_statistics_evaluation_uses_those_of_the_batch(tmp_path):
    norm, path = wk.nn_batch_norm1d(1, track_running_stats=False, eps=1e-12), tmp_path / "m.onnx"
    wk.export_onnx(norm, [wk.randn((4, 1))], path, inputs="x[n, 1]")
    y = open_session(path).run(None, {"x": np.float32([[3], [7]])})[0]
    np.testing.assert_allclose(y, [[-1], [1]], atol=1e-6)
