"""How `wick train` takes its data: with a model's records, and with errors that name the place."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from PIL import Image
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from wick_program import metadata, wick

TRAIN = "train m.onnx --out out.onnx --quiet --loss cross_entropy --data"
STEPS = {"features": ["a", "b"], "mean": [500.0, 0.0], "std": [100.0, 1.0]}
WEIGHT = np.float32([[1, 0, -1], [0, 1, 0]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(steps=None, classes=None, weight=WEIGHT, shape="2", body="y = MatMul(x, w)"):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> g (float[n, {shape}] x) '
        f"=> (float[n, {weight.shape[1]}] y) {{ {body} }}"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
    records = {"wick.preprocessing": steps, "wick.classes": classes}
    onnx.helper.set_model_props(model, {k: json.dumps(v) for k, v in records.items() if v})
    onnx.save(model, "m.onnx")


def on_table(text, options="--epochs 0", status=0):
    Path("d.csv").write_text(text.replace(" ", "\n"))
    return wick(f"{TRAIN} d.csv {options}", status=status)


def records():
    found = metadata("out.onnx")
    return [json.loads(found.get(key, "null")) for key in ("wick.preprocessing", "wick.classes")]


def assert_loss(result, logits, labels):
    logits = np.float64(logits)
    expected = np.mean(np.log(np.exp(logits).sum(1)) - logits[range(len(labels)), labels])
    assert float(re.search(r"final: loss ([^, ]+)", result.stdout)[1]) == pytest.approx(
        expected, 1e-4
    )


@pytest.mark.parametrize(
    ("classes", "first", "last"),
    [(["z", "m", "c"], "z", "c"), (["z", "m", "c"], 0, 2), (["2", "3+", "1"], 2, 1)],
)
def test_a_table_is_read_as_the_model_records(classes, first, last):
    build(STEPS, classes)
    result = on_table(f"b,id,a,target 1,7,700,{first} 0,8,400,{last}")
    assert_loss(result, [[2, 1], [-1, 0]] @ WEIGHT, [0, 2])
    assert records() == [STEPS, classes]


def test_options_replace_the_records():
    build(STEPS, ["z", "m", "c"])
    table = "a,q,target 1,2,z 3,6,new"
    assert re.search('"b".* --feature', on_table(table, status=1).stderr)
    options = "--feature a --feature q --standardize"
    assert re.search('"new".* --classes', on_table(table, options, status=1).stderr)
    on_table(table, f"{options} --classes 2")
    assert records() == [{"features": ["a", "q"], "mean": [2, 4], "std": [1, 2]}, ["new", "z"]]
    assert "one of the model's features" in on_table("a,b 1,2", "--target b", status=1).stderr


def prepare_images(steps, classes):
    body = "p = GlobalAveragePool(x) f = Flatten(p) y = MatMul(f, w)"
    build(steps, classes, np.eye(3, 2, dtype="f4"), "3, h, v", body)
    for name, color in ("a", (51, 102, 0)), ("b", (255, 0, 0)):
        os.makedirs(f"d/{name}")
        Image.new("RGB", (9, 7), color).save(f"d/{name}/only.png")


def test_images_are_read_as_the_model_records():
    steps = {"color": "rgb", "layout": "nchw", "resize": [5], "crop": [4], "max_pixel": 1}
    steps |= {"mean": [0.2, 0, 0], "std": [0.5, 0.25, 1]}
    prepare_images(steps, ["b", "a"])
    assert_loss(wick(f"{TRAIN} d --epochs 0"), [[0, 1.6], [1.6, 0]], [1, 0])
    assert records() == [steps, ["b", "a"]]
    shutil.rmtree("d/b")
    assert_loss(wick(f"{TRAIN} d --epochs 0 --std 1"), [[0, 0.4]], [1])
    assert records() == [steps | {"std": [1, 1, 1]}, ["b", "a"]]


@pytest.mark.parametrize("steps", [None, {"crop": [4], "mean": [0.2, 0, 0]}])
def test_a_run_resumes_on_its_result_which_records_more(steps):
    prepare_images(steps, None)
    wick(f"{TRAIN} d --epochs 3")
    unbroken = Path("out.onnx").read_bytes(), records()
    for epochs in 1, 2, 3:
        wick(f"{TRAIN} d --epochs {epochs} --checkpoint run --resume")
        shutil.copy("out.onnx", "m.onnx")
    assert records() == unbroken[1]
    assert (
        onnx.load("out.onnx").graph.initializer
        == onnx.load_from_string(unbroken[0]).graph.initializer
    )


def test_a_run_from_before_the_records_goes_on_without_them():
    table, options = "a,b,target 1,2,c 3,6,m 0,1,z", "--checkpoint run --resume --epochs"
    build()
    on_table(table, f"{options} 1")
    with safe_open("run", "np") as file:
        header = file.metadata()
    newer = re.compile("preprocessing|(?<!-)classes|prints?$|checksum")
    tensors = {k: v for k, v in load_file("run").items() if not newer.search(k)}
    header = {k: v for k, v in header.items() if not newer.search(k)}
    save_file(tensors, "run", header | {"wick_checkpoint": "1"})
    for epochs in 2, 3:
        build(STEPS, ["z", "m", "c"])
        on_table(table, f"{options} {epochs}")
        assert records() == [{"features": ["a", "b"]}, ["c", "m", "z"]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("1,2,0 3,4,1 5,6,#DIV/0! 7,8,1", 'line 4 .* "#DIV/0!" in place of a class'),
        ("1,2,cat 3,4,dog 5,6,NA", 'line 4 .* "NA" in place of a class'),
        ("1,2,0 3,4,l 5,6,1", 'line 3 .* "l", where most are numbers.* --classes'),
        ("1,2,0  3,4,3 5,6,1 7,8,-1", "line 4 .* label 3, .* from 0 to 2"),
        ("1,2,0 3,1e39,1", r'line 3, column 2 \(b\): "1e39"'),
        ("1,2,0 3,9.9e37,0 5,6,1", 'line 3 .* 9.9e.37 in "b"'),
    ],
)
def test_a_bad_cell_is_named_by_its_line(table, message):
    build()
    assert re.search(message, on_table(f"a,b,target {table}", "", status=1).stderr)


def test_classes_that_only_look_odd():
    build()
    on_table("a,b,target 1,2,none 3,4,- 5,6,#F00")
    assert records()[1] == ["#F00", "-", "none"]
    on_table("a,b,target 1,2,1 3,4,2 5,6,3+", "--classes 3")
    assert records()[1] == ["1", "2", "3+"]


def test_a_bad_label_is_named_by_its_sample():
    build()
    save_file({"x": np.ones((50, 2), "f4"), "target": 7 * (np.arange(50) == 41)}, "d.safetensors")
    assert "sample 41 of" in wick(f"{TRAIN} d.safetensors", status=1).stderr


@pytest.mark.parametrize("header", [",a,b,target", '"Unnamed: 0",a,b,target'])
def test_an_index_is_no_feature(header):
    build()
    Path("d.csv").write_text(f"{header}\n0,1,2,0\n1,3,4,1\n")
    assert "leaving out column 1" in wick(f"{TRAIN} d.csv").stderr
    assert records()[0] == {"features": ["a", "b"]}


def test_features_and_target_settle_their_decimal_mark_together():
    build(weight=np.ones((2, 1), "f4"))
    line = "train m.onnx --out out.onnx --loss mse --standardize --data d.csv"
    Path("d.csv").write_text('a,b,target\n1.200,2.500,"1,5"\n2.400,3.500,"2,5"\n')
    assert "--decimal" in wick(line, status=1).stderr
    Path("d.csv").write_text("a;b;target\n1.200;2.500;1,5\n2.400;3.500;2,5\n")
    wick(line)
    assert records()[0]["mean"] == [1800, 3000]
