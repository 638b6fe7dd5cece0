import pytest
import torch
import torch.nn.functional as F
from versus_torch import ANY, FLOATING, REAL, seeded
from wick_api import wk

# Sums of halves depend on the order of their terms by more than the tolerance.
SUMMABLE = [*REAL, *REAL, torch.int64, torch.int8, torch.bool]


def positions(draw, shape, size, dtypes=torch.int64, negative=False):
    """Indices below `size`, and now and then one too many."""
    return draw.tensor(shape, dtypes, -size * negative, size - 1 + draw.chance(0.05))


def distinct_positions(draw, shape, dim, size):
    whole = list(shape)
    whole[dim] = size
    return draw.tensor(whole, torch.float64).argsort(dim).narrow(dim, 0, shape[dim]).contiguous()


def input_and_dim(draw, dtypes=SUMMABLE):
    x = draw.tensor(draw.shape(1, empty=False), dtypes)
    return x, draw.randrange(-x.dim(), x.dim())


def compare_both_forms(draw, name, x, *arguments):
    draw.compare(getattr(wk, name), getattr(torch, name), x, *arguments)
    draw.compare(
        lambda x, *rest: getattr(wk, f"{name}_")(wk.clone(x), *rest),
        lambda x, *rest: getattr(x.clone(), f"{name}_")(*rest),
        x,
        *arguments,
        grad=draw.chance(),
    )


@seeded
def test_index_select(draw):
    x, dim = input_and_dim(draw)
    index = positions(draw, draw.shape(0, 1), x.shape[dim], [torch.int64, torch.int32])
    draw.compare(wk.index_select, torch.index_select, x, dim, index)


@pytest.mark.parametrize("name", ["index_add", "index_copy"])
@seeded
def test_writing_items(draw, name):
    x, dim = input_and_dim(draw)
    if name == "index_add":
        index = positions(draw, (draw.size(),), x.shape[dim])
    else:
        index = distinct_positions(draw, (draw.randint(0, x.shape[dim]),), 0, x.shape[dim])
    shape = list(x.shape)
    shape[dim] = len(index) + draw.chance(0.05)
    compare_both_forms(draw, name, x, dim, index, draw.tensor(shape, x.dtype))


def shape_within(draw, x):
    return [draw.randint(1, size) if draw.chance(0.3) else size for size in x.shape]


@seeded
def test_gather(draw):
    x, dim = input_and_dim(draw)
    shape = shape_within(draw, x)
    shape[dim] = draw.size()
    draw.compare(wk.gather, torch.gather, x, dim, positions(draw, shape, x.shape[dim]))


@seeded
def test_scatter(draw):
    x, dim = input_and_dim(draw, ANY)
    index = distinct_positions(draw, shape_within(draw, x), dim, x.shape[dim])
    source = draw.tensor(index.shape, x.dtype) if draw.chance(0.7) else 1
    compare_both_forms(draw, "scatter", x, dim, index, source)


@seeded
def test_scatter_add(draw):
    x, dim = input_and_dim(draw)
    shape = shape_within(draw, x)
    shape[dim] = draw.size()
    index = positions(draw, shape, x.shape[dim])
    compare_both_forms(draw, "scatter_add", x, dim, index, draw.tensor(shape, x.dtype))
    larger = draw.tensor([size + draw.chance() for size in shape], x.dtype)
    draw.compare(wk.scatter_add, torch.scatter_add, x, dim, index, larger, grad=False)


@seeded
def test_tensors_with_no_dimensions(draw):
    x, source, index = (
        draw.tensor((), torch.float32),
        draw.tensor((), torch.float32),
        torch.tensor(0),
    )
    name = draw.choice(["scatter", "scatter_add", "index_add", "index_copy"])
    compare_both_forms(draw, name, x, 0, index, source)
    draw.compare(wk.gather, torch.gather, x, -1, index)
    draw.compare(wk.index_select, torch.index_select, x, 0, index)


def advanced_indices(draw, x):
    if draw.chance(0.3):
        first = draw.randrange(x.dim())
        shape = x.shape[first : draw.randint(first + 1, x.dim())]
        return [None] * first + [draw.tensor(shape, torch.bool)]
    whole = draw.shape(0, 2, empty=False)
    indices = [None] * draw.randint(1, x.dim())
    for dim in draw.sample(range(len(indices)), draw.randint(1, len(indices))):
        shape = [1 if draw.chance(0.2) else size for size in whole[draw.chance(0.2) :]]
        indices[dim] = positions(draw, shape, x.shape[dim], negative=True)
    return indices


@seeded
def test_index(draw):
    x, _ = input_and_dim(draw)
    draw.compare(wk.index, torch.ops.aten.index, x, advanced_indices(draw, x), slack=4)


@seeded
def test_index_put(draw):
    x, _ = input_and_dim(draw)
    indices = advanced_indices(draw, x)
    try:
        places = torch.ops.aten.index(torch.arange(x.numel()).reshape(x.shape), indices)
    except IndexError:
        places = torch.tensor(0)
    accumulate = draw.chance() or places.unique().numel() < places.numel()
    shape = [1 if draw.chance(0.2) else size for size in places.shape[draw.chance(0.2) :]]
    arguments = (x, indices, draw.tensor(shape, x.dtype), accumulate)
    draw.compare(wk.index_put, torch.ops.aten.index_put, *arguments, slack=4)
    draw.compare(
        lambda x, *rest: wk.index_put_(wk.clone(x), *rest),
        torch.ops.aten.index_put,
        *arguments,
        grad=draw.chance(),
        slack=4,
    )


@seeded
def test_masked_select(draw):
    x, other = draw.broadcastable(2, ANY)
    draw.compare(wk.masked_select, torch.masked_select, x, other > 0)


@seeded
def test_nonzero(draw):
    draw.compare(wk.nonzero, torch.nonzero, draw.tensor(dtypes=ANY, special=True))


@seeded
def test_embedding(draw):
    index_shape = draw.shape(0, 3)
    weight = draw.tensor(
        (draw.size(empty=False), draw.size(empty=False)), REAL if index_shape else FLOATING
    )
    index = positions(draw, index_shape, len(weight), [torch.int64, torch.int32])
    options = {"scale_grad_by_freq": draw.chance()}
    if draw.chance():
        options["padding_idx"] = draw.randrange(-len(weight), len(weight))
    draw.compare(
        lambda *inputs: wk.embedding(*inputs, **options),
        lambda *inputs: F.embedding(*inputs, **options),
        index,
        weight,
    )
