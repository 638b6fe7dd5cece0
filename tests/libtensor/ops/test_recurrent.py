"""Recurrent functions and modules against PyTorch, from the same weights."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from versus_torch import REAL, Draw, assert_matches, from_torch, leaves, seeded, to_torch
from wick_api import wk

KINDS = ["RNN", "GRU", "LSTM"]


def draw_options(draw, kind, hidden):
    options = {
        "num_layers": draw.choice([1, 1, 2, 3]),
        "bias": draw.chance(0.8),
        "batch_first": draw.chance(),
        "bidirectional": draw.chance(),
    }
    if kind == "LSTM" and hidden > 1 and draw.chance(0.3):
        options["proj_size"] = draw.randrange(1, hidden)
    if kind == "RNN":
        options["nonlinearity"] = draw.choice(["tanh", "relu"])
    return options


def our_options(*, bias=True, bidirectional=False, nonlinearity="tanh", **same):
    return same | {
        "input_bias": bias,
        "hidden_bias": bias,
        "direction": wk.BIDIRECTIONAL if bidirectional else wk.FORWARD,
        "activation": wk.types["wk_activation"](getattr(wk, f"ACTIVATION_{nonlinearity.upper()}")),
    }


def draw_parameters(draw, module, dtype):
    bound = 1.5 / module.hidden_size**0.5
    return [draw.tensor(p.shape, dtype, -bound, bound) for p in module.parameters()]


def weights_of(module, parameters):
    """An array of wk_recurrent_weights."""
    directions = {}
    for (name, _), parameter in zip(module.named_parameters(), parameters, strict=True):
        field, _, place = name.partition("_l")
        directions.setdefault(place, {})[field] = parameter
    return [wk.types["wk_recurrent_weights"](**fields) for fields in directions.values()]


def call_with(module, parameters, *inputs):
    return torch.func.functional_call(
        module, dict(zip(dict(module.named_parameters()), parameters, strict=True)), inputs
    )


def their_layers(module, x, states, lengths, parameters):
    state = (tuple(states) if len(states) == 2 else states[0]) if states else None
    if lengths is None:
        return call_with(module, parameters, x, state)
    packed = pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
    output, state = call_with(module, parameters, packed, state)
    steps = x.shape[1 if module.batch_first else 0]
    return pad_packed_sequence(output, module.batch_first, total_length=steps)[0], state


def our_layers(module, options, x, states, lengths, parameters):
    states = states or [None] * (2 if module.mode == "LSTM" else 1)
    function = getattr(wk, type(module).__name__.lower())
    result = function(x, *states, lengths, weights_of(module, parameters), **our_options(**options))
    return [tensor for tensor in (result.output, result.h, result.c) if tensor]


def draw_states(draw, module, leading, dtype):
    widths = [getattr(module, "proj_size", 0) or module.hidden_size]
    widths += [module.hidden_size] * isinstance(module, nn.LSTM | nn.LSTMCell)
    return [draw.tensor((*leading, width), dtype, -1, 1) for width in widths]


def draw_inputs(draw, module, steps, batch, dtype):
    """The sequence, the states and the lengths. A batch of () is none."""
    shape = (*batch, steps) if module.batch_first else (steps, *batch)
    count = module.num_layers * (1 + module.bidirectional)
    states = draw_states(draw, module, (count, *batch), dtype) if draw.chance(0.6) else []
    has_lengths = batch and batch[0] > 0 and draw.chance()
    lengths = draw.tensor(batch, torch.int64, 1, steps) if has_lengths else None
    return draw.tensor((*shape, module.input_size), dtype, -1, 1), states, lengths


def compare_layers(draw, kind, features, hidden, steps, batch):
    options, dtype = draw_options(draw, kind, hidden), draw.choice(REAL)
    module = getattr(nn, kind)(features, hidden, **options).to(dtype)
    used = draw.choice([slice(None), slice(None), slice(1), slice(-1, None)])
    draw.compare(
        lambda *a: our_layers(module, options, *a)[used],
        lambda *a: leaves(their_layers(module, *a))[used],
        *draw_inputs(draw, module, steps, batch, dtype),
        draw_parameters(draw, module, dtype),
        slack=2,
    )


@pytest.mark.parametrize("kind", KINDS)
@seeded
def test_layers(draw, kind):
    hidden, batch = draw.choice([1, 2, 5, 16, 19, 33, 70]), (draw.size(),) * draw.chance(0.9)
    compare_layers(draw, kind, draw.size(empty=False), hidden, draw.size(empty=False), batch)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("hidden", "steps", "batch"), [(20, 37, 41), (3, 3, 600), (260, 3, 1), (430, 2, 1)]
)
def test_sizes_that_are_split_into_windows_and_among_threads(kind, hidden, steps, batch):
    for seed in range(4):
        draw = Draw(f"{kind} {seed}")
        compare_layers(draw, kind, 18, hidden, steps, (batch,))
        assert draw.accepted


@pytest.mark.parametrize("kind", KINDS)
@seeded
def test_cells(draw, kind):
    dtype, batch = draw.choice(REAL), (draw.size(),) * draw.chance(0.8)
    module = getattr(nn, f"{kind}Cell")(draw.size(False), draw.size(False), bias=draw.chance())

    def ours(x, states, parameters):
        states = states or [None] * (1 + (kind == "LSTM"))
        result = getattr(wk, f"{kind.lower()}_cell")(x, *states, weights_of(module, parameters))
        return (result.h, result.c) if kind == "LSTM" else result

    def theirs(x, states, parameters):
        return call_with(
            module,
            parameters,
            x,
            (tuple(states) if kind == "LSTM" else states[0]) if states else None,
        )

    states = draw_states(draw, module, batch, dtype) if draw.chance(0.8) else []
    x = draw.tensor((*batch, module.input_size), dtype)
    draw.compare(ours, theirs, x, states, draw_parameters(draw, module, dtype))


@pytest.mark.parametrize("kind", KINDS)
@seeded
def test_second_derivatives_through_a_state_that_shares_the_weights(draw, kind):
    options = draw_options(draw, kind, 3)
    module = getattr(nn, kind)(2, 3, **options).double()
    x, _, lengths = draw_inputs(draw, module, 3, (2,), torch.float64)

    def ours(x, lengths, parameters):
        states = our_layers(module, options, x, [], lengths, parameters)[1:]
        y = our_layers(module, options, x, states, lengths, parameters)[0]
        return wk.autograd_grad([y], [x, *parameters], grad_outputs=[y], create_graph=True)

    def theirs(x, lengths, parameters):
        states = leaves(their_layers(module, x, [], lengths, parameters)[1])
        y = their_layers(module, x, states, lengths, parameters)[0]
        return torch.autograd.grad(y, [x, *parameters], y, create_graph=True)

    draw.compare(ours, theirs, x, lengths, draw_parameters(draw, module, torch.float64))


def check_module(draw, ours, theirs, our_call, their_call, *inputs):
    state = {entry.name.decode(): entry.tensor for entry in wk.state_dict(ours)}
    assert wk.module_type(ours) == type(theirs).__name__
    assert list(state) == list(theirs.state_dict())
    theirs.load_state_dict({name: to_torch(tensor) for name, tensor in state.items()})
    assert all(p.abs().max() <= theirs.hidden_size**-0.5 + 1e-7 for p in theirs.parameters())
    draw.compare(our_call, their_call, *inputs)
    for name, parameter in theirs.named_parameters():
        assert_matches(wk.grad(state[name]), parameter.grad, 1e-4, name)


@pytest.mark.parametrize("kind", KINDS)
@seeded
def test_modules(draw, kind):
    options = draw_options(draw, kind, 5) | {"dropout": 0.5, "num_layers": draw.randint(2, 3)}
    ours = wk.module_clone(getattr(wk, f"nn_{kind.lower()}")(3, 5, **our_options(**options)))
    theirs = getattr(nn, kind)(3, 5, **options).eval()
    wk.eval(ours)
    absent = [None] * (1 + (kind == "LSTM"))
    check_module(
        draw,
        ours,
        theirs,
        lambda x, states, lengths: wk.forward_multi(ours, [x, *(states or absent), lengths]),
        lambda *a: their_layers(theirs, *a, list(theirs.parameters())),
        *draw_inputs(draw, theirs, 4, (3,), torch.float32),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_cell_modules(kind):
    draw = Draw(kind)
    ours, theirs = getattr(wk, f"nn_{kind.lower()}_cell")(3, 5), getattr(nn, f"{kind}Cell")(3, 5)
    check_module(
        draw,
        ours,
        theirs,
        lambda x, states: wk.forward_multi(ours, [x, *states]),
        lambda x, states: theirs(x, tuple(states) if kind == "LSTM" else states[0]),
        draw.tensor((2, 3), torch.float32),
        draw_states(draw, theirs, (2,), torch.float32),
    )


def test_dropout_comes_between_the_layers_in_training():
    ours, theirs = wk.nn_gru(3, 5, num_layers=2, dropout=1), nn.GRU(3, 5, 2, dropout=1)
    theirs.load_state_dict({e.name.decode(): to_torch(e.tensor) for e in wk.state_dict(ours)})
    x = Draw(0).tensor((4, 2, 3), torch.float32)
    for mine, expected in zip(wk.forward_multi(ours, [from_torch(x)]), theirs(x), strict=True):
        assert_matches(mine, expected, 1e-5, "result")
