import math

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from versus_torch import FLOATING, REAL, seeded
from wick_api import wk


def reference(query, key, value, mask, is_causal, **options):
    """PyTorch's plain formula, which takes a mask or is_causal but not both."""
    if is_causal and mask is not None:
        past = torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool).tril()
        mask = mask & past if mask.dtype == torch.bool else torch.where(past, mask, -math.inf)
        is_causal = False
    with sdpa_kernel(SDPBackend.MATH):
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, is_causal=is_causal, **options
        )


def random_mask(draw, scores, dtype):
    shape = [1 if draw.chance(0.3) else size for size in scores[draw.randint(0, len(scores)) :]]
    if draw.chance(0.4):
        return None
    if draw.chance():
        return draw.tensor(shape, torch.bool)
    mask = draw.tensor(shape, draw.choice([dtype, dtype, torch.float32]))
    return mask.masked_fill(draw.tensor(shape, torch.bool), -math.inf)


def compare(draw, query, key, value, mask, **options):
    """A mask that needs a gradient takes the plain backward pass, and any other the fused one."""
    options["is_causal"] = draw.chance()
    if draw.chance(0.3):
        options["scale"] = draw.choice([0.1, 0.5, -0.3, 0])
    learned = draw.chance(0.3)

    def ours(query, key, value, mask):
        mask = mask if learned or mask is None else wk.detach(mask)
        return wk.scaled_dot_product_attention(query, key, value, attn_mask=mask, **options)

    def theirs(query, key, value, mask):
        mask = mask if learned or mask is None else mask.detach()
        return reference(query, key, value, mask, **options)

    draw.compare(ours, theirs, query, key, value, mask)


def length(draw):
    return draw.choice([1, 1, 2, 5, 16, 31, 32, 33, 70, 130])


@seeded
def test_attention(draw):
    batch, dtype = list(draw.shape(0, 2, empty=False)), draw.choice(FLOATING)
    queries, keys = length(draw), length(draw)
    features, width = draw.choice([1, 3, 16, 32, 70]), draw.choice([1, 3, 16, 32, 70])
    shapes = [(queries, features), (keys, features), (keys, width)]
    tensors = [draw.tensor([*batch, *shape], dtype, -1, 1) for shape in shapes]
    compare(draw, *tensors, random_mask(draw, [*batch, queries, keys], dtype))


@seeded
def test_broadcasting_and_refusals(draw):
    batch, dtype = draw.shape(0, 3, empty=False), draw.choice(REAL)
    queries, keys, features, width = (draw.size(empty=False) for _ in range(4))
    tensors = []
    for last in [(queries, features), (keys, features), (keys, width)]:
        leading = [1 if draw.chance(0.3) else size for size in batch[draw.chance(0.3) :]]
        tensors.append(
            draw.tensor([size + draw.chance(0.02) for size in (*leading, *last)], dtype, -1, 1)
        )
    compare(
        draw,
        *tensors,
        random_mask(draw, [*batch, tensors[0].shape[-2], tensors[1].shape[-2]], dtype),
    )


@seeded
def test_grouped_heads(draw):
    batch, dtype = list(draw.shape(0, 1, empty=False)), draw.choice(FLOATING)
    queries, keys = length(draw), length(draw)
    shapes = [
        (6, queries, 8),
        (draw.choice([1, 2, 3, 6, 4]), keys, 8),
        (draw.choice([1, 2, 3, 6]), keys, 5),
    ]
    tensors = [draw.tensor([*batch, *shape], dtype, -1, 1) for shape in shapes]
    compare(draw, *tensors, random_mask(draw, [*batch, 6, queries, keys], dtype), enable_gqa=True)


@seeded
def test_empty_sizes(draw):
    batch, queries, keys, features, width = (draw.choice([0, 2, 3]) for _ in range(5))
    shapes = [(queries, features), (keys, features), (keys, width)]
    compare(draw, *(draw.tensor([batch, *shape], torch.float32) for shape in shapes), None)


@seeded
def test_rows_hidden_by_a_large_finite_mask(draw):
    tensors = [draw.tensor((2, 5, 4), torch.float32) for _ in range(3)]
    hidden = draw.tensor((2, 5, 1), torch.bool) | draw.tensor((5,), torch.bool)
    compare(draw, *tensors, hidden * torch.finfo(torch.float32).min)
