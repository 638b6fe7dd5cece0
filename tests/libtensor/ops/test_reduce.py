import math

import pytest
import torch
from versus_torch import ANY, FLOATING, NUMERIC, REAL, seeded
from wick_api import wk


def some_shape(draw, empty=True):
    """Now and then with one dimension that is longer than the kernels' runs and tiles."""
    if draw.chance(0.7):
        return draw.shape(empty=empty)
    shape = [draw.choice([70, 133, 1030, 2100]), *draw.shape(0, 2, empty)]
    draw.shuffle(shape)
    return tuple(shape)


def some_dims(draw, x):
    if draw.chance(0.1):
        return (draw.dim(x), draw.dim(x))
    chosen = draw.sample(range(x.dim()), draw.randint(0, x.dim()))
    return tuple(d - x.dim() * draw.chance() for d in chosen)


def every(x, dims):
    return dims or tuple(range(max(x.dim(), 1)))


@pytest.mark.parametrize("name", ["sum", "mean", "any", "all"])
@seeded
def test_totals(draw, name):
    x = draw.tensor(some_shape(draw), ANY, special=draw.chance(0.2))
    draw.compare(
        getattr(wk, name),
        lambda x, dims, keepdim: getattr(torch, name)(x, every(x, dims), keepdim),
        x,
        some_dims(draw, x),
        draw.chance(),
    )


@seeded
def test_sum_to_size(draw):
    x = draw.tensor()
    shape = tuple(1 if draw.chance() else size for size in x.shape[draw.randint(0, x.dim()) :])
    draw.compare(wk.sum_to_size, torch.Tensor.sum_to_size, x, shape)


@seeded
def test_prod(draw):
    x = draw.tensor(dtypes=[*REAL, *REAL, torch.int32, torch.bool], low=-2, high=2)
    if draw.chance():
        x = x * (draw.tensor(x.shape, torch.float32) > -2)
    draw.compare(
        lambda x, dim, keepdim: wk.prod(x, (dim,), keepdim),
        torch.prod,
        x,
        draw.dim(x),
        draw.chance(),
    )


@seeded
def test_prod_of_all(draw):
    x = draw.tensor(some_shape(draw), REAL, 0.99, 1.01)
    draw.compare(lambda x: wk.prod(x, (), False), torch.prod, x, slack=10)


@pytest.mark.parametrize("name", ["amax", "amin"])
@seeded
def test_extremes(draw, name):
    x = draw.tensor(some_shape(draw), ANY, special=draw.chance(0.3))
    draw.compare(getattr(wk, name), getattr(torch, name), x, some_dims(draw, x), draw.chance())


@pytest.mark.parametrize("name", ["max", "min"])
@seeded
def test_extreme_of_all(draw, name):
    draw.compare(getattr(wk, name), getattr(torch, name), draw.tensor(some_shape(draw), ANY))


@pytest.mark.parametrize("name", ["max", "min"])
@seeded
def test_extreme_with_index(draw, name):
    def ours(*arguments):
        result = getattr(wk, f"{name}_dim")(*arguments)
        return result.values, result.indices

    x = draw.tensor(some_shape(draw), ANY, special=draw.chance())
    draw.compare(ours, getattr(torch, name), x, draw.dim(x), draw.chance())


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@seeded
def test_position_of_extreme(draw, name):
    x = draw.tensor(some_shape(draw), NUMERIC, special=draw.chance())
    draw.compare(getattr(wk, name), getattr(torch, name), x, draw.dim(x), draw.chance())


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("name", ["var", "std"])
@seeded
def test_spread(draw, name):
    x = draw.tensor(some_shape(draw), [*FLOATING, torch.int32])
    correction = draw.choice([0, 1, 1, 2.5])

    def theirs(x, dims, correction, keepdim):
        return getattr(torch, name)(x, dims or None, correction=correction, keepdim=keepdim)

    arguments = x, some_dims(draw, x), correction, draw.chance()
    smallest = min(x.shape, default=1)
    draw.compare(
        getattr(wk, name), theirs, *arguments, grad=x.dtype in REAL and smallest > correction
    )


@seeded
def test_norm(draw):
    p = draw.choice([0, 1, 2, 2, 3, 1.5, 0.5, -1, math.inf, -math.inf])
    x = draw.tensor(draw.shape() if 0 < p < 1 else some_shape(draw), FLOATING if p >= 1 else REAL)
    if draw.chance(0.3):
        x = x * (draw.tensor(x.shape, torch.float32) > -1)
    draw.compare(
        wk.norm,
        lambda x, p, dims, keepdim: torch.linalg.vector_norm(x, p, dims or None, keepdim),
        x,
        p,
        some_dims(draw, x),
        draw.chance(),
        grad=p != 0,
    )


@seeded
def test_logsumexp(draw):
    x = draw.tensor(some_shape(draw), ANY, special=draw.chance(0.3))
    draw.compare(
        wk.logsumexp,
        lambda x, dims, keepdim: torch.logsumexp(x, every(x, dims), keepdim),
        x * 50 if x.dtype == torch.float64 else x,
        some_dims(draw, x),
        draw.chance(),
    )
