"""The conformance data of onnx. A case passes, is refused by name, or is listed here."""

import functools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from wick_api import WickError, from_numpy, to_numpy, wk

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13}
PLAIN_CASES = 1516
MUST_PASS = 1400

# Patterns of cases whose values cannot be matched. Their dtypes and shapes are still compared.
OTHER_VALUES = {
    r"bernoulli(_double|_seed)?(_expanded)?": "the output is random",
    r"maxunpool_export_with_output_shape": "its indices do not count through output_shape",
    r"training_dropout(_default)?(_mask)?": "the output is random",
}


def is_plain(case):
    model = onnx.load(case / "model.onnx")
    values = [*model.graph.input, *model.graph.output]
    return all(node.domain in ("", "ai.onnx") for node in model.graph.node) and all(
        value.type.tensor_type.elem_type in PLAIN_TYPES for value in values
    )


def cases_of(folder):
    return sorted(path.parent for path in (DATA / folder).glob("*/model.onnx"))


def read_tensors(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)
    ]


def reason_for_other_values(case):
    name = case.name.removeprefix("test_")
    return next((why for pattern, why in OTHER_VALUES.items() if re.fullmatch(pattern, name)), None)


def check(case):
    module = wk.import_onnx(case / "model.onnx")
    for data in sorted(case.glob("test_data_set_*")):
        outputs = wk.forward_multi(module, [from_numpy(x) for x in read_tensors(data, "input")])
        for output, expected in zip(outputs, read_tensors(data, "output"), strict=True):
            actual = to_numpy(output)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if reason_for_other_values(case):
                continue
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-5)
            else:
                np.testing.assert_array_equal(actual, expected)


@functools.cache
def shortfall(case):
    """None if the case passes, or else why it does not. A wrong result is raised."""
    try:
        with wk.scope():
            check(case)
    except WickError as error:
        if "unsupported" not in str(error):
            raise
        return str(error)
    return reason_for_other_values(case)


NODE_CASES = [case for case in cases_of("node") if is_plain(case)]


@pytest.mark.parametrize("case", NODE_CASES, ids=lambda case: case.name)
def test_node(case):
    if reason := shortfall(case):
        pytest.skip(reason)


@pytest.mark.parametrize(
    "case", cases_of("pytorch-converted") + cases_of("pytorch-operator"), ids=lambda case: case.name
)
def test_pytorch(case):
    assert shortfall(case) is None


def test_enough_cases_pass():
    assert len(NODE_CASES) == PLAIN_CASES
    assert sum(shortfall(case) is None for case in NODE_CASES) >= MUST_PASS


def test_other_types_and_domains_are_refused_by_name():
    for case in set(cases_of("node")) - set(NODE_CASES):
        try:
            wk.import_onnx(case / "model.onnx")
        except WickError as error:
            assert re.search(r"unsupported: \w|which wick lacks", str(error)), case.name
        else:
            assert "bfloat16" in case.name.lower() or "bf16" in case.name.lower(), case.name
