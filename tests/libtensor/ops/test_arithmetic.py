from functools import partial

import pytest
import torch
from in_place import either_form
from versus_torch import ANY, FLOATING, INTEGER, NUMERIC, REAL, seeded
from wick_api import wk

DIVISIONS = {
    "floor_divide": partial(torch.div, rounding_mode="floor"),
    "trunc_divide": partial(torch.div, rounding_mode="trunc"),
    "remainder": torch.remainder,
    "fmod": torch.fmod,
}


@pytest.mark.parametrize("name", ["add", "mul", "div", "maximum", "minimum"])
@seeded
def test_binary(draw, name):
    operands = draw.broadcastable(2, ANY, special=True)
    draw.compare(*either_form(draw, name, getattr(torch, name)), *operands)


@seeded
def test_sub(draw):
    draw.compare(*either_form(draw, "sub", torch.sub), *draw.broadcastable(2, NUMERIC))


@pytest.mark.parametrize("name", ["add", "sub"])
@seeded
def test_alpha(draw, name):
    forms = either_form(draw, f"{name}_alpha", lambda a, b, c: getattr(torch, name)(a, b, alpha=c))
    dtypes = [*FLOATING, torch.int8, torch.int32, torch.int64]
    draw.compare(*forms, *draw.broadcastable(2, dtypes), draw.choice([2, -3, 0, 0.3]))


@pytest.mark.parametrize("name", ["add", "mul", "div"])
@seeded
def test_numbers_promote_as_in_python(draw, name):
    forms = either_form(draw, name, getattr(torch, name))
    draw.compare(*forms, draw.tensor(dtypes=ANY), draw.choice([2, -0.5]))


@seeded
def test_a_factor_is_not_rounded_to_half_precision(draw):
    x = draw.tensor(dtypes=torch.float16, low=-0.1, high=0.1)
    draw.compare(*either_form(draw, "mul", torch.mul), x, 1e5, grad=False)


@pytest.mark.parametrize("name", DIVISIONS)
@seeded
def test_rounded_division(draw, name):
    operands = draw.broadcastable(2, REAL + INTEGER, low=-40, high=40, special=True)
    draw.compare(*either_form(draw, name, DIVISIONS[name]), *operands)


@seeded
def test_pow(draw):
    operands = draw.broadcastable(2, REAL + INTEGER, special=True)
    draw.compare(*either_form(draw, "pow", torch.pow), *operands, grad=False)


@seeded
def test_pow_gradients(draw):
    base, exponent = draw.broadcastable(2, REAL)
    base = base.abs().round(decimals=1)
    draw.compare(*either_form(draw, "pow", torch.pow), base, exponent.round())


@seeded
def test_pow_with_a_number(draw):
    number = draw.choice([0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.7])
    x = draw.tensor(dtypes=REAL + INTEGER, special=True)
    draw.compare(*either_form(draw, "pow", torch.pow), x, number)
    draw.compare(wk.pow, torch.pow, 2.5, x)


@pytest.mark.parametrize("name", ["neg", "abs", "sign", "reciprocal", "square"])
@seeded
def test_unary(draw, name):
    x = draw.tensor(dtypes=NUMERIC if name == "square" else ANY, special=True)
    draw.compare(*either_form(draw, name, getattr(torch, name)), x)


@seeded
def test_lerp(draw):
    start, end, weight = draw.broadcastable(3, [draw.choice(FLOATING)])
    weight = weight if draw.chance() else draw.uniform(-1, 2)
    draw.compare(*either_form(draw, "lerp", torch.lerp), start, end, weight, slack=2)


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@seeded
def test_ties_share_the_gradient(draw, name):
    operands = [x.round() for x in draw.broadcastable(2, REAL)]
    draw.compare(getattr(wk, name), getattr(torch, name), *operands)


@seeded
def test_clamp(draw):
    x, *bounds = (x.round() for x in draw.broadcastable(3, NUMERIC, special=True))
    bounds = bounds if draw.chance() else [draw.choice([0, 1, 0.5]), draw.choice([1, 2, 2.5])]
    bounds = [None if draw.chance(0.2) else bound for bound in bounds]
    # PyTorch's gradient fails if the bounds differ in shape.
    alike = len({bound.shape for bound in bounds if torch.is_tensor(bound)}) < 2
    draw.compare(*either_form(draw, "clamp", torch.clamp), x, *bounds, grad=alike)


@seeded
def test_write_into(draw):
    out, x = (draw.tensor((3, 5), ANY) for _ in range(2))
    draw.compare(
        lambda out, x: wk.write_into(out, wk.mul(x, x)),
        lambda out, x: torch.mul(x, x, out=out),
        out,
        x,
        grad=False,
    )


@seeded
def test_long_and_short_rows_of_large_tensors(draw):
    rows, columns = draw.choice([(1100, 3), (700, 64), (300, 65), (9, 9001)])
    shapes = [(2, rows, columns), (columns,), (rows, 1), (2, 1, columns), ()]
    dtype = draw.choice([torch.float32, torch.float64, torch.int32])
    a, b = draw.tensor(shapes[0], dtype), draw.tensor(draw.choice(shapes), dtype)
    name = draw.choice(["sub", "lt"])
    draw.compare(getattr(wk, name), getattr(torch, name), *draw.sample([a, b], 2), grad=False)


@seeded
def test_in_place_on_a_strided_view(draw):
    def ours(a, b):
        whole = wk.clone(a)
        wk.mul_(wk.slice(whole, 1, 1, wk.END, step), b)
        return whole

    def theirs(a, b):
        whole = a.clone()
        whole[:, 1::step].mul_(b)
        return whole

    step, dtype = draw.choice([1, 2]), draw.choice([torch.float32, torch.int16])
    a = draw.tensor((300, draw.choice([4, 9, 200])), dtype)
    draw.compare(ours, theirs, a, draw.tensor((300, 1), dtype), grad=draw.chance())
