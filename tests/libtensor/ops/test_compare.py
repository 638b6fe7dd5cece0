import math

import pytest
import torch
from in_place import either_form
from versus_torch import ANY, INTEGER, seeded
from wick_api import wk

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]


def rounded(x):
    return x.round() if x.is_floating_point() else x


@pytest.mark.parametrize("name", [*COMPARISONS, "logical_and", "logical_or", "logical_xor"])
@seeded
def test_binary(draw, name):
    operands = map(rounded, draw.broadcastable(2, ANY, special=True))
    draw.compare(*either_form(draw, name, getattr(torch, name)), *operands, grad=False)


@pytest.mark.parametrize("name", COMPARISONS)
@seeded
def test_comparison_with_a_number(draw, name):
    x = rounded(draw.tensor(dtypes=ANY, special=True))
    draw.compare(getattr(wk, name), getattr(torch, name), x, draw.choice([0, 1, -1, 0.5, math.inf]))


@pytest.mark.parametrize("name", ["isnan", "isinf", "isfinite", "logical_not", "bitwise_not"])
@seeded
def test_unary(draw, name):
    x = draw.tensor(dtypes=ANY, special=True)
    draw.compare(*either_form(draw, name, getattr(torch, name)), x, grad=False)


@pytest.mark.parametrize("name", ["and", "or", "xor", "left_shift", "right_shift"])
@seeded
def test_bitwise(draw, name):
    forms = either_form(draw, f"bitwise_{name}", getattr(torch, f"bitwise_{name}"))
    draw.compare(*forms, *draw.broadcastable(2, [*INTEGER, torch.bool], low=-20, high=70))


@seeded
def test_where(draw):
    condition, *sides = draw.broadcastable(3, ANY, special=True)
    sides = [draw.choice([2, 0.5]) if draw.chance(0.2) else side for side in sides]
    draw.compare(wk.where, torch.where, condition > 0, *sides)


@seeded
def test_masked_fill(draw):
    x, mask = draw.broadcastable(2, ANY, special=True)
    value = draw.choice([0, 2.5, 300, -1e9, -math.inf, math.nan])
    draw.compare(*either_form(draw, "masked_fill", torch.masked_fill), x, mask > 0, value)
