"""Each sample in other dtypes gives a valid file that ONNX Runtime loads, or is refused."""

import ctypes
import re

import pytest
from versus_onnxruntime import load_checked, open_session
from wick_api import WickError, wk

from samples import SAMPLES

OPSETS = {"BFLOAT16": [8, 12, 13, 22], "FLOAT16": [8, 17], "FLOAT64": [8, 17]}
OPSETS |= {dtype: [8, 17] for dtype in ["UINT8", "INT16", "INT64", "BOOL"]}

# These have no equal form that is of use, so their float64 files are for other runtimes.
NO_KERNELS = r"implementation for (Conv|ConvTranspose|RNN)\("


def inputs_in(sample, dtype):
    inputs = sample.inputs()
    return [wk.to(x, dtype) if wk.dtype_of(x) == wk.FLOAT32 else x for x in inputs]


def judge(sample, dtype, path):
    inputs = inputs_in(sample, getattr(wk, dtype))
    try:
        sample.run(inputs)
    except WickError:
        return
    function = ctypes.cast(wk.raw("sample_forward"), ctypes.c_void_p)
    for opset in OPSETS[dtype]:
        try:
            wk.export_onnx_function(function, sample.row, inputs, path, opset=opset)
        except WickError as error:
            assert "cannot be exported at opset" in str(error)
            assert opset < 17 or "FLOAT" not in dtype, str(error)
            continue
        load_checked(path)
        try:
            if dtype != "BFLOAT16":  # ONNX Runtime has few kernels for it
                open_session(path)
        except Exception as error:
            assert dtype == "FLOAT64" and re.search(NO_KERNELS, str(error)), f"{opset}: {error}"


@pytest.mark.parametrize("dtype", OPSETS)
def test_files_are_valid_and_have_kernels(dtype, quick_path):
    faults = []
    for sample in SAMPLES:
        try:
            with wk.scope():
                judge(sample, dtype, quick_path)
        except Exception as fault:
            faults.append(f"{sample}: {str(fault)[:200]}")
    assert not faults, "\n".join(faults)
