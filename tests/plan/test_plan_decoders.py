"""Language models decode through one plan as they do in ONNX Runtime."""

import numpy as np
import onnx
import pytest
from decoders import export_decoder, tiny_llama
from onnx import helper
from versus_onnxruntime import open_session
from wick_api import WickError, from_numpy, to_numpy, wk

LENGTHS = [5, 1, 1, 8, 1]
STATE = "past_key_values.*=present.*"


def check_decoding(path, plan, feeds_for, past):
    session, start = open_session(path), 0
    for length in LENGTHS:
        feeds = feeds_for(start, start + length)
        expected, *present = session.run(None, feeds | past)
        (actual,) = wk.plan_forward(plan, [from_numpy(x) for x in feeds.values()])
        np.testing.assert_allclose(to_numpy(actual), expected, rtol=1e-3, atol=1e-4)
        past, start = dict(zip(past, present, strict=True)), start + length
    with pytest.raises(WickError, match="is full"):
        wk.plan_forward(plan, [from_numpy(x) for x in feeds_for(start, start + 1).values()])


def llama_feeds(start, end):
    places = np.arange(start, end)[None]
    mask = np.ones((1, end), np.int64)
    return {"input_ids": places * 7 % 40, "attention_mask": mask, "position_ids": places}


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_an_exported_llama_never_copies_its_cache(attention, tmp_path):
    llama, path = tiny_llama(), str(tmp_path / "llama.onnx")
    llama.set_attn_implementation(attention)
    export_decoder(llama, path)
    names = [f"past_key_values.{i}.{part}" for i in range(2) for part in ("key", "value")]
    past = dict.fromkeys(names, np.zeros((1, 2, 0, 4), np.float32))
    examples = [from_numpy(x) for x in (llama_feeds(0, 1) | past).values()]
    bounds = "time=1..8, past=0..16, total=1..17"
    plan = wk.plan_module(wk.import_onnx(path), examples, bounds=bounds, state=STATE)
    check_decoding(path, plan, llama_feeds, past)
    lines = wk.plan_to_string(plan).splitlines()
    on_cache = [line.split("(")[0] for line in lines if "..16, 4]" in line or "4, ..16]" in line]
    assert on_cache == ["cat", "cat", "attention"] * 2, "\n".join(lines)


def test_group_query_attention(tmp_path):
    def value(name, shape, dtype=onnx.TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, dtype, shape)

    def feeds_for(start, end):
        x = np.random.default_rng(start).standard_normal((1, end - start, 64), np.float32)
        return {"x": x, "last": np.array([end - 1], np.int32), "total": np.array(end, np.int32)}

    past = {f"past_key_values.{part}": np.zeros((1, 2, 0, 8), np.float32) for part in "kv"}
    presents = ["present.k", "present.v"]
    node = helper.make_node(
        "GroupQueryAttention",
        ["x", "", "", *past, "last", "total"],
        ["y", *presents],
        domain="com.microsoft",
        num_heads=4,
        kv_num_heads=2,
    )
    inputs = [value("x", [1, "time", 64]), value("last", [1], onnx.TensorProto.INT32)]
    inputs += [value("total", [], onnx.TensorProto.INT32)]
    inputs += [value(name, [1, 2, "past", 8]) for name in past]
    outputs = [value("y", [1, "time", 32])] + [value(x, [1, 2, "all", 8]) for x in presents]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph, path = helper.make_graph([node], "decoder", inputs, outputs), str(tmp_path / "gqa.onnx")
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    examples = [from_numpy(x) for x in (feeds_for(0, 1) | past).values()]
    plan = wk.plan_module(
        wk.import_onnx(path), examples, bounds="time=1..8, past=0..16", state=STATE
    )
    check_decoding(path, plan, feeds_for, past)
    on_cache = [x for x in wk.plan_to_string(plan).splitlines() if "float32[1, 2, ..16, 8]" in x]
    assert [line.split("(")[0] for line in on_cache] == ["cat", "cat", "attention"]
    with pytest.raises(WickError, match="from 3 to 4, but a plan appends them to the 16"):
        wk.plan_forward(plan, [from_numpy(x) for x in feeds_for(3, 4).values()])
