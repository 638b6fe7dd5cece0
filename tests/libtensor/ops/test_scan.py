import pytest
import torch
from versus_torch import ANY, REAL, seeded
from wick_api import wk


@seeded
def test_cumsum(draw):
    x = draw.tensor(dtypes=ANY, special=draw.chance(0.2))
    draw.compare(wk.cumsum, torch.cumsum, x, draw.dim(x))


@seeded
def test_cumprod(draw):
    x = draw.tensor(dtypes=[*REAL, *REAL, torch.int8, torch.bool], low=-2, high=2)
    if draw.chance():
        x = x * (draw.tensor(x.shape, torch.float32) > -2)
    draw.compare(wk.cumprod, torch.cumprod, x, draw.dim(x))


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
@seeded
def test_long_lines(draw, name):
    x = draw.tensor(draw.sample([600, draw.choice([1, 9])], 2), REAL, 0.95, 1.05)
    draw.compare(getattr(wk, name), getattr(torch, name), x, draw.dim(x))


@pytest.mark.parametrize("name", ["cumprod", "prod"])
@seeded
def test_higher_derivatives_at_zeros(draw, name):
    order = draw.randint(1, 3)

    def ours(x, weights):
        y = wk.cumprod(x, 1) if name == "cumprod" else wk.prod(x, (1,), True)
        for _ in range(order):
            total = wk.sum(wk.mul(y, weights), (), False)
            (y,) = wk.autograd_grad([total], [x], create_graph=True)
        return y

    def theirs(x, weights):
        products = [x[:, :1]]
        for i in range(1, x.shape[1]):
            products.append(products[-1] * x[:, i : i + 1])
        y = torch.cat(products, 1) if name == "cumprod" else products[-1]
        for _ in range(order):
            (y,) = torch.autograd.grad((y * weights).sum(), x, create_graph=True)
        return y

    x, weights = (draw.tensor((4, 5), torch.float64) for _ in range(2))
    draw.compare(ours, theirs, x * draw.tensor(x.shape, torch.bool), weights)
