import pytest
import torch
import torch.nn.functional as F
from versus_torch import ANY, NUMERIC, REAL, from_torch, seeded, to_torch
from wick_api import dtype_code, wk


def optional_dtype(draw, choices):
    """The same keyword for wick and for PyTorch."""
    if draw.chance():
        return {}, {}
    dtype = draw.choice(choices)
    return {"dtype": dtype_code(dtype)}, {"dtype": dtype}


@pytest.mark.parametrize(("name", "value"), [("zeros", ()), ("ones", ()), ("full", (2.5,))])
@seeded
def test_filled(draw, name, value):
    ours, theirs = optional_dtype(draw, ANY)
    draw.compare(
        lambda shape: getattr(wk, name)(shape, *value, **ours),
        lambda shape: getattr(torch, name)(shape, *value, **theirs),
        draw.shape(),
    )
    draw.compare(
        lambda x: getattr(wk, f"{name}_like")(x, *value, **ours),
        lambda x: getattr(torch, f"{name}_like")(x, *value, **theirs),
        draw.tensor(dtypes=ANY),
    )


@seeded
def test_empty_like(draw):
    ours, theirs = optional_dtype(draw, ANY)
    draw.compare(
        lambda x: wk.fill_(wk.empty_like(x, **ours), 1),
        lambda x: torch.empty_like(x, **theirs).fill_(1),
        draw.tensor(dtypes=ANY),
    )


@seeded
def test_arange_of_integers(draw):
    ours, theirs = optional_dtype(draw, [torch.int16, torch.int32, torch.int64, *REAL])
    draw.compare(
        lambda *bounds: wk.arange(*bounds, **ours),
        lambda *bounds: torch.arange(*bounds, **theirs),
        draw.randint(-9, 9),
        draw.choice([-20, 0, 3, 700]),
        draw.randint(-3, 4),
    )


@seeded
def test_arange_of_reals(draw):
    ours, theirs = optional_dtype(draw, REAL)
    draw.compare(
        lambda *bounds: wk.arange(*bounds, **ours),
        lambda *bounds: torch.arange(*bounds, **theirs),
        draw.choice([0.0, 0.1, -2.5]),
        draw.choice([1.0, 0.3, -7.0, 40.0]),
        draw.choice([0.1, 0.25, -0.3]),
    )


@seeded
def test_linspace(draw):
    ours, theirs = optional_dtype(draw, [*REAL, torch.int64])
    draw.compare(
        lambda *bounds: wk.linspace(*bounds, **ours),
        lambda *bounds: torch.linspace(*bounds, **theirs),
        draw.uniform(-20, 20),
        draw.uniform(-20, 20),
        draw.choice([-1, 0, 1, 2, 5, 6, 600]),
    )


@seeded
def test_eye(draw):
    ours, theirs = optional_dtype(draw, NUMERIC)
    draw.compare(
        lambda *sizes: wk.eye(*sizes, **ours),
        lambda *sizes: torch.eye(*sizes, **theirs),
        draw.size(),
        draw.size(),
    )


@seeded
def test_one_hot(draw):
    labels = draw.tensor(dtypes=torch.int64, low=-draw.chance(0.1), high=4)
    draw.compare(wk.one_hot, F.one_hot, labels, draw.choice([-1, 3, 5, 8]))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_every_half_and_every_tie_between_two_converts_exactly(dtype):
    halves = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    exact = halves.float()
    ties = (exact[1:].double() + exact[:-1].double()).div(2).float()
    ties = torch.cat([ties, torch.tensor([65520.0, -65520.0])])
    values = torch.cat([exact, ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0)])
    with wk.scope():
        narrowed = wk.to(from_torch(values), dtype_code(dtype))
        widened = to_torch(wk.to(narrowed, wk.FLOAT32))
    torch.testing.assert_close(widened, values.to(dtype).float(), rtol=0, atol=0, equal_nan=True)
