import pytest
import torch
import torch.nn.functional as F
from versus_torch import ANY, FLOATING, seeded
from wick_api import wk


def compare_same_name(draw, name, *arguments):
    draw.compare(
        getattr(wk, name), getattr(torch, name, None) or getattr(torch.Tensor, name), *arguments
    )


def sized(draw, lowest_rank=1):
    return draw.tensor(draw.shape(lowest_rank), ANY)


@seeded
def test_cat(draw):
    first = sized(draw)
    dim = draw.randrange(-first.dim(), first.dim())
    parts = [first]
    for _ in range(draw.randint(0, 3)):
        shape = [size + draw.chance(0.02) for size in first.shape]
        shape[dim] = draw.size()
        shape = [0] if draw.chance(0.1) else shape
        parts.append(draw.tensor(shape, ANY if draw.chance(0.2) else first.dtype))
    draw.shuffle(parts)
    compare_same_name(draw, "cat", parts, dim)


@seeded
def test_stack(draw):
    first = draw.tensor(dtypes=ANY)
    others = [draw.tensor(first.shape, first.dtype) for _ in range(draw.randint(0, 3))]
    compare_same_name(draw, "stack", [first, *others], draw.randint(-first.dim() - 2, first.dim()))


@seeded
def test_narrow(draw):
    x = sized(draw, 0)
    compare_same_name(draw, "narrow", x, draw.dim(x), draw.randint(-3, 3), draw.randint(-1, 3))


@pytest.mark.parametrize("name", ["split", "split_copy", "chunk"])
@seeded
def test_even_splits(draw, name):
    x = sized(draw, 0)
    compare_same_name(draw, name, x, draw.randint(0, 5), draw.dim(x))


@pytest.mark.parametrize("name", ["split_with_sizes", "split_with_sizes_copy"])
@seeded
def test_listed_splits(draw, name):
    x = sized(draw)
    dim = draw.randrange(-x.dim(), x.dim())
    cuts = sorted(draw.randint(0, x.shape[dim]) for _ in range(draw.randint(0, 4)))
    ends = [*cuts, x.shape[dim] + draw.chance(0.1)]
    sizes = tuple(end - start for start, end in zip([0, *cuts], ends, strict=True))
    compare_same_name(draw, name, x, sizes, dim)


@seeded
def test_unbind(draw):
    x = sized(draw, 0)
    compare_same_name(draw, "unbind", x, draw.dim(x))


@seeded
def test_repeat(draw):
    x = draw.tensor(draw.shape(0, 3), ANY)
    count = max(x.dim() + draw.choice([-1, 0, 0, 0, 1, 2]), 0)
    compare_same_name(
        draw, "repeat", x, tuple(draw.choice([0, 1, 1, 2, 2, 3]) for _ in range(count))
    )


@seeded
def test_repeat_interleave(draw):
    x = sized(draw)
    dim = draw.randrange(-x.dim(), x.dim())
    shape = draw.choice([(), (1,), (x.shape[dim],)])
    counts = draw.tensor(shape, [torch.int64, torch.int32], 0, 3)
    compare_same_name(
        draw, "repeat_interleave", x, counts if draw.chance() else draw.randint(0, 3), dim
    )


@seeded
def test_flip(draw):
    x = sized(draw, 0)
    compare_same_name(draw, "flip", x, tuple(draw.dim(x) for _ in range(draw.randint(0, 2))))


@seeded
def test_roll(draw):
    x = draw.tensor(draw.shape(1, empty=False), ANY)
    dims = tuple(draw.dim(x) for _ in range(draw.randint(0, 3)))
    compare_same_name(draw, "roll", x, tuple(draw.randint(-9, 9) for _ in dims or [0]), dims)


@pytest.mark.parametrize("name", ["tril", "triu"])
@seeded
def test_triangles(draw, name):
    compare_same_name(
        draw, name, draw.tensor(draw.shape(1), ANY, special=True), draw.randint(-5, 5)
    )


@seeded
def test_diagonal(draw):
    x = sized(draw)
    compare_same_name(draw, "diagonal", x, draw.randint(-4, 4), draw.dim(x), draw.dim(x))


@seeded
def test_unfold(draw):
    x = sized(draw, 0)
    compare_same_name(draw, "unfold", x, draw.dim(x), draw.randint(1, 3), draw.randint(0, 3))


def write_through(draw, x, ours, theirs):
    def in_wick(x):
        base = wk.clone(x)
        wk.mul_(ours(base), 3)
        return base

    def in_torch(x):
        base = x.clone()
        theirs(base).mul_(3)
        return base

    draw.compare(in_wick, in_torch, x)


@seeded
def test_writes_through_diagonals(draw):
    x = draw.tensor(draw.shape(2))
    choice = (draw.randint(-2, 2), *draw.sample(range(x.dim()), 2))
    write_through(draw, x, lambda x: wk.diagonal(x, *choice), lambda x: x.diagonal(*choice))


@seeded
def test_writes_through_windows(draw):
    x = draw.tensor(draw.shape(1))
    choice = (draw.dim(x), draw.randint(1, 2), draw.randint(2, 3))
    write_through(draw, x, lambda x: wk.unfold(x, *choice), lambda x: x.unfold(*choice))


@seeded
def test_pixel_shuffle(draw):
    factor, batch = draw.randint(1, 3), draw.shape(0, 2, empty=False)
    channels, height, width = (draw.randint(1, 3) for _ in range(3))
    deep = draw.tensor((*batch, channels * factor**2 + draw.chance(0.1), height, width), FLOATING)
    wide = draw.tensor((*batch, channels, height * factor, width * factor + draw.chance(0.1)), ANY)
    draw.compare(wk.pixel_shuffle, F.pixel_shuffle, deep, factor)
    draw.compare(wk.pixel_unshuffle, F.pixel_unshuffle, wide, factor)


@seeded
def test_copies_of_several_tiles(draw):
    shape = [draw.choice([1, 2, 3, 5]), draw.choice([3, 16, 67, 130]), draw.choice([4, 65, 1401])]
    draw.shuffle(shape)
    order = tuple(draw.sample(range(3), 3))
    draw.compare(
        lambda x: wk.contiguous(wk.flip(wk.permute(x, order), (0,))),
        lambda x: x.permute(order).flip(0),
        draw.tensor(shape, [torch.float32, torch.int32, *ANY], high=100),
        grad=False,
    )
