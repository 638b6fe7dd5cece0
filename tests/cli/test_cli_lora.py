"""`wick train --lora`, judged by ONNX Runtime and by the ranks of what changed."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_models import model, node, randn
from onnxruntime import quantization
from safetensors.numpy import save_file
from wick_program import onnxruntime_outputs, wick

X, TARGET = randn(40, 8), randn(40, 3)
TRAIN = "train m.onnx --data d.safetensors --loss mse --lr 0.02 --quiet --out out.onnx"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_file({"x": X, "target": TARGET}, "d.safetensors")
    nodes = [
        node("Gemm", "x, a.weight, a.bias", "a", transB=1, name="/a/Gemm"),
        node("BatchNormalization", "a, norm.weight, norm.bias, norm.mean, norm.var", "n"),
        node("MatMul", "n, onnx::MatMul_7", "b", name="/b/MatMul"),
        node("Tanh", "b", "t"),
        node("Gemm", "t, head.weight, head.bias", "y", transB=1, name="/head/Gemm"),
    ]
    shapes = {"a.weight": (12, 8), "a.bias": (12,), "onnx::MatMul_7": (12, 10)}
    shapes |= {"head.weight": (3, 10), "head.bias": (3,)}
    weights = {name: randn(*shape) / 3 for name, shape in shapes.items()}
    weights |= {f"norm.{part}": 1 + randn(12) / 9 for part in ("weight", "bias", "mean", "var")}
    onnx.save(model(nodes, {"x": ["n", 8]}, {"y": ["n", 3]}, weights), "m.onnx")


def tensors(path):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


def changed_ranks():
    """The rank of the change to each tensor that kept its shape and did change."""
    old, new = tensors("m.onnx"), tensors("out.onnx")
    changes = {name: new[name] - x for name, x in old.items() if new[name].shape == x.shape}
    return {n: np.linalg.matrix_rank(x, 1e-5) for n, x in changes.items() if x.any()}


def assert_learned(result, tolerance=1e-4):
    losses = [
        np.mean((onnxruntime_outputs(p, x=X)[0] - TARGET) ** 2) for p in ("m.onnx", "out.onnx")
    ]
    printed = float(re.search(r"final: loss (\S+)", result.stdout)[1])
    assert printed == pytest.approx(losses[1], rel=tolerance)
    assert losses[1] < 0.8 * losses[0]


def test_a_float_file_is_merged_under_its_old_names():
    assert_learned(wick(f"{TRAIN} --lora 2 --epochs 10"))
    assert changed_ranks() == {"a.weight": 2, "onnx::MatMul_7": 2, "head.weight": 2}
    assert tensors("out.onnx").keys() == tensors("m.onnx").keys()
    assert len(onnx.load("out.onnx").graph.node) == 5


def test_frozen_layers_get_no_adapter_and_unfrozen_ones_train_in_full():
    wick(f"{TRAIN} --lora 2 --epochs 5 --freeze head --unfreeze b,norm.bias")
    assert changed_ranks() == {"a.weight": 2, "onnx::MatMul_7": 10, "norm.bias": 1}


def test_a_new_head_trains_in_full():
    save_file({"x": X, "target": np.arange(40) % 2}, "d.safetensors")
    line = f"{TRAIN.replace('mse', 'cross_entropy')} --lora 4 --classes 2 --epochs 5"
    assert "training 190 numbers in 6 tensors" in wick(line).stderr
    assert changed_ranks() == {"a.weight": 4, "onnx::MatMul_7": 4}


def test_a_quantized_file_gets_side_branches():
    quantization.quantize_dynamic("m.onnx", "m.onnx", reduce_range=True)
    assert_learned(wick(f"{TRAIN} --lora 2 --epochs 15 --batch-size 40 --freeze b"), 2e-2)
    assert changed_ranks() == {}
    adapters = {name for name in tensors("out.onnx") if "lora_A" in name}
    assert adapters == {"a.lora_A.weight", "head.lora_A.weight"}


@pytest.mark.parametrize("form", ["int8 --data d.safetensors", "int4"])
def test_the_weights_that_wick_quantized_stay_as_they_are(form):
    Path("m.onnx").rename("float.onnx")
    wick(f"quantize float.onnx m.onnx --to {form}")
    assert_learned(wick(f"{TRAIN} --lora 2 --epochs 15 --batch-size 40"), 2e-2)
    assert changed_ranks() == {}


@pytest.mark.parametrize("form", ["int8 --data d.safetensors", "int4-standard"])
def test_an_unfrozen_quantized_layer_trains_in_full(form):
    Path("m.onnx").rename("float.onnx")
    wick(f"quantize float.onnx m.onnx --to {form}")
    assert_learned(wick(f"{TRAIN} --lora 2 --epochs 15 --batch-size 40 --unfreeze head"), 2e-2)
    old, new = tensors("m.onnx"), tensors("out.onnx")
    changed = {name for name, x in old.items() if not np.array_equal(x, new[name])}
    assert {name.partition("_")[0] for name in changed} == {"head.weight", "head.bias"}
    assert {name for name in new if "lora_A" in name} == {"a.lora_A.weight", "b.lora_A.weight"}


def test_a_resumed_run_writes_the_same_bytes():
    wick(f"{TRAIN} --lora 2 --epochs 3")
    line = f"{TRAIN.replace('out.onnx', 'm.onnx')} --checkpoint c --resume"
    wick(f"{line} --lora 2 --epochs 1")
    assert "--lora was 2, and is now 1" in wick(f"{line} --lora 1", status=1).stderr
    wick(f"{line} --lora 2 --epochs 3")
    assert Path("m.onnx").read_bytes() == Path("out.onnx").read_bytes()


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--lora 11", 1, 'above the width of the layer "head", .* give --lora at most 3'),
        ("--lora 2 --freeze *", 1, "no layer to adapt"),
        ("--lora 0", 2, "--lora"),
    ],
)
def test_bad_requests_write_no_file(options, status, message):
    assert re.search(message, wick(f"{TRAIN} {options}", status=status).stderr)
    assert not Path("out.onnx").exists()
