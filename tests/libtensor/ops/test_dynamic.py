import torch
from versus_torch import ANY, seeded
from wick_api import dtype_code, wk


def vector(sizes):
    return torch.tensor(sizes, dtype=torch.int64)


@seeded
def test_expand(draw):
    x, other = draw.broadcastable(2)
    draw.compare(
        wk.expand_dynamic,
        lambda x, _: torch.broadcast_tensors(x, other)[0],
        x,
        vector(other.shape),
    )


@seeded
def test_full(draw):
    shape, dtype = draw.shape(), draw.choice(ANY)
    draw.compare(
        lambda sizes: wk.full_dynamic(sizes, 3, dtype=dtype_code(dtype)),
        lambda _: torch.full(shape, 3, dtype=dtype),
        vector(shape),
    )


@seeded
def test_slice(draw):
    x = draw.tensor(dtypes=ANY)
    bounds = [draw.randint(-6, 6), draw.randint(-6, 9), draw.randint(0, 3)]
    draw.compare(
        wk.slice_dynamic,
        lambda x, dim, *_: torch.ops.aten.slice(x, dim, *bounds),
        x,
        draw.dim(x),
        *(vector([bound] if draw.chance() else bound) for bound in bounds),
    )


@seeded
def test_arange(draw):
    dtype = draw.choice([torch.int32, torch.int64, torch.float32, torch.float64])
    start, step = draw.randint(-9, 9), draw.choice([-3, -1, 1, 2]) / (1 + dtype.is_floating_point)
    end = start + draw.randint(-2, 20) * (1 if step > 0 else -1)
    reached = start if (end - start) * step < 0 else end
    draw.compare(
        wk.arange_dynamic,
        lambda *_: torch.arange(start, reached, step, dtype=torch.float64).to(dtype),
        *(torch.tensor(bound).to(dtype) for bound in (start, end, step)),
        grad=False,
    )
