import pytest
import torch
from versus_torch import ANY, NUMERIC, seeded
from wick_api import wk


@pytest.mark.parametrize("name", ["add", "mul"])
@seeded
def test_binary(draw, name):
    draw.compare(getattr(wk, name), getattr(torch, name), *draw.broadcastable(2, ANY, special=True))


@seeded
def test_sub(draw):
    draw.compare(wk.sub, torch.sub, *draw.broadcastable(2, NUMERIC))


@seeded
def test_numbers_promote_as_in_python(draw):
    draw.compare(wk.mul, torch.mul, draw.tensor(dtypes=ANY), draw.choice([2, -0.5]))


@seeded
def test_mul_in_place(draw):
    draw.compare(
        lambda a, b: wk.mul_(wk.clone(a), b),
        lambda a, b: a.clone().mul_(b),
        *draw.broadcastable(2, ANY),
    )


@seeded
def test_neg(draw):
    draw.compare(wk.neg, torch.neg, draw.tensor(dtypes=ANY, special=True))
