"""Sizes read as plain integers: tried at every size of their ranges, or refused."""

import math

import numpy as np
import pytest
from export_checks import assert_file_fails, axes, check, operators, randn
from python_models import module_of
from wick_api import WickError, from_numpy, wk

NUMBERS = {
    "size": (lambda n, m: n, False),
    "affine": (lambda n, m: 3 * n - 7 * m - 2, False),
    "product": (lambda n, m: 2 * n * m + 1, False),
    "quotient": (lambda n, m: (n + 5) // 8, True),
    "root": (lambda n, m: 2 / m**0.5, True),
    "smaller": (min, True),
    "one_size": (lambda n, m: 2 if (n, m) == (17, 23) else 1, True),
}


@pytest.mark.parametrize("name", NUMBERS)
def test_a_number_becomes_a_formula_or_else_a_table(path, name):
    number, needs_table = NUMBERS[name]
    model = module_of(lambda x: wk.mul(x, float(number(*wk.shape(x)))))
    others = [[(n, 40 - n)] for n in range(10, 31)]
    proto = check(model, path, [(4, 3)], others, inputs="x[n=1..30, m=1..30]")
    assert any(math.prod(table.dims) == 900 for table in proto.graph.initializer) == needs_table


def time(x):
    return wk.size(x, 1)


def heads_then_mean(x):
    heads = wk.reshape(x, (-1, time(x), 2, 2))
    return wk.var(wk.flatten(heads, 0, 1), (0,), 0, False)


MODELS = {
    "share": lambda x: wk.narrow(x, 1, 0, int(time(x) * 0.7)),
    "last": lambda x: wk.narrow(x, 1, time(x) - 1, 1),
    "from_the_end": lambda x: wk.slice(x, 1, 20 - time(x), wk.END, 1),
    "padding": lambda x: wk.pad(x, (0, 0, 0, -time(x) % 16)),
    "positions": lambda x: wk.add(x, wk.unsqueeze(wk.arange(time(x), 2 * time(x), 1), 1)),
    "mask": lambda x: wk.matmul(wk.tril(wk.ones((time(x), time(x))), 0), x),
    "filled": lambda x: wk.full_like(x, math.log(time(x))),
    "host_vector": lambda x: wk.mul(x, from_numpy(np.float32([1, 2, 3, 4]) ** (1 / time(x)))),
    "mixed": lambda x: wk.zeros_dynamic(wk.sizes([wk.add(wk.size_of(x, 0), time(x))])),
    "pieces": lambda x: wk.mul(x, float(len(wk.split(x, 15, 1)))),
    "item": lambda x: wk.mul(x, wk.item(wk.sqrt(wk.size_of(x, 1)))),
    "heads": heads_then_mean,
    "nonzero": lambda x: wk.mul(wk.masked_select(x, wk.gt(x, 0)), float(time(x) % 3)),
}


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("name", MODELS)
def test_right_inside_the_range_and_failing_outside(path, name, opset):
    others = [[(1 + n % 3, n, 4)] for n in range(1, 71)]
    signature = "x[batch, time=1..70, 4]"
    check(module_of(MODELS[name]), path, [(2, 16, 4)], others, inputs=signature, opset=opset)
    for n in 0, 71, 5000:
        assert_file_fails(path, [(2, n, 4)], "")


@pytest.mark.parametrize("outside", [0, 15, 513, 4096])
def test_the_check_names_the_range_at_both_ends(path, outside):
    model = module_of(lambda x: wk.reshape(wk.neg(x), (time(x), -1)))
    check(model, path, [(2, 16)], [[(3, 512)]], inputs="x[b, time=16..512]")
    assert_file_fails(path, [(2, outside)], "check that time is from 16 to 512")


def test_a_size_that_is_passed_on_keeps_its_name(path):
    model = module_of(lambda x: wk.reshape(x, (-1, time(x), 2, 2)))
    proto = check(model, path, [(2, 16, 4)], [[(5, 1, 4)]], inputs="x[batch, time=1..99, 4]")
    assert axes(proto.graph.output[0]) == ["batch", "time", 2, 2]


def test_a_range_that_nothing_reads_costs_and_limits_nothing(path):
    proto = check(module_of(wk.neg), path, [(4,)], [[(999,)]], inputs="x[n=2..8]")
    assert operators(proto) == ["Neg"]


def test_a_file_fails_at_the_sizes_that_its_model_rejects(path):
    model = module_of(lambda x: wk.cumsum(wk.reshape(x, (wk.size(x, 0) // 4, 4)), 1))
    check(model, path, [(8,)], [[(4,)], [(40,)]], inputs="x[n=4..40]")
    assert_file_fails(path, [(9,)], "")
    check(model, path, [(8,)], [[(4,)], [(40000,)]], inputs="x[n=4..40000%4]")


def test_another_axis_may_have_to_grow_along(path):
    def forward(step, past, mask):
        return wk.div(wk.mul(wk.cat([past, step], 1), mask), float(wk.size(past, 1) + 1))

    inputs = "step[batch, 1], past[batch, n=0..50], mask[batch, total]"
    others = [[(3, 1), (3, 50), (3, 51)], [(1, 1), (1, 0), (1, 1)]]
    check(module_of(forward), path, [(2, 1), (2, 5), (2, 6)], others, inputs=inputs)


def test_a_range_leaves_out_a_branch_or_finds_it(path):
    model = module_of(lambda x: wk.neg(x) if wk.size(x, 0) == 777 else wk.exp(x))
    check(model, path, [(4,)], [[(776,)]], inputs="x[n=1..776]")
    with pytest.raises(WickError, match="runs other ops at n=777: neg there.*has exp.*wk_cond"):
        wk.export_onnx(model, [randn(4)], path, inputs="x[n=1..2000]")


def test_an_axis_that_is_read_only_at_some_sizes_is_found(path):
    model = module_of(lambda x: wk.mul(x, float(wk.size(x, 1) if wk.size(x, 0) == 7 else 1)))
    check(model, path, [(2, 3)], [[(7, 3)], [(7, 9)]], inputs="x[n=1..9, m=1..9]")
    with pytest.raises(WickError, match='axis "m"'):
        wk.export_onnx(model, [randn(2, 3)], path, inputs="x[n=1..9, m]")


READS = {
    r"write wk_size_of\(x, -2\) for wk_size\(x, -2\)": lambda x: wk.size(x, -2),
    "wk_numel_of": wk.numel,
    "wk_shape_tensor": wk.shape,
    "wk_chunk": lambda x: wk.split(x, 100, 1),
    "wk_scan": lambda x: wk.unbind(x, 1),
    "wk_select": lambda x: wk.squeeze(x, ()),
    "leave it a tensor": lambda x: wk.item(wk.size_of(x, 1)),
    "declare a range": wk.strides,
}


@pytest.mark.parametrize("allow_host_reads", [False, True])
@pytest.mark.parametrize("cure", READS)
def test_a_read_with_no_range_is_refused_with_its_place_and_cure(path, cure, allow_host_reads):
    inner = module_of(lambda x: (READS[cure](x), wk.neg(x))[1])
    model = module_of(lambda x: wk.forward(inner, x), encoder=inner)
    with pytest.raises(WickError, match=f'in "encoder".*axis "time".*{cure}') as error:
        options = {"inputs": "x[2, time, 4]", "allow_host_reads": allow_host_reads}
        wk.export_onnx(model, [randn(2, 16, 4)], path, **options)
    assert error.value.status == wk.ERROR_TRACE
    counts_ops = cure in ("wk_chunk", "wk_scan")
    assert ('"time=1..512"' in str(error.value)) != counts_ops


def test_a_size_from_data_is_never_frozen(path):
    model = module_of(lambda x: wk.mul(x, wk.size(wk.nonzero(x), 0)))
    with pytest.raises(WickError, match="depends on the inputs' values.*wk_size_of") as error:
        wk.export_onnx(model, [randn(4)], path, allow_host_reads=True)
    assert "range" not in str(error.value)


def test_ranges_too_large_to_check_are_refused_at_once(path):
    calls = []
    model = module_of(lambda x: (calls.append(1), wk.mul(x, float(wk.numel(x))))[1])
    with pytest.raises(WickError, match='"h" and "w".*262144 combinations.*narrow the ranges'):
        wk.export_onnx(model, [randn(4, 4)], path, inputs="x[h=1..512, w=1..512]")
    assert len(calls) == 1


def test_asking_whether_a_view_is_contiguous_reads_its_sizes(path):
    def signed(view):
        return module_of(lambda x: wk.mul(x, 1 if wk.is_contiguous(view(x)) else -1))

    with pytest.raises(WickError, match="call wk_contiguous without asking"):
        check(signed(wk.t), path, [(3, 2)], inputs="x[n, 2]")
    check(signed(wk.t), path, [(3, 2)], [[(1, 2)], [(4, 2)]], inputs="x[n=1..4, 2]")
    check(signed(wk.neg), path, [(3, 2)], [[(1, 2)], [(40, 2)]], inputs="x[n, 2]")


def test_made_up_values_are_doubted_in_a_model_that_stores_tensors(path):
    def largest_positive(x):
        wk.drop(wk.keep(wk.ones((1,))))
        return wk.div(wk.max(wk.masked_select(x, wk.gt(x, 0))), wk.size(x, 0))

    example = wk.sub(wk.arange(0, 4, 1, dtype=wk.FLOAT32), 2.5)
    with pytest.raises(WickError, match="fails on made-up values"):
        wk.export_onnx(module_of(largest_positive), [example], path, inputs="x[n=1..16]")
