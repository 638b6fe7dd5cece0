"""Names from files stay text in JSON, DOT, SVG and CSV, and on the terminal."""

import csv
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from onnx_models import load, model, node, randn
from safetensors.numpy import load_file, save_file
from wick_api import WickError, wk
from wick_program import wick

NAMES = {
    "controls": "\x1b[2J\x1b]0;title\x07\r\n\t\x7f\x9b\u202e\u2028\uffff".encode(),
    "markup": b"\"]; evil [label='</text><script>&lt;]]>\\",
    "formula": b'=1+1;"@SUM(A1),-2',
    "invalid UTF-8": b"\x9b2J\xff\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80\xe2\x82",
    "format": b"%s%n%999999d",
}
HARMLESS = "größe 層 🙂"


@pytest.fixture(params=NAMES)
def name(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return NAMES[request.param] + HARMLESS.encode()


def assert_plain(text):
    """It shows the harmless part as it is, and nothing that a terminal would act on."""
    text = text.decode() if isinstance(text, bytes) else text
    assert HARMLESS in text
    assert text.replace("\n", "").isprintable(), ascii(text)


def model_named(name, op_type="Relu"):
    """Protobuf refuses to write invalid UTF-8, so the name is put into the bytes."""
    mark = "~" * len(name)
    x, y, w, h = (mark + letter for letter in "xywh")
    nodes = [node("Gemm", f"{x}, {w}", h, name=mark), node(op_type or mark, h, y, name=mark + "2")]
    proto = model(nodes, {x: [mark, 2]}, {y: [mark, 2]}, {w: randn(2, 2)})
    proto.producer_name = mark
    proto.metadata_props.add(key=mark, value=mark)
    return proto.SerializeToString().replace(mark.encode(), name)


def test_descriptions(name):
    module, x = load(model_named(name)), wk.ones((1, 2))
    assert_plain(wk.module_summary(module, [x]))
    assert_plain(wk.trace_to_string(wk.trace_module(module, [x])))
    assert_plain(wk.plan_to_string(wk.plan_module(module, [x])))


def test_printed_errors(name, capfdbinary):
    wk.print_error(wk.ERROR_FORMAT, name, None)
    printed = capfdbinary.readouterr().err
    assert_plain(printed)
    assert printed.count(b"\n") == 1


def test_the_program(name):
    Path("m.onnx").write_bytes(model_named(name))
    Path("unsupported.onnx").write_bytes(model_named(name, None))
    np.save("x.npy", randn(1, 2))
    assert_plain(wick("inspect m.onnx --values --parameters").stdout)
    assert_plain(wick("inspect unsupported.onnx").stdout)
    assert_plain(wick("run m.onnx --inputs x.npy").stdout)
    assert_plain(wick("run unsupported.onnx --inputs x.npy", status=1).stderr)
    assert_plain(wick("bench m.onnx --seconds 0 --plan").stderr)
    assert_plain(wick("inspect", name, status=1).stderr)
    facts = wick("inspect m.onnx --json").stdout
    assert facts.isascii()
    assert json.loads(facts)["inputs"][0]["name"].endswith(HARMLESS + "x")
    dot = wick("inspect m.onnx --dot --values").stdout
    assert_plain(dot)
    assert not re.search("evil|script|&|größe", re.sub(r'"(?:[^"\\&]|\\.|&amp;)*"', "", dot))


def test_safetensors_keeps_a_name_or_refuses_it(name):
    named = wk.types["wk_named_tensor"](name, wk.ones((1,)))
    if name.startswith(NAMES["invalid UTF-8"]):
        with pytest.raises(WickError, match="UTF-8"):
            wk.save_safetensors([named], "file")
        return
    wk.save_safetensors([named], "file")
    assert list(load_file("file")) == [name.decode()]
    save_file(load_file("file"), "file")
    assert wk.load_safetensors("file")[0].name == name


def metrics_named(name):
    metrics = wk.metrics_new()
    wk.metrics_add(metrics, name, 0, 1)
    return metrics


def test_a_chart(name):
    wk.metrics_save_svg(metrics_named(name), "chart.svg", title=name)
    elements = list(ElementTree.parse("chart.svg").iter())
    assert sum((e.text or "").endswith(HARMLESS) for e in elements) == 2
    assert not any(e.tag.endswith("script") for e in elements)
    assert_plain(Path("chart.svg").read_bytes())


def test_a_log(name):
    wk.metrics_save_csv(metrics_named(name), "log.csv")
    text = Path("log.csv").read_bytes()
    assert_plain(text)
    lines = text.decode().splitlines()
    assert [len(row) for row in csv.reader(lines)] == [2, 2]
    for delimiter in ",;":
        cells = next(csv.reader(lines, delimiter=delimiter))
        assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells)


@pytest.mark.parametrize("open_ends", [os.pipe, os.openpty])
def test_a_progress_bar(name, open_ends, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    reading, writing = open_ends()
    bar = wk.progress_new(name, 1, unit=name, descriptor=writing)
    wk.progress_report(bar, name, 1)
    wk.progress_advance(bar, 1)
    text = b""
    while not text.endswith(b"\n"):
        text += os.read(reading, 1 << 16)
    os.close(reading)
    os.close(writing)
    line = text.removeprefix(b"\r").removesuffix(b"\x1b[K\r\n").removesuffix(b"\n")
    assert_plain(line)
    assert b"\n" not in line
