"""The op sweep gives wick and PyTorch the same work."""

import pytest
import torch
import torch_ops
from compare_ops import check_results
from op_cases import all_cases
from wick_ops import Wick


def test_rows_have_names_of_their_own():
    names = [case.name for case in all_cases()]
    assert len(set(names)) == len(names)


def test_each_family_gives_pytorchs_results():
    cases = list({case.family: case for case in all_cases()}.values())
    wick = Wick(cases)
    for case in cases:
        operands = torch_ops.make_operands(case)
        with wick.loaded(case, operands):
            expected, call = torch_ops.prepare(case, operands)
            check_results(case, wick.evaluate(expected.shape), expected)
            wick.repeat(2)
            call()


def test_other_results_are_noticed():
    with pytest.raises(RuntimeError, match="differ"):
        check_results(all_cases()[0], torch.ones(4, dtype=torch.float64), -torch.ones(4))
