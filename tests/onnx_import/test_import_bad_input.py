"""Files that are damaged, invalid or beyond a limit get a message that names the cause."""

import contextlib
import os

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_models import assert_close, graph, load, model, node, randn, run
from wick_api import WickError, wk


def linear():
    nodes = [node("Gemm", "x, w, b", "h", name="fc", transB=1), node("Relu", "h", "y")]
    return model(nodes, {"x": ["n", 3]}, {"y": ["n", 4]}, {"w": randn(4, 3), "b": randn(4)})


def assert_refused(proto, message, **options):
    with pytest.raises(WickError, match=message):
        load(proto, **options)


def test_every_cut_of_a_file_is_refused():
    data = linear().SerializeToString()
    for size in range(1, len(data)):
        assert_refused(data[:size], "cut short")


def function(name, nodes):
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_function("local", name, ["a"], ["b"], nodes, opsets)


def with_control_flow():
    steps = [node("MatMul", "v, w", "p"), node("F", "p", "q", domain="local")]
    repeat = graph(steps, {"i": None, "g": None, "v": None}, {"g": None, "q": None, "p": [2, 3]})
    branch = graph([node("Loop", "n, t, x", "a, b", body=repeat)], {}, {"b": None})
    add = graph([node("Add", "s, e", "u")], {"s": None, "e": None}, {"u": None})
    nodes = [
        node("If", "t", "c", then_branch=branch, else_branch=branch),
        node("Scan", "x, c", "y", body=add, num_scan_inputs=1),
    ]
    constants = {"w": randn(3, 3), "n": np.int64(2), "t": True}
    return model(
        nodes,
        {"x": [2, 3]},
        {"y": None},
        constants,
        functions=[function("F", [node("Tanh", "a", "b")])],
    )


@pytest.mark.parametrize("make", [linear, with_control_flow])
def test_no_change_of_one_byte_crashes(make):
    data, x, ran = make().SerializeToString(), randn(2, 3), 0
    for place in range(len(data)):
        for byte in (0, 1, 0x7F, 0x80, 0xFF, data[place] ^ 2, data[place] ^ 8):
            with wk.scope(), contextlib.suppress(WickError):
                run(load(data[:place] + bytes([byte]) + data[place + 1 :], max_loop_trips=100), x)
                ran += 1
    assert 0 < ran < 7 * len(data)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "is not an ONNX model: it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b"PK\3\4 weights", "ZIP archive"),
    ],
)
def test_other_kinds_of_file(tmp_path, contents, message):
    (tmp_path / "m.onnx").write_bytes(contents)
    with pytest.raises(WickError, match=message):
        wk.import_onnx(tmp_path / "m.onnx")
    assert_refused(contents, message)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Add", "x, b", "y"), node("Relu", "y", "b")], 'cycle: "[yb]" depends on itself'),
        ([node("Add", "x, ghost", "y", name="sum")], '"sum" reads "ghost", which is not defined'),
        ([node("Relu", "x", "z")], 'output "y" is not defined'),
        ([node("Relu", "x", "y"), node("Tanh", "x", "y")], '"y" is defined twice'),
        (
            [node("Softmax", "x", "y", axis=1.0)],
            '"axis" of the Softmax node .* is a float, but must be an integer',
        ),
        ([node("Add", "x", "y")], "Add node .* lacks input 1"),
        ([node("Add", "x, ", "y")], "Add node .* lacks input 1"),
        ([node("Relu", "x", "y", name="a\0b")], "NUL"),
    ],
)
def test_invalid_graphs(nodes, message):
    assert_refused(model(nodes, {"x": [2]}, {"y": [2]}), message)


def test_nodes_may_come_in_any_order():
    proto = model([node("Neg", "h", "y"), node("Relu", "x", "h")], {"x": [5]}, {"y": [5]})
    assert_close(run(load(proto), randn(5)), [-np.maximum(randn(5), 0)])


@pytest.mark.parametrize(
    ("dims", "message"),
    [
        ([4, 4], r'"w" holds 48 bytes, but its shape \[4, 4\]'),
        ([2**40, 3], "holds 48 bytes"),
        ([-4, 3], "impossible shape"),
        ([2**62, 4], "impossible shape"),
    ],
)
def test_a_weight_that_disagrees_with_its_shape(dims, message):
    proto = linear()
    proto.graph.initializer[0].dims[:] = dims
    assert_refused(proto, message)


def test_unsupported_operators_are_listed_at_once(tmp_path):
    branch = graph([node("Inner", "b", "c")], {}, {"c": [2]})
    nodes = [
        node("Odd", "x", "a"),
        node("Odd", "a", "a2"),
        node("Gelu", "a2", "b", domain="com.vendor"),
        node("If", "flag", "y", then_branch=branch, else_branch=branch),
    ]
    proto = model(nodes, {"x": [2], "flag": (TensorProto.BOOL, [])}, {"y": [2]})
    assert_refused(proto, r"unsupported: Odd, com\.vendor\.Gelu, Inner$")
    onnx.save(proto, tmp_path / "m.onnx")
    info = wk.inspect_onnx(tmp_path / "m.onnx").contents
    assert wk.from_c(info.unsupported) == ["Odd", "com.vendor.Gelu", "Inner"]
    assert_refused(model([node("Relu", "x", "y")], {"x": [2]}, {"y": [2]}, opset=28), "opset 28")


def test_unsupported_element_types_are_listed():
    nodes = [node("Cast", "x", "a", to=TensorProto.FLOAT8E5M2), node("Cast", "a", "y", to=1)]
    assert_refused(
        model(nodes, {"x": (TensorProto.STRING, [2])}, {"y": [2]}), "float8e5m2, .*string"
    )


def field(number, contents):
    size, length = len(contents), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + contents


def test_a_message_nested_thousands_deep():
    nested = b""
    for _ in range(5000):
        nested = field(1, field(5, field(6, nested)))
    assert_refused(b"\x08\x08" + field(7, nested), "nested more than 32 deep")
    assert_refused(b"\x08\x08" + field(7, nested), "nested more than 256 deep", max_depth=256)


def test_functions_that_do_not_end():
    call = [node("F0", "x", "y", domain="local")]
    endless = [function("F0", [node("F0", "a", "b", domain="local")])]
    assert_refused(model(call, {"x": [2]}, {"y": [2]}, functions=endless), "calls itself")
    doubling = [
        function(f"F{i}", [node(f"F{i + 1}", *io, domain="local") for io in ("ac", "cb")])
        for i in range(30)
    ]
    assert_refused(
        model(call, {"x": [2]}, {"y": [2]}, functions=doubling),
        "more than 5000 nodes",
        max_nodes=5000,
    )


@pytest.mark.parametrize(("op_type", "inputs"), [("Expand", "x, s"), ("ConstantOfShape", "s")])
def test_a_value_that_repeats_one_element_is_limited_too(op_type, inputs):
    def summed(*shape):
        nodes = [node(op_type, inputs, "many"), node("ReduceSum", "many", "y")]
        return model(nodes, {"x": [1]}, {"y": None}, {"s": shape})

    with pytest.raises(WickError, match="limit of 4000 bytes"):
        run(load(summed(1001), max_bytes=4000), randn(1))
    with pytest.raises(WickError, match=r"expands a value to \[1048576, 1048576\].*max_bytes"):
        run(load(summed(2**20, 2**20)), randn(1))
    assert run(load(summed(1000), max_bytes=4000), np.ones(1, np.float32)) == [
        1000 * (op_type == "Expand")
    ]


def test_limits_on_size_and_trips():
    assert_refused(linear(), "limit of 100 bytes", max_bytes=100)
    scalars = {"i": (TensorProto.INT64, []), "go": (TensorProto.BOOL, []), "v": [2]}
    body = graph([node("Neg", "v", "w")], scalars, {"go": scalars["go"], "w": [2]})
    proto = model([node("Loop", ", yes, x", "y", body=body)], {"x": [2]}, {"y": [2]}, {"yes": True})
    with pytest.raises(WickError, match="more than 1000 trips"):
        run(load(proto, max_loop_trips=1000), randn(2))


def test_wrong_inputs():
    module = load(linear())
    for inputs, message in [
        ([], "takes 1 inputs, not 0"),
        ([randn(2, 5)], '"x" .* axis 1 is fixed at 3'),
        ([randn(3)], "takes 2 dimensions"),
        ([randn(2, 3).astype(np.float64)], "is float64, but the model takes float32"),
    ]:
        with pytest.raises(WickError, match=message):
            run(module, *inputs)


def save_with_external_weight(folder, location, **entries):
    proto = linear()
    weight = proto.graph.initializer[0]
    weight.ClearField("raw_data")
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weight.external_data.add(key=key, value=str(value))
    (folder / "m.onnx").write_bytes(proto.SerializeToString())
    return folder / "m.onnx"


def test_external_data(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / "w.bin").write_bytes(b"pad" + randn(4, 3).tobytes())
    path = save_with_external_weight(tmp_path, "sub/w.bin", offset=3, length=48)
    expected = run(load(linear()), randn(2, 3))
    assert_close(run(wk.import_onnx(path), randn(2, 3)), expected)
    assert_close(run(load(path.read_bytes(), data_folder=tmp_path), randn(2, 3)), expected)
    assert_refused(path.read_bytes(), "set data_folder")


def test_external_data_stays_in_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model2" / "w.bin"
    folder.mkdir()
    outside.parent.mkdir()
    outside.write_bytes(randn(4, 3).tobytes())
    (folder / "link").symlink_to(outside)
    (folder / "way").symlink_to(outside.parent)
    for location in ("../model2/w.bin", outside, "link", "way/w.bin"):
        with pytest.raises(WickError, match="outside the model's folder"):
            wk.import_onnx(save_with_external_weight(folder, location))


def link_cache(cache, model_blob, data_blob):
    """A snapshot whose model and data are links to those files. Returns the model's link."""
    snapshot = cache / "repository" / "snapshots" / "main"
    for folder in snapshot, model_blob.parent, data_blob.parent:
        folder.mkdir(parents=True, exist_ok=True)
    save_with_external_weight(snapshot, "w.bin").rename(model_blob)
    data_blob.write_bytes(randn(4, 3).tobytes())
    (snapshot / "m.onnx").symlink_to(model_blob)
    (snapshot / "w.bin").symlink_to(data_blob)
    return snapshot / "m.onnx"


@pytest.mark.parametrize(
    ("model_blob", "data_blob", "accepted"),
    [
        ("hub/repository/blobs/1", "hub/repository/blobs/2", True),
        ("hub/repository/blobs/1", "hub/blobs/cd/2", True),
        ("hub/blobs/ab/1", "hub/blobs/cd/2", True),
        ("hub/repository/blobs/1", "hub/other/blobs/2", False),
        ("hub/repository/blobs/1", "hub/repository/blobs/below/2", False),
        ("hub/repository/blobs/1", "hub/token", False),
        ("elsewhere/1", "hub/blobs/cd/2", False),
    ],
)
def test_a_model_and_its_data_linked_into_a_cache(tmp_path, model_blob, data_blob, accepted):
    path = link_cache(tmp_path / "hub", tmp_path / model_blob, tmp_path / data_blob)
    (tmp_path / "hub" / "blobs").mkdir(exist_ok=True)
    (tmp_path / "hub" / "blobs" / ".huggingface-shared-blobs").touch()
    if accepted:
        assert_close(run(wk.import_onnx(path), randn(2, 3)), run(load(linear()), randn(2, 3)))
    else:
        with pytest.raises(WickError, match="outside the model's folder"):
            wk.import_onnx(path)


def test_missing_external_data(tmp_path):
    (tmp_path / "short").write_bytes(bytes(40))
    os.mkfifo(tmp_path / "pipe")
    for location, entries, message in [
        ("gone", {}, 'gone", the external data of "w": No such file'),
        ("short", {}, "cut short"),
        ("short", {"length": 40}, "holds 40 bytes"),
        ("short", {"offset": -1}, 'the offset "-1"'),
        ("pipe", {}, "not a regular file"),
    ]:
        with pytest.raises(WickError, match=message):
            wk.import_onnx(save_with_external_weight(tmp_path, location, **entries))
