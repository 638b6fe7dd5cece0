"""Adapters on each form that a linear layer has in a file, judged by NumPy and ONNX Runtime."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_models import (
    TRACED,
    assert_close,
    by_name,
    four_bit,
    graph,
    load,
    model,
    node,
    randn,
    run,
    run_onnxruntime,
)
from onnxruntime import quantization
from quantizing import run_optimized
from safetensors.numpy import save_file
from wick_api import WickError, from_numpy, to_numpy, wk

K, N = 32, 6
X, W, BIAS = randn(5, K), randn(K, N), randn(N)
RANDOM = np.random.default_rng(0)
LEVELS, SCALES = RANDOM.integers(0, 16, (K, N)), np.abs(randn(2, N)) + 0.1
BYTES, SCALE = (LEVELS - 8).astype(np.int8), np.float32(0.05)
MICROSOFT = {"domain": "com.microsoft"}


def named(name, *arguments, **attributes):
    return node(*arguments, name=name, **attributes)


def product(op_type, inputs, output="y", **attributes):
    return named(f"/net/net.0/fc/{op_type}", op_type, inputs, output, **attributes)


FLOATING = {
    "Gemm": ([product("Gemm", "x, w, b")], {"w": W, "b": BIAS}),
    "scaled Gemm": ([product("Gemm", "x, w", transB=1, alpha=-0.5)], {"w": W.T}),
    "MatMul": ([product("MatMul", "x, w")], {"w": W}),
    "MatMul and Add": (
        [product("MatMul", "x, w", "p"), node("Add", "b, p", "y")],
        {"w": W, "b": BIAS},
    ),
    "transposed slice": (
        [
            node("Slice", "w, from, to", "s"),
            node("Transpose", "s", "t"),
            product("MatMul", "x, t"),
        ],
        {"w": randn(N + 3, K), "from": [2], "to": [N + 2]},
    ),
    "FusedMatMul": ([product("FusedMatMul", "x, w", transB=1, **MICROSOFT)], {"w": W.T}),
}
DYNAMIC = [node("DynamicQuantizeLinear", "x", "q, s, z")]
QUANTIZED = {
    "MatMulNBits": (
        [product("MatMulNBits", "x, w, s", K=K, N=N, bits=4, block_size=16, **MICROSOFT)],
        {"w": RANDOM.integers(0, 256, (N, 2, 8), np.uint8), "s": SCALES.ravel()},
    ),
    "blocks": (
        [node("DequantizeLinear", "w, s", "d", axis=0, block_size=16), product("MatMul", "x, d")],
        {"w": four_bit(LEVELS - 8, True), "s": SCALES},
    ),
    "transposed scales": (
        [
            node("Transpose", "s", "t"),
            node("DequantizeLinear", "w, t", "d", axis=0, block_size=16),
            product("MatMul", "x, d"),
        ],
        {"w": four_bit(LEVELS - 8, True), "s": SCALES.T},
    ),
    "MatMulInteger": (
        [
            *DYNAMIC,
            product("MatMulInteger", "q, w, z", "i"),
            node("Cast", "i", "f", to=onnx.TensorProto.FLOAT),
            node("Mul", "s, ws", "both"),
            node("Mul", "f, both", "p"),
            node("Add", "p, b", "y"),
        ],
        {"w": BYTES, "ws": SCALE, "b": BIAS},
    ),
    "MatMulIntegerToFloat": (
        [*DYNAMIC, product("MatMulIntegerToFloat", "q, w, s, ws, z", **MICROSOFT)],
        {"w": BYTES, "ws": SCALE},
    ),
    "DynamicQuantizeMatMul": (
        [product("DynamicQuantizeMatMul", "x, w, ws", **MICROSOFT)],
        {"w": BYTES, "ws": SCALE},
    ),
}


def layer_file(nodes, weights, width=N, dtype=onnx.TensorProto.FLOAT):
    proto = model(nodes, {"x": (dtype, ["n", K])}, {"y": (dtype, ["n", width])}, weights, opset=21)
    proto.opset_import.add(domain="com.microsoft", version=1)
    return proto


def adapt(module, rank=2, **options):
    """Adds adapters that make a difference, and returns each layer's change as [in, out]."""
    wk.lora_add(module, rank, alpha=3.0, **options)
    state = by_name(wk.lora_state_dict(module))
    for x in state.values():
        wk.uniform_(wk.detach(x), -0.5, 0.5, None)
    names = [name.removesuffix(".lora_A.weight") for name in list(state)[::2]]
    pairs = zip(list(state.values())[::2], list(state.values())[1::2], strict=True)
    changes = [(to_numpy(b) @ to_numpy(a)).T * np.float32(3 / rank) for a, b in pairs]
    return dict(zip(names, changes, strict=True))


def exported(module, path, opset=21, **options):
    wk.export_onnx(module, [], path, opset=opset, **options)
    onnx.checker.check_model(path, full_check=True)
    return onnx.load(path)


def outline(proto):
    return [n.op_type for n in proto.graph.node], {t.name for t in proto.graph.initializer}


def as_written(proto, *inputs):
    """The optimizer would round the data of a product with 4-bit weights."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return session.run(None, {v.name: x for v, x in zip(session.get_inputs(), inputs, strict=True)})


@pytest.mark.parametrize("form", [*FLOATING, *QUANTIZED])
def test_each_form_adapts_exports_and_merges(form, path):
    proto = layer_file(*(FLOATING | QUANTIZED)[form])
    module = load(proto)
    (layer,) = wk.lora_layers(module)
    assert (layer.name, layer.in_features, layer.out_features) == (b"net.0.fc", K, N)
    names = set(by_name(wk.state_dict(module)))
    expected = [as_written(proto, X)[0] + X @ adapt(module)["net.0.fc"]]
    added = {"net.0.fc.lora_A.weight", "net.0.fc.lora_B.weight"}
    assert set(by_name(wk.state_dict(module))) == names | added
    assert_close(run(module, X), expected, 1e-4)
    assert_close(as_written(exported(module, path), X), expected, 1e-4)
    assert added <= outline(onnx.load(path))[1]

    wk.lora_merge(module)
    merged = exported(module, path)
    assert_close(run(module, X), expected, 1e-4)
    assert_close(as_written(merged, X), expected, 1e-4)
    assert (outline(merged) == outline(proto)) == (form in FLOATING) == layer.can_merge
    if form in QUANTIZED:
        kept = {t.name: (t.data_type, t.raw_data) for t in merged.graph.initializer}
        assert all(kept[t.name] == (t.data_type, t.raw_data) for t in proto.graph.initializer)


@pytest.mark.parametrize("form", ["INT8", "INT8_DYNAMIC", "INT4", "INT4_STANDARD"])
def test_what_wick_quantizes_keeps_its_names_and_plans(form, path):
    net = wk.nn_sequential([wk.nn_linear(K, K), wk.nn_relu(), wk.nn_linear(K, N)])
    module = wk.quantize(net, [from_numpy(X)], format=getattr(wk, f"QUANTIZE_{form}"))
    before = run(module, X)[0]
    assert list(adapt(module)) == ["0", "2"]
    (y,) = run(module, X)
    tolerance = 0.03 * np.ptp(y)
    assert np.abs(y - before).max() > 5 * tolerance
    plan = wk.plan_module(module, [from_numpy(X)])
    np.testing.assert_allclose(
        to_numpy(wk.plan_forward(plan, [from_numpy(X)])[0]), y, atol=tolerance
    )
    np.testing.assert_allclose(run_optimized(exported(module, path), [X]), y, atol=tolerance)


def test_a_file_with_side_branches_takes_adapters_again(path):
    module = load(layer_file(*QUANTIZED["MatMulNBits"]))
    adapt(module)
    first = exported(module, path)
    again = load(first)
    assert [layer.name for layer in wk.lora_layers(again)] == [b"net.0.fc"]
    expected = [as_written(first, X)[0] + X @ adapt(again, 3)["net.0.fc"]]
    wk.copy_state(wk.module_clone(again), again)
    assert_close(as_written(exported(again, path), X), expected, 1e-4)


def test_a_float16_layer_keeps_its_dtype(path):
    half, x = W.astype(np.float16), X.astype(np.float16)
    module = load(layer_file(FLOATING["MatMul"][0], {"w": half}, dtype=onnx.TensorProto.FLOAT16))
    expected = [(x @ (half + adapt(module)["net.0.fc"])).astype(np.float16)]
    assert_close(run_onnxruntime(exported(module, path), x), expected, 2e-2)
    wk.lora_merge(module)
    assert_close(run_onnxruntime(exported(module, path), x), expected, 2e-2)


def test_static_quantization_keeps_its_integer_weights(tmp_path, path):
    class Samples(quantization.CalibrationDataReader):
        batches = iter([{"x": X}])

        def get_next(self):
            return next(self.batches, None)

    nodes, weights = FLOATING["Gemm"]
    onnx.save(model(nodes, {"x": ["n", K]}, {"y": ["n", N]}, weights), tmp_path / "float.onnx")
    quantization.quantize_static(tmp_path / "float.onnx", path, Samples())
    module, (base,) = wk.import_onnx(path), run_onnxruntime(path, X)
    expected = np.clip(base + X @ adapt(module)["net.0.fc"], base.min(), base.max())
    step = np.ptp(base) / 255
    np.testing.assert_allclose(run(module, X)[0], expected, atol=2 * step)
    np.testing.assert_allclose(
        run_onnxruntime(exported(module, path), X)[0], expected, atol=2 * step
    )


@pytest.mark.parametrize("options", [{}, TRACED, {"fold_batch_norm": True}], ids=str)
@pytest.mark.parametrize("stored_twice", [False, True])
def test_a_tied_head_gets_a_weight_of_its_own(stored_twice, options, path):
    table, tokens = randn(7, 4), np.array([3, 0, 6])
    nodes = [node("Gather", "embed.weight, x", "h"), named("/head/MatMul", "MatMul", "h, t", "y")]
    weights = {"embed.weight": table} | ({"t": table.T} if stored_twice else {})
    nodes[:0] = [] if stored_twice else [node("Transpose", "embed.weight", "t")]
    module = load(model(nodes, {"x": (onnx.TensorProto.INT64, ["n"])}, {"y": ["n", 7]}, weights))
    head = table.T + adapt(module)["head"]
    wk.lora_merge(module)
    head += adapt(module)["head"]
    wk.lora_merge(module)
    merged = exported(module, path, **options)
    assert_close(run_onnxruntime(merged, tokens), [table[tokens] @ head])
    types, names = outline(merged)
    assert types[-2:] == ["Gather", "MatMul"]
    own = "t" if stored_twice else "head.weight_transposed"
    assert {name for name in names if "/" not in name} == {"embed.weight", own}


def test_layers_that_share_a_weight(path):
    """`a` is called twice, and `b` is tied to it."""
    w = randn(K, K) / 4
    calls = [("/a/MatMul", "x, w", "p"), ("/a_1/MatMul", "p, w", "q"), ("/b/MatMul", "q, w", "y")]
    nodes = [named(name, "MatMul", *ends) for name, *ends in calls]
    module = load(layer_file(nodes, {"w": w}, K))
    a = w + adapt(module, targets="a")["a"]
    wk.lora_merge(module)
    assert_close(run_onnxruntime(exported(module, path), X), [X @ a @ a @ w], 1e-4)


@pytest.mark.parametrize("scopes", [("a", "a_1"), ("a_1", "a")], ids=",".join)
@pytest.mark.parametrize("weight", ["w", "alias"])
def test_a_layer_is_one_if_a_quantizer_leaves_one_of_its_calls(scopes, weight, tmp_path, path):
    """It leaves a call that reads the weight through an Identity. `b` is tied to `a`."""
    w = randn(K, K) / 4
    calls = zip([*scopes, "b"], ["x, w", f"p, {weight}", "q, alias"], "pqy", strict=True)
    nodes = [node("Identity", "w", "alias")]
    nodes += [named(f"/{scope}/MatMul", "MatMul", *ends) for scope, *ends in calls]
    onnx.save(model(nodes, {"x": ["n", K]}, {"y": ["n", K]}, {"w": w}), tmp_path / "float.onnx")
    left = [f"/{scopes[1]}/MatMul"] if weight == "w" else []
    quantization.quantize_dynamic(
        tmp_path / "float.onnx", path, nodes_to_exclude=left, reduce_range=True
    )
    module = wk.import_onnx(path)
    changes = adapt(module)
    assert list(changes) == ["a", "b"]
    expected = X @ (w + changes["a"]) @ (w + changes["a"]) @ (w + changes["b"])
    wk.lora_merge(module)
    (y,) = run_onnxruntime(exported(module, path), X)
    np.testing.assert_allclose(y, expected, atol=0.02 * np.ptp(expected))


@pytest.mark.parametrize("options", [{}, {"fold_batch_norm": True}], ids=["copied", "traced"])
def test_a_layer_in_both_branches_of_an_if(options, path):
    def branch(name, *more):
        return graph([product("MatMul", "x, w", "p"), node(*more, name)], {}, {name: ["n", N]})

    branches = {"then_branch": branch("t", "Relu", "p"), "else_branch": branch("e", "Neg", "p")}
    inputs = {"x": ["n", K], "flag": (onnx.TensorProto.BOOL, [])}
    module = load(model([node("If", "flag", "y", **branches)], inputs, {"y": ["n", N]}, {"w": W}))
    y = X @ (W + adapt(module)["net.0.fc"])
    for _ in "adapted", "merged":
        written = exported(module, path, **options)
        assert_close(run_onnxruntime(written, X, True), [np.maximum(y, 0)], 1e-4)
        assert_close(run_onnxruntime(written, X, False), [-y], 1e-4)
        wk.lora_merge(module)
    assert outline(written)[1] == {"w"}


def test_a_decoder_keeps_its_cache_at_every_length(path):
    weights = {"w": RANDOM.integers(0, 256, (K, 2, 8), np.uint8), "s": np.abs(randn(2 * K)) / 20}
    packed = {"K": K, "N": K, "bits": 4, "block_size": 16, **MICROSOFT}
    nodes = [named(f"/{p}_proj/MatMul", "MatMulNBits", "x, w, s", p, **packed) for p in "qkv"]
    ends = "q, k, v, past_k, past_v, lengths, total", "y, present_k, present_v"
    nodes += [node("GroupQueryAttention", *ends, num_heads=2, kv_num_heads=2, **MICROSOFT)]
    integer, past, present = onnx.TensorProto.INT32, [1, 2, "past", 16], [1, 2, "total", 16]
    inputs = {"x": [1, "time", K], "past_k": past, "past_v": past}
    inputs |= {"lengths": (integer, [1]), "total": (integer, [])}
    outputs = {"y": [1, "time", K], "present_k": present, "present_v": present}
    proto = model(nodes, inputs, outputs, weights)
    proto.opset_import.add(domain="com.microsoft", version=1)
    module = load(proto)
    assert list(adapt(module)) == ["q_proj", "k_proj", "v_proj"]
    written = exported(module, path)
    assert (written.graph.input, written.graph.output) == (proto.graph.input, proto.graph.output)

    x, cache = randn(1, 5, K), [np.zeros((1, 2, 0, 16), np.float32)] * 2
    whole = run(module, x, *cache, np.int32([4]), np.int32(5))[0]
    for start, end in (0, 3), (3, 4), (4, 5):
        y, *cache = run_onnxruntime(
            written, x[:, start:end], *cache, np.int32([end - 1]), np.int32(end)
        )
        assert_close([y], [whole[:, start:end]], 1e-4)


A, B = np.ones((2, K), np.float32), np.ones((N, 2), np.float32)
GOOD = {"net.0.fc.lora_A.weight": A, "net.0.fc.lora_B.weight": B}


@pytest.mark.parametrize(
    ("settings", "tensors", "message"),
    [
        ({"use_dora": True}, GOOD, '"use_dora", .* is no plain LoRA'),
        ({"peft_type": "IA3"}, GOOD, '"peft_type", .* is no plain LoRA'),
        ({"init_lora_weights": "pissa"}, GOOD, '"init_lora_weights", .* is no plain LoRA'),
        ({"lora_alpha": "8"}, GOOD, '"lora_alpha" .* is no finite number'),
        ({"alpha_pattern": {"f.*": 2}}, GOOD, "regular expression"),
        ({}, {}, "holds no adapter"),
        ({}, {"0.fc.lora_A.weight": A}, 'no linear layer "0.fc".*give "net" as the `prefix`'),
        ({}, {"other.lora_A.weight": A}, 'no linear layer "other"; wk_lora_layers'),
        ({}, GOOD | {"norm.running_var": B}, "lacks the statistic .* folded"),
        ({}, {"net.0.fc.lora_A.weight": A}, "missing: .*lora_B"),
        ({}, GOOD | {"net.0.fc.lora_A.weight": A[:, :5]}, "has 32 inputs"),
        ({}, GOOD | {"net.0.fc.lora_B.weight": B[:5]}, "misshapen: .*lora_B"),
        ({}, GOOD | {"w": W * 0, "score.weight": B}, "unexpected: .*score.weight"),
    ],
)
def test_a_bad_folder_changes_nothing(settings, tensors, message, tmp_path):
    (tmp_path / "adapter_config.json").write_text(json.dumps({"peft_type": "LORA"} | settings))
    tensors = {f"base_model.model.{name}": x.copy() for name, x in tensors.items()}
    save_file(tensors, tmp_path / "adapter_model.safetensors")
    module = load(layer_file(*FLOATING["MatMul"]))
    with pytest.raises(WickError, match=message):
        wk.lora_load(module, tmp_path)
    assert [wk.requires_grad(x) for x in wk.parameters(module)] == [True]
    assert_close(run(module, X), [X @ W], 1e-4)


def test_a_folder_that_quantizing_has_outdated_is_refused_with_a_cure(tmp_path):
    net, x = wk.nn_transformer_encoder_layer(K, 2, dim_feedforward=K), randn(3, 2, K)
    quantized = wk.quantize(net, [from_numpy(x)], format=wk.QUANTIZE_INT8_DYNAMIC)
    wk.lora_add(net, 2, targets="linear1")
    wk.requires_grad_(wk.get_parameter(net, "linear2.weight"), True)
    wk.lora_save(net, tmp_path)
    with pytest.raises(WickError, match='"linear2.weight", which is quantized .* `skip`'):
        wk.lora_load(quantized, tmp_path)
    wk.lora_add(net, 2, targets="self_attn")
    wk.lora_save(net, tmp_path)
    with pytest.raises(WickError, match='"self_attn", which was split .* before quantizing'):
        wk.lora_load(quantized, tmp_path)


def test_a_folder_is_read_alike_in_any_locale(tmp_path, comma_locale):
    module, other = (load(layer_file(*FLOATING["MatMul"])) for _ in range(2))
    wk.lora_add(module, 2, alpha=1.25e-5)
    wk.set_parameter(module, "net.0.fc.lora_A.weight", from_numpy(A))
    wk.set_parameter(module, "net.0.fc.lora_B.weight", from_numpy(B * 1e5))
    wk.lora_save(module, tmp_path / "adapter", prefix="net")
    config = json.loads((tmp_path / "adapter/adapter_config.json").read_text())
    assert (config["lora_alpha"], config["target_modules"]) == (1.25e-5, ["0.fc"])
    wk.lora_load(other, tmp_path / "adapter", prefix="net")
    assert_close(run(other, X), [X @ (W + 1.25)], 1e-4)
