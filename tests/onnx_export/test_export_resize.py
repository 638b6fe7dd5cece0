"""Resizes and adaptive pools whose sizes come from a dynamic axis."""

import math

import pytest
from export_checks import check, randn, sessions
from python_models import module_of
from versus_onnxruntime import assert_same_results
from wick_api import wk

# 90 * 0.7 rounds to below 63, and so do many other multiples of 10.
LENGTHS = [*range(2, 130), *range(130, 9000, 170), 40960]


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("scale", [0.7, 1.1])
@pytest.mark.parametrize("mode", ["NEAREST", "LINEAR", "AREA"])
def test_any_scale_gives_the_rounded_size(path, mode, scale, recompute):
    options = {"mode": getattr(wk, f"INTERPOLATE_{mode}"), "recompute_scale_factor": recompute}
    model = module_of(lambda x: wk.interpolate(x, scale_factor=scale, **options))
    wk.export_onnx(model, [randn(1, 2, 6)], path, inputs="x[1, 2, length]")
    both = sessions(path)
    for length in LENGTHS:
        with wk.scope():
            x = randn(1, 2, length)
            y = wk.forward(model, x)
            assert wk.size(y, 2) == math.floor(length * scale)
            # Resize finds its coordinates in float32, as PyTorch does.
            tolerance = 1e-4 + (1e-6 * length if recompute and mode == "LINEAR" else 0)
            for session in both:
                assert_same_results(session, [x], [y], tolerance=tolerance, what=str(length))


TO_A_SIZE = {
    "nearest": lambda x, size: wk.interpolate(x, size=size),
    "bilinear": lambda x, size: wk.interpolate(x, size=size, mode=wk.INTERPOLATE_BILINEAR),
    "area": lambda x, size: wk.interpolate(x, size=size, mode=wk.INTERPOLATE_AREA),
    "average": lambda x, size: wk.adaptive_avg_pool2d(x, size),
    "maximum": lambda x, size: wk.adaptive_max_pool2d(x, size),
    "grid": lambda x, size: wk.grid_sample(
        x, wk.affine_grid(wk.full((1, 2, 3), 0.3), (1, 2, *size), False)
    ),
}


@pytest.mark.parametrize("name", TO_A_SIZE)
def test_a_size_that_was_read_follows_its_range(path, name):
    model = module_of(lambda x: TO_A_SIZE[name](x, (math.isqrt(5 * wk.size(x, 2)), wk.size(x, 2))))
    others = [[(1, 2, height, 5)] for height in range(1, 25)]
    check(model, path, [(1, 2, 6, 5)], others, inputs="x[1, 2, height=1..24, 5]")
