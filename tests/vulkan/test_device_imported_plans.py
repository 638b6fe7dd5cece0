"""Plans and exports of imported models on a device, against the conformance data of onnx."""

import numpy as np
import pytest
from conformance import PASSING_CASES, read_tensors
from python_models import module_of
from wick_api import WickError, from_numpy, to_numpy, wk


def bound_on(device, case):
    """A module of the case's floating inputs, and those. Integers are often sizes."""
    imported = wk.import_onnx(case / "model.onnx")
    wk.module_to_device(imported, device)
    arrays = read_tensors(case / "test_data_set_0", "input")
    inputs = [from_numpy(x, device=device) for x in arrays]
    places = [i for i, x in enumerate(arrays) if x.dtype.kind == "f"]

    def forward(*variables):
        given = dict(zip(places, variables, strict=True))
        return wk.forward_multi(imported, [given.get(i, x) for i, x in enumerate(inputs)])

    return module_of(forward), [inputs[i] for i in places]


def outcome(function, device, case):
    try:
        return function(*bound_on(device, case))
    except WickError as error:
        return error.status


def replayed_outputs(module, inputs):
    plan = wk.plan_module(module, inputs, max_data_size=12)
    wk.plan_forward(plan, inputs)
    return [to_numpy(y) for y in wk.plan_forward(plan, inputs)]


@pytest.mark.parametrize("case", PASSING_CASES[::7], ids=lambda case: case.name)
def test_a_case_does_what_it_does_on_the_cpu(device, case, tmp_path):
    def file_of(module, inputs):
        wk.export_onnx(module, inputs, str(tmp_path / "model.onnx"))
        return (tmp_path / "model.onnx").read_bytes()

    wk.device_allow_fallback(device, True)
    assert outcome(file_of, device, case) == outcome(file_of, wk.CPU, case)
    actual, expected = (outcome(replayed_outputs, place, case) for place in (device, wk.CPU))
    if not isinstance(expected, list):
        assert actual == expected
        return
    assert isinstance(actual, list), actual
    for own, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(own, wanted, rtol=1e-3, atol=1e-5, strict=True)
