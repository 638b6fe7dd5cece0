"""Control flow, functions, stored tensors, memory, and what export keeps of an imported file."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import (
    TRACED,
    assert_close,
    by_name,
    graph,
    load,
    model,
    node,
    randn,
    run,
    run_onnxruntime,
)
from versus_onnxruntime import load_checked
from wick_api import from_numpy, to_numpy, wk

BOOL, INT = (TensorProto.BOOL, []), (TensorProto.INT64, [])


def assert_matches(proto, *inputs):
    assert_close(run(load(proto), *inputs), run_onnxruntime(proto, *inputs))


def branching():
    then = graph([node("MatMul", "h, w", "a")], {}, {"a": [2, 3]})
    other = graph([node("Mul", "h, gain", "a")], {}, {"a": [2, 3]}, {"gain": randn(3)})
    nodes = [node("Tanh", "x", "h"), node("If", "flag", "y", then_branch=then, else_branch=other)]
    return model(nodes, {"x": [2, 3], "flag": BOOL}, {"y": [2, 3]}, {"w": randn(3, 3)})


def looping(trips):
    steps = [
        node("MatMul", "v, w", "p"),
        node("Add", "p, x", "q"),
        node("Tanh", "q", "next"),
        node("Identity", "go", "more"),
        node("Neg", "next", "item"),
    ]
    body = graph(
        steps, {"i": INT, "go": BOOL, "v": [2, 3]}, {"more": BOOL, "next": [2, 3], "item": [2, 3]}
    )
    constants = {"w": randn(3, 3), "trips": np.int64(trips), "yes": True}
    return model(
        [node("Loop", "trips, yes, x", "y, all", body=body)],
        {"x": [2, 3]},
        {"y": [2, 3], "all": [trips, 2, 3]},
        constants,
    )


@pytest.mark.parametrize("flag", [False, True])
def test_if_reads_outer_values_and_has_parameters(flag):
    assert_matches(branching(), randn(2, 3), np.array(flag))
    assert set(by_name(wk.named_parameters(load(branching())))) == {"w"}  # `gain` scales the input
    assert set(by_name(wk.named_parameters(load(branching(), unfreeze="gain")))) == {"w", "gain"}


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_loop(trips):
    assert_matches(looping(trips), randn(2, 3))


def test_a_loop_that_stops_on_its_data():
    steps = [node("Add", "v, v", "next"), node("Less", "next, bound", "more")]
    body = graph(steps, {"i": INT, "go": BOOL, "v": []}, {"more": BOOL, "next": []})
    proto = model(
        [node("Loop", ", yes, x", "y", body=body)],
        {"x": []},
        {"y": []},
        {"yes": True, "bound": np.float32(100)},
    )
    assert run(load(proto), np.float32(3)) == [192]


def test_scan_with_axes_and_directions():
    body = graph(
        [node("Add", "s, item", "next"), node("Neg", "next", "out")],
        {"s": [2], "item": [2]},
        {"next": [2], "out": [2]},
    )
    scan = node(
        "Scan",
        "s0, x",
        "s1, y",
        body=body,
        num_scan_inputs=1,
        scan_input_axes=[-1],
        scan_input_directions=[1],
        scan_output_axes=[1],
        scan_output_directions=[1],
    )
    assert_matches(
        model([scan], {"s0": [2], "x": [2, 5]}, {"s1": [2], "y": [2, 5]}), randn(2), randn(2, 5)
    )


def test_control_flow_is_traced(tmp_path):
    path, x = tmp_path / "m.onnx", randn(2, 3)
    wk.export_onnx(load(branching()), [from_numpy(x), from_numpy(True)], path, **TRACED)
    for flag in True, False:
        assert_close(run_onnxruntime(path, x, flag), run_onnxruntime(branching(), x, flag))
    wk.export_onnx(load(looping(3)), [from_numpy(x)], path, **TRACED)
    assert_close(run_onnxruntime(path, x + 1), run_onnxruntime(looping(3), x + 1))


def test_functions_with_attributes_and_their_own_names():
    leaky = node("LeakyRelu", "a", "t")
    leaky.attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
    leaky.attribute[0].ref_attr_name = "slope"
    opsets = [helper.make_opsetid("", 17)]
    layer = helper.make_function(
        "local",
        "Layer",
        ["a", "m"],
        ["b"],
        [leaky, node("MatMul", "t, m", "b")],
        opsets,
        attribute_protos=[helper.make_attribute("slope", 0.5)],
    )
    nodes = [
        node("Layer", "x, w", "t", domain="local", slope=0.25),
        node("Layer", "t, w", "y", domain="local"),
    ]
    proto = model(nodes, {"x": [2, 3]}, {"y": [2, 3]}, {"w": randn(3, 3)}, functions=[layer])
    assert_matches(proto, randn(2, 3))
    assert list(by_name(wk.named_parameters(load(proto)))) == ["w"]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype",
    ["bool", "float16", "float32", "float64"]
    + [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)],
)
def test_stored_tensors(dtype, raw):
    values = (
        (np.arange(-2, 4).reshape(2, 3) * 1.5)
        .astype(np.int64 if "int" in dtype else dtype)
        .astype(dtype)
    )
    code = helper.np_dtype_to_tensor_dtype(values.dtype)
    stored = helper.make_tensor(
        "c", code, values.shape, values.tobytes() if raw else values.flatten(), raw
    )
    module = load(model([node("Constant", "", "y", value=stored)], {}, {"y": (code, [2, 3])}))
    wk.zero_(wk.forward_multi(module, [])[0])
    assert_close(run(module), [values], 0)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializers(indices):
    proto = model([node("Identity", "s", "y")], {}, {"y": [2, 3]})
    parts = (
        numpy_helper.from_array(np.float32([7, 8]), "s"),
        numpy_helper.from_array(np.int64(indices)),
    )
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_close(run(load(proto)), [np.float32([[0, 7, 0], [0, 0, 8]])])


def test_softmax_before_opset_13_flattens():
    assert_matches(
        model([node("Softmax", "x", "y", axis=1)], {"x": [2, 3, 4]}, {"y": [2, 3, 4]}, opset=11),
        randn(2, 3, 4),
    )


def test_the_higher_of_two_opsets_counts():
    proto = model([node("Softmax", "x", "y")], {"x": [1, 2, 2]}, {"y": [1, 2, 2]}, opset=11)
    proto.opset_import.add(domain="", version=13)
    assert_close(run(load(proto), randn(1, 2, 2)), run_onnxruntime(proto, randn(1, 2, 2)))


@pytest.mark.parametrize("op_type", ["Sign", "ThresholdedRelu"])
def test_not_a_number(op_type):
    proto = model([node(op_type, "x", "y")], {"x": [3]}, {"y": [3]})
    x = np.array([np.nan, 2, -2], np.float32)
    assert_close(run(load(proto), x), run_onnxruntime(proto, x))


def test_causal_attention_on_a_padded_cache():
    """Query i sees key j if j <= i + nonpad_kv_seqlen - queries, as onnx's erratum has it."""
    values = np.tile(np.float32([10, 20, 30, 99]).reshape(1, 1, 4, 1), (2, 1, 1, 1))
    constants = {"k": 0 * values, "v": values, "n": np.array([3, 1])}
    nodes = [node("Attention", "q, k, v,,,, n", "y", is_causal=1)]
    proto = model(nodes, {"q": [2, 1, 2, 1]}, {"y": [2, 1, 2, 1]}, constants, opset=24)
    expected = np.float32([15, 20, 0, 10]).reshape(2, 1, 2, 1)
    assert_close(run(load(proto), randn(2, 1, 2, 1)), [expected])


def test_an_lstm_with_the_batch_first():
    weights = {"w": randn(1, 16, 3), "r": randn(1, 16, 4)}
    protos = [
        model(
            [node("LSTM", "x, w, r", "y", hidden_size=4, layout=layout)],
            {"x": None},
            {"y": None},
            weights,
        )
        for layout in (0, 1)
    ]
    (expected,) = run_onnxruntime(protos[0], randn(2, 5, 3).transpose(1, 0, 2))
    assert_close(run(load(protos[1]), randn(2, 5, 3)), [expected.transpose(2, 0, 1, 3)])


@pytest.mark.parametrize(
    ("operator", "constants", "x", "place", "expected"),
    [
        (
            node(
                "AveragePool",
                "x",
                "y",
                kernel_shape=[3, 3],
                strides=[2, 2],
                pads=[1] * 4,
                ceil_mode=1,
                count_include_pad=1,
            ),
            {},
            np.arange(1, 17).reshape(1, 1, 4, 4),
            -1,
            4,
        ),
        (
            node("AveragePool", "x", "y", kernel_shape=[2], strides=[2], ceil_mode=1),
            {},
            [[[1, 2, 3, 4, 5]]],
            slice(None),
            [1.5, 3.5, 5],
        ),
        (
            node(
                "MaxPool", "x", "y", kernel_shape=[3, 3], strides=[3, 3], pads=[1] * 4, ceil_mode=1
            ),
            {},
            np.arange(12).reshape(1, 3, 2, 2),
            slice(None),
            [3, 7, 11],
        ),
        (node("Resize", "x, , , n", "y", mode="linear"), {"n": [1, 1, 1]}, [[range(10)]], 0, 4.5),
        (
            node(
                "Resize",
                "x, , , n",
                "y",
                coordinate_transformation_mode="asymmetric",
                nearest_mode="floor",
            ),
            {"n": [1, 1, 64]},
            [[range(26)]],
            32,
            13,
        ),
        (node("Mod", "x, n", "y", fmod=1), {"n": np.float32(3)}, [-5.5], 0, -2.5),
        (
            node("Attention", "x, x, x, n", "y"),
            {"n": [[False, False], [True, False]]},
            [[[[1, 2], [3, 4]]]],
            slice(None),
            [0, 0, 1, 2],
        ),
    ],
    ids=lambda value: getattr(value, "op_type", ""),
)
def test_known_traps(operator, constants, x, place, expected):
    (y,) = run(
        load(model([operator], {"x": None}, {"y": None}, constants, opset=23)), np.float32(x)
    )
    np.testing.assert_allclose(y.flatten()[place], expected, rtol=1e-6)


def test_export_keeps_names_axes_and_metadata(tmp_path):
    nodes = [
        helper.make_node("Gemm", ['in [0], "a"', "onnx::w", "fc.bias"], ["h"], transB=1),
        helper.make_node("Relu", ["h"], ["out 1"]),
    ]
    weights = {"onnx::w": randn(4, 3), "fc.bias": randn(4)}
    proto = model(nodes, {'in [0], "a"': ["batch size", 3]}, {"out 1": ["batch size", 4]}, weights)
    helper.set_model_props(proto, {"classes": "a, b"})
    module = load(proto)
    wk.export_onnx(module, wk.onnx_example_inputs(module, 2), tmp_path / "m.onnx", opset=13)
    written = load_checked(tmp_path / "m.onnx")
    assert (written.graph.input, written.graph.output) == (proto.graph.input, proto.graph.output)
    assert {tensor.name for tensor in written.graph.initializer} == set(weights)
    assert written.metadata_props[0] == proto.metadata_props[0]
    assert_close(run_onnxruntime(written, randn(7, 3)), run_onnxruntime(proto, randn(7, 3)))


def test_describing():
    module = load(looping(4))
    info = wk.onnx_info_of(module).contents
    assert (info.opset, info.nodes.count, info.nodes.items[0].type) == (17, 1, b"Loop")
    assert wk.from_c(info.nodes.items[0].inputs) == ["trips", "yes", "x"]
    assert [value.name for value in wk.from_c(info.constants) if value.is_parameter] == [b"w"]
    values = wk.onnx_inner_values(module, wk.onnx_example_inputs(module, 1))
    assert [(value.name, wk.from_c(value.shape)) for value in values] == [
        (b"y", (2, 3)),
        (b"all", (4, 2, 3)),
    ]


def peak_of(job):
    wk.empty_cache()
    wk.reset_memory_peak()
    before = wk.memory_held()
    job()
    return wk.memory_peak() - before


@pytest.mark.parametrize("raw", [False, True])
def test_loading_holds_little_more_than_the_file(tmp_path, raw):
    weight = randn(1000, 1000)
    proto = model([node("MatMul", "x, w", "y")], {"x": [1, 1000]}, {"y": [1, 1000]})
    proto.graph.initializer.append(
        helper.make_tensor(
            "w", TensorProto.FLOAT, weight.shape, weight.tobytes() if raw else weight.flatten(), raw
        )
    )
    onnx.save(proto, tmp_path / "m.onnx")
    assert peak_of(lambda: wk.import_onnx(tmp_path / "m.onnx")) < 1.3 * weight.nbytes


def test_values_are_freed_after_their_last_use():
    nodes = [node("Neg", f"v{i}", f"v{i + 1}") for i in range(50)]
    module, x = load(model(nodes, {"v0": [250000]}, {"v50": [250000]})), from_numpy(randn(250000))
    assert peak_of(lambda: wk.forward(module, x)) < 3 * 250000 * 4
    assert_close([to_numpy(wk.forward(module, x))], [randn(250000)])
