"""Imported models on a device, against the conformance data of onnx."""

import re

import numpy as np
import pytest
from conformance import PASSING_CASES, cases_of, read_tensors
from onnx_models import assert_close, load, parse, randn, run
from wick_api import from_numpy, to_numpy, wk

CASES = PASSING_CASES + cases_of("pytorch-converted") + cases_of("pytorch-operator")
SOME_SLOW = [
    pytest.param(c, marks=[pytest.mark.slow] if i % 3 else []) for i, c in enumerate(CASES)
]


def run_on(device, module, *arrays):
    wk.module_to_device(module, device)
    inputs = [from_numpy(x, device=device) for x in arrays]
    return [to_numpy(y) for y in wk.forward_multi(module, inputs)]


@pytest.mark.parametrize("case", SOME_SLOW, ids=lambda case: case.name)
def test_conformance(device, case):
    wk.device_allow_fallback(device, True)
    module = wk.import_onnx(case / "model.onnx")
    for data in sorted(case.glob("test_data_set_*")):
        outputs = run_on(device, module, *read_tensors(data, "input"))
        for actual, expected in zip(outputs, read_tensors(data, "output"), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
            else:
                np.testing.assert_array_equal(actual, expected)


def test_shapes_and_settings_stay_on_the_host_so_nothing_waits(device):
    proto = parse(
        """(float[n, 2, 4, 4] x) => (float[n, m] y) {
            scaled = Mul(x, factors)
            larger = Resize<mode="nearest">(scaled, , scales)
            padded = Pad(larger, pads, fill)
            clipped = Clip(padded, fill, limit)
            shape = Shape(clipped)
            batch = Slice(shape, zero, one)
            flat_shape = Concat<axis=0>(batch, rest)
            flat = Reshape(clipped, flat_shape)
            product = MatMul(flat, weight)
            y = Softmax(product)
        }""",
        factors=randn(2, 1, 1),
        scales=np.array([1, 1, 2, 2], "f4"),
        pads=np.array([0, 0, 1, 1, 0, 0, 1, 1]),
        fill=np.array(-0.5, "f4"),
        limit=np.array(1, "f4"),
        zero=np.array([0]),
        one=np.array([1]),
        rest=np.array([-1]),
        weight=randn(200, 3),
    )
    x = randn(3, 2, 4, 4)
    module = load(proto)
    wk.module_to_device(module, device)
    waits = wk.device_usage_of(device).waits
    y = wk.forward(module, from_numpy(x, device=device))
    wk.backward(wk.sum(wk.square(y), (), False))
    assert wk.device_usage_of(device).waits == waits
    assert_close([to_numpy(y)], run(load(proto), x))


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if re.search("qlinear|integer|quantize|resize|pool", case.name)],
    ids=lambda case: case.name,
)
def test_levels_and_windows_need_no_fallback(device, case):
    module = wk.import_onnx(case / "model.onnx")
    run_on(device, module, *read_tensors(case / "test_data_set_0", "input"))


def test_made_up_inputs_are_where_the_model_is(device):
    text = "(float[n, 4] x) => (float[n, 3] y) { p = MatMul(x, w) y = HardSwish(p) }"
    module = load(parse(text, w=randn(4, 3)))
    wk.module_to_device(module, device)
    for inputs in wk.onnx_example_inputs(module, 2), wk.onnx_working_inputs(module, 2):
        assert wk.device_of(wk.forward_multi(module, inputs)[0]) == device


def test_a_loader_takes_its_rows_where_they_are(device):
    rows = np.arange(10, dtype="f4").reshape(5, 2)
    loader = wk.loader_from_tensors(
        [from_numpy(rows, device=device), from_numpy(rows)], 3, shuffle=True
    )
    there, here = wk.loader_next(loader)
    assert (wk.device_of(there), wk.device_of(here)) == (device, wk.CPU)
    np.testing.assert_array_equal(to_numpy(there), to_numpy(here))
