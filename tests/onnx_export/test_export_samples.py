"""Every sample at every opset is right in ONNX Runtime, or is refused. Select some with -k NAME."""

import re

import pytest
from samples import SAMPLES, USUAL_SIZES
from versus_onnxruntime import (
    HIGHEST_RUNNABLE_OPSET,
    OPSETS,
    assert_same_results,
    load_checked,
    open_session,
)
from wick_api import WickError, wk

OTHER_SIZES = [(1, 1), (1, 9), (2, 7), (4, 13), (10, 8), (29, 53)]


def judge(sample, path, sizes_to_try):
    session = open_session(path)
    for sizes in sizes_to_try:
        inputs = sample.inputs(sizes)
        try:
            eager = sample.run(inputs)
        except WickError:
            assert sizes != USUAL_SIZES
            continue
        assert_same_results(
            session, inputs, eager, values=not sample.is_random, what=f"n, m = {sizes}"
        )


def export_at_every_opset(sample, path, dynamic):
    """Judges each file, and returns the refusals by opset."""
    refusals = {}
    for opset in OPSETS:
        with wk.scope():
            try:
                if message := sample.export(path, opset, dynamic):
                    refusals[opset] = message
                    continue
                load_checked(path)
                if opset <= HIGHEST_RUNNABLE_OPSET:
                    judge(sample, path, [USUAL_SIZES, *(OTHER_SIZES if dynamic else [])])
            except Exception as failure:
                failure.add_note(f"{sample} at opset {opset}, in {path}")
                raise
    return refusals


def assert_refusals_name_the_lowest_opset(refusals):
    for opset, message in refusals.items():
        if named := re.search(r"the lowest opset that works is (\d+)", message):
            assert int(named[1]) == min(o for o in OPSETS if o > opset and o not in refusals)
        else:
            assert all(later in refusals for later in OPSETS if later > opset), message


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_fixed_shapes(sample, tmp_path):
    refusals = export_at_every_opset(sample, str(tmp_path / "sample.onnx"), dynamic=False)
    assert_refusals_name_the_lowest_opset(refusals)
    assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize("sample", [s for s in SAMPLES if s.has_dynamic_axes], ids=str)
def test_dynamic_axes(sample, tmp_path):
    refusals = export_at_every_opset(sample, str(tmp_path / "sample.onnx"), dynamic=True)
    assert_refusals_name_the_lowest_opset(refusals)
    assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize(("opset", "share"), [(11, 0.05), (13, 0.02)])
def test_few_samples_are_refused(opset, share, tmp_path):
    refusals = [sample.export(str(tmp_path / "sample.onnx"), opset, False) for sample in SAMPLES]
    refused = [message for message in refusals if message]
    assert len(refused) <= share * len(SAMPLES), "\n".join(refused)
