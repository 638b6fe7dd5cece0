"""What the exporter does beyond single ops: writes, refusals, names, options and files."""

import ctypes
import os
import resource
import signal

import numpy as np
import onnx
import pytest
from export_checks import axes, check, operators, randn
from python_models import custom_op_of, module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session, run_session
from wick_api import WickError, from_numpy, to_numpy, wk


def mlp():
    first = wk.nn_linear(4, 300)
    return wk.nn_sequential([first, wk.nn_relu(), wk.nn_linear(300, 2)])


REFUSALS = {
    "runs other ops at n=1": lambda x: wk.neg(x) if wk.size(x, 0) == 1 else wk.exp(x),
    "reads a traced tensor": lambda x: wk.neg(x) if wk.item(wk.max(x)) > 0 else x,
    "depends on the inputs' values": lambda x: wk.mul(x, wk.size(wk.nonzero(x), 0)),
    "from host memory": lambda x: wk.add(x, from_numpy(np.ones((wk.size(x, 0), 1), "f"))),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_exact_is_refused_and_the_old_file_stays(path, message):
    wk.export_onnx(mlp(), [randn(1, 4)], path)
    before = onnx.load(path)
    with pytest.raises(WickError, match=message):
        wk.export_onnx(module_of(REFUSALS[message]), [randn(4, 3)], path, inputs="x[n=1..9, 3]")
    assert onnx.load(path) == before


def test_a_write_is_not_frozen_when_read_through_an_older_alias(path):
    buffer = wk.zeros((3,))
    alias = wk.detach(buffer)

    def forward(x):
        wk.copy_(buffer, x)
        return wk.neg(alias)

    with pytest.raises(WickError, match="shares its memory"):
        wk.export_onnx(module_of(forward), [randn(3)], path)


def test_a_view_stays_in_place_when_the_sizes_that_made_it_change(path):
    def forward(x):
        y, start, end = wk.clone(x), wk.ones((), dtype=wk.INT64), wk.full((), 3, dtype=wk.INT64)
        view = wk.slice_dynamic(y, 0, start, end, wk.ones((), dtype=wk.INT64))
        wk.add_(start, 2)
        wk.add_(end, 2)
        wk.mul_(view, 5.0)
        return wk.cat([y, view], 0)

    check(module_of(forward), path, [(6,)])


def test_host_reads_can_be_allowed(path):
    model = module_of(REFUSALS["reads a traced tensor"])
    wk.export_onnx(model, [wk.ones((2,))], path, allow_host_reads=True)
    assert operators(load_checked(path)) == ["Neg"]


@pytest.mark.parametrize("opset", [7, 11, 17])
def test_writes_through_views_show_in_the_output(path, opset):
    def forward(x, y):
        wk.add_(wk.select(x, 0, 1), 1.0)
        wk.copy_(wk.slice(x, 1, 2, 4, 1), y)
        wk.mul_(wk.detach(wk.select(x, 1, 0)), 2.0)
        return x

    check(module_of(forward), path, [(3, 5), (3, 2)], opset=opset)


def test_a_slice_of_a_named_axis_is_not_inferred_as_all_of_it_at_opset_10(path):
    def forward(x):
        first = wk.exp(wk.slice(x, 0, 0, 1, 1))
        return wk.neg(wk.mul(wk.add(wk.neg(wk.tanh(first)), x), x))

    proto = check(module_of(forward), path, [(6,)], [[(9,)]], inputs="x[n]", opset=10)
    del proto.graph.value_info[:]
    inferred = onnx.shape_inference.infer_shapes(proto).graph.value_info
    assert not [v for v in inferred if "Slice" in v.name and axes(v) == ["n"]]


def test_state_in_a_field_is_refused(path):
    state = wk.keep(wk.zeros((2,)))

    def forward(x):
        nonlocal state
        old, state = state, ctypes.cast(wk.keep(wk.add(ctypes.cast(state, type(x)), x)), type(x))
        wk.release(old)
        return wk.clone(state)

    with pytest.raises(WickError, match="pass that state in as an input"):
        wk.export_onnx(module_of(forward), [randn(2)], path)
    wk.release(state)


def test_state_in_a_buffer_is_refused_by_name_and_restored(path):
    hidden = wk.ones((2,))
    model = module_of(lambda x: wk.clone(wk.add_(hidden, x)))
    wk.register_buffer(model, "hidden", None, hidden, True)
    with pytest.raises(WickError, match='"hidden"'):
        wk.export_onnx(model, [randn(2)], path)
    assert to_numpy(hidden).tolist() == [1, 1]


def test_a_scratch_buffer_is_no_state(path):
    scratch = wk.ones((2,))
    check(module_of(lambda x: wk.exp(wk.copy_(scratch, x))), path, [(2,)])


def test_a_scratch_buffer_keeps_no_history_of_the_export(path):
    layer, buffer = wk.nn_linear(3, 2), wk.zeros((2,))
    first = wk.select(buffer, 0, 0)

    def forward(x):
        wk.copy_(buffer, wk.sum(wk.tanh(wk.forward(layer, x)), (0,), False))
        return wk.neg(first)

    wk.export_onnx(module_of(forward), [randn(4, 3)], path, inputs="x[n, _]")
    assert not wk.requires_grad(buffer)
    assert not wk.requires_grad(first)


def test_a_tied_weight_is_one_initializer(path):
    table, head = wk.nn_embedding(10, 4), wk.nn_linear(4, 10, bias=False)
    wk.set_parameter(head, "weight", wk.get_parameter(table, "weight"))
    model, tokens = wk.nn_sequential([table, head]), wk.randint(0, 10, (2, 3))
    wk.export_onnx(model, [tokens], path)
    weights = [t.name for t in load_checked(path).graph.initializer if t.data_type == 1]
    assert weights == ["0.weight"]
    assert_same_results(open_session(path), [tokens], [wk.forward(model, tokens)])


def test_each_module_keeps_its_mode_and_its_statistics(path):
    frozen, learning = wk.nn_batch_norm1d(3), wk.nn_batch_norm1d(3)
    untracked = wk.nn_batch_norm1d(3, track_running_stats=False)
    model = wk.nn_sequential([frozen, wk.nn_tanh(), learning, wk.nn_tanh(), untracked])
    wk.eval(frozen)
    wk.eval(untracked)
    before = to_numpy(wk.generator_get_state(None))
    wk.export_onnx(model, [wk.ones((8, 3))], path, mode=wk.TRACE_TRAINING)
    assert [wk.is_training(m) for m in (frozen, learning)] == [False, True]
    assert not to_numpy(wk.get_buffer(learning, "running_mean")).any()
    assert (to_numpy(wk.generator_get_state(None)) == before).all()
    check(model, path, [(8, 3)], [[(5, 3)]], mode=wk.TRACE_AS_IS, inputs="x[n, 3]")


def test_gradients_export_like_any_result(path):
    net = mlp()

    def forward(x):
        x = wk.requires_grad_(wk.detach(x), True)
        y = wk.mul(wk.tanh(wk.forward(net, x)), wk.slice(x, 1, 0, 1, 1))
        return [wk.autograd_grad([wk.sum(y, (), False)], [x])[0], y]

    check(module_of(forward, net=net), path, [(3, 4)], [[(1, 4)], [(9, 4)]], inputs="x[n, 4]")
    model = module_of(lambda x: wk.jacobian(wk.forward(net, wk.requires_grad_(x, True)), x, False))
    check(model, path, [(4,)])


def test_a_backward_pass_in_an_export_leaves_the_gradients_as_they_were(path):
    layer = wk.nn_linear(3, 2)
    weight, bias = wk.parameters(layer)
    wk.set_grad(weight, wk.ones((2, 3)))

    def saliency(x):
        leaf = wk.requires_grad_(wk.detach(x), True)
        wk.backward(wk.sum(wk.tanh(wk.forward(layer, leaf)), (), False))
        return wk.grad(leaf)

    model = module_of(saliency)
    wk.export_onnx(model, [randn(4, 3)], path, inputs="x[n, _]")
    np.testing.assert_array_equal(to_numpy(wk.grad(weight)), np.ones((2, 3)))
    assert wk.grad(bias) is None
    check(model, path, [(4, 3)], [[(7, 3)]], inputs="x[n, _]")


def test_two_versions_of_one_domain_are_refused(path):
    def write(builder, _):
        value = wk.onnx_input(builder, 0)
        for version in (1, 2):
            node = wk.onnx_add_node(
                builder, "F", [value], 1, domain="org.example", domain_version=version
            )
            value = wk.onnx_node_output(node, 0)
        wk.onnx_set_output(builder, 0, value)

    op, symbolic = custom_op_of("twice", wk.neg), wk.types["wk_symbolic_function"](write)
    wk.register_symbolic(op, 7, symbolic, None, None)
    with pytest.raises(WickError, match="versions 1 and 2"):
        wk.export_onnx(module_of(lambda x: wk.custom_op_call(op, [x])), [randn(5)], path)


def test_names_shapes_and_metadata(path):
    model = mlp()
    wk.module_set_metadata(model, "author", "a")
    signature = '"in put"["the batch", 4]'
    proto = check(model, path, [(3, 4)], inputs=signature, outputs="logits")
    assert [(v.name, axes(v)) for v in proto.graph.input] == [("in put", ["the batch", 4])]
    assert [(v.name, axes(v)) for v in proto.graph.output] == [("logits", ["the batch", 2])]
    assert [t.name for t in proto.graph.initializer] == ["0.weight", "0.bias", "2.weight", "2.bias"]
    assert [node.name for node in proto.graph.node] == ["0/Gemm", "1/Relu", "2/Gemm"]
    assert [axes(v) for v in proto.graph.value_info] == [["the batch", 300]] * 2
    assert proto.metadata_props[0].value == "a"


def test_with_fixed_shapes_no_shape_arithmetic_is_left(path):
    def forward(x):
        wk.exp(x)
        rows = wk.select(wk.shape_tensor(x), 0, 0)
        return wk.add(wk.reshape_dynamic(x, wk.flip(wk.shape_tensor(x), (0,))), wk.mul(rows, 2))

    assert operators(check(module_of(forward), path, [(2, 3)])) == ["Reshape", "Add"]


def test_the_same_model_gives_the_same_bytes_in_a_file_and_in_memory(path):
    model, size = mlp(), ctypes.c_size_t()
    wk.export_onnx(model, [randn(1, 4)], path, inputs="x[n, _]")
    memory = wk.export_onnx_to_memory(model, [randn(1, 4)], size, inputs="x[n, _]")
    with open(path, "rb") as file:
        assert ctypes.string_at(memory, size.value) == file.read()


@pytest.mark.parametrize(
    ("opset", "version"),
    [
        (7, 3),
        (8, 3),
        (9, 4),
        (10, 5),
        (11, 6),
        (14, 7),
        (15, 8),
        (18, 8),
        (20, 9),
        (22, 10),
        (23, 11),
        (24, 12),
        (27, 13),
    ],
)
def test_the_ir_version_is_the_lowest_possible(path, opset, version):
    wk.export_onnx(mlp(), [randn(1, 4)], path, opset=opset)
    assert load_checked(path).ir_version == version


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"opset": 6}, "opset 6 is outside the supported range from 7 to 27"),
        ({"inputs": "x[n, "}, "lack a name at character 6"),
        ({"inputs": "x[n 4]"}, 'lack "]"'),
        ({"inputs": "x[n]"}, "is given 1 axes"),
        ({"inputs": "x[n, 5]"}, "is given as 5"),
        ({"inputs": "x[n, n]"}, 'the axis "n" is 2'),
        ({"inputs": "x[n%4, _]"}, "rules out"),
        ({"inputs": "x, y"}, "more inputs than the 1"),
        ({"inputs": "x", "outputs": "x"}, 'are named "x"'),
        ({"allowed_operators": "Gemm"}, r'relu \(in "1"\).*needs Relu'),
    ],
)
def test_bad_options(path, options, message):
    with pytest.raises(WickError, match=message):
        wk.export_onnx(mlp(), [randn(2, 4)], path, **options)
    assert not os.listdir(os.path.dirname(path))


def test_an_operator_that_is_not_allowed_is_built_from_others(path):
    allowed = "Erf, Mul, Add, Div"
    proto = check(module_of(wk.gelu), path, [(5,)], opset=20, allowed_operators=allowed)
    assert "Erf" in operators(proto)


def test_external_data_replaces_that_of_the_last_export(path):
    for _ in range(2):
        check(mlp(), path, [(2, 4)], external_data=True)
        assert len(os.listdir(os.path.dirname(path))) == 2
    assert os.path.getsize(path) < 2000
    check(mlp(), path, [(2, 4)])
    assert os.listdir(os.path.dirname(path)) == [os.path.basename(path)]


@pytest.mark.parametrize("external_data", [False, True])
def test_a_full_disk_leaves_the_old_files_whole(path, external_data):
    model, x = mlp(), randn(2, 4)
    wk.export_onnx(model, [x], path, external_data=external_data)
    files = os.listdir(os.path.dirname(path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(WickError, match="cannot write .*File too large"):
            wk.export_onnx(mlp(), [x], path, external_data=external_data)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir(os.path.dirname(path)) == files
    assert_same_results(open_session(path), [x], [wk.forward(model, x)])


@pytest.mark.slow
def test_a_model_of_more_than_two_gigabytes(path):
    model, x = wk.nn_linear(24000, 24000), randn(1, 24000)
    wk.reset_memory_peak()
    held = wk.memory_held()
    wk.export_onnx(model, [x], path)
    assert wk.memory_peak() - held < 2**24
    assert_same_results(open_session(path), [x], [wk.forward(model, x)], tolerance=1e-3)


def test_a_custom_op_is_exported_by_its_symbolic(path):
    op = custom_op_of("leaky", lambda x: from_numpy(np.maximum(to_numpy(x), to_numpy(x) / 4)))
    model = module_of(lambda x: wk.custom_op_call(op, [wk.neg(x)]))

    def symbolic_in(domain):
        def write(builder, _):
            inputs = [wk.onnx_input(builder, 0)]
            node = wk.onnx_add_node(builder, "LeakyRelu", inputs, 1, domain=domain)
            wk.onnx_set_float(node, "alpha", 0.25)
            wk.onnx_set_output(builder, 0, wk.onnx_node_output(node, 0))

        return wk.types["wk_symbolic_function"](write)

    standard, own = symbolic_in(None), symbolic_in("org.example")
    wk.register_symbolic(op, 20, own, None, None)
    wk.register_symbolic(op, 11, standard, None, None)
    check(model, path, [(5,)], [[(9,)]], inputs="x[n]")
    with pytest.raises(WickError, match="leaky cannot .* the lowest opset that works is 11"):
        wk.export_onnx(model, [randn(5)], path, opset=9)
    wk.export_onnx(model, [randn(5)], path, opset=20)
    assert [o.domain for o in load_checked(path).opset_import] == ["", "org.example"]


def test_an_output_may_be_an_input_a_constant_or_repeated(path):
    def forward(x):
        y = wk.exp(x)
        return [x, wk.ones((2,)), y, y]

    check(module_of(forward), path, [(3,)], [[(4,)]], inputs="x[n]")
    assert len(run_session(open_session(path), [randn(1)])) == 4


def test_a_trace_prints():
    trace = wk.trace_module(
        wk.nn_sequential([module_of(lambda x: wk.select(wk.mul(x, 0.5), 0, -1))]),
        [wk.ones((2, 3), dtype=wk.FLOAT64)],
    )
    assert wk.trace_to_string(trace).splitlines() == [
        "inputs %0: float64[2, 3]",
        "%2: float64[2, 3] = mul(%0, 0.5)  in 0",
        "%3: float64[3] = select(%2, dim=0, index=-1)  in 0",
        "return %3",
    ]
