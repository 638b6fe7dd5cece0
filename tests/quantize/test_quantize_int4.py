"""Weights in blocks of 4 bits, judged by ONNX Runtime and by plain rounding."""

import numpy as np
import onnx
import pytest
from onnx_models import load, run, run_onnxruntime
from quantizing import (
    INT4,
    STANDARD,
    error,
    exported,
    fused_types,
    normal,
    perceptron,
    quantize,
    report_of,
    run_optimized,
    stored,
    transformer,
    type_counts,
    with_layers,
)
from wick_api import WickError, wk


def rounded_by_range(rows, block):
    """What the plainest quantizer makes of each block."""
    padded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % block)]).reshape(len(rows), -1, block)
    low, high = np.minimum(padded.min(2), 0)[..., None], np.maximum(padded.max(2), 0)[..., None]
    scale = (high - low) / 15
    zero = np.round(-low / scale)
    levels = np.clip(np.round(padded / scale) + zero, 0, 15)
    return ((levels - zero) * scale).reshape(len(rows), -1)[:, : rows.shape[1]]


@pytest.mark.parametrize("to", [INT4, STANDARD])
@pytest.mark.parametrize(("width", "block"), [(64, 32), (96, 32), (45, 16), (7, 32), (300, 128)])
def test_weights_lose_less_than_by_their_ranges(to, width, block, path):
    text = f"""(float[n, {width}] x, int64[m] ids) => (float[n, 21] y, float[m, {width}] rows) {{
        y = Gemm <transB = 1> (x, table_w)
        rows = Gather (table_w, ids)
    }}"""
    proto = with_layers(text, {"table": (21, width)})
    weight = stored(proto)["table.weight"]
    module = quantize(proto, [], to, block_size=block, accuracy_level=1)
    has_zero_points = "table.weight_zero_point" in stored(exported(module, path))
    assert has_zero_points == (to == STANDARD or -(-width // block) % 2 == 0)
    share = 0.97 if has_zero_points else 1.15
    inputs = [np.eye(width, dtype=np.float32), np.arange(21)]
    for product, rows in run_onnxruntime(exported(module, path), *inputs), run(module, *inputs):
        np.testing.assert_allclose(product.T, rows, atol=1e-6)
        assert error(rows, weight) < share * error(rounded_by_range(weight, block), weight)
        for layer in report_of(module)[1].values():
            assert layer.weight_error == pytest.approx(error(rows, weight), rel=1e-3)


def test_each_layer_is_packed_and_a_tied_head_shares_its_table(path):
    proto, data = transformer()
    module = quantize(proto, [], INT4)
    result = exported(module, path)
    counts = type_counts(result)
    assert (counts["MatMulNBits"], counts["GatherBlockQuantized"], counts["MatMul"]) == (6, 1, 2)
    assert sum(name.endswith("_quantized") for name in stored(result)) == 6
    packed = [node for node in result.graph.node if node.domain]
    types = {node.name: node.op_type for node in proto.graph.node}
    assert {types[node.name] for node in packed} == {"MatMul", "Gather"}
    assert {a.i for node in packed for a in node.attribute if a.name == "accuracy_level"} == {4}
    exact = run_optimized(proto, data)
    assert error(run_optimized(result, data), exact) < 0.2
    assert error(run(module, *data)[0], run_optimized(result, data)) < 0.03

    report = report_of(module)[0]
    assert report.bytes_before == sum(x.nbytes for x in stored(proto).values())
    assert report.bytes_after == sum(x.nbytes for x in stored(result).values())


def test_the_standard_form_raises_the_opset_and_is_fused(path, tmp_path):
    proto, data = transformer()
    module = quantize(proto, [], STANDARD)
    result = exported(module, path)
    assert [(o.domain, o.version) for o in result.opset_import] == [("", 21)]
    assert fused_types(result, tmp_path)["MatMulNBits"] == 6
    packed = run_onnxruntime(exported(quantize(proto, [], INT4, accuracy_level=1), path), *data)[0]
    assert error(run_onnxruntime(result, *data)[0], packed) < 1e-5

    assert exported(load(result), path).opset_import[0].version == 21
    with pytest.raises(WickError, match="opset 17 is too low .* need opset 21"):
        wk.export_onnx(module, [], tmp_path / "low.onnx", opset=17)
    assert not (tmp_path / "low.onnx").exists()


@pytest.mark.parametrize("to", [INT4, STANDARD])
def test_a_float16_model_stays_one(to, path):
    proto, (x,) = perceptron()
    half = load(proto)
    wk.module_to(half, wk.FLOAT16)
    result = exported(quantize(half, [], to), path)
    assert result.graph.output[0].type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    assert error(run_optimized(result, [x.astype(np.float16)]), run_optimized(proto, [x])) < 0.2


def test_blocks_of_zeros_and_of_extremes_stay_finite(path):
    weight = normal(6, 64)
    weight[0], weight[1], weight[2, :32], weight[3], weight[4] = 0, -2.5, 1e-38, 3e37 * weight[3], 7
    text = "(int64[n] ids) => (float[n, 64] y) { y = Gather (table_w, ids) }"
    result = exported(
        quantize(with_layers(text, {"table": (6, 64)}, table_w=weight), [], INT4), path
    )
    rows = run_onnxruntime(result, np.arange(6))[0]
    np.testing.assert_allclose(rows[[0, 1, 4]], weight[[0, 1, 4]], rtol=1e-6)
    assert error(rows[2], weight[2]) < 0.1 and error(rows[3], weight[3]) < 0.1
