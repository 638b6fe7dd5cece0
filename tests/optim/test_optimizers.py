"""Each optimizer and schedule against PyTorch's, for 100 steps."""

import ctypes
import math

import pytest
import torch
from torch.optim import lr_scheduler
from versus_torch import REAL, Draw, assert_matches, from_torch, to_torch
from wick_api import wk

STEPS = 100
SHAPES = [(), (0, 2), (37,), (5, 3, 2, 3), (3, 300)]

OPTIMIZERS = [
    ("SGD", {}),
    ("SGD", {"lr": 0.05, "momentum": 0.9, "dampening": 0.2, "weight_decay": 0.1}),
    ("SGD", {"lr": 0.01, "momentum": 0.8, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.7, 0.9), "eps": 1e-3, "weight_decay": 0.1, "amsgrad": True}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "weight_decay": 0.3, "amsgrad": True, "maximize": True}),
    ("RMSprop", {}),
    (
        "RMSprop",
        {"alpha": 0.9, "eps": 1e-3, "momentum": 0.5, "centered": True, "weight_decay": 0.1},
    ),
    ("Adagrad", {}),
    (
        "Adagrad",
        {
            "lr": 0.1,
            "lr_decay": 0.05,
            "weight_decay": 0.1,
            "initial_accumulator_value": 2,
            "maximize": True,
        },
    ),
]


def make_optimizer(name, parameters, options):
    options = dict(options)
    if "betas" in options:
        options["beta1"], options["beta2"] = options.pop("betas")
    return getattr(wk, name.lower())(parameters, **options)


def both_parameters(draw, dtype):
    theirs = [draw.tensor(shape, dtype).requires_grad_() for shape in SHAPES]
    return [wk.requires_grad_(draw.to_wick(x), True) for x in theirs], theirs


def set_gradients(draw, ours, theirs):
    for mine, reference in zip(ours, theirs, strict=True):
        wk.clear_grad(mine)
        reference.grad = None if draw.chance(0.2) else draw.tensor(reference.shape, reference.dtype)
        if reference.grad is not None:
            wk.set_grad(mine, draw.to_wick(reference.grad))


@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize(("name", "options"), OPTIMIZERS)
def test_optimizer(name, options, dtype):
    """With two groups, gradients that come and go, any strides, and a rate that is changed."""
    draw = Draw(name)
    ours, theirs = both_parameters(draw, dtype)
    optimizer = make_optimizer(name, ours[:3], options)
    wk.add_param_group(optimizer, "rest", ours[3:])
    reference = getattr(torch.optim, name)(
        [{"params": theirs[:3]}, {"params": theirs[3:]}], **options
    )
    for step in range(STEPS):
        if step == 40:
            wk.set_option(optimizer, "rest", "lr", 0.004)
            reference.param_groups[1]["lr"] = 0.004
        with wk.scope():
            set_gradients(draw, ours, theirs)
            wk.step(optimizer)
        reference.step()
    tolerance = 1e-5 if dtype == torch.float32 else 1e-12
    state = {entry.name.decode(): entry.tensor for entry in wk.optimizer_state_dict(optimizer)}
    for index, (mine, expected) in enumerate(zip(ours, theirs, strict=True)):
        assert_matches(mine, expected, tolerance, f"parameter {index}")
        for key, value in reference.state[expected].items():
            if key != "step":
                assert_matches(state[f"state.{index}.{key}"], value, tolerance, key)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_parameters_step_as_float32_does(dtype):
    draw = Draw(0)
    start, grad = draw.tensor((40,), dtype), draw.tensor((40,), dtype, -1e-4, 1e-4)
    ours, theirs = from_torch(start), start.float()
    wk.set_grad(ours, from_torch(grad))
    theirs.grad = grad.float()
    wk.step(wk.adam([ours], lr=0.1))
    torch.optim.Adam([theirs], lr=0.1).step()
    assert_matches(ours, theirs.to(dtype), 1e-3, "parameter")


@pytest.mark.parametrize("strong_wolfe", [False, True])
@pytest.mark.parametrize(
    "options",
    [{"lr": 0.05, "max_iter": 1}, {"lr": 0.5, "max_iter": 4, "history_size": 3}, {"max_eval": 6}],
)
def test_lbfgs(options, strong_wolfe):
    draw = Draw(1)
    theirs = [draw.tensor(shape, torch.float64).requires_grad_() for shape in [(30, 2), (2,), (3,)]]
    ours = [wk.requires_grad_(draw.to_wick(x), True) for x in theirs]
    x, y = draw.tensor((50, 30), torch.float64, -1, 1), draw.tensor((50, 2), torch.float64)
    optimizer = wk.lbfgs(ours, strong_wolfe=strong_wolfe, **options)
    reference = torch.optim.LBFGS(
        theirs, line_search_fn="strong_wolfe" if strong_wolfe else None, **options
    )
    calls = [0, 0]

    @wk.types["wk_closure"]
    def our_closure(_):
        calls[0] += 1
        wk.zero_grad(optimizer)
        error = wk.sub(wk.add(wk.matmul(from_torch(x), ours[0]), ours[1]), from_torch(y))
        squares = wk.add(wk.square(error), 4.0)
        loss = wk.sum(wk.add_alpha(wk.sqrt(squares), squares, 0.1), (), False)
        wk.backward(loss)
        return loss.value

    def their_closure():
        calls[1] += 1
        reference.zero_grad()
        squares = (x @ theirs[0] + theirs[1] - y).square() + 4
        loss = (squares.sqrt() + 0.1 * squares).sum()
        loss.backward()
        return loss

    for _ in range(STEPS):
        loss = wk.step_with(optimizer, our_closure, None)
        assert loss == pytest.approx(reference.step(their_closure).item(), rel=1e-10)
        assert calls[0] == calls[1]
    for mine, expected in zip(ours, theirs, strict=True):
        assert_matches(mine, expected, 1e-6, "parameter")


def decay(step):
    return 1 / (1 + step)


our_decay = wk.types["wk_lr_function"](lambda step, _: decay(step))
MILESTONES = [0, 7, 7, 30]


def one_cycle(**options):
    strategy = "linear" if options.get("linear") else "cos"
    peaks = [0.5, 0.5 * 3] if options.get("keep_ratios") else 0.5
    shared = {key: value for key, value in options.items() if key not in ("linear", "keep_ratios")}
    return (
        lambda o: [wk.one_cycle_lr(o, 0.5, STEPS, **options)],
        lambda o: [lr_scheduler.OneCycleLR(o, peaks, STEPS, anneal_strategy=strategy, **shared)],
    )


def our_sequence(o):
    rest = wk.sequential_lr(wk.cosine_annealing_lr(o, 50, 0.001), wk.linear_lr(o, 0.5, 0, 30), 50)
    return [wk.sequential_lr(wk.linear_lr(o, 0.1, 1, 10), rest, 10)]


def their_sequence(o):
    parts = [
        lr_scheduler.LinearLR(o, 0.1, 1, 10),
        lr_scheduler.CosineAnnealingLR(o, 50, 0.001),
        lr_scheduler.LinearLR(o, 0.5, 0, 30),
    ]
    return [lr_scheduler.SequentialLR(o, parts, [10, 60])]


SCHEDULES = {
    "step": (lambda o: [wk.step_lr(o, 7, 0.5)], lambda o: [lr_scheduler.StepLR(o, 7, 0.5)]),
    "multi_step": (
        lambda o: [wk.multi_step_lr(o, (ctypes.c_int64 * 4)(*MILESTONES), 4, 0.5)],
        lambda o: [lr_scheduler.MultiStepLR(o, MILESTONES, 0.5)],
    ),
    "exponential": (
        lambda o: [wk.exponential_lr(o, 0.97)],
        lambda o: [lr_scheduler.ExponentialLR(o, 0.97)],
    ),
    "cosine": (
        lambda o: [wk.cosine_annealing_lr(o, 23, 0.01)],
        lambda o: [lr_scheduler.CosineAnnealingLR(o, 23, 0.01)],
    ),
    "lambda": (
        lambda o: [wk.lambda_lr(o, our_decay, None, None)],
        lambda o: [lr_scheduler.LambdaLR(o, decay)],
    ),
    "chained": (
        lambda o: [wk.linear_lr(o, 0.1, 0.9, 20), wk.exponential_lr(o, 0.99)],
        lambda o: [lr_scheduler.LinearLR(o, 0.1, 0.9, 20), lr_scheduler.ExponentialLR(o, 0.99)],
    ),
    "sequence": (our_sequence, their_sequence),
    "one_cycle": one_cycle(),
    "one_cycle_in_three": one_cycle(
        three_phase=True, linear=True, pct_start=0.25, keep_ratios=True
    ),
    "one_cycle_without_momentum": one_cycle(
        cycle_momentum=False, div_factor=5, final_div_factor=10
    ),
}


def two_groups():
    optimizer = wk.adam([wk.zeros((1,))], lr=0.1)
    wk.add_param_group(optimizer, "rest", [wk.zeros((1,))])
    wk.set_option(optimizer, "rest", "lr", 0.3)
    groups = [{"params": [torch.zeros(1)], "lr": lr} for lr in (0.1, 0.3)]
    return optimizer, torch.optim.Adam(groups)


def assert_same_options(optimizer, reference):
    for name, group in zip(["default", "rest"], reference.param_groups, strict=True):
        assert wk.get_option(optimizer, name, "lr") == pytest.approx(
            group["lr"], rel=1e-9, abs=1e-15
        )
        assert wk.get_option(optimizer, name, "beta1") == pytest.approx(group["betas"][0], rel=1e-9)


def resumed(optimizer, schedules, make):
    """A new optimizer and schedules, with the state of the old ones."""
    new_optimizer, _ = two_groups()
    new_schedules = make(new_optimizer)
    wk.optimizer_load_state_dict(new_optimizer, wk.optimizer_state_dict(optimizer))
    for new, old in zip(new_schedules, schedules, strict=True):
        wk.schedule_load_state_dict(new, wk.schedule_state_dict(old))
    return new_optimizer, new_schedules


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule(name):
    make, make_reference = SCHEDULES[name]
    optimizer, reference = two_groups()
    ours, theirs = make(optimizer), make_reference(reference)
    for step in range(STEPS):
        assert_same_options(optimizer, reference)
        if step % 33 == 5:
            optimizer, ours = resumed(optimizer, ours, make)
        reference.step()
        for mine, expected in zip(ours, theirs, strict=True):
            wk.schedule_step(mine)
            expected.step()
    assert wk.schedule_position(ours[0]) == STEPS


@pytest.mark.parametrize("maximize", [False, True])
@pytest.mark.parametrize("absolute", [False, True])
def test_plateau(maximize, absolute):
    options = {"factor": 0.5, "patience": 3, "threshold": 0.05, "cooldown": 2, "min_lr": 1e-4}

    def make(o):
        return [wk.reduce_lr_on_plateau(o, maximize=maximize, absolute=absolute, **options)]

    draw = Draw(2)
    optimizer, reference = two_groups()
    ours = make(optimizer)
    modes = {"mode": "max" if maximize else "min", "threshold_mode": "abs" if absolute else "rel"}
    theirs = lr_scheduler.ReduceLROnPlateau(reference, **modes, **options)
    for step in range(STEPS):
        metric = (
            math.nan if step == 20 else 3 + (0.02 if maximize else -0.02) * step + draw.random()
        )
        wk.schedule_step_with(ours[0], metric)
        theirs.step(metric)
        optimizer, ours = resumed(optimizer, ours, make)
        assert_same_options(optimizer, reference)
    assert reference.param_groups[0]["lr"] < 0.01


@pytest.mark.parametrize("max_norm", [0.5, 1e6])
@pytest.mark.parametrize("order", [1, 2, 3.5, math.inf])
def test_clipping(order, max_norm):
    draw = Draw(order)
    ours, theirs = (x[:1] + x[2:] for x in both_parameters(draw, torch.float32))
    set_gradients(draw, ours, theirs)
    expected = torch.nn.utils.clip_grad_norm_(theirs, max_norm, order).item()
    assert wk.clip_grad_norm_(ours, max_norm, norm_type=order) == pytest.approx(expected, rel=1e-5)
    wk.clip_grad_value_(ours, 0.4)
    torch.nn.utils.clip_grad_value_(theirs, 0.4)
    for mine, reference in zip(ours, theirs, strict=True):
        if reference.grad is not None:
            torch.testing.assert_close(to_torch(wk.grad(mine)), reference.grad)
