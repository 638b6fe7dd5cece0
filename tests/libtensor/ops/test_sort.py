import torch
from versus_torch import ANY, NUMERIC, seeded
from wick_api import wk


def some_tensor(draw, special=True):
    shape = draw.shape() if draw.chance() else draw.sample([draw.choice([41, 700]), draw.size()], 2)
    bound = draw.choice([3, 100])
    return draw.tensor(shape, ANY, -bound, bound, special and draw.chance())


def pair(result):
    return result.values, result.indices


def triple(result):
    return result.values, result.inverse, result.counts


def stable_sort(x, dim, descending):
    return torch.sort(x, dim=dim, descending=descending, stable=True)


@seeded
def test_sort(draw):
    x = some_tensor(draw)
    draw.compare(lambda *given: pair(wk.sort(*given)), stable_sort, x, draw.dim(x), draw.chance())


@seeded
def test_argsort(draw):
    x = some_tensor(draw)
    draw.compare(
        wk.argsort, lambda *given: stable_sort(*given).indices, x, draw.dim(x), draw.chance()
    )


@seeded
def test_topk_is_the_start_of_a_stable_sort(draw):
    def theirs(x, k, dim, largest):
        return [part.narrow(dim, 0, k) for part in stable_sort(x, dim, largest)]

    x = torch.atleast_1d(some_tensor(draw))
    dim = draw.randrange(x.dim())
    k = draw.choice([0, 1, 3, 30, x.shape[dim], x.shape[dim] + 1])
    draw.compare(lambda *given: pair(wk.topk(*given)), theirs, x, k, dim, draw.chance())


@seeded
def test_topk_values(draw):
    x = draw.tensor(dtypes=NUMERIC, special=True)
    arguments = x, draw.choice([-1, 1, 1, 2, 4]), draw.dim(x), draw.chance()
    draw.compare(
        lambda *given: wk.topk(*given).values,
        lambda *given: torch.topk(*given).values,
        *arguments,
        grad=False,
    )


@seeded
def test_unique(draw):
    x = some_tensor(draw, special=False)
    draw.compare(
        lambda x: triple(wk.unique(x)), lambda x: torch.unique(x, True, True, True), x, grad=False
    )


@seeded
def test_unique_slices(draw):
    shape = [draw.choice([1, 2, 9]) for _ in range(draw.randint(1, 3))]
    x = draw.tensor(shape, torch.int8, 0, 1).to(draw.choice(NUMERIC))
    draw.compare(
        lambda x, dim: triple(wk.unique_dim(x, dim)),
        lambda x, dim: torch.unique(x, True, True, True, dim),
        x,
        draw.dim(x),
        grad=False,
    )
