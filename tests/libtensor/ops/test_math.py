import pytest
import torch
from in_place import either_form
from versus_torch import ANY, REAL, seeded

FUNCTIONS = [
    "sqrt", "rsqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "erf", "sin", "cos", "tan",
    "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "floor", "ceil", "round",
    "trunc",
]  # fmt: skip


@pytest.mark.parametrize("name", FUNCTIONS)
@seeded
def test_values(draw, name):
    x = draw.tensor(dtypes=ANY, special=True)
    draw.compare(*either_form(draw, name, getattr(torch, name)), x, grad=False)


@pytest.mark.parametrize("name", FUNCTIONS)
@seeded
def test_gradients(draw, name):
    x = draw.tensor(dtypes=REAL, special=True).round(decimals=1)
    draw.compare(*either_form(draw, name, getattr(torch, name)), x)


@seeded
def test_atan2(draw):
    # PyTorch's gradient negates an unsigned operand before it converts it.
    operands = draw.broadcastable(2, [*REAL, torch.int32, torch.int64], special=True)
    draw.compare(*either_form(draw, "atan2", torch.atan2), *operands)
