import math

import pytest
import torch
from versus_torch import FLOATING, REAL, seeded
from wick_api import wk

both = pytest.mark.parametrize("name", ["softmax", "log_softmax"])


@both
@seeded
def test_any_dimension(draw, name):
    x = draw.tensor(dtypes=FLOATING, special=draw.chance(0.2))
    draw.compare(getattr(wk, name), getattr(torch, name), x, draw.dim(x))


@both
@seeded
def test_long_lines_with_large_and_masked_values(draw, name):
    shape = draw.sample([draw.choice([64, 100, 1500]), draw.choice([1, 16, 35])], 2)
    x = draw.tensor(shape, REAL, -500, 500)
    x = x.masked_fill(draw.tensor(shape, torch.float32) > 2, -math.inf)
    draw.compare(getattr(wk, name), getattr(torch, name), x, draw.dim(x))
