"""The steps of random programs, by kind.

Each takes two float32 tensors, a dimension of the first, and a number from 0 to 5.
"""

import contextlib
import math

import numpy as np
from python_models import cond
from wick_api import WickError, to_numpy, wk

BOUNDS = [3, 8, 1000, 1024, 2048, 4096]
MOST_ELEMENTS = 150_000


class Watch:
    """Steps look at sizes and values only while this is on, and so never under a trace."""

    is_on = False
    closest_call = math.inf  # how near a value has come to deciding otherwise

    @contextlib.contextmanager
    def on(self):
        self.is_on, self.closest_call = True, math.inf
        try:
            yield
        finally:
            self.is_on = False

    def require(self, holds):
        """Rejects the sizes, as an op would."""
        if self.is_on and not holds():
            raise WickError("these sizes are outside the test", wk.ERROR_SHAPE)


watch = Watch()


def coarse(x):
    """Whole numbers, on which all runtimes agree unless the watch saw a close call."""
    scaled = wk.add(wk.mul(wk.clamp(wk.detach(x), -2.0, 2.0), 2.0), 0.37)
    if watch.is_on and (values := to_numpy(scaled)).size:
        watch.closest_call = min(watch.closest_call, np.abs(values - np.round(values)).min())
    return wk.floor(scaled)


def snapped(x):
    """The coarse values with the gradient of `x`, so that ties in maxima are exact."""
    return wk.add(coarse(x), wk.sub(x, wk.detach(x)))


def mask(x, k):
    return wk.gt(coarse(x), k - 2.0)


def size(x, d):
    return wk.size_of(x, d)


def half(x, d):
    return wk.floor_divide(size(x, d), 2)


def sizes(*items):
    return wk.sizes(list(items))


def small(x, times=lambda: 1):
    watch.require(lambda: wk.numel(x) * times() <= MOST_ELEMENTS)
    return x


def broadcasting(op):
    def step(x, y, d, k):
        watch.require(lambda: math.prod(map(max, *padded_shapes(x, y))) <= MOST_ELEMENTS)
        return op(x, y, k)

    return step


def padded_shapes(*tensors):
    return [((1,) * 8 + wk.shape(x))[-8:] for x in tensors]


def with_items(x, d, count=1):
    """ONNX leaves a mean of nothing to the runtime."""
    watch.require(lambda: wk.size(x, d) >= count)
    return x


def along_last(function):
    """Hands the dimension over as the last of three."""

    def step(x, y, d, k):
        moved = wk.transpose(x, d, -1)
        rows = wk.flatten(wk.unsqueeze(moved, 0), 0, -2)
        return wk.clone(wk.select(function(wk.unsqueeze(rows, 0), k), 0, 0))

    return step


def sometimes_one(x, d, k):
    """The size stays, except at every other size or so, where it is 1."""
    stays = wk.minimum(wk.remainder(size(x, d), 2 + k % 2), 1)
    return wk.slice_dynamic(x, d, 0, wk.add(wk.mul(stays, size(x, d)), 1), 1)


def positions(x, d):
    places = wk.to(wk.arange_dynamic(0, size(x, d), 1), wk.FLOAT32)
    return wk.transpose(wk.add(wk.transpose(x, d, -1), wk.sin(places)), d, -1)


def to_multiple(x, multiple):
    return wk.pad_dynamic(x, sizes(0, wk.remainder(wk.neg(size(x, -1)), multiple)))


def blocks(x, length):
    padded = to_multiple(x, length)
    leading = [size(x, d) for d in range(wk.dim(x) - 1)]
    count = wk.floor_divide(size(padded, -1), length)
    return wk.clone(wk.reshape_dynamic(padded, sizes(*leading, count, length)))


def chunk(x, d, k):
    parts = wk.chunk(x, 2 + k % 2, d)
    watch.require(lambda: len(parts) == 2 + k % 2)  # a file fails where there are fewer
    return parts[-(k // 3)]


def split(x, d, k):
    first = wk.minimum(half(x, d), BOUNDS[k])
    return wk.split_with_sizes_dynamic(x, sizes(first, wk.sub(size(x, d), first)), d)[k % 2]


def shaped_like(x, y):
    """The elements of `x`, cut or padded to the shape of `y`."""
    flat = wk.pad_dynamic(wk.flatten(x, 0, -1), sizes(0, wk.sub(wk.numel_of(y), wk.numel_of(x))))
    return wk.clone(wk.reshape_dynamic(flat, wk.shape_tensor(y)))


def average(x):
    return wk.div(wk.sum(x, (), False), wk.add(wk.numel_of(x), 1))


def written(view, write):
    """A step that writes to a view of a copy."""

    def step(x, y, d, k):
        copy = wk.clone(x)
        write(view(copy, d, k), y)
        return copy

    return step


def places_in(x, d):
    return wk.remainder(wk.to(coarse(x), wk.INT64), wk.maximum(size(x, d), 1))


def chosen_places(x, d, k):
    others = tuple(i for i in range(wk.dim(x)) if i != d % wk.dim(x))
    chosen = wk.any(mask(x, k), others, False) if others else mask(x, k)
    return wk.select(wk.nonzero(chosen), 1, 0)


def first_item(x, d):
    """Or zeros, if there is none."""
    return wk.sum(wk.slice(x, d, 0, 1, 1), (d,), False)


def if_longer(x, d, bound, longer, otherwise):
    """The first branch may not suit the example's sizes."""
    return cond(wk.gt(size(x, d), bound), longer, otherwise, [x])[0]


def floating(x):
    return wk.to(x, wk.FLOAT32)


PAD_MODES = [wk.PAD_REFLECT, wk.PAD_REPLICATE, wk.PAD_CIRCULAR]

ARITHMETIC = {
    "same": lambda x, y, d, k: x,
    "tanh": lambda x, y, d, k: wk.tanh(x),
    "gelu": lambda x, y, d, k: wk.gelu(x),
    "add": broadcasting(lambda x, y, k: wk.add_alpha(x, y, 0.5)),
    "mul": broadcasting(lambda x, y, k: wk.mul(x, wk.sigmoid(y))),
    "maximum": broadcasting(lambda x, y, k: wk.maximum(snapped(x), snapped(y))),
    "where": broadcasting(lambda x, y, k: wk.where(mask(y, k), x, y)),
    "add_average": lambda x, y, d, k: wk.add(x, average(y)),
    "add_sometimes_one": lambda x, y, d, k: wk.add(x, sometimes_one(wk.tanh(x), d, k)),
    "mul_sometimes_one": lambda x, y, d, k: wk.mul(
        sometimes_one(wk.tanh(x), d, k), sometimes_one(x, d, k + 1)
    ),
    "softmax": lambda x, y, d, k: wk.softmax(x, d),
    "cumsum": lambda x, y, d, k: wk.div(wk.cumsum(x, d), wk.add(size(x, d), 1)),
    "matmul": lambda x, y, d, k: wk.div(
        wk.matmul(small(x, lambda: wk.size(y, -2)), wk.transpose(wk.tanh(y), -1, -2)),
        wk.add(size(x, -1), 1),
    ),
    "sort": lambda x, y, d, k: wk.sort(snapped(x), d, k < 3).values,
}

REDUCTIONS = {
    "sum": lambda x, y, d, k: wk.div(wk.sum(x, (d,), k < 3), wk.add(half(x, d), 1)),
    "mean": lambda x, y, d, k: wk.mean(with_items(x, d), (d,), k < 3),
    "var": lambda x, y, d, k: wk.var(with_items(wk.tanh(x), d, 2), (d,), k % 2, k < 3),
    "logsumexp": lambda x, y, d, k: wk.logsumexp(with_items(x, d), (d,), k < 3),
    "amax": lambda x, y, d, k: wk.amax(snapped(x), (d,), k < 3),
    "min_dim": lambda x, y, d, k: wk.min_dim(snapped(x), d, k < 3).values,
    "argmax": lambda x, y, d, k: floating(wk.remainder(wk.argmax(coarse(x), d, k < 3), 4)),
    "all": lambda x, y, d, k: floating(wk.all(mask(x, k), (d,), k % 2 == 0)),
    "sum_to_size": lambda x, y, d, k: wk.div(
        wk.sum_to_size_dynamic(x, wk.shape_tensor(sometimes_one(x, d, k))), wk.add(size(x, d), 1)
    ),
}

SLICES = {
    "head": lambda x, y, d, k: wk.slice(x, d, 0, BOUNDS[k], 1),
    "tail": lambda x, y, d, k: wk.slice(x, d, -BOUNDS[k], wk.END, 1),
    "past": lambda x, y, d, k: wk.slice(x, d, BOUNDS[k], wk.END, 1),
    "short_of": lambda x, y, d, k: wk.slice(x, d, 0, -BOUNDS[k], 1),
    "window": lambda x, y, d, k: wk.slice(x, d, -BOUNDS[k], 2048, 1 + k % 3),
    "inner": lambda x, y, d, k: wk.slice(x, d, k % 2, -1, 1),
    "every": lambda x, y, d, k: wk.slice(x, d, k % 2, wk.END, [2, 3, 512][k % 3]),
    "last": lambda x, y, d, k: wk.slice(x, d, -1, wk.END, 1),
    "select": lambda x, y, d, k: wk.select(x, d, k % 3 - 1),
    "sometimes_one": lambda x, y, d, k: sometimes_one(x, d, k),
    "slice_by": lambda x, y, d, k: wk.slice_dynamic(
        x, d, wk.sub(half(y, 0), k), wk.sub(wk.numel_of(y), k), 1 + k % 2
    ),
    "step_by": lambda x, y, d, k: wk.slice_dynamic(x, d, k % 2, wk.END, wk.add(half(y, -1), 1)),
    "narrow": lambda x, y, d, k: wk.narrow_dynamic(
        x, d, half(x, d), wk.minimum(half(x, d), BOUNDS[k])
    ),
    "middle": lambda x, y, d, k: wk.select_dynamic(x, d, wk.sub(half(x, d), k % 2)),
    "chunk": lambda x, y, d, k: chunk(x, d, k),
    "split": lambda x, y, d, k: split(x, d, k),
}

SHAPES = {
    "transpose": lambda x, y, d, k: wk.transpose(x, d, k % 3 - 1),
    "unsqueeze": lambda x, y, d, k: wk.unsqueeze(x, d),
    "flatten": lambda x, y, d, k: wk.clone(wk.flatten(x, d, -1)),
    "reshape": lambda x, y, d, k: wk.clone(wk.reshape_dynamic(x, sizes(-1, size(x, d)))),
    "blocks": lambda x, y, d, k: blocks(x, [2, 3, 8][k % 3]),
    "shaped_like": lambda x, y, d, k: shaped_like(x, y),
    "expand": lambda x, y, d, k: wk.expand_dynamic(
        wk.unsqueeze(x, -1), sizes(wk.minimum(size(y, 0), k))
    ),
    "diagonal": lambda x, y, d, k: wk.diagonal(x, k - 2, -2, -1),
    "unfold": lambda x, y, d, k: wk.clone(wk.unfold(x, d, 1 + k % 3, 1 + k // 2)),
    "cat": lambda x, y, d, k: wk.cat([x, y], d),
    "stack": lambda x, y, d, k: wk.stack([x, y], d),
    "flip": lambda x, y, d, k: wk.flip(x, (d,)),
    "roll": lambda x, y, d, k: wk.roll(x, (BOUNDS[k],), (d,)),
    "roll_by": lambda x, y, d, k: wk.roll_dynamic(x, sizes(wk.sub(k, size(y, 0))), (d,)),
    "tril": lambda x, y, d, k: wk.tril(x, k - 2),
    "triu_by": lambda x, y, d, k: wk.triu_dynamic(x, wk.sub(size(y, -1), size(x, d))),
    "repeat": lambda x, y, d, k: wk.repeat_dynamic(
        x, sizes(*[1] * (wk.dim(x) - 1), wk.remainder(size(y, 0), 3))
    ),
    "interleave": lambda x, y, d, k: wk.repeat_interleave(x, wk.minimum(size(y, 0), 2), d),
    "gather": lambda x, y, d, k: wk.gather(x, d, places_in(x, d)),
    "scatter_add": lambda x, y, d, k: wk.div(
        wk.scatter_add(x, d, places_in(x, d), wk.tanh(x)), wk.add(size(x, d), 1)
    ),
    "detach": lambda x, y, d, k: wk.detach(x),
}

PADS = {
    "pad": lambda x, y, d, k: wk.pad(x, (k % 3, 1), value=k / 2),
    "pad_two": lambda x, y, d, k: wk.pad(x, (k - 2, 1, 2, -(k % 2))),
    "pad_to_multiple": lambda x, y, d, k: to_multiple(x, [2, 8, 32][k % 3]),
    "pad_by": lambda x, y, d, k: wk.pad_dynamic(x, sizes(wk.sub(half(y, 0), half(x, -1)), k % 2)),
    "pad_edges": along_last(lambda x, k: wk.pad(x, (1, k // 2), mode=PAD_MODES[k % 3])),
    "pad_edges_by": along_last(
        lambda x, k: wk.pad_dynamic(x, sizes(half(x, -1), k // 3), mode=PAD_MODES[k % 3])
    ),
}

POOLS = {
    "max_pool": along_last(
        lambda x, k: wk.max_pool1d(
            snapped(x), (2 + k % 2,), stride=(2,), padding=(k // 3,), ceil_mode=k % 3 == 0
        )
    ),
    "avg_pool": along_last(
        lambda x, k: wk.avg_pool1d(
            x, (2 + k % 2,), padding=(k // 3,), ceil_mode=k % 3 == 0, count_include_pad=k < 5
        )
    ),
    "adaptive_avg_pool": along_last(lambda x, k: wk.adaptive_avg_pool1d(x, (1 + k,))),
    "adaptive_max_pool": along_last(lambda x, k: wk.adaptive_max_pool1d(snapped(x), (1 + k,))),
    "conv": along_last(
        lambda x, k: wk.conv1d(
            wk.transpose(x, 0, 1),
            wk.full((1, 1, 3), 0.25),
            None,
            stride=(1 + k % 2,),
            padding=(k // 2,),
        )
    ),
    "scale": along_last(
        lambda x, k: wk.interpolate_dynamic(
            x, sizes(wk.add(half(x, -1), k)), mode=wk.INTERPOLATE_NEAREST
        )
    ),
    "resize": along_last(lambda x, k: wk.interpolate(x, size=(1 + 3 * k,))),
}

SIZE_ARITHMETIC = {
    "positions": lambda x, y, d, k: positions(x, d),
    "divide_by_size": lambda x, y, d, k: wk.div(x, wk.add(wk.minimum(size(y, 0), BOUNDS[k]), 1)),
    "add_remainder": lambda x, y, d, k: wk.add(
        x, wk.remainder(wk.sub(size(x, d), wk.mul(size(y, -1), k)), 3)
    ),
    "add_quotient": lambda x, y, d, k: wk.add(
        x, wk.clamp(wk.floor_divide(wk.sub(size(x, d), BOUNDS[k]), wk.add(size(y, 0), 1)), -3, 3)
    ),
    "ones": lambda x, y, d, k: wk.ones_dynamic(sizes(size(x, d), wk.minimum(size(y, 0), k))),
    "eye": lambda x, y, d, k: wk.eye_dynamic(wk.minimum(size(y, 0), 4), size(x, d)),
    "linspace": lambda x, y, d, k: wk.linspace_dynamic(-1.0, k / 2, size(x, d)),
}

WRITES_TO_COPIES = {
    "scale_tail": written(
        lambda x, d, k: wk.slice(x, d, -BOUNDS[k], wk.END, 1), lambda v, y: wk.mul_(v, average(y))
    ),
    "shift_every": written(
        lambda x, d, k: wk.slice(x, d, k % 2, BOUNDS[k], 2), lambda v, y: wk.add_(v, average(y))
    ),
    "fill_middle": written(
        lambda x, d, k: wk.select_dynamic(x, d, half(x, d)), lambda v, y: wk.fill_(v, 0.75)
    ),
    "copy_to_half": written(
        lambda x, d, k: split(x, d, k), lambda v, y: wk.copy_(v, shaped_like(y, v))
    ),
    "tanh_of_diagonal": written(
        lambda x, d, k: wk.diagonal(x, k - 2, 0, -1), lambda v, y: wk.tanh_(v)
    ),
}

# These may change any earlier value, which a branch or a loop's body may not.
WRITES = {
    "add_": lambda x, y, d, k: wk.add_(x, wk.tanh(y)),
    "mul_": lambda x, y, d, k: wk.mul_(x, 0.5),
    "tanh_": lambda x, y, d, k: wk.tanh_(x),
    "copy_": lambda x, y, d, k: wk.copy_(x, wk.clone(y)),
    "fill_": lambda x, y, d, k: wk.fill_(wk.slice(x, d, -BOUNDS[k], -1, 1), k),
    "masked_fill_": lambda x, y, d, k: wk.masked_fill_(x, mask(y, k), 0.25),
}

# The sizes of their results follow from the values.
MASKS = {
    "masked_select": lambda x, y, d, k: wk.masked_select(x, mask(x, k)),
    "nonzero": lambda x, y, d, k: floating(wk.remainder(wk.nonzero(mask(x, k)), 3)),
    "filter": lambda x, y, d, k: wk.index_select(x, d, chosen_places(x, d, k)),
    "index_by_mask": lambda x, y, d, k: wk.index(x, [mask(y, k)]),
    "put_by_mask": lambda x, y, d, k: wk.index_put(x, [mask(x, k)], average(y), k % 2 == 0),
    "unique": lambda x, y, d, k: wk.unique(coarse(x)).values,
    "unique_inverse": lambda x, y, d, k: floating(wk.unique(coarse(x)).inverse),
    "slice_by_count": lambda x, y, d, k: wk.slice_dynamic(
        x, d, 0, wk.sum(mask(y, k), (), False), 1
    ),
}

GUARDS = {
    "item_if_any": lambda x, y, d, k: if_longer(
        x, d, BOUNDS[k], lambda x: wk.select(x, d, BOUNDS[k]), lambda x: first_item(x, d)
    ),
    "window_if_long": lambda x, y, d, k: if_longer(
        x, d, BOUNDS[k], lambda x: wk.narrow(x, d, 1, BOUNDS[k]), wk.tanh
    ),
    "amax_if_any": lambda x, y, d, k: if_longer(
        x, d, 0, lambda x: wk.amax(snapped(x), (d,), True), lambda x: wk.sum(x, (d,), True)
    ),
}

# These read the sizes of `y` as plain integers.
READS = {
    "divide_by_numel": lambda x, y, d, k: wk.div(x, wk.numel(y) + 1.0),
    "add_square": lambda x, y, d, k: wk.add(x, wk.size(y, 0) ** 2 % 5),
    "plain_slice": lambda x, y, d, k: wk.slice(x, d, 0, (wk.size(y, -1) + k) // 2, 1),
    "plain_pad": lambda x, y, d, k: wk.pad(x, (0, -wk.size(y, 0) % 4)),
    "plain_roll": lambda x, y, d, k: wk.roll(x, (wk.size(y, 0) - k,), (d,)),
    "plain_ones": lambda x, y, d, k: wk.ones(wk.shape(y)),
    "plain_reshape": lambda x, y, d, k: wk.clone(wk.reshape(y, wk.shape(y)[::-1])),
}

# A plan can hold these.
PLAIN_KINDS = [ARITHMETIC, REDUCTIONS, SLICES, SHAPES, PADS, POOLS, SIZE_ARITHMETIC]
PLAIN_KINDS += [WRITES_TO_COPIES, WRITES]
