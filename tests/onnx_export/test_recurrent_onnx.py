"""Recurrent layers against ONNX Runtime: on nodes from onnx.helper, and on exported files."""

import math
import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from python_models import module_of
from versus_onnxruntime import assert_same_results, load_checked, open_session
from wick_api import WickError, from_numpy, to_numpy, wk

ROUNDS = int(os.environ.get("WICK_ROUNDS", "40"))

# For each of PyTorch's gates, its place in ONNX's order.
GATES = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 2, 3, 1]}
ROLES = {
    "RNN": ["activation"],
    "GRU": ["gate_activation", "activation"],
    "LSTM": ["gate_activation", "activation", "output_activation"],
}
# How many of alpha and beta each takes.
ACTIVATIONS = {"Sigmoid": 0, "Tanh": 0, "Relu": 0, "Softsign": 0, "Softplus": 0, "LeakyRelu": 1}
ACTIVATIONS |= {"ThresholdedRelu": 1, "Elu": 1, "Affine": 2, "ScaledTanh": 2, "HardSigmoid": 2}
KINDS = {
    name.removeprefix("WK_ACTIVATION_").replace("_", ""): value
    for name, value in wk.constants.items()
    if name.startswith("WK_ACTIVATION_")
}


def draw_activations(rng, kind, directions):
    """As a node's attributes, and as wick's options."""
    names, alphas, betas, options = [], [], [], {}
    for prefix in ["", "reverse_"][:directions]:
        for role in ROLES[kind]:
            name, (alpha, beta) = str(rng.choice(list(ACTIVATIONS))), rng.uniform(0.1, 0.6, 2)
            names.append(name)
            # ONNX Runtime's RNN reads both for every activation.
            alphas += [alpha] * (ACTIVATIONS[name] > 0 or kind == "RNN")
            betas += [beta] * (ACTIVATIONS[name] > 1 or kind == "RNN")
            options[prefix + role] = wk.types["wk_activation"](KINDS[name.upper()], alpha, beta)
    lists = {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    return {key: items for key, items in lists.items() if items}, options


def draw_settings(rng, kind):
    direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
    attributes, options = {}, {}
    if rng.random() < 0.6:
        attributes, options = draw_activations(rng, kind, 1 + (direction == "bidirectional"))
    attributes["direction"], options["direction"] = direction, getattr(wk, direction.upper())
    if rng.random() < 0.5:
        attributes["clip"] = options["clip"] = rng.uniform(0.3, 1.5)
    if kind == "GRU":
        attributes["linear_before_reset"] = options["linear_before_reset"] = int(rng.integers(2))
    if kind == "LSTM":
        attributes["input_forget"] = options["coupled_gates"] = int(rng.integers(2))
    return attributes, options


def draw_node_inputs(rng, kind, directions, hidden):
    steps, batch, features = rng.integers(1, 6, 3)
    rows, state = len(GATES[kind]) * hidden, (directions, batch, hidden)
    shapes = {"X": (steps, batch, features), "W": (directions, rows, features)}
    shapes |= {"R": (directions, rows, hidden), "B": (directions, 2 * rows), "L": (), "H": state}
    if kind == "LSTM":
        shapes |= {"C": state, "P": (directions, 3 * hidden)}
    inputs = {name: rng.uniform(-1, 1, shape).astype("f4") for name, shape in shapes.items()}
    inputs["R"] /= np.float32(math.sqrt(hidden))
    inputs["L"] = rng.integers(0, steps + 1, batch).astype("i4")
    return {name: x if name in "XWR" or rng.random() < 0.7 else None for name, x in inputs.items()}


def run_node(kind, inputs, **attributes):
    given = {name: x for name, x in inputs.items() if x is not None}
    outputs = ["Y", "Y_h", "Y_c"][: 2 + (kind == "LSTM")]
    node = helper.make_node(
        kind, [name if name in given else "" for name in inputs], outputs, **attributes
    )
    results = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs
    ]
    constants = [numpy_helper.from_array(x, name) for name, x in given.items()]
    model = helper.make_model(
        helper.make_graph([node], "g", [], results, constants),
        opset_imports=[helper.make_opsetid("", 14)],
        ir_version=8,
    )
    y, *states = open_session(model.SerializeToString()).run(None, {})
    return [np.concatenate(y.swapaxes(0, 1), -1), *states]


def module_for(kind, inputs, options):
    def reordered(x, order=GATES[kind]):
        return np.concatenate([np.split(x, len(order))[i] for i in order])

    _, hidden = inputs["R"].shape[1:]
    biased, peeps = inputs["B"] is not None, inputs.get("P") is not None
    module = getattr(wk, f"nn_{kind.lower()}")(
        inputs["X"].shape[2],
        hidden,
        input_bias=biased,
        hidden_bias=biased,
        peepholes=peeps,
        **options,
    )
    state = {}
    for d, suffix in enumerate(["_l0", "_l0_reverse"][: len(inputs["W"])]):
        own = {"weight_ih": reordered(inputs["W"][d]), "weight_hh": reordered(inputs["R"][d])}
        if biased:
            own["bias_ih"], own["bias_hh"] = map(reordered, np.split(inputs["B"][d], 2))
        if peeps:
            own["peephole"] = reordered(inputs["P"][d], [0, 2, 1])
        state |= {name + suffix: x for name, x in own.items()}
    wk.load_state_dict(
        module, [wk.types["wk_named_tensor"](k.encode(), from_numpy(x)) for k, x in state.items()]
    )
    return module


@pytest.mark.parametrize("kind", GATES)
def test_every_option_means_what_it_does_in_onnx_runtime(kind):
    for seed in range(ROUNDS):
        rng = np.random.default_rng(seed)
        attributes, options = draw_settings(rng, kind)
        hidden = int(rng.choice([1, 3, 16, 21]))
        inputs = draw_node_inputs(rng, kind, 1 + (options["direction"] == wk.BIDIRECTIONAL), hidden)
        arguments = [inputs[name] for name in "XHCL" if name in inputs]
        actual = wk.forward_multi(
            module_for(kind, inputs, options),
            [None if x is None else from_numpy(x) for x in arguments],
        )
        for ours, theirs in zip(
            actual, run_node(kind, inputs, hidden_size=hidden, **attributes), strict=True
        ):
            np.testing.assert_allclose(
                to_numpy(ours), theirs, 1e-4, 1e-4, err_msg=f"{seed}: {attributes}"
            )


def lengths(n, m):
    return from_numpy(np.resize([2, 5, 3], n).clip(max=m))


def sequence(n, m):
    return [wk.randn((m, n, 3))]


def with_states(count, widths):
    return lambda n, m: [*sequence(n, m), *(wk.randn((count, n, w)) for w in widths), lengths(n, m)]


# Each has the module's kind and options, the inputs' axes and maker, and the batch that is traced.
BOTH = {"direction": wk.BIDIRECTIONAL}
STATES = "x[m, n, _], h[_, n, _], c[_, n, _], lengths[n]"
EXPORTS = {
    "batch first": (
        "LSTM",
        {"batch_first": True},
        "x[n, m, _]",
        lambda n, m: [wk.randn((n, m, 3))],
        2,
    ),
    "stacked": ("LSTM", {"num_layers": 2, "input_bias": False}, "x[m, n, _]", sequence, 1),
    "bidirectional": ("GRU", BOTH | {"hidden_bias": False}, "x[m, n, _]", sequence, 3),
    "reverse": ("RNN", {"direction": wk.REVERSE}, "x[m, n, _]", sequence, 3),
    "lengths": (
        "LSTM",
        BOTH | {"num_layers": 2, "peepholes": True},
        STATES,
        with_states(4, [8, 8]),
        3,
    ),
    "projection": ("LSTM", BOTH | {"proj_size": 4}, "x[m, n, _]", sequence, 3),
    "projected states": ("LSTM", BOTH | {"proj_size": 4}, STATES, with_states(2, [4, 8]), 3),
}


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 17, 23])
@pytest.mark.parametrize("name", EXPORTS)
def test_export_at_sizes_never_traced(tmp_path, name, opset):
    kind, options, axes, make_inputs, batch = EXPORTS[name]
    wk.seed(0)
    module, path = getattr(wk, f"nn_{kind.lower()}")(3, 8, **options), str(tmp_path / "m.onnx")
    if name == "projected states" and opset < 9:  # counting a dynamic length takes NonZero
        with pytest.raises(WickError, match="the lowest opset that works is 9"):
            wk.export_onnx(module, make_inputs(batch, 5), path, opset=opset, inputs=axes)
        return
    wk.export_onnx(module, make_inputs(batch, 5), path, opset=opset, inputs=axes)
    graph = load_checked(path).graph
    nodes = [node for node in graph.node if node.op_type == kind]
    assert len(nodes) == options.get("num_layers", 1)
    for node in nodes:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        assert attributes["hidden_size"] == 8
        assert "layout" not in attributes
        assert attributes.get("linear_before_reset") == (1 if kind == "GRU" else None)
        if "proj_size" not in options:
            assert set(node.input[1:4]) <= {tensor.name for tensor in graph.initializer}
            assert node.input[1].startswith("weight_ih_l")
    session = open_session(path)
    for sizes in [(batch, 5), (1, 1), (7, 9), (3, 4), (2, 61)]:
        inputs = make_inputs(*sizes)
        assert_same_results(session, inputs, wk.forward_multi(module, inputs), what=str(sizes))


def test_an_exported_stream_continues_from_its_states(tmp_path):
    module, path = wk.nn_lstm(1, 32), str(tmp_path / "m.onnx")
    x, zeros = wk.randn((20, 1, 1)), wk.zeros((1, 1, 32))
    wk.export_onnx(module, [x, zeros, zeros], path, inputs="x[time, _, _], h, c")
    session, h, c, pieces = open_session(path), to_numpy(zeros), to_numpy(zeros), []
    for piece in np.split(to_numpy(x), [1, 8]):
        y, h, c = session.run(None, {"x": piece, "h": h, "c": c})
        pieces.append(y)
    np.testing.assert_allclose(np.concatenate(pieces), to_numpy(wk.forward(module, x)), atol=1e-5)


@pytest.mark.parametrize(("mode", "drops"), [("TRACE_EVAL", False), ("TRACE_TRAINING", True)])
def test_dropout_between_layers_follows_the_mode(tmp_path, mode, drops):
    module, path = wk.nn_gru(3, 8, num_layers=2, dropout=0.5), str(tmp_path / "m.onnx")
    x = wk.randn((5, 2, 3))
    wk.export_onnx(module, [x], path, mode=getattr(wk, mode))
    wk.eval(module)
    h = open_session(path).run(None, {"input": to_numpy(x)})[1]
    expected = to_numpy(wk.forward_multi(module, [x])[1])
    assert [np.allclose(h[i], expected[i], atol=1e-5) for i in range(2)] == [True, not drops]


def test_a_backward_pass_is_exported_in_plain_nodes(tmp_path):
    module, path = wk.nn_lstm(3, 4, **BOTH), str(tmp_path / "m.onnx")

    def input_gradient(x):
        x = wk.requires_grad_(wk.detach(x), True)
        return wk.autograd_grad([wk.sum(wk.forward(module, x), (), False)], [x])

    wk.export_onnx(
        module_of(input_gradient, lstm=module), [wk.randn((3, 2, 3))], path, inputs="x[_, n, _]"
    )
    x = wk.randn((3, 5, 3))
    assert_same_results(open_session(path), [x], input_gradient(x))
