import pytest
import torch
from versus_torch import ANY, FLOATING, NUMERIC, REAL, seeded
from wick_api import wk

F = torch.nn.functional


def length(draw):
    """Small mostly, and else large enough for each method and for several tiles."""
    return draw.size() if draw.chance(0.6) else draw.choice([8, 13, 16, 32, 37, 64, 70, 150])


def operands(draw, *shapes, dtypes=NUMERIC):
    """Tensors of one dtype, whose sizes now and then disagree."""
    dtype = draw.choice(dtypes)
    shapes = [[size + draw.chance(0.01) for size in shape] for shape in shapes]
    return [draw.tensor(shape, dtype, -1.5, 1.5) for shape in shapes]


def partial_batch(draw, batch):
    return [1 if draw.chance(0.25) else size for size in batch[draw.randint(0, len(batch)) :]]


@seeded
def test_linear(draw):
    features, outputs = length(draw), length(draw)
    leading = [*draw.shape(0, 2), length(draw)][draw.chance(0.2) :]
    bias_shape = [outputs] if draw.chance(0.8) else partial_batch(draw, [*leading, outputs])
    if len(leading) > 1 and len(bias_shape) > 1:
        bias_shape = [outputs]  # PyTorch may flatten the input first, and then refuses such a bias
    x, weight, bias = operands(draw, [*leading, features], [outputs, features], bias_shape)
    draw.compare(wk.linear, F.linear, x, weight, bias if draw.chance(0.7) else None, slack=2)


@seeded
def test_linear_with_a_vector_weight(draw):
    features = length(draw)
    x, weight = operands(draw, [*draw.shape(0, 2), features], [features])
    draw.compare(wk.linear, F.linear, x, weight, None, slack=2)


@seeded
def test_matmul(draw):
    n, k, m, batch = length(draw), length(draw), length(draw), draw.shape(0, 2)
    a = [k] if draw.chance(0.15) else [*partial_batch(draw, batch), n, k]
    b = [k] if draw.chance(0.15) else [*partial_batch(draw, batch), k, m]
    draw.compare(wk.matmul, torch.matmul, *operands(draw, a, b), slack=2)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [("mm", "nk", "km"), ("bmm", "bnk", "bkm"), ("mv", "nk", "k"), ("dot", "k", "k")],
)
@seeded
def test_fixed_ranks(draw, name, first, second):
    sizes = {"b": draw.size(), "n": length(draw), "k": length(draw), "m": length(draw)}
    shapes = [[1] * draw.chance(0.03) + [sizes[c] for c in term] for term in (first, second)]
    draw.compare(getattr(wk, name), getattr(torch, name), *operands(draw, *shapes), slack=2)


@seeded
def test_products_of_several_blocks(draw):
    sizes = [
        draw.choice([1, 3, 9, 200, 530]),
        draw.choice([520, 1100]),
        draw.choice([1, 10, 272, 301]),
    ]
    x, weight, bias = (
        draw.tensor(s, torch.float32, -1, 1) for s in (sizes[:2], sizes[:0:-1], sizes[2:])
    )
    if draw.chance(0.3):
        x, weight, bias = x.double(), weight.double(), bias.double()
    draw.compare(wk.linear, F.linear, x, weight, bias)


@seeded
def test_nan_and_infinity(draw):
    n, k, m = (draw.choice([1, 2, 5, 19, 33]) for _ in range(3))
    dtype = draw.choice(REAL)
    a, b = draw.tensor((n, k), dtype), draw.tensor((k, m), dtype)
    for x in (a, b):
        x.view(-1)[draw.randrange(x.numel())] = draw.choice([torch.nan, torch.inf, -torch.inf])
    draw.compare(wk.mm, lambda a, b: (a[:, :, None] * b).sum(1), a, b, grad=False)


@seeded
def test_outer(draw):
    a, b = (draw.tensor(draw.shape(1, 1 + draw.chance(0.05)), ANY) for _ in range(2))
    draw.compare(wk.outer, torch.outer, a, b)


@seeded
def test_addmm(draw):
    n, k, m = length(draw), length(draw), length(draw)
    x, a, b = operands(draw, partial_batch(draw, [n, m]), [n, k], [k, m])
    factors = [1, 1, 0, 2, -1.5] if x.is_floating_point() else [1, 1, 0, 2]
    options = {"beta": draw.choice(factors), "alpha": draw.choice(factors)}
    if options["beta"] == 0 and x.is_floating_point():
        x.fill_(torch.nan)
    draw.compare(
        lambda *t: wk.addmm(*t, **options), lambda *t: torch.addmm(*t, **options), x, a, b, slack=2
    )


def random_equation(draw):
    sizes = {label: draw.choice([2, 2, 3, 4, 5]) for label in draw.sample("abijkAZ", 4)}
    batch, terms, shapes = draw.shape(0, 2, empty=False), [], []
    for _ in range(draw.randint(1, 4)):
        labels = draw.choices(list(sizes), k=draw.randint(0, 3))
        own = {
            label: 1 if draw.chance(0.1) else size + draw.chance(0.01)
            for label, size in sizes.items()
        }
        shape = [own[label] for label in labels]
        if draw.chance(0.3):
            at = draw.randint(0, len(labels))
            labels.insert(at, "...")
            shape[at:at] = partial_batch(draw, batch)
        terms.append("".join(labels))
        shapes.append(shape)
    equation = draw.choice([",", ", "]).join(terms)
    if draw.chance(0.7):
        known = sorted(set(equation) & set(sizes)) + ["..."] + ["q"] * draw.chance(0.05)
        equation += "->" + "".join(draw.sample(known, draw.randint(0, len(known))))
    return equation, shapes


@seeded
def test_einsum(draw):
    equation, shapes = random_equation(draw)
    dtype = draw.choice([*REAL, torch.int64])
    tensors = [draw.tensor(shape, dtype, -1.5, 1.5) for shape in shapes]
    draw.compare(wk.einsum, torch.einsum, equation, tensors)


@seeded
def test_einsum_of_attention_scores(draw):
    b, h, i, j, d = (draw.size() for _ in range(5))
    tensors = operands(draw, [b, i, h, d], [b, j, h, d], dtypes=FLOATING)
    draw.compare(wk.einsum, torch.einsum, "bihd,bjhd->bhij", tensors, slack=2)
