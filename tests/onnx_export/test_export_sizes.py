"""Sizes as values: a model that reads none is right at every size, with no range."""

import numpy as np
import pytest
from export_checks import assert_file_fails, axes, check, operators, randn
from python_models import module_of
from versus_onnxruntime import assert_same_results, open_session
from wick_api import WickError, from_numpy, wk

LENGTHS = [0, 1, 2, 7, 8, 9, 1023, 1024, 1025, 4097]


def causal_attention(x):
    batch, time = wk.size_of(x, 0), wk.size_of(x, 1)
    heads = wk.transpose(wk.reshape_dynamic(x, wk.sizes([batch, time, 2, 4])), 1, 2)
    scores = wk.matmul(heads, wk.transpose(heads, 2, 3))
    future = wk.triu(wk.ones_dynamic(wk.sizes([time, time]), dtype=wk.BOOL), 1)
    weights = wk.softmax(wk.masked_fill(scores, future, -np.inf), -1)
    joined = wk.transpose(wk.matmul(weights, heads), 1, 2)
    return wk.reshape_dynamic(joined, wk.sizes([wk.mul(batch, time), 8]))


@pytest.mark.parametrize("opset", [11, 13, 17, 23])
def test_attention_written_with_sizes(path, opset):
    others = [[(1, 11, 8)], [(5, 1, 8)], [(3, 70, 8)]]
    check(module_of(causal_attention), path, [(2, 6, 8)], others, inputs="x[b, t, _]", opset=opset)


def length(x):
    return wk.size_of(x, 1)


def padded_to_8(x):
    missing = wk.remainder(wk.neg(length(x)), 8)
    return wk.pad_dynamic(x, wk.sizes([0, 0, 0, missing]))


def in_blocks_of_8(x):
    padded = padded_to_8(x)
    shape = wk.sizes([wk.size_of(x, 0), wk.floor_divide(length(padded), 8), 8, 4])
    blocks = wk.cumsum(wk.reshape_dynamic(padded, shape), 2)
    return wk.slice_dynamic(wk.flatten(blocks, 1, 2), 1, 0, length(x), 1)


MODELS = {
    "window": lambda x: wk.sum(wk.ones_like(wk.slice(x, 1, -1024, wk.END, 1)), (1,), False),
    "padding": padded_to_8,
    "blocks": in_blocks_of_8,
    "share": lambda x: wk.narrow_dynamic(x, 1, 0, wk.to(wk.mul(length(x), 0.7), wk.INT64)),
    "scale": lambda x: wk.div(x, wk.sqrt(wk.add(length(x), 1))),
    "halves": lambda x: wk.roll_dynamic(x, wk.sizes([wk.floor_divide(length(x), 2)]), (1,)),
    "swapped": lambda x: wk.reshape_dynamic(x, wk.sizes([length(x), 4, wk.size_of(x, 0)])),
    "positions": lambda x: wk.add(x, wk.unsqueeze(wk.arange_dynamic(0, length(x), 1), 1)),
    "at_most_5": lambda x: wk.repeat_dynamic(x, wk.sizes([wk.minimum(length(x), 5), 1, 1])),
}


@pytest.mark.parametrize("opset", [11, 13, 17])
@pytest.mark.parametrize("name", MODELS)
def test_right_at_every_length(path, name, opset):
    others = [[(batch, n, 4)] for n in LENGTHS for batch in (0, 1, 3)]
    check(module_of(MODELS[name]), path, [(2, 16, 4)], others, inputs="x[b, t, 4]", opset=opset)


@pytest.mark.parametrize("name", MODELS)
def test_the_example_leaves_no_mark_on_the_file(tmp_path, name):
    files = set()
    for shape in (2, 16, 4), (1, 1, 4), (0, 2000, 4), (3, 0, 4):
        target = tmp_path / "model.onnx"
        wk.export_onnx(module_of(MODELS[name]), [randn(*shape)], target, inputs="x[b, t, 4]")
        files.add(target.read_bytes())
    assert len(files) == 1


def test_axes_keep_their_names_through_arithmetic(path):
    def forward(x):
        shorter = wk.slice(wk.pad(x, (0, 0, 3, 0)), 1, 3, wk.END, 1)
        table = wk.slice_dynamic(wk.ones((512, 4)), 0, 0, length(x), 1)
        halved = wk.reshape_dynamic(x, wk.sizes([-1, length(x), 2, 2]))
        return [in_blocks_of_8(x), shorter, wk.add(x, table), halved, wk.cat([x, x], 1)]

    proto = check(module_of(forward), path, [(2, 16, 4)], [[(1, 3, 4)]], inputs="x[b, t, 4]")
    wanted = [["b", "t", 4]] * 3 + [["b", "t", 2, 2], ["b", None, 4]]
    assert [axes(output) for output in proto.graph.output] == wanted


def test_a_dynamic_batch_needs_no_node_to_reshape(path):
    def forward(x):
        return wk.flatten(wk.reshape_dynamic(wk.neg(x), wk.sizes([wk.size_of(x, 0), 3, 2])), 0, 1)

    proto = check(module_of(forward), path, [(2, 6)], [[(0, 6)], [(5, 6)]], inputs="x[b, 6]")
    assert set(operators(proto)) == {"Neg", "Reshape"}


def test_the_fixed_items_of_a_shape_may_be_read(path):
    def forward(x):
        shape = wk.cat([wk.slice(wk.shape_tensor(x), 0, 0, 2, 1), wk.sizes([2, 2])], 0)
        y = wk.reshape_dynamic(x, shape)
        return wk.mul(y, float(wk.size(y, 3) + wk.item_int(wk.select(shape, 0, 2))))

    check(module_of(forward), path, [(2, 5, 4)], [[(3, 9, 4)]], inputs="x[b, t, 4]")


def test_a_gradient_is_summed_only_where_its_input_broadcasts(path):
    def forward(a, b):
        a, b = wk.requires_grad_(a, True), wk.requires_grad_(b, True)
        return wk.autograd_grad([wk.sum(wk.square(wk.mul(a, b)), (), False)], [a, b])

    others = [[(n, 3), (m, 3)] for n, m in [(1, 5), (5, 1), (1, 1), (0, 0), (1, 0), (0, 1)]]
    for example in [(4, 3), (4, 3)], [(1, 3), (4, 3)]:
        check(module_of(forward), path, example, others, inputs="a[n, 3], b[m, 3]")


def test_sizes_from_data_are_not_mistaken_for_each_other(path):
    def forward(x):
        positive = wk.masked_select(x, wk.gt(x, 0))
        return wk.cat([positive, wk.ones_like(wk.masked_select(x, wk.ge(x, 0)))], 0)

    model, with_zeros = module_of(forward), [from_numpy(np.float32([0, 1, 0, -1] * 4))]
    wk.export_onnx(model, [randn(16)], path)
    assert_same_results(open_session(path), with_zeros, wk.forward_multi(model, with_zeros))


def count_by_gradient(x):
    wk.set_grad_enabled(True)
    shift = wk.zeros((), requires_grad=True)
    total = wk.sum(wk.add(wk.masked_select(x, wk.gt(x, 0)), shift), (), False)
    return wk.autograd_grad([total], [shift])[0]


@pytest.mark.parametrize(
    "forward",
    [
        count_by_gradient,
        lambda x: wk.ones_like(wk.masked_select(x, wk.gt(x, 0))),
        lambda x: wk.mean(wk.masked_select(x, wk.gt(x, 0.5)), (), False),
        lambda x: wk.one_hot(wk.to(wk.mul(wk.abs(x), 3), wk.INT64), -1),
        lambda x: wk.narrow_dynamic(x, 0, wk.argmax(x, 0, False), 1),
    ],
)
def test_a_size_from_data_is_followed(path, forward):
    check(module_of(forward), path, [(32,)], [[(32,)]] * 4 + [[(1,)], [(2,)]] * 4, inputs="x[n]")


def test_axes_that_depend_on_each_other_need_no_further_example(path):
    model = module_of(lambda a, b: wk.mul(wk.cat([a, a, wk.ones((1,))], 0), b))
    check(model, path, [(3,), (7,)], [[(10,), (21,)]], inputs="a[n], b[m]")


def test_a_declared_multiple_is_used_and_checked(path):
    model = module_of(lambda x: wk.repeat_interleave(wk.slice(x, 0, 0, wk.END, 4), 4, 0))
    proto = check(model, path, [(8,)], [[(0,)], [(100,)]], inputs="x[n%4]")
    assert axes(proto.graph.output[0]) == ["n"]
    assert_file_fails(path, [(9,)], "check that n is a multiple of 4")


def test_a_file_fails_where_there_would_be_fewer_chunks(path):
    model = module_of(lambda x: wk.cat(wk.chunk(x, 3, 0)[::-1], 0))
    check(model, path, [(9,)], [[(n,)] for n in (0, 3, 5, 6, 7, 5000)], inputs="x[n]")
    for n in 1, 2, 4:
        assert_file_fails(path, [(n,)], "check that wk_chunk gives all its chunks")


def write_to_a_reshaped_transpose(x, uses_both):
    x = wk.clone(x)
    flat = wk.mul_(wk.reshape(wk.t(x), (-1,)), 2.0)
    return [flat, x] if uses_both else flat


@pytest.mark.parametrize("example", [(3, 4), (1, 4)])
def test_a_write_that_only_some_sizes_pass_on_is_refused_if_it_shows(path, example):
    hidden = module_of(lambda x: write_to_a_reshaped_transpose(x, False))
    check(hidden, path, [example], [[(1, 4)], [(5, 4)]], inputs="x[n, 4]")
    with pytest.raises(WickError, match="gives a view or a copy.*wk_clone"):
        shown = module_of(lambda x: write_to_a_reshaped_transpose(x, True))
        wk.export_onnx(shown, [randn(*example)], path, inputs="x[n, 4]")


@pytest.mark.parametrize("example", [(3, 4), (1, 4)])
def test_a_write_to_a_reshape_that_is_always_a_view_is_passed_on(path, example):
    def forward(x):
        y = wk.exp(x)
        wk.mul_(wk.slice(wk.reshape(y, (-1,)), 0, 0, wk.END, 3), 2.0)
        return y

    check(module_of(forward), path, [example], [[(1, 4)], [(5, 4)]], inputs="x[n, 4]")


@pytest.mark.parametrize(
    ("call", "status", "message"),
    [
        (lambda x: wk.reshape_dynamic(x, x), "DTYPE", "wk_reshape_dynamic: the shape is float32"),
        (lambda x: wk.zeros_dynamic(wk.size_of(x, 0)), "SHAPE", "must be a vector .* WK_SIZES"),
        (lambda x: wk.sizes([wk.sizes([1, 2])]), "SHAPE", r"WK_SIZES \[2\] must have one element"),
        (lambda x: wk.sizes([wk.div(wk.size_of(x, 0), 2)]), "DTYPE", "WK_SIZES is float64"),
        (lambda x: wk.narrow_dynamic(x, 0, 0, x), "DTYPE", "wk_narrow_dynamic: the length is"),
    ],
)
def test_a_bad_size_tensor_is_named(call, status, message):
    with pytest.raises(WickError, match=message) as error:
        call(randn(2))
    assert error.value.status == getattr(wk, f"ERROR_{status}")


@pytest.mark.parametrize("opset", [9, 10, 17])
def test_the_largest_step_takes_one_item(path, opset):
    model = module_of(lambda x: wk.slice(x, 0, 0, 2**63 - 1, 2**63 - 1))
    check(model, path, [(4,)], [[(n,)] for n in (0, 1, 2, 5)], inputs="x[n]", opset=opset)
