"""`wick inspect`, `run`, `convert` and `bench`, judged by ONNX Runtime."""

import json
import os
import re
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file, save_file
from wick_api import ROOT
from wick_program import declared, metadata, onnxruntime_outputs, wick

COMMANDS = ["inspect", "run", "convert", "train", "quantize", "bench", "devices"]
X = np.random.default_rng(0).normal(size=(5, 3)).astype("f4")
SHIFT = np.float32([[1], [2], [3], [4], [5]])


def save_model(path, nodes, inputs, outputs, weights=(), **entries):
    def values(shapes):
        return [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in shapes.items()
        ]

    graph = helper.make_graph(nodes, "g", values(inputs), values(outputs), weights)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    helper.set_model_props(model, entries)
    onnx.save(model, path)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    weight = numpy_helper.from_array(np.arange(12, dtype="f4").reshape(3, 4) / 9, "w")
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["hidden"]),
        helper.make_node("Add", ["hidden", "shift"], ["y"]),
        helper.make_node("Softmax", ["y"], ["p"]),
    ]
    save_model(
        "m.onnx",
        nodes,
        {"x": ["n", 3], "shift": ["n", 1]},
        {"y": ["n", 4], "p": ["n", 4]},
        [weight],
        author="me",
    )
    save_file({"shift": SHIFT, "x": X}, "in.safetensors")
    np.save("x.npy", X)
    np.save("shift.npy", SHIFT)


def options_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text))


def test_help_and_version():
    assert re.fullmatch(r"wick \d+\.\d+\.\d+\n", wick("--version").stdout)
    for command in COMMANDS:
        assert command in wick("--help").stdout
        assert f"Examples:\n  wick {command}" in wick(f"{command} --help").stdout


@pytest.mark.parametrize(
    ("path", "heading"), [("cli/wick.1", "\n.SS "), ("docs/command-line.md", "\n## ")]
)
def test_documents_have_the_options_of_each_command(path, heading):
    page = (ROOT / path).read_text().replace("\\-", "-")
    common, *parts = page.split(heading)
    sections = {part.split()[0]: part.split("\n.SH ")[0] for part in parts}
    real = {"--version"}
    for command in COMMANDS:
        options = set(re.findall(r"^  (--[a-z-]+)", wick(f"{command} --help").stdout, re.M))
        assert options - options_in(common + sections[command]) == set(), command
        real |= options
    assert options_in(page) == real


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("", 2, "Usage"),
        ("walk m.onnx", 2, 'no command "walk"'),
        ("inspect", 2, "missing: the model"),
        ("inspect m.onnx extra", 2, "extra"),
        ("inspect m.onnx --jsn", 2, "no option --jsn"),
        ("inspect m.onnx --json --dot", 2, "one of"),
        ("convert m.onnx out --opset", 2, "needs a value"),
        ("convert m.onnx out --opset 6", 2, "from 7 to 27"),
        ("convert m.onnx out --opset=11x", 2, "11x"),
        ("convert m.onnx out --opset 11 --opset 12", 2, "twice"),
        ("convert m.onnx out --shape 1,3", 2, "NAME=AXES"),
        ("bench m.onnx --seconds nan", 2, "a number"),
        ("train m.onnx --out out", 2, "--data, --loss"),
        ("train m.onnx --out out --data d --loss l1", 2, "mse|cross_entropy"),
        ("inspect absent.onnx", 1, "absent.onnx"),
        ("inspect x.npy", 1, "x.npy"),
        ("inspect m.onnx --max-nodes 1", 1, "nodes"),
        ("convert m.onnx absent/out", 1, "absent/out"),
        ("convert m.onnx out --shape z=1,3", 1, '"z"'),
        ("run m.onnx --inputs x=x.npy --outputs out", 1, '"shift", float32[n, 1]'),
        ("run m.onnx --inputs x.npy --outputs out", 1, "NAME=x.npy"),
        ("run m.onnx --inputs z=x.npy --outputs out", 1, 'no input "z"'),
        ("run m.onnx --inputs x=x.npy --inputs shift=x.npy --outputs out", 1, "[5, 3]"),
        ("run m.onnx --inputs in.safetensors --inputs x=x.npy", 1, "twice"),
        ("run m.onnx --inputs in.safetensors --outputs out --outputs y=no/y.npy", 1, "no/y.npy"),
    ],
)
def test_failures_name_their_cause_and_write_nothing(line, status, message):
    Path("out").write_text("old")
    before = set(os.listdir())
    result = wick(line, status=status)
    assert message in result.stderr
    assert (result.stdout, Path("out").read_text(), set(os.listdir())) == ("", "old", before)


def test_a_failed_write_leaves_no_file():
    before = set(os.listdir())
    wick(
        "convert m.onnx out",
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert set(os.listdir()) == before


def test_inspect():
    text = wick("inspect m.onnx --parameters --values").stdout
    for pattern in (
        "opset: 17",
        r"x +float32\[n, 3\]",
        "Softmax +1",
        "parameters: 12 ",
        r"w +float32\[3, 4\]",
        r"hidden +float32\[1, 4\]",
        "author: me",
    ):
        assert re.search(pattern, text)
    facts = json.loads(wick("inspect m.onnx --json --inputs in.safetensors").stdout)
    assert facts["inputs"][0] == {"name": "x", "dtype": "float32", "shape": ["n", 3]}
    assert facts["operators"] == {"Add": 1, "MatMul": 1, "Softmax": 1}
    assert {"name": "hidden", "dtype": "float32", "shape": [5, 4]} in facts["values"]
    assert wick("inspect m.onnx --dot").stdout.count("->") == 6


def test_all_unsupported_operators_are_listed():
    nodes = [
        helper.make_node("Foo", ["x"], ["h"], domain="acme"),
        helper.make_node("Bar", ["h"], ["y"], domain="acme"),
    ]
    save_model("u.onnx", nodes, {"x": [5, 3]}, {"y": [5, 3]})
    for text in (
        wick("inspect u.onnx").stdout.partition("unsupported:")[2],
        wick("run u.onnx --inputs x.npy", status=1).stderr,
        wick("train u.onnx --data in.safetensors --loss mse --out out", status=1).stderr,
    ):
        assert "acme.Foo" in text
        assert "acme.Bar" in text
    assert wick("inspect u.onnx --dot").stdout.count("color=red") == 2


def test_names_stay_text():
    name = 'é\x1b[2J\x9b\u202e\n"]; evil [label="&lt;\\'
    nodes = [helper.make_node("Relu", [name], [name + "2"], name=name)]
    save_model("n.onnx", nodes, {name: [name, 3]}, {name + "2": [name, 3]}, **{name: name})
    facts = wick("inspect n.onnx --json").stdout
    assert json.loads(facts)["inputs"][0]["name"] == name
    assert json.loads(facts)["metadata"] == {name: name}
    dot = wick("inspect n.onnx --dot --values").stdout
    assert not re.search("evil|&lt;", re.sub(r'"(?:[^"\\&]|\\.|&amp;)*"', "", dot))
    for text in (
        facts,
        dot,
        wick("inspect n.onnx --values").stdout,
        wick("run n.onnx", status=1).stderr,
        wick("run n.onnx --inputs x.npy").stdout,
        wick("bench n.onnx --seconds 0 --plan").stderr,
    ):
        assert text.replace("\n", "").isprintable()
        assert '\n"]' not in text
    wick("convert n.onnx out.onnx")
    assert declared("out.onnx") == declared("n.onnx")


def test_run():
    y, p = onnxruntime_outputs("m.onnx", x=X, shift=SHIFT)
    wick("run m.onnx --inputs in.safetensors --outputs out.safetensors")
    assert_allclose(load_file("out.safetensors")["y"], y, atol=1e-5)
    assert_allclose(load_file("out.safetensors")["p"], p, atol=1e-5)
    wick("run m.onnx --inputs shift=shift.npy --inputs x=x.npy --outputs p=p.npy")
    assert_allclose(np.load("p.npy"), p, atol=1e-5)
    wick("run m.onnx --inputs in.safetensors --select hidden --outputs h.npy")
    assert_allclose(np.load("h.npy"), y - SHIFT, atol=1e-5)


@pytest.mark.parametrize(
    "options", ["--opset 7", "--opset 13 --inputs in.safetensors", "--opset 21", "--external-data"]
)
def test_convert_keeps_the_interface(options):
    wick(f"convert m.onnx out.onnx {options}")
    assert onnx.load("out.onnx").opset_import[0].version == int(
        (re.findall(r"\d+", options) or [17])[0]
    )
    assert declared("out.onnx") == declared("m.onnx")
    assert metadata("out.onnx")["author"] == "me"
    got, expected = (onnxruntime_outputs(path, x=X, shift=SHIFT) for path in ("out.onnx", "m.onnx"))
    assert_allclose(got, expected, atol=1e-5)


def test_convert_fixes_and_frees_axes():
    wick("convert m.onnx fixed.onnx --shape x=1,3 --shape shift=1,_")
    assert declared("fixed.onnx") == {"x": [1, 3], "shift": [1, 1], "y": [1, 4], "p": [1, 4]}
    wick("convert fixed.onnx free.onnx --shape x=n,3 --shape shift=n,1")
    assert declared("free.onnx") == declared("m.onnx")


def test_bench():
    result = wick("bench m.onnx --inputs in.safetensors --threads 1 --seconds 0.05 --profile")
    (line,) = result.stdout.splitlines()
    times = json.loads(line)
    assert 0 < times["min_us"] <= times["run_us"] <= times["p90_us"]
    assert times["threads"] == 1
    assert "softmax" in result.stderr


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 0)])
def test_convert_keeps_a_clip_whose_bounds_are_initializers(low, high):
    bounds = [numpy_helper.from_array(np.float32(v), n) for v, n in [(low, "low"), (high, "high")]]
    node = helper.make_node("Clip", ["x", "low", "high"], ["y"])
    save_model("clip.onnx", [node], {"x": ["n", 3]}, {"y": ["n", 3]}, bounds)
    wick("convert clip.onnx out.onnx --opset 11")
    assert [node.op_type for node in onnx.load("out.onnx").graph.node] == ["Clip"]
    assert_allclose(onnxruntime_outputs("out.onnx", x=X)[0], X.clip(low, high))


def test_an_input_with_a_default_may_be_given():
    gain = numpy_helper.from_array(np.float32([2]), "gain")
    node = helper.make_node("Mul", ["x", "gain"], ["y"])
    save_model("gain.onnx", [node], {"x": ["n", 3], "gain": [1]}, {"y": ["n", 3]}, [gain])
    wick("convert gain.onnx out.onnx")
    np.save("gain.npy", np.float32([5]))
    for more, factor in ("", 2), ("--inputs gain=gain.npy", 5):
        wick(f"run out.onnx --inputs x.npy {more} --outputs y.npy")
        assert_allclose(np.load("y.npy"), factor * X)


def test_convert_keeps_an_operator_that_cannot_be_run():
    save_model("odd.onnx", [helper.make_node("Unheard", ["x"], ["y"])], {"x": [3]}, {"y": [3]})
    wick("convert odd.onnx out.onnx")
    assert onnx.load("out.onnx").graph.node == onnx.load("odd.onnx").graph.node
    assert "try its own opset" in wick("convert odd.onnx out.onnx --opset 26", status=1).stderr


def test_a_fixed_axis_that_does_not_fit_names_the_cure():
    save_model("one.onnx", [helper.make_node("Neg", ["x"], ["y"])], {"x": [1, 3]}, {"y": [1, 3]})
    line = "run one.onnx --inputs x.npy --outputs y.npy"
    cure = re.search(r"--shape \S+", wick(line, status=1).stderr)[0]
    wick(f"{line} {cure}")
    assert_allclose(np.load("y.npy"), -X)
