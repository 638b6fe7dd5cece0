"""Every sample at every opset is right in ONNX Runtime, or is refused. Select some with -k NAME."""

import re

import numpy as np
import pytest
from versus_onnxruntime import HIGHEST_RUNNABLE_OPSET, OPSETS, load_checked, meaning, open_session
from wick_api import WickError, to_numpy, wk

from samples import BOUND, SAMPLES, USUAL_SIZES, BehindSlice, WithGradients

DYNAMIC_SAMPLES = [sample for sample in SAMPLES if sample.has_dynamic_axes]
SIZES = [USUAL_SIZES, (0, 6), (3, 0), (0, 0), (1, 1), (1, 9), (2, 7), (4, 13), (10, 8), (29, 53)]
SIZES_AROUND_BOUND = [USUAL_SIZES, (BOUND - 1, 2), (BOUND + 9, 7), (2, BOUND), (3, 2 * BOUND + 1)]

# ONNX Runtime turns down a few valid nodes if an axis of an input is empty. Export avoids that
# only where the model itself empties a dimension, since it would add nodes to every dynamic file.
EMPTY_AXIS_ERRORS = re.compile(
    r"attention.*running Attention node.*must be greater than 0"
    r"|(attention|matmul) .*running MatMul node.*operand cannot broadcast"
    r"|(random|distribution).*running Multinomial node.*batch_size is < 1"
    r"|cross_entropy.*running Reshape node. Name:''"
)


def ends_the_runtime(sample, sizes):
    """ONNX Runtime's GRU and LSTM abort on an input with an empty batch."""
    return sample.name.startswith(("gru", "lstm")) and sizes[0] == 0


def eager_cases(sample, all_sizes):
    """The inputs and the results as arrays, by the sizes that the sample accepts."""
    cases = {}
    for sizes in all_sizes:
        with wk.scope():
            try:
                inputs = sample.inputs(sizes)
                cases[sizes] = [[to_numpy(x) for x in xs] for xs in (inputs, sample.run(inputs))]
            except WickError:
                if sizes == USUAL_SIZES:
                    raise
    return cases


def assert_close(actual, expected, sizes):
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected)
        return
    if 0 in sizes:  # ONNX leaves a reduction over nothing to the runtime
        actual = np.where(np.isfinite(expected), actual, expected)
    if not (np.abs(actual - expected) <= 1e-4).all():
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def judge(sample, session, cases):
    names = [value.name for value in session.get_inputs()]
    for sizes, (inputs, results) in cases.items():
        if ends_the_runtime(sample, sizes):
            continue
        try:
            outputs = session.run(None, dict(zip(names, inputs, strict=True)))
            for actual, expected in zip(outputs, results, strict=True):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
                if not sample.is_random and actual.tobytes() != expected.tobytes():
                    with np.errstate(invalid="ignore"):
                        assert_close(actual, expected, sizes)
        except Exception as failure:
            if 0 in sizes and EMPTY_AXIS_ERRORS.match(f"{sample} {failure}"):
                continue
            failure.add_note(f"n, m = {sizes}")
            raise


def export_and_judge(sample, path, opsets, all_sizes, optimized=False):
    """Returns the refusals by opset. With several sizes, the axes are dynamic."""
    cases, refusals, judged = eager_cases(sample, all_sizes), {}, None
    for opset in opsets:
        with wk.scope():
            try:
                if message := sample.export(path, opset, dynamic=len(all_sizes) > 1):
                    refusals[opset] = message
                    continue
                written = meaning(load_checked(path))
                if opset <= HIGHEST_RUNNABLE_OPSET and written != judged:
                    judged = written
                    judge(sample, open_session(path, optimized), cases)
            except Exception as failure:
                failure.add_note(f"{sample} at opset {opset}, in {path}")
                raise
    return refusals


@pytest.fixture
def path(quick_path):
    return quick_path


def assert_refusals_name_the_lowest_opset(refusals):
    for opset, message in refusals.items():
        if named := re.search(r"the lowest opset that works is (\d+)", message):
            assert int(named[1]) == min(o for o in OPSETS if o > opset and o not in refusals)
        else:
            assert all(later in refusals for later in OPSETS if later > opset), message


@pytest.mark.parametrize("sample", SAMPLES, ids=str)
def test_fixed_shapes(sample, path):
    refusals = export_and_judge(sample, path, OPSETS, [USUAL_SIZES])
    assert_refusals_name_the_lowest_opset(refusals)
    assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize("sample", DYNAMIC_SAMPLES, ids=str)
def test_dynamic_axes(sample, path):
    refusals = export_and_judge(sample, path, OPSETS, SIZES)
    assert_refusals_name_the_lowest_opset(refusals)
    assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize("sample", DYNAMIC_SAMPLES, ids=str)
def test_behind_a_slice(sample, path):
    sliced = BehindSlice(sample.index)
    refusals = export_and_judge(sliced, path, [11, 17], SIZES_AROUND_BOUND, optimized=True)
    assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize("sample", DYNAMIC_SAMPLES, ids=str)
def test_gradients(sample, path):
    refusals = export_and_judge(WithGradients(sample.index), path, [12, 17], SIZES[:-1])
    if re.match(r"(rnn|gru|lstm)\w* \[(n,)?m,", str(sample)):  # the number of steps is dynamic
        assert "pad the input to a fixed length" in refusals[17]
    else:
        assert 17 not in refusals, refusals[17]


@pytest.mark.parametrize("sample", DYNAMIC_SAMPLES, ids=str)
def test_the_example_leaves_no_mark(sample, path):
    for variant, opset in (sample, 11), (WithGradients(sample.index), 17):
        files = {}
        for sizes in eager_cases(variant, [USUAL_SIZES, (0, 0), (1, 1), (6, 6), (2, 13)]):
            with wk.scope():
                is_refused = variant.export(path, opset, True, sizes)
            files[sizes] = None if is_refused else path.read_bytes()
        differing = [sizes for sizes in files if files[sizes] != files[USUAL_SIZES]]
        assert not differing, f"{type(variant).__name__} at opset {opset}"


@pytest.mark.parametrize(("opset", "share"), [(11, 0.05), (13, 0.02)])
def test_few_samples_are_refused(opset, share, path):
    refusals = [sample.export(path, opset, False) for sample in SAMPLES]
    refused = [message for message in refusals if message]
    assert len(refused) <= share * len(SAMPLES), "\n".join(refused)
