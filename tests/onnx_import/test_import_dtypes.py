"""wk_module_to on an import whose nodes name floating dtypes."""

import numpy as np
import onnx
import pytest
from onnx_models import assert_close, load, parse, randn, run, run_onnxruntime
from wick_api import WickError, wk

MAKERS = {
    "i = Greater(x, x) c = Cast<to = 10>(i)": 0,
    "h = Cast<to = 10>(x) c = Sub(x, h)": 0,
    "s = Shape(x) c = ConstantOfShape<value = float16[1] {15360}>(s)": 1,
    "c = RandomUniformLike<dtype = 10, low = 1.0, high = 1.0>(x)": 1,
    "c = RandomNormal<dtype = 10, shape = [3], scale = 0.0>()": 0,
    "c = EyeLike<dtype = 10>(x)": np.eye(2, 3),
    """m = ReduceMax<keepdims = 0>(x) on = Equal(m, m) c = If(on) <
        then_branch = t () => (float16 a) { a = Cast<to = 10>(on) },
        else_branch = e () => (float16 b) { b = Cast<to = 10>(on) }>""": 1,
}


@pytest.mark.parametrize("maker", MAKERS)
def test_nodes_follow_to_a_wider_dtype(maker, tmp_path):
    w, x = randn(3, 3).astype(np.float16), randn(2, 3)
    body = f"{maker} z = Add(x, c) y = MatMul(z, w)"
    module = load(parse(f"(float16[2, 3] x) => (float16[2, 3] y) {{ {body} }}", w=w))
    wk.module_to(module, wk.FLOAT32)
    module = wk.module_clone(module)
    expected = [(x + np.float32(MAKERS[maker])) @ w.astype(np.float32)]
    assert_close(run(module, x), expected)
    wk.export_onnx(module, [], tmp_path / "m.onnx")
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert_close(run_onnxruntime(tmp_path / "m.onnx", x), expected)


def test_a_node_that_cannot_follow_is_named(tmp_path):
    text = "(int64[2, 3] x) => (float[2, 3] y) { c = Cast<to = 1>(x) y = MatMul(c, w) }"
    module = load(parse(text, w=randn(3, 3)))
    wk.module_to(module, wk.FLOAT16)
    cause = 'wk_module_to made the weights float16.*Cast "node 0".*Leave the import in float32'
    with pytest.raises(WickError, match=cause):
        run(module, np.ones((2, 3), np.int64))
    with pytest.raises(WickError, match=cause) as caught:
        wk.export_onnx(module, [], tmp_path / "m.onnx")
    assert "real ones" not in str(caught.value)
