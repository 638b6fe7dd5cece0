"""Inputs on which exporters are known to go wrong, with the right answers written out.

Tracing's are in test_export.py, batch norm's in test_export_batch_norm.py, and those of the
recurrent layers in test_recurrent_onnx.py.
"""

import numpy as np
import pytest
from python_models import cond, module_of, while_loop, with_gradients
from versus_onnxruntime import (
    HIGHEST_RUNNABLE_OPSET,
    OPSETS,
    load_checked,
    open_session,
    run_session,
)
from wick_api import WickError, from_numpy, to_numpy, wk


def ramp(start, *shape):
    return np.arange(start, start + np.prod(shape), dtype="f4").reshape(shape)


def attention_with_a_hidden_row(x):
    mask = wk.tril(wk.ones((2, 2), dtype=wk.BOOL), -1)
    return wk.scaled_dot_product_attention(x, x, x, attn_mask=mask)


CEIL = {"ceil_mode": True}
CUBE = np.sin(ramp(0, 2, 3, 4))

# Each has a function, its input, and the result.
TRAPS = {
    "average pool whose last window passes the padding": (
        lambda x: wk.avg_pool2d(x, (3,), stride=(2,), padding=(1,), **CEIL),
        ramp(1, 1, 1, 4, 4),
        [[[[14 / 9, 30 / 9, 2], [57 / 9, 11, 6], [4.5, 7.5, 4]]]],
    ),
    "average pool with a partial window": (
        lambda x: wk.avg_pool1d(x, (2,), **CEIL),
        ramp(1, 1, 1, 5),
        [[[1.5, 3.5, 5]]],
    ),
    "max pool drops a window that starts in the padding": (
        lambda x: wk.max_pool2d(x, (3,), padding=(1,), **CEIL),
        ramp(-12, 1, 3, 2, 2),
        [[[[-9]], [[-5]], [[-1]]]],
    ),
    "adaptive windows of two sizes": (
        lambda x: wk.adaptive_avg_pool1d(x, (7,)),
        ramp(0, 1, 1, 12),
        [[[0.5, 2, 4, 5.5, 7, 9, 10.5]]],
    ),
    "bilinear resize to one pixel": (
        lambda x: wk.interpolate(x, size=(1,), mode=wk.INTERPOLATE_BILINEAR),
        ramp(0, 1, 1, 1, 10),
        [[[[4.5]]]],
    ),
    "nearest resize on the edge of an element": (
        lambda x: wk.interpolate(x, size=(64,)),
        ramp(0, 1, 1, 26),
        [[np.arange(64) * 26 // 64]],
    ),
    "softmax over a middle axis": (
        lambda x: wk.softmax(x, 1),
        CUBE,
        np.exp(CUBE) / np.exp(CUBE).sum(1, keepdims=True),
    ),
    "floor division of integers": (lambda x: wk.floor_divide(x, 3), np.int64([-5]), [-2]),
    "floor division of reals": (lambda x: wk.floor_divide(x, 3), np.float32([-5]), [-2]),
    "remainder": (lambda x: wk.remainder(x, 3), np.float32([-5.5]), [0.5]),
    "fmod": (lambda x: wk.fmod(x, 3), np.float32([-5.5]), [-2.5]),
    "mean over chosen axes": (lambda x: wk.mean(x, (0, 2), False), CUBE, CUBE.mean((0, 2))),
    "attention with a row fully masked": (
        attention_with_a_hidden_row,
        ramp(1, 1, 1, 2, 2),
        [[[[0, 0], [1, 2]]]],
    ),
    "relu of int64": (wk.relu, np.int64([-3, 2**40 + 1]), [0, 2**40 + 1]),
    "where of bools": (lambda x: wk.where(x, wk.logical_not(x), x), np.bool_([0, 1]), [0, 0]),
}


@pytest.mark.parametrize("name", TRAPS)
def test_the_answer_is_right_at_every_opset(tmp_path, name):
    function, array, expected = TRAPS[name]
    model, x, path = module_of(function), from_numpy(array), tmp_path / "m.onnx"
    results = {"eager": to_numpy(wk.forward(model, x))}
    for opset in OPSETS:
        try:
            wk.export_onnx(model, [x], path, opset=opset)
        except WickError as error:
            assert opset < 11 and "the lowest opset that works" in str(error)
            continue
        declared = load_checked(path).graph.output[0].type.tensor_type.shape.dim
        assert tuple(dim.dim_value for dim in declared) == np.shape(expected)
        if opset <= HIGHEST_RUNNABLE_OPSET:
            results[f"opset {opset}"] = run_session(open_session(path), [x])[0]
    for what, actual in results.items():
        assert actual.shape == np.shape(expected), what
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5, err_msg=what)


def stale_view_in_a_branch(x):
    copy = wk.clone(x)
    tail = wk.slice(copy, 0, 1, wk.END, 1)
    wk.add_(copy, 1.0)
    chosen = cond(wk.gt(wk.size_of(x, 0), 2), wk.neg, wk.square, [tail])[0]
    return wk.add(chosen, tail)


def largest_if_any(x):
    return cond(wk.gt(wk.size_of(x, 0), 0), wk.max, lambda x: wk.sum(x, (), False), [x])[0]


def written_gradient(x):
    def total(leaf):
        return cond(wk.gt(wk.size_of(x, 0), 1), lambda x: wk.sum(x, (), False), wk.max, [leaf])

    grad = with_gradients(total, [x])[-1]
    wk.zero_(wk.select(grad, 0, 0))
    return grad


def gradient_of_dropping_the_first(x):
    """Its loop takes one trip, unless `x` has no first item."""

    def trip(count, y):
        return [wk.add(count, 1), wk.sub(y, wk.select(y, 0, 0))]

    def loop(leaf):
        trips, count = wk.minimum(wk.size_of(x, 0), 1), wk.zeros((), dtype=wk.INT64)
        return while_loop(lambda count, _: wk.lt(count, trips), trip, [count, leaf])[1:]

    return with_gradients(loop, [x])[-1]


def constants_in_a_branch(x):
    """They have no values where the example does not take it, but decide sizes and a branch."""

    def branch(y):
        ones = wk.ones_like(wk.neg(y), dtype=wk.INT64)
        count = wk.size_of(wk.nonzero(wk.sub(ones, 1)), 0)
        places = wk.arange_dynamic(count, wk.sum(ones, (), False), 1)
        return cond(wk.all(ones, (), False), wk.neg, wk.abs, [wk.mul(wk.max(y), places)])

    return cond(wk.gt(wk.size_of(x, 0), 2), branch, wk.neg, [wk.expand(wk.max(x), (2,))])[0]


# Each has a function of x[n], the example's size, and the results for 1, 2 ... n by n.
SIZE_TRAPS = {
    "expanding to a fixed size of 0": (
        lambda x: wk.sum(wk.expand(wk.unsqueeze(x, 1), (-1, 0)), (1,), False),
        1,
        {2: [0, 0]},
    ),
    "reshaping to a fixed size of 0 beside a computed one": (
        lambda x: wk.reshape_dynamic(
            wk.slice(x, 0, 0, 0, 1), wk.sizes([0, wk.add(wk.size_of(x, 0), 1)])
        ),
        1,
        {2: np.zeros((0, 3))},
    ),
    "adding an empty constant": (
        lambda x: wk.add(wk.unsqueeze(x, 1), wk.zeros((0,))),
        1,
        {2: np.zeros((2, 0))},
    ),
    "the gradient of a loop that takes no trip": (
        gradient_of_dropping_the_first,
        2,
        {0: [], 3: [-3, 1, 2]},
    ),
    "constants in a branch": (constants_in_a_branch, 1, {2: [-2, -2], 3: [0, -3]}),
    "a branch that gives nothing": (
        lambda x: cond(wk.gt(wk.size_of(x, 0), 2), lambda x: wk.neg(wk.zeros((0,))), wk.neg, [x])[
            0
        ],
        1,
        {2: [-1, -2], 3: []},
    ),
    "a stale view in a branch, and after it": (stale_view_in_a_branch, 3, {2: [12], 4: [0, 0, 0]}),
    "a maximum that an empty example does not reach": (largest_if_any, 0, {0: 0, 3: 3}),
    "a write to a gradient that repeats one value": (written_gradient, 2, {3: [0, 6, 6]}),
    "circular padding of an empty batch": (
        lambda x: wk.pad(wk.stack([wk.unsqueeze(x, 1)] * 2, 2), (1, 0), mode=wk.PAD_CIRCULAR),
        1,
        {0: np.zeros((0, 1, 3)), 1: [[[1, 1, 1]]]},
    ),
}


@pytest.mark.parametrize("opset", [11, 13, 19])
@pytest.mark.parametrize("name", SIZE_TRAPS)
def test_the_answer_is_right_at_other_sizes(tmp_path, name, opset):
    function, example, results = SIZE_TRAPS[name]
    model, path = module_of(function), tmp_path / "m.onnx"
    wk.export_onnx(model, [from_numpy(ramp(1, example))], path, opset=opset, inputs="x[n]")
    load_checked(path)
    sessions = [open_session(path, optimized) for optimized in (False, True)]
    for n, expected in results.items():
        x = from_numpy(ramp(1, n))
        for actual in to_numpy(wk.forward(model, x)), *(run_session(s, [x])[0] for s in sessions):
            np.testing.assert_allclose(actual, np.float32(expected), atol=1e-5, strict=True)


def test_an_empty_output_may_be_given_twice(tmp_path):
    layer, path = wk.nn_linear(2, 2), tmp_path / "m.onnx"
    nothing = wk.zeros((0, 6))
    wk.register_parameter(layer, "nothing", None, nothing)
    x = wk.ones((2,))
    wk.export_onnx(module_of(lambda x: [x, *[wk.sigmoid(nothing)] * 2], layer=layer), [x], path)
    outputs = run_session(open_session(path, optimized=True), [x])
    assert [y.shape for y in outputs] == [(2,), (0, 6), (0, 6)]


def add_ones_if_large(x):
    """With two items, the branch that small values do not take fails."""
    scaled = wk.div(x, wk.size(x, 0))
    return cond(wk.gt(wk.max(x), 99.0), lambda y: wk.add(y, wk.ones((3,))), wk.neg, [scaled])


def largest_above_two(x):
    """The example's first two items leave nothing to choose from."""
    return wk.div(wk.max(wk.masked_select(x, wk.gt(x, 2.0))), wk.size(x, 0))


@pytest.mark.parametrize("function", [add_ones_if_large, largest_above_two])
def test_a_size_that_fails_for_some_values_alone_is_not_shut_out(tmp_path, function):
    with pytest.raises(WickError, match="is not reached|made-up values"):
        wk.export_onnx(
            module_of(function), [from_numpy(ramp(1, 3))], tmp_path / "m.onnx", inputs="x[n=2..3]"
        )


@pytest.mark.parametrize(
    ("name", "dtype", "scale"),
    [
        *(("std", "f4", scale) for scale in (0, 1e-30, 1e20, 1e36)),
        ("std", "f8", 1e200),
        ("var", "f4", 1e19),
    ],
)
def test_a_deviation_keeps_its_range(tmp_path, name, dtype, scale):
    rows = np.sin(np.arange(200)).reshape(2, 100) * [[1], [1e-3]]
    x = from_numpy((rows * scale).astype(dtype))
    expected = rows.std(1) * scale if name == "std" else rows.var(1) * scale**2
    model = module_of(lambda x: getattr(wk, name)(x, (1,), 0, False))
    wk.export_onnx(model, [x], tmp_path / "m.onnx")
    (actual,) = run_session(open_session(tmp_path / "m.onnx"), [x])
    np.testing.assert_allclose(actual, expected, rtol=1e-5)
