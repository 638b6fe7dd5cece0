"""Numbers and counts that the dtype of a tensor cannot hold."""

import math

import pytest
import torch
import torch.nn.functional as F
from versus_torch import Draw, assert_matches, from_torch
from wick_api import WickError, dtype_code, wk

INDEX = torch.tensor([1])

# Each takes a tensor and a number, in wick and in PyTorch.
TAKING_A_NUMBER = {
    "clamp_min": (lambda x, v: wk.clamp(x, v, None), lambda x, v: x.clamp(min=v)),
    "clamp_max": (lambda x, v: wk.clamp_(x, None, v), lambda x, v: x.clamp_(max=v)),
    "clamp": (lambda x, v: wk.clamp(x, 0, v), lambda x, v: x.clamp(0, v)),
    "pow": (wk.pow, torch.pow),
    "where": (lambda x, v: wk.where(wk.gt(x, 1), x, v), lambda x, v: torch.where(x > 1, x, v)),
    "scatter": (
        lambda x, v: wk.scatter(x, 0, from_torch(INDEX), v),
        lambda x, v: x.scatter(0, INDEX, v),
    ),
    "index_put": (
        lambda x, v: wk.index_put_(x, [from_torch(INDEX)], v, False),
        lambda x, v: x.__setitem__(INDEX, v) or x,
    ),
}
FILLING = {
    "fill": (wk.fill_, torch.Tensor.fill_),
    "full_like": (wk.full_like, torch.full_like),
    "full": (
        lambda x, v: wk.full((2,), v, dtype=wk.dtype_of(x)),
        lambda x, v: torch.full((2,), v, dtype=x.dtype),
    ),
    "full_dynamic": (
        lambda x, v: wk.full_dynamic(wk.shape_tensor(x), v, dtype=wk.dtype_of(x)),
        torch.full_like,
    ),
    "pad": (lambda x, v: wk.pad(x, (1, 0), value=v), lambda x, v: F.pad(x, (1, 0), value=v)),
}


def check_limit(pair, dtype, largest, too_large):
    x = torch.tensor([0, 1, 3], dtype=dtype)
    with wk.scope():
        draw = Draw(0)
        draw.compare(*pair, x, largest, grad=False)
        assert draw.accepted
        with pytest.raises(RuntimeError, match="overflow"):
            pair[1](x.clone(), too_large)
        with pytest.raises(WickError, match=f"range of {wk.dtype_name(dtype_code(dtype))}"):
            pair[0](from_torch(x), too_large)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int32], ids=str)
@pytest.mark.parametrize("name", [*TAKING_A_NUMBER, *FILLING])
def test_a_number_does_not_wrap_around(name, dtype):
    largest = torch.iinfo(dtype).max
    check_limit((TAKING_A_NUMBER | FILLING)[name], dtype, largest, largest + 1)


@pytest.mark.parametrize("name", FILLING)
def test_only_an_infinity_fills_with_infinity(name):
    check_limit(FILLING[name], torch.float16, -math.inf, -1e9)
    check_limit(FILLING[name], torch.int64, -(2.0**63), math.inf)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64], ids=str)
@pytest.mark.parametrize(("name", "value"), [("mul", 0.001), ("div", 1000.0)])
def test_a_half_tensor_is_scaled_by_more_than_it_can_hold(name, value, dtype):
    x, scale = torch.tensor([value], dtype=torch.float16), torch.tensor(2**16, dtype=dtype)
    with wk.scope():
        for form in (name, f"{name}_"):
            ours = getattr(wk, form)(from_torch(x), from_torch(scale))
            assert_matches(ours, getattr(torch, name)(x, scale), 0, form)


def gradient_of_ones(function, shape):
    x = wk.ones(shape, dtype=wk.FLOAT16, requires_grad=True)
    wk.backward(wk.sum(function(x), (), False))
    return wk.grad(x)


def test_more_ties_than_a_half_can_count_share_the_gradient():
    with wk.scope():
        shares = torch.full((2**16,), 2.0**-16, dtype=torch.float16)
        assert_matches(gradient_of_ones(wk.max, (2**16,)), shares, 0, "the gradient")


def test_a_row_that_is_named_more_often_than_a_half_can_count_gets_a_gradient():
    with wk.scope():
        rows = wk.zeros((2**16,), dtype=wk.INT64)
        grad = gradient_of_ones(lambda w: wk.embedding(rows, w, scale_grad_by_freq=True), (1, 1))
        assert wk.item(grad) > 0
