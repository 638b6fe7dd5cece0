"""`wick quantize`, and `wick train` on its result, judged by ONNX Runtime."""

import os
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from quantizing import (
    convolutional,
    error,
    normal,
    perceptron,
    run_optimized,
    stored,
    transformer,
    type_counts,
    with_layers,
)
from safetensors.numpy import save_file
from wick_program import declared, metadata, wick

QUANTIZE = "quantize m.onnx q.onnx"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(make):
    proto, (x,) = make()
    onnx.save(proto, "m.onnx")
    save_file({proto.graph.input[0].name: x}, "d.safetensors")
    return x


def input_range():
    values = stored(onnx.load("q.onnx"))
    return values["x_scale"] * (np.array([0, 255]) - float(values["x_zero_point"]))


def assert_spans(x):
    np.testing.assert_allclose(input_range(), [x.min(), x.max()], atol=np.ptp(x) / 400)


def save_table(path, columns):
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, "%.7g", ",", header=",".join(columns), comments="")


@pytest.mark.parametrize(
    ("to", "operator", "opset"),
    [
        ("int8 --data d.safetensors", "QuantizeLinear", 17),
        ("int8-dynamic", "MatMulInteger", 17),
        ("int4", "MatMulNBits", 17),
        ("int4-standard", "DequantizeLinear", 21),
    ],
)
def test_each_format(to, operator, opset):
    ids = prepare(transformer)
    result = wick(f"{QUANTIZE} --to {to} --skip up")
    proto = onnx.load("q.onnx")
    assert operator in type_counts(proto) and proto.opset_import[0].version == opset
    assert error(run_optimized(proto, [ids]), run_optimized("m.onnx", [ids])) < 0.2
    assert declared("q.onnx") == declared("m.onnx")
    assert "quantizing" in result.stderr and "6/6" in result.stderr
    assert re.search(r"\d\.\d\d%  +4096  query\n", result.stdout)
    assert "up: left, since it was named to be skipped" in result.stdout
    size = sum(tensor.ByteSize() for tensor in proto.graph.initializer) / 1000
    assert float(re.search(r"weights: (\S+) kB", result.stdout)[1]) == pytest.approx(size, rel=0.03)


def test_all_samples_count_whatever_the_batch():
    x = prepare(perceptron)
    x[-1, 0], x[32, 1] = 9, -7
    save_file({"x": x}, "d.safetensors")
    wick("convert m.onnx m.onnx --shape x=5,_")
    assert not wick(f"{QUANTIZE} --to int8 --data d.safetensors --quiet").stderr
    assert_spans(x)
    wick(f"{QUANTIZE} --to int8 --data d.safetensors --samples 8")
    assert_spans(x[::8])


def test_a_table_gets_the_recorded_preprocessing():
    x = 5 + 3 * prepare(perceptron)
    features = {f"é{i}": x[:, i] for i in range(40)}
    save_table("train.csv", {"label": np.arange(64) % 5} | features)
    train = "--data train.csv --target label --standardize --loss cross_entropy"
    wick(f"train m.onnx {train} --out m.onnx")
    save_table("few.csv", {name: v[:9] for name, v in reversed(features.items())})
    wick(f"{QUANTIZE} --to int8 --data few.csv")
    assert_spans(((x - x.mean(0)) / x.std(0))[:9])
    assert metadata("q.onnx")["wick.preprocessing"] == metadata("m.onnx")["wick.preprocessing"]


@pytest.mark.parametrize(("target", "option"), [(None, ""), ("target", ""), ("y", "--target y")])
def test_a_table_may_have_a_target(target, option):
    x = prepare(perceptron)
    columns = {f"c{i}": x[:, i] for i in range(40)}
    save_table("d.csv", columns | ({target: np.full(64, 99)} if target else {}))
    wick(f"{QUANTIZE} --to int8 --data d.csv {option}")
    assert_spans(x)


def test_images_get_the_recorded_preprocessing_and_need_no_classes():
    prepare(convolutional)
    for name, level in ("a", 51), ("b", 204):
        os.makedirs(f"photos/{name}")
        Image.new("RGB", (24, 20), (level,) * 3).save(f"photos/{name}/only.png")
    wick(f"{QUANTIZE} --to int8 --data photos --mean 0.4")
    assert_spans(np.array([-0.2, 0.4]))
    options = "--data photos --resize 18 --crop 16 --mean 0.5 --std 0.25,0.5,0.5"
    wick(f"train m.onnx {options} --classes 2 --loss cross_entropy --out m.onnx")
    wick(f"{QUANTIZE} --to int8 --data photos/b")
    assert_spans(np.array([0, 1.2]))


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--to int8", 2, "needs calibration data"),
        ("--to int3", 2, "--to takes int8|"),
        ("--to int8 --data empty.safetensors", 1, "holds no samples"),
        ("--to int8 --data nothing", 1, "holds no images"),
        ("--to int8 --data nan.safetensors", 1, "not finite: input 0 of batch 1"),
        ("--to int8 --data narrow.safetensors", 1, "is [1, 7], but the model takes float32[n, 40]"),
        ("--to int8 --data zero.safetensors", 1, "is one constant in each input"),
        ("--to int4 --skip fourth", 1, 'cannot skip "fourth"'),
        ("--to int4-standard --opset 17", 1, "opset 17 is too low"),
        ("--to int8 --data d.safetensors --opset 11", 1, "needs opset 13"),
    ],
)
def test_bad_input_leaves_no_file(options, status, message):
    x = prepare(lambda: convolutional() if "nothing" in options else perceptron())
    os.mkdir("nothing")
    save_file({"x": x[:0]}, "empty.safetensors")
    save_file({"x": np.concatenate([x[:-1], x[-1:] * np.nan])}, "nan.safetensors")
    save_file({"x": x[:, :7].copy()}, "narrow.safetensors")
    save_file({"x": np.zeros_like(x)}, "zero.safetensors")
    before = set(os.listdir())
    assert message in wick(f"{QUANTIZE} {options}", status=status).stderr
    assert set(os.listdir()) == before


def test_the_floating_model_is_never_overwritten():
    prepare(perceptron)
    assert "would overwrite" in wick("quantize m.onnx ./m.onnx --to int4", status=2).stderr


def test_a_float16_model_has_a_cure():
    proto, (x,) = perceptron()
    for tensor in proto.graph.initializer:
        half = onnx.numpy_helper.to_array(tensor).astype(np.float16)
        tensor.CopyFrom(onnx.numpy_helper.from_array(half, tensor.name))
    for value in *proto.graph.input, *proto.graph.output:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(proto, "m.onnx")
    save_file({"x": x}, "d.safetensors")
    assert "add --float32" in wick(f"{QUANTIZE} --to int8-dynamic", status=1).stderr
    np.save("half.npy", x.astype(np.float16))
    for data in "d.safetensors", "half.npy":
        wick(f"{QUANTIZE} --to int8 --data {data} --float32")
        assert error(run_optimized("q.onnx", [x]), run_optimized(perceptron()[0], [x])) < 0.03


def test_train_writes_integers_again_and_prints_what_onnxruntime_gets():
    x = prepare(convolutional)
    wick(f"{QUANTIZE} --to int8 --data d.safetensors")
    target = run_optimized("m.onnx", [x]) + normal(10, gain=0.3)
    save_file({"x": x, "target": target}, "d.safetensors")
    train = "--data d.safetensors --loss mse --batch-size 8 --out t.onnx"
    wick(f"train q.onnx {train} --lr 0")
    before = stored(onnx.load("q.onnx"))
    assert all(np.array_equal(before[k], v) for k, v in stored(onnx.load("t.onnx")).items())

    printed = re.findall(r"loss (\S+)", wick(f"train q.onnx {train} --epochs 5").stdout)[-1]
    losses = [np.mean((run_optimized(p, [x]) - target) ** 2) for p in ("q.onnx", "t.onnx")]
    assert float(printed) == pytest.approx(losses[1], rel=2e-3) and losses[1] < 0.5 * losses[0]
    assert onnx.load("t.onnx").graph.node == onnx.load("q.onnx").graph.node
    for name, values in stored(onnx.load("t.onnx")).items():
        assert values.dtype == before[name].dtype
        assert np.array_equal(values, before[name]) != name.endswith("_quantized"), name


@pytest.mark.parametrize(("count", "options"), [(9, "--batch-size 2"), (3, "--samples 2")])
def test_an_input_of_a_fixed_shape_goes_whole_to_each_call(count, options):
    text = """(float[3] gains, float shift, float[n, 3] raw) => (float[n, 4] y) {
        scaled = Mul (raw, gains)
        x = Add (scaled, shift)
        y = MatMul (x, fc_w)
    }"""
    onnx.save(with_layers(text, {"fc": (3, 4)}), "m.onnx")
    gains, raw = np.float32([1, 2, 9]), normal(count, 3)
    save_file({"gains": gains, "shift": np.array(0.5, np.float32), "raw": raw}, "d.safetensors")
    wick(f"{QUANTIZE} --to int8 --data d.safetensors {options}")
    assert_spans(raw * gains + 0.5)


def test_a_model_whose_shapes_follow_its_data_is_quantized_and_planned():
    text = """(float[n, 2, 4] x) => (int64[3, k] y) {
        c = Conv (x, conv_w)
        y = NonZero (c)
    }"""
    onnx.save(with_layers(text, {"conv": (3, 2, 1)}), "m.onnx")
    np.save("x.npy", normal(2, 2, 4))
    assert "use int8" in wick(f"{QUANTIZE} --to int4", status=1).stderr
    wick(f"{QUANTIZE} --to int8 --data x.npy")
    run = "run q.onnx --inputs x.npy"
    assert wick(f"{run} --plan").stdout == wick(run).stdout


def test_a_plan_asks_for_the_bound_of_a_size_from_the_data():
    onnx.save(with_layers("(int64[1] n) => (float[k] y) { y = ConstantOfShape (n) }", {}), "m.onnx")
    np.save("n.npy", np.array([3]))
    run = "run m.onnx --inputs n.npy"
    assert "set --max-data-size" in wick(f"{run} --plan", status=1).stderr
    assert wick(f"{run} --plan --max-data-size 5").stdout == wick(run).stdout


@pytest.mark.parametrize("to", ["int8", "int4-standard"])
def test_a_run_resumes_from_the_model_that_it_wrote(to):
    x = prepare(perceptron)
    save_file({"x": x, "target": np.arange(64) % 5}, "d.safetensors")
    wick(f"{QUANTIZE} --to {to} --data d.safetensors")
    train = "--data d.safetensors --loss cross_entropy --lr 0.01"
    wick(f"train q.onnx {train} --epochs 3 --out unbroken.onnx")
    wick(f"train q.onnx {train} --seed 1 --out other.onnx")
    train += " --checkpoint c --resume --out q.onnx"
    assert "give another --out" in wick(f"train q.onnx {train} --lora 2", status=1).stderr
    for epochs in 1, 2, 3:
        wick(f"train q.onnx {train} --epochs {epochs}")
    assert Path("q.onnx").read_bytes() == Path("unbroken.onnx").read_bytes()
    assert "other weights" in wick(f"train other.onnx {train} --epochs 4", status=1).stderr


@pytest.mark.parametrize(
    ("last", "warning"), [("Relu", "can give only 0 to"), ("Neg", "may stall")]
)
def test_train_warns_of_targets_that_are_out_of_reach(last, warning):
    text = f"""(float[n, 8] x) => (float[n, 4] y) {{
        a = MatMul (x, fc_w)
        y = {last} (a)
    }}"""
    x = prepare(lambda: (with_layers(text, {"fc": (8, 4)}), [normal(32, 8)]))
    wick(f"{QUANTIZE} --to int8 --data d.safetensors")
    for gain in 1, 20:
        save_file({"x": x, "target": gain * run_optimized("m.onnx", [x])}, "d.safetensors")
        said = wick("train q.onnx --data d.safetensors --loss mse --out t.onnx").stderr
        assert (warning in said) == ("quantize it again" in said) == (gain > 1)
