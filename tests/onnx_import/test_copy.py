"""Exporting an imported module by copying its graph."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_models import assert_close, by_name, load, parse, randn, run, run_onnxruntime
from versus_onnxruntime import open_session
from wick_api import WickError, from_numpy, to_numpy, wk


@pytest.fixture
def copy(tmp_path):
    """Exports with no inputs, and checks that the module was not traced."""

    def export(source, **options):
        module = (
            load(source, allow_unsupported=True) if isinstance(source, onnx.ModelProto) else source
        )
        wk.export_onnx(module, [], tmp_path / "copy.onnx", **options)
        result = onnx.load(tmp_path / "copy.onnx")
        onnx.checker.check_model(result, full_check=not result.graph.sparse_initializer)
        assert any(node.name.startswith("node ") for node in result.graph.node)
        return result

    return export


def axes(value):
    return [
        d.dim_param or (d.dim_value if d.HasField("dim_value") else None)
        for d in value.type.tensor_type.shape.dim
    ]


def types(proto):
    return [node.op_type for node in proto.graph.node]


def layer(batch="n"):
    text = f"""(float[{batch}, 3] x) => (float[{batch}, 2] y) <float[{batch}, 2] p> {{
        p = MatMul(x, w) y = Relu(p) }}"""
    return parse(text, w=randn(3, 2))


LOOP = """(float[n, time, 4] x, bool flag) => (float[n, 4] y) {
    s = Shape(x) trips = Gather(s, one) start = ReduceMean<axes = [1], keepdims = 0>(x)
    y = Loop(trips, "", start) <body = step (int64 i, bool c, float[n, 4] old)
        => (bool d, float[n, 4] new) {
        d = Identity(c) t = Gather<axis = 1>(x, i) z = Add(t, old)
        new = If(flag) <then_branch = a () => (float[n, 4] p) { q = MatMul(z, w) p = Softmax(q) },
                        else_branch = b () => (float[n, 4] p) { p = Clip(z, low) }> }> }"""


@pytest.mark.parametrize("opset", [11, 13, 18, 26])
def test_control_flow_has_the_present_weights(opset, copy):
    module = load(parse(LOOP, 13, one=np.int64(1), w=randn(4, 4), low=np.float32(0)))
    wk.set_parameter(module, "w", from_numpy(-randn(4, 4)))
    expected = parse(LOOP, 13, one=np.int64(1), w=-randn(4, 4), low=np.float32(0))
    result = copy(module, opset=opset)
    for inputs in (randn(2, 5, 4), np.array(True)), (randn(1, 3, 4), np.array(False)):
        assert_close(run_onnxruntime(result, *inputs), run_onnxruntime(expected, *inputs))


X = "(float[n, 3, 4, w] x) => "
ANY = "(float[?, ?, ?, ?] y)"
SCALES = {"s": np.float32([1, 1, 2, 3])}
AS_UPSAMPLE = """coordinate_transformation_mode = "asymmetric", nearest_mode = "floor",
    cubic_coeff_a = -0.75"""
ADAPTED = [
    (11, f"{ANY} {{ y = Softmax(x) }}", {}, [7, 13, 21]),
    (13, f"{ANY} {{ y = LogSoftmax<axis = -3>(x) }}", {}, [7, 11]),
    (7, f"{ANY} {{ y = Upsample<scales = [1.0, 1.0, 1.5, 2.0]>(x) }}", {}, [9, 10, 11, 13, 19]),
    (9, f'{ANY} {{ y = Upsample<mode = "linear">(x, s) }}', SCALES, [7, 10, 11, 18]),
    (19, f"{ANY} {{ y = Resize<{AS_UPSAMPLE}>(x, , s) }}", SCALES, [7, 9, 10, 11, 13]),
    (11, f"{ANY} {{ y = Resize(x, e, e, s) }}", {"e": np.float32([]), "s": [2, 3, 5, 5]}, [13, 19]),
    (9, f"{ANY} {{ y = Slice<starts = [1], ends = [-1], axes = [3]>(x) }}", {}, [10, 13]),
    (13, f"{ANY} {{ y = Slice(x, a, b, c, a) }}", {"a": [1], "b": [9], "c": [-1]}, [7, 10]),
    (10, f"{ANY} {{ y = Pad<pads = [0, 0, 1, 0, 0, 0, 0, 2], value = 1.5>(x) }}", {}, [11, 19]),
    (18, f"{ANY} {{ y = Pad(x, p, v) }}", {"p": [0, 0, 1, 0, 0, 0, 0, 2], "v": np.float32(2)}, [7]),
    (10, f"{ANY} {{ y = Clip<min = -0.5>(x) }}", {}, [11, 13]),
    (13, f"{ANY} {{ y = Clip(x, , v) }}", {"v": np.float32(0.25)}, [7, 11]),
    (9, f"{ANY} {{ y, i = TopK<k = 2>(x) }}", {}, [10, 11]),
    (13, f"{ANY} {{ y, i = TopK(x, k) }}", {"k": [2]}, [7, 10]),
    (11, f"{ANY} {{ a, y = Split<axis = -2>(x) }}", {}, [7, 13, 18]),
    (18, f"{ANY} {{ a, b, y = Split<axis = -1, num_outputs = 3>(x) }}", {}, [13, 17]),
    (18, f"{ANY} {{ a, y = Split<axis = 1, num_outputs = 2>(x) }}", {}, [7, 11, 13]),
    (18, f"{ANY} {{ r = ReduceMax<keepdims = 0>(x, a) y = Unsqueeze(r, a) }}",
     {"a": [-1]}, [7, 11, 13]),
    (11, f"""{ANY} {{ r = ReduceSum<axes = [1]>(x) s = Squeeze<axes = [1]>(r)
        y = Unsqueeze<axes = [0]>(s) }}""", {}, [13, 18]),
    (15, "(int64[2] y) { y = Shape<start = -3, end = -1>(x) }", {}, [7, 13]),
    (14, "(float[?, 12] y) { y = Reshape<allowzero = 1>(x, s) }", {"s": [-1, 12]}, [7]),
    (13, "(float[?, ?] y) { f = Flatten(x) y = Gemm<transB = 1>(f, f) }", {}, [7, 9]),
    (7, f"{ANY} {{ y, mask = Dropout<ratio = 0.25>(x) }}", {}, [10, 13]),
    (9, f"{ANY} {{ y = BatchNormalization(x, v, v, v, v) }}", {"v": randn(3) ** 2}, [7, 15]),
]  # fmt: skip


@pytest.mark.parametrize(("own", "text", "weights", "opsets"), ADAPTED)
def test_nodes_are_adapted(own, text, weights, opsets, copy):
    original = parse(X + text, own, **weights)
    for opset in opsets:
        result = copy(original, opset=opset)
        for x in randn(2, 3, 4, 5), randn(1, 3, 4, 9):
            assert_close(run_onnxruntime(result, x), run_onnxruntime(original, x))


def test_descriptions_survive(copy):
    original = layer()
    graph = original.graph
    original.domain, original.model_version = "org.example", 7
    graph.input[0].type.denotation = "TENSOR"
    graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    parts = (
        original,
        graph,
        graph.node[0],
        graph.initializer[0],
        graph.input[0],
        graph.value_info[0],
    )
    for index, part in enumerate(parts):
        part.doc_string = f"part {index}"
        part.metadata_props.add(key="key", value=str(index))
    result = copy(original)
    assert result.graph == original.graph
    assert (result.doc_string, result.domain, result.model_version) == ("part 0", "org.example", 7)
    renamed = copy(original, inputs="x[rows, 3]").graph.input[0]
    assert renamed.type.tensor_type.shape.dim[0].denotation == "DATA_BATCH"


def test_what_wick_cannot_run_is_kept(copy):
    original = parse(
        "(float[2] x) => (float[2] y) { y = other.Thing(x, words, small, packed) }",
        21,
        words=np.array(["a", "b\0c"], object),
    )
    small = helper.make_tensor("small", TensorProto.FLOAT8E4M3FN, [2], b"\x01\x02", raw=True)
    packed = helper.make_tensor("packed", TensorProto.INT4, [3], b"\xf7\x08", raw=True)
    original.graph.initializer.extend([small, packed])
    attributes = {
        "text": b"a\0b",
        "texts": [b"", b"\0"],
        "tensor": small,
        "tensors": [packed],
        "type": original.graph.input[0].type,
    }
    original.graph.node[0].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
    result = copy(original, opset=21)
    assert (result.graph, result.opset_import) == (original.graph, original.opset_import)
    with pytest.raises(WickError, match="unsupported: other.Thing"):
        run(load(original, allow_unsupported=True), randn(2))


def test_a_model_that_can_be_neither_copied_nor_run_is_refused(tmp_path):
    original = parse("(float[2] x) => (float[2] y) { a = other.Thing(x) y = Mish(a) }", 18)
    with pytest.raises(WickError, match="opset 17 .* other.Thing; try its own opset, 18"):
        wk.export_onnx(load(original, allow_unsupported=True), [], tmp_path / "m.onnx")


def test_a_sparse_weight_stays_sparse(copy):
    original = parse("(float[n, 50] x) => (float[n, 40] y) { y = MatMul(x, w) }")
    values, places = (
        numpy_helper.from_array(randn(3), "w"),
        numpy_helper.from_array(np.array([1, 70, 1999])),
    )
    original.graph.sparse_initializer.append(helper.make_sparse_tensor(values, places, [50, 40]))
    result = copy(original)
    assert result.ByteSize() < 400
    assert_close(run_onnxruntime(result, randn(2, 50)), run_onnxruntime(original, randn(2, 50)))


@pytest.mark.parametrize("opset", [7, 13])
def test_an_input_with_a_default_is_no_constant(opset, copy):
    original = parse(
        "(float[3] x, float gain) => (float[3] y) { y = Mul(x, gain) }", gain=np.float32(2)
    )
    session = open_session(copy(original, opset=opset).SerializeToString())
    assert_close(session.run(None, {"x": randn(3)}), [2 * randn(3)])
    assert_close(session.run(None, {"x": randn(3), "gain": np.array(5, "f")}), [5 * randn(3)])


def test_renaming(copy):
    original = parse(
        "(float[n] x) => (float[n] x, float[n] y, float[n] y) { p = Neg(x) y = Abs(p) }"
    )
    result = copy(original, inputs="p[rows]", outputs="a, b, c")
    assert [(v.name, axes(v)) for v in [*result.graph.input, *result.graph.output]] == [
        (name, ["rows"]) for name in "pabc"
    ]
    assert_close(run_onnxruntime(result, randn(3)), [randn(3), abs(randn(3)), abs(randn(3))])
    with pytest.raises(WickError, match='two inputs or outputs are named "a"'):
        copy(original, inputs="a[n]", outputs="b, a, c")


@pytest.mark.parametrize(("batch", "wanted"), [(1, "rows"), ("n", 5), (1, 5)])
def test_other_axes_leave_no_stale_sizes(batch, wanted, copy):
    result = copy(load(layer(batch), inputs=f"x[{wanted}, _]"))
    assert not result.graph.value_info
    assert (axes(result.graph.input[0]), axes(result.graph.output[0])) == ([wanted, 3], [wanted, 2])
    assert_close(run_onnxruntime(result, randn(5, 3)), run_onnxruntime(layer(), randn(5, 3)))


def test_a_name_that_the_file_gives_two_sizes_is_not_believed(copy):
    original = parse("(float[n] x) => (float[n] y) { y = Concat<axis = 0>(x, x) }")
    assert axes(copy(original, inputs="x[4]").graph.output[0]) == [None]


def test_a_size_that_the_model_does_not_take_is_refused(copy):
    with pytest.raises(WickError, match="MatMul"):
        copy(load(layer(), inputs="x[_, 4]"))


def test_an_inner_value_as_the_output(copy):
    original = parse("(float[n, 3] x) => (float[n, 3] y) { p = Neg(x) y = Abs(p) }")
    result = copy(load(original, outputs="p"))
    assert (types(result), axes(result.graph.output[0])) == (["Neg"], ["n", None])


def test_another_dtype(copy):
    module = load(layer())
    wk.module_to(module, wk.FLOAT64)
    x = randn(4, 3).astype(np.float64)
    assert_close(run_onnxruntime(copy(module), x), [np.maximum(x @ randn(3, 2), 0)])


def test_modes(copy):
    text = """(float[n, 3] x) => (float[n, 3] y) {
        a, m, s = BatchNormalization<training_mode = 1>(x, v, v, v, v) y = Dropout(a, half, on) }"""
    v, x = np.float32([1, 2, 3]), randn(100, 3)
    original = parse(text, v=v, half=np.float32(0.5), on=np.array(True))
    assert_close(run_onnxruntime(copy(original), x), [(x - v) / np.sqrt(v + 1e-5) * v + v])
    assert 0.3 < (run_onnxruntime(copy(original, mode=wk.TRACE_AS_IS), x)[0] == 0).mean() < 0.7


def test_weights_of_subgraphs_and_constant_nodes_go_to_external_data(tmp_path):
    original = parse(LOOP.replace("4]", "32]"), 13, one=np.int64(1), low=np.float32(0))
    weight = helper.make_node("Constant", [], ["w"], value=numpy_helper.from_array(randn(32, 32)))
    original.graph.node[-1].attribute[0].g.node.insert(0, weight)
    path, inputs = tmp_path / "m.onnx", (randn(2, 3, 32), np.array(True))
    wk.export_onnx(load(original), [], path, external_data=True)
    assert path.stat().st_size < 2000
    assert_close(run_onnxruntime(path, *inputs), run_onnxruntime(original, *inputs))


def test_a_new_head_is_traced_on_made_up_inputs(tmp_path):
    module, head = load(layer()), wk.nn_linear(3, 2)
    wk.set_submodule(module, "node 0", head)
    wk.export_onnx(module, [], tmp_path / "m.onnx")
    weights = {name: to_numpy(x) for name, x in by_name(wk.named_parameters(head)).items()}
    expected = np.maximum(randn(5, 3) @ weights["weight"].T + weights["bias"], 0)
    assert_close(run_onnxruntime(tmp_path / "m.onnx", randn(5, 3)), [expected])


def test_only_allowed_operators_are_copied(copy, tmp_path):
    assert types(copy(layer(), allowed_operators="Relu,MatMul")) == ["MatMul", "Relu"]
    with pytest.raises(WickError, match="not among the allowed"):
        wk.export_onnx(load(layer()), [], tmp_path / "m.onnx", allowed_operators="MatMul")


def test_no_node_gets_a_dtype_that_its_opset_forbids(copy):
    original = parse("(bfloat16[2, 3] x) => (bfloat16[3, 2] y) { y = Transpose(x) }")
    assert types(copy(original, opset=13)) == ["Transpose"]
    with pytest.raises(WickError, match="bfloat16"):
        copy(original, opset=11)


@pytest.mark.parametrize(("length", "past"), [("total_length", 3), ("time", 0)])
def test_made_up_inputs_suit_a_key_cache(length, past):
    text = f"""(float[n, time] keys, float[n, past_length] cache, float[n, {length}] mask)
        => (float[n, ?] y) {{ all = Concat<axis = 1>(cache, keys) y = Mul(all, mask) }}"""
    shapes = [to_numpy(x).shape for x in wk.onnx_working_inputs(load(parse(text)), 3)]
    assert shapes == [(3, 3), (3, past), (3, 3 + past)]


def test_made_up_inputs_that_never_fit():
    original = parse("(float[n, width] x) => (float[n, 2] y) { y = MatMul(x, w) }", w=randn(7, 2))
    with pytest.raises(WickError, match=r"does not run on made-up inputs.*\[2, 2\]"):
        wk.onnx_working_inputs(load(original), 2)


def test_real_inputs_are_advised_only_where_they_can_help():
    original = parse("(float[n, width] x) => (float[n, 2] y) { y = MatMul(x, w) }", w=randn(7, 2))
    with pytest.raises(WickError, match="give it real ones"):
        wk.onnx_working_inputs(load(original), 2)
    with pytest.raises(WickError, match="at the sizes at which its inputs are fixed, so choose"):
        wk.onnx_working_inputs(load(original, inputs="x[1, 5]"), 2)
    module = load(layer())
    wk.module_to(module, wk.FLOAT16)
    wk.set_submodule(module, "node 0", wk.nn_linear(3, 2))
    with pytest.raises(WickError, match="new layers have its dtype"):
        wk.onnx_working_inputs(module, 2)
