"""The conformance data of onnx. A case passes, or fails in the way that conformance.py lists."""

import re

import numpy as np
import pytest
from conformance import FAILING, NO_IMAGES, NODE_CASES, PASSING_CASES, cases_of, read_tensors
from onnx_models import run
from wick_api import WickError, wk


def name_of(case):
    return case.name


def results(case):
    """Pairs of an output and the expected one, which agree in dtype and shape."""
    module = wk.import_onnx(case / "model.onnx")
    for data in sorted(case.glob("test_data_set_*")):
        outputs = run(module, *read_tensors(data, "input"))
        for actual, expected in zip(outputs, read_tensors(data, "output"), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            yield actual, expected


def assert_same_values(pairs):
    for actual, expected in pairs:
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
        else:
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "case",
    PASSING_CASES + cases_of("pytorch-converted") + cases_of("pytorch-operator"),
    ids=name_of,
)
def test_passing(case):
    assert_same_values(results(case))


@pytest.mark.parametrize("case", [c for c in NODE_CASES if c.name in FAILING], ids=name_of)
def test_failing(case):
    if FAILING[case.name] == NO_IMAGES:
        with pytest.raises(WickError, match="unsupported: ImageDecoder"):
            wk.import_onnx(case / "model.onnx")
        return
    wk.seed(0)
    pairs = list(results(case))
    with pytest.raises(AssertionError):
        assert_same_values(pairs)


def test_no_case_is_left_out():
    assert (len(PASSING_CASES), len(FAILING), len(NODE_CASES)) == (1494, 22, 1516)


def test_other_types_and_domains_pass_or_are_refused_by_name():
    for case in set(cases_of("node")) - set(NODE_CASES):
        try:
            wk.import_onnx(case / "model.onnx")
        except WickError as error:
            assert re.search(r"unsupported: \w|which wick lacks", str(error)), case.name
            continue
        if not re.search("bfloat16|bf16", case.name.lower()):  # which NumPy lacks
            assert_same_values(results(case))
