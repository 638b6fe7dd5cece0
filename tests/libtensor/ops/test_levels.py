"""Quantizing and fake quantization, against PyTorch."""

import numpy as np
import pytest
import torch
from wick_api import WickError, from_numpy, to_numpy, wk

RANGES = {np.int8: (-128, 127), np.uint8: (0, 255)}


def operands(dtype, channels):
    draw = np.random.default_rng(0)
    x = draw.standard_normal((5, 3, 41)).astype(np.float32) * 3
    scale = 2.0 ** draw.integers(-7, -4, channels).astype(np.float32)
    x[0, :, :9] = (np.arange(9) + 0.5) * scale.reshape(-1, 1)  # ties
    return x, np.asarray(scale), np.asarray(draw.integers(1, 90, channels), dtype)


@pytest.mark.parametrize("dtype", RANGES)
@pytest.mark.parametrize("channels", [(), (3,)])
def test_values_and_gradients(dtype, channels):
    x, scale, zero = operands(dtype, channels)
    zero &= ~dtype(1)  # PyTorch's learnable form adds it before rounding
    theirs = [torch.tensor(a, requires_grad=True) for a in (x, scale.reshape(-1))]
    zeros = torch.tensor(zero.reshape(-1), dtype=torch.float32)
    if channels:
        learnable = torch._fake_quantize_learnable_per_channel_affine
        expected = learnable(*theirs, zeros, 1, *RANGES[dtype])
    else:
        learnable = torch._fake_quantize_learnable_per_tensor_affine
        expected = learnable(*theirs, zeros, *RANGES[dtype])
    expected.square().sum().backward()

    ours = [wk.requires_grad_(from_numpy(a), True) for a in (x, scale)]
    y = wk.fake_quantize(*ours, from_numpy(zero), 1)
    wk.backward(wk.sum(wk.square(y), [], False))
    np.testing.assert_array_equal(to_numpy(y), expected.detach())
    for own, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(to_numpy(wk.grad(own)).ravel(), other.grad.ravel(), 1e-4)

    levels = wk.quantize_linear(*ours, from_numpy(zero), -2)
    assert to_numpy(levels).dtype == dtype
    values = wk.dequantize_linear(levels, ours[1], from_numpy(zero), 1)
    np.testing.assert_array_equal(to_numpy(values), expected.detach())


def test_factors_that_do_not_fit():
    x, scale, zero = map(from_numpy, operands(np.int8, (3,)))
    with pytest.raises(WickError, match=r"the scale.*\[3\]"):
        wk.fake_quantize(x, scale, zero, 0)
    with pytest.raises(WickError, match="the zero point"):
        wk.fake_quantize(x, scale, scale, 1)
