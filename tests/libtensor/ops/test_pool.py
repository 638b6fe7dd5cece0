import pytest
import torch
import torch.nn.functional as F
from versus_torch import FLOATING, NUMERIC, REAL, seeded
from wick_api import wk

AXES = pytest.mark.parametrize("axes", [1, 2, 3])


def image(draw, axes, dtypes=FLOATING, smallest=1, **ranges):
    batch = (draw.choice([0] + [1, 2, 3] * 8),) if draw.chance(0.8) else ()
    channels = draw.choice([1, 2, 3, 17, 33, 70])
    sizes = [draw.randint(smallest, 9) for _ in range(axes)]
    return draw.tensor((*batch, channels, *sizes), dtypes, **ranges)


def numbers(draw, axes, low, high):
    return tuple(draw.randint(low, high) for _ in range(axes if draw.chance(0.8) else 1))


def windows(draw, axes):
    kernel = numbers(draw, axes, 1, 4)
    options = {"ceil_mode": draw.chance()}
    if draw.chance(0.7):
        options["stride"] = numbers(draw, axes, 1, 3)
    if draw.chance(0.7):
        options["padding"] = tuple(draw.randint(0, k // 2 + draw.chance(0.02)) for k in kernel)
    return kernel, options


def both(pooled):
    return [pooled.values, pooled.indices]


@AXES
@seeded
def test_max_pool(draw, axes):
    kernel, options = windows(draw, axes)
    options["dilation"] = numbers(draw, axes, 1, 3)
    name = f"max_pool{axes}d"
    x = image(draw, axes, NUMERIC if axes > 1 else FLOATING, 3, special=draw.chance(0.3))
    draw.compare(
        lambda x: getattr(wk, name)(x, kernel, **options),
        lambda x: getattr(F, name)(x, kernel, return_indices=True, **options)[0],
        x,
    )
    draw.compare(
        lambda x: both(getattr(wk, f"{name}_with_indices")(x, kernel, **options)),
        lambda x: getattr(F, name)(x, kernel, return_indices=True, **options),
        x,
    )


@AXES
@seeded
def test_avg_pool(draw, axes):
    kernel, options = windows(draw, axes)
    options["count_include_pad"] = draw.chance()
    if axes > 1 and draw.chance(0.2):
        options["divisor_override"] = draw.choice([-2, 1, 5])
    name = f"avg_pool{axes}d"
    draw.compare(
        lambda x: getattr(wk, name)(x, kernel, **options),
        lambda x: getattr(F, name)(x, kernel, **options),
        image(draw, axes, smallest=4 if axes == 3 else 1, special=draw.chance(0.2)),
    )


@seeded
def test_uneven_padding(draw):
    before, after = draw.randint(0, 2), draw.randint(0, 2)
    options = {"stride": (draw.randint(1, 3),), "padding": (before,), "padding_end": (after,)}
    x = image(draw, 1, REAL, 3)
    draw.compare(
        lambda x: wk.max_pool1d(x, (3,), **options),
        lambda x: F.max_pool1d(F.pad(x, (before, after), value=-torch.inf), 3, options["stride"]),
        x,
    )
    draw.compare(
        lambda x: wk.avg_pool1d(x, (3,), **options),
        lambda x: F.avg_pool1d(F.pad(x, (before, after)), 3, options["stride"]),
        x,
    )


@seeded
def test_dilated_average(draw):
    kernel, stride, dilation = draw.randint(2, 4), draw.randint(1, 6), draw.randint(1, 6)
    padding = draw.randint(0, kernel // 2)
    weight = torch.full((1, 1, kernel), 1 / kernel, dtype=torch.float64)
    options = {"stride": (stride,), "padding": (padding,), "dilation": (dilation,)}
    draw.compare(
        lambda x: wk.avg_pool1d(x, (kernel,), **options),
        lambda x: F.conv1d(x, weight, **options),
        draw.tensor((2, 1, draw.randint(20, 40)), torch.float64),
    )


@AXES
@seeded
def test_adaptive_pool(draw, axes):
    size = tuple(draw.choice([1, 1, 2, 3, 4, 7, 12] + [-1] * (axes > 1)) for _ in range(axes))
    theirs = [None if n == -1 else n for n in size]
    x = image(draw, axes, REAL)
    for name in f"adaptive_avg_pool{axes}d", f"adaptive_max_pool{axes}d":
        draw.compare(
            lambda x, name=name: getattr(wk, name)(x, size),
            lambda x, name=name: getattr(F, name)(x, theirs),
            x,
        )
    draw.compare(
        lambda x: both(getattr(wk, f"{name}_with_indices")(x, size)),
        lambda x: getattr(F, name)(x, theirs, return_indices=True),
        x,
    )
