import ctypes
import math

import pytest
import torch
import torch.nn.functional as F
from versus_torch import REAL, Draw, seeded
from wick_api import wk

AXES = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2}


def image(draw, axes, dtypes=REAL, **ranges):
    sizes = [draw.choice([1, 2, 3, 5, 8, 11]) for _ in range(axes)]
    batch = draw.choice([0] + [1, 2] * 12)
    return draw.tensor((batch, draw.choice([1, 3, 18, 67]), *sizes), dtypes, **ranges)


def mode_code(mode):
    return getattr(wk, "INTERPOLATE_" + mode.upper().replace("-", "_"))


def compare_interpolation(draw, x, mode, **options):
    ours = dict(options, mode=mode_code(mode))
    if isinstance(options.get("scale_factor"), list):
        ours["scale_factors"] = (ctypes.c_double * 3)(*ours.pop("scale_factor"))
    draw.compare(
        lambda x: wk.interpolate(x, **ours), lambda x: F.interpolate(x, mode=mode, **options), x
    )


def target(draw, x):
    sizes = x.shape[2:]
    if draw.chance():
        return {"size": tuple(draw.choice([1, 2, 3, 4, 7, 16]) for _ in sizes)}
    scales = [draw.choice([0.4, 0.5, 0.7, 1.0, 1.5, 1.7, 2.0, 3.0]) for _ in sizes]
    # PyTorch's own kernels disagree where a fractional scale keeps the size.
    scales = [1.0 if math.floor(n * s) == n else s for n, s in zip(sizes, scales, strict=True)]
    scales = [2.0 if math.floor(n * s) == 0 else s for n, s in zip(sizes, scales, strict=True)]
    return {
        "scale_factor": scales if draw.chance(0.7) else draw.choice([2.0, 3.0]),
        "recompute_scale_factor": draw.chance(0.2),
    }


@pytest.mark.parametrize("mode", AXES)
@seeded
def test_interpolate(draw, mode):
    x = image(draw, AXES[mode] if draw.chance(0.97) else draw.randint(1, 3))
    options = draw.choice([{}, {"align_corners": True}, {"antialias": True}])
    if "antialias" in options:
        # For a result one pixel wide, PyTorch repeats the first row.
        options["size"] = tuple(draw.randint(2, 16) for _ in x.shape[2:])
        if draw.chance() and min(x.shape[2:]) >= 5:
            options = {"antialias": True, "scale_factor": draw.choice([0.45, 0.7, 1.7])}
    else:
        options |= target(draw, x)
    compare_interpolation(draw, x, mode, **options)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "area"])
@seeded
def test_interpolate_any_rank(draw, mode):
    x = image(draw, draw.randint(1, 3), REAL if mode == "area" else [torch.float32, torch.uint8])
    compare_interpolation(draw, x, mode, **target(draw, x))


@seeded
def test_nearest_breaks_ties_as_pytorch_does(draw):
    """PyTorch's layouts round nearest-exact ties differently, and wick follows channels-last."""
    size = draw.randint(2, 60)
    x = torch.arange(8.0 * size).reshape(1, 2, size, 4).permute(0, 3, 1, 2)
    for mode in "nearest", "nearest-exact":
        length = draw.choice([41, 47, 55, 82]) * draw.choice([1, 2, size])
        draw.compare(
            lambda x, mode=mode, n=length: wk.interpolate(x, mode=mode_code(mode), size=(2, n)),
            lambda x, mode=mode, n=length: F.interpolate(x, mode=mode, size=(2, n)),
            x,
            grad=False,
        )


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@seeded
def test_grid_sample(draw, mode, padding):
    axes, align = draw.choice([2, 2, 3]), draw.chance()
    x, reach = image(draw, axes), draw.choice([1.2, 5])
    grid = draw.tensor((len(x), *draw.shape(axes, axes), axes), x.dtype, -reach, reach)
    ours = {"mode": mode_code(mode), "padding_mode": getattr(wk, f"GRID_{padding.upper()}")}
    draw.compare(
        lambda x, grid: wk.grid_sample(x, grid, align_corners=align, **ours),
        lambda x, grid: F.grid_sample(x, grid, mode, padding, align),
        x,
        grid,
    )


@pytest.mark.filterwarnings("ignore:Since version")
@seeded
def test_affine_grid(draw):
    size, align = draw.shape(4, 5, empty=False), draw.chance()
    axes = len(size) - 2
    draw.compare(
        lambda theta: wk.affine_grid(theta, size, align),
        lambda theta: F.affine_grid(theta, size, align),
        draw.tensor((size[0], axes, axes + 1), REAL),
    )


def test_images_large_enough_for_two_threads():
    draw, before = Draw(0), wk.num_threads()
    x, grid = (
        draw.tensor((3, 20, 41, 39), torch.float32),
        draw.tensor((3, 40, 40, 2), torch.float64),
    )
    with wk.scope():
        wk.set_num_threads(2)
        try:
            compare_interpolation(draw, x, "bicubic", size=(50, 30))
            draw.compare(
                wk.grid_sample,
                lambda x, g: F.grid_sample(x, g, align_corners=False),
                x.double(),
                grid,
            )
            draw.compare(
                lambda x: wk.max_pool2d(x, (3,), stride=(2,)), lambda x: F.max_pool2d(x, 3, 2), x
            )
        finally:
            wk.set_num_threads(before)


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
@pytest.mark.parametrize("channels", [3, 40])
@pytest.mark.parametrize("size", [(7, 1500), (2, 250)])
def test_rows_longer_than_the_kernels_buffer(mode, channels, size):
    draw = Draw(0)
    draw.compare(
        lambda x: wk.interpolate(x, size=size, mode=getattr(wk, f"INTERPOLATE_{mode.upper()}")),
        lambda x: F.interpolate(x, size=size, mode=mode),
        draw.tensor((2, channels, 3, 750), torch.float64),
    )
