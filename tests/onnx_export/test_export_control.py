"""wk_cond, wk_while and wk_scan as If, Loop and Scan, against their eager results."""

import numpy as np
import pytest
from export_checks import assert_file_fails, axes, check, operators, randn
from python_models import cond, custom_op_of, module_of, scan, while_loop, with_gradients
from wick_api import WickError, to_numpy, wk

SHAPES = [[(n, 3)] for n in (1, 2, 3, 5, 9, 40)] * 2
WITH_EMPTY = [*SHAPES, [(0, 3)]]


def total(x):
    return wk.sum(x, (), False)


def count(value=0):
    return wk.full((), value, dtype=wk.INT64)


def weight():
    return wk.full((3,), 0.7)


def branch_on_values(x, w):
    return cond(wk.gt(total(x), 0), lambda y: wk.mul(wk.tanh(y), w), wk.square, [x])


def branch_on_a_size(x, w):
    def first_four(y):
        return wk.mul(wk.narrow(y, 0, 0, 4), w)

    return cond(wk.ge(wk.size_of(x, 0), 4), first_four, lambda y: wk.exp(wk.cat([y, y], 0)), [x])


def halve_until_small(x, w):
    def goes_on(y, trips):
        return wk.gt(total(wk.square(y)), 1.0)

    return while_loop(goes_on, lambda y, trips: [wk.mul(y, w), wk.add(trips, 1)], [x, count()])


def walk_the_rows(x, w):
    def step(i, state):
        row = wk.select_dynamic(x, 0, i)
        return [wk.add(i, 1), wk.tanh(wk.add(wk.mul(state, w), row))]

    return while_loop(lambda i, _: wk.lt(i, wk.size_of(x, 0)), step, [count(), wk.ones((3,))])[1:]


def recurrence(x, w, **options):
    def step(state, row):
        state = wk.tanh(wk.add(wk.mul(state, w), row))
        return [state, wk.mul(state, row)]

    return scan(step, [wk.mul(w, 2.0)], [x], **options)


def scan_the_columns(x, w):
    def step(state, column):
        return [wk.add(wk.sin(state), column), wk.mul(state, wk.select(w, 0, 0))]

    return scan(step, [wk.select(x, 1, 0)], [x], dim=1)


def nested(x, w):
    def step(state, row):
        (mixed,) = branch_on_values(wk.add(state, row), w)
        return [halve_until_small(mixed, w)[0], mixed]

    return scan(step, [wk.zeros((3,))], [x])


MODELS = {
    "branch_on_values": (branch_on_values, "If"),
    "branch_on_a_size": (branch_on_a_size, "If"),
    "halve_until_small": (halve_until_small, "Loop"),
    "walk_the_rows": (walk_the_rows, "Loop"),
    "recurrence": (recurrence, "Scan"),
    "backwards": (lambda x, w: recurrence(x, w, reverse=True), "Scan"),
    "columns": (scan_the_columns, "Scan"),
    "no_state": (lambda x, w: scan(lambda row: wk.mul(row, w), [], [x]), "Scan"),
    "nested": (nested, "Scan"),
}


@pytest.mark.parametrize("opset", [11, 13, 17, 23])
@pytest.mark.parametrize("example", [(2, 3), (6, 3), (0, 3)])
@pytest.mark.parametrize("name", MODELS)
def test_right_whichever_way_the_example_went(path, name, example, opset):
    forward, operator = MODELS[name]
    model = module_of(lambda x: forward(x, weight()))
    proto = check(model, path, [example], WITH_EMPTY, inputs="x[n, 3]", opset=opset)
    assert operator in operators(proto)


@pytest.mark.parametrize(
    ("name", "opset"), [("branch_on_values", 7), ("halve_until_small", 7), ("recurrence", 8)]
)
def test_from_the_lowest_opset_that_has_the_operator(path, name, opset):
    forward, operator = MODELS[name]
    model = module_of(lambda x: forward(x, weight()))
    assert operator in operators(check(model, path, [(4, 3)], [[(4, 3)]] * 6, opset=opset))


def gradients_of(forward, order=1):
    def gradients(x):
        leaves = [wk.requires_grad_(x, True), wk.requires_grad_(weight(), True)]
        results = [y for y in forward(*leaves) if wk.requires_grad(y)]
        for left in reversed(range(order)):
            loss = total(wk.stack([total(wk.sin(y)) for y in results], 0))
            found = wk.autograd_grad([loss], leaves, allow_unused=True, create_graph=left > 0)
            results = [g or wk.zeros_like(leaf) for g, leaf in zip(found, leaves, strict=True)]
        return results

    return gradients


@pytest.mark.parametrize("example", [(2, 3), (6, 3)])
@pytest.mark.parametrize("name", MODELS)
def test_gradients_are_exported(path, name, example):
    check(module_of(gradients_of(MODELS[name][0])), path, [example], SHAPES, inputs="x[n, 3]")


@pytest.mark.parametrize("name", ["branch_on_values", "walk_the_rows", "recurrence"])
def test_second_gradients_are_exported(path, name):
    check(module_of(gradients_of(MODELS[name][0], 2)), path, [(4, 3)], SHAPES[:4], inputs="x[n, 3]")


def test_sizes_that_both_ways_keep_stay_named(path):
    def forward(x):
        w = weight()
        return [*branch_on_values(x, w), halve_until_small(x, w)[0], recurrence(x, w)[1]]

    proto = check(module_of(forward), path, [(4, 3)], inputs="x[n, 3]")
    assert [axes(output) for output in proto.graph.output] == [["n", 3]] * 3


def growing(x, **options):
    def step(rows):
        return wk.cat([rows, wk.mean(rows, (0,), True)], 0)

    return while_loop(lambda rows: wk.lt(wk.size_of(rows, 0), 7), step, [x], **options)


@pytest.mark.parametrize("signature", ["x[n, 3]", "x[2, 3]"])
def test_a_state_may_grow(path, signature):
    others = SHAPES if "n" in signature else []
    proto = check(module_of(growing), path, [(2, 3)], others, inputs=signature)
    assert axes(proto.graph.output[0]) == [None, 3]


def test_a_loop_past_its_limit_fails_in_the_file_too(path):
    model = module_of(lambda x: growing(x, max_trips=3))
    check(model, path, [(5, 3)], [[(4, 3)], [(9, 3)]], inputs="x[n, 3]")
    assert_file_fails(path, [(3, 3)], "wk_while ends within max_trips")
    with pytest.raises(WickError, match="wk_while.*after 3 trips.*max_trips"):
        wk.forward(model, randn(3, 3))


def test_a_branch_that_is_not_taken_does_not_compute_on_the_example(path):
    table = randn(4, 3)

    def forward(x):
        index = wk.to(wk.mul(wk.abs(wk.select(x, 0, 0)), 4), wk.INT64)
        fits = wk.lt(wk.max(index), 4)
        return cond(fits, lambda i: wk.index_select(table, 0, i), lambda i: wk.neg(x), [index])

    model = module_of(forward)
    wk.export_onnx(model, [wk.full((2, 3), 9.0)], path)
    check(model, path, [(2, 3)], [[(2, 3)]] * 30)


def test_a_size_read_in_a_body_is_checked_in_its_range(path):
    def forward(x):
        return scan(lambda row: wk.mul(row, float(wk.size(x, 0) % 4)), [], [x])

    check(module_of(forward), path, [(2, 3)], SHAPES, inputs="x[n=1..40, 3]")
    assert_file_fails(path, [(41, 3)], "n is from 1 to 40")


def test_a_survey_of_ranges_follows_the_sizes_that_control_flow_gives(path):
    def forward(x):
        is_odd = wk.eq(wk.remainder(wk.size_of(x, 0), 2), 1)
        (even,) = cond(is_odd, lambda y: wk.pad(y, (0, 0, 0, 1)), wk.clone, [x])
        grown = wk.narrow(growing(x)[0], 0, 0, 7)
        return [wk.reshape(even, (-1, 6)), wk.mul(grown, float(wk.size(x, 0) ** 2))]

    check(module_of(forward), path, [(2, 3)], SHAPES, inputs="x[n=1..40, 3]")


def test_a_condition_that_nothing_decides_leaves_no_node(path):
    model = module_of(lambda x: branch_on_a_size(x, weight()))
    assert "If" not in operators(check(model, path, [(5, 3)]))


@pytest.mark.parametrize("function", [recurrence, branch_on_values])
def test_a_plan_follows_control_flow(function):
    model = module_of(lambda x: function(x, weight()))
    plan = wk.plan_module(model, [randn(5, 3)])
    for x in [wk.abs(randn(5, 3)), wk.neg(wk.abs(randn(5, 3)))]:
        for got, wanted in zip(
            wk.plan_forward(plan, [x]), wk.forward_multi(model, [x]), strict=True
        ):
            np.testing.assert_allclose(to_numpy(got), to_numpy(wanted), rtol=1e-4, atol=1e-6)


def positive(x):
    return wk.gt(total(x), 0)


def through_a_custom_op(x, w):
    op = custom_op_of("twice", lambda y: wk.mul(y, 2.0))
    return cond(positive(x), lambda y: wk.neg(wk.custom_op_call(op, [y])[0]), wk.exp, [x])


REFUSALS = {
    "result 0 of wk_cond is float64.*but float32": lambda x: cond(
        positive(x), wk.neg, lambda y: wk.to(y, wk.FLOAT64), [x]
    ),
    r"result 0 of wk_cond is float32\[\], but": lambda x: cond(positive(x), wk.neg, total, [x]),
    "branches of wk_cond give 1 and 2": lambda x: cond(positive(x), wk.neg, lambda y: [y, y], [x]),
    "writes to a tensor .* that it did not make": lambda x: cond(positive(x), wk.neg_, wk.exp, [x]),
    "depends on the inputs' values.*wk_size_of": lambda x: while_loop(
        positive, lambda y: wk.slice(wk.div(y, float(wk.size(y, 0))), 0, 1, wk.END, 1), [x]
    ),
    "branch that is not reached fails": lambda x: cond(
        wk.lt(total(x), 1e9), wk.neg, lambda y: wk.add(y, wk.ones((7, 3))), [x]
    ),
    "its state 0 may change its sizes": gradients_of(lambda x, w: growing(x)),
    "has a custom op": gradients_of(through_a_custom_op),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_a_graph_cannot_hold_is_refused(path, message):
    with pytest.raises(WickError, match=message):
        wk.export_onnx(module_of(REFUSALS[message]), [wk.ones((2, 3))], path)


@pytest.mark.parametrize("opset", [11, 17])
def test_a_callback_may_take_a_gradient(path, opset):
    def slope(row):
        return with_gradients(lambda y: [wk.sin(y)], [row])[1:]

    model = module_of(lambda x: scan(slope, [], [x]))
    check(model, path, [(4, 3)], WITH_EMPTY, inputs="x[n, 3]", opset=opset)


def test_branches_for_different_sizes_may_state_them(path):
    def times_ones(width, is_stated):
        def branch(x):
            return wk.matmul(wk.narrow(x, 1, 0, width) if is_stated else x, wk.ones((width, 3)))

        return branch

    def model(is_stated):
        branches = times_ones(4, is_stated), times_ones(5, is_stated)
        return module_of(lambda x: cond(wk.eq(wk.size_of(x, 1), 4), *branches, [x]))

    with pytest.raises(WickError, match="state its input's sizes with wk_narrow"):
        check(model(False), path, [(2, 4)], inputs="x[2, n]")
    check(model(True), path, [(2, 4)], [[(2, 5)]], inputs="x[2, n]")
