"""Exported elementwise ops in every dtype, on the values that the samples avoid: NaN, infinities,
zeros, ties and the limits of each integer type."""

import ctypes
import itertools
import math

import numpy as np
import pytest
from python_models import module_of
from versus_onnxruntime import load_checked, meaning, open_session, run_session
from wick_api import WickError, from_numpy, to_numpy, wk

from samples import SAMPLES

OPSETS = [7, 8, 9, 10, 11, 12, 14, 18, 20, 24]
REALS = [0.0, -0.0, 1e-6, -1e-6, 0.1, 0.5, -0.5, 1, -1, 1.5, 2.5, -3, 7, 50, -50, 3e4]
REALS += [math.inf, -math.inf, math.nan]

# Names of samples, by what they are tried on.
ANY_DTYPE = [
    "add", "sub_alpha", "mul", "floor_divide", "trunc_divide", "remainder_of", "fmod_of", "power",
    "power_of_three", "neg", "absolute", "sign", "maximum", "minimum", "clamp", "clamp_to_numbers",
    "eq", "ne", "lt", "le", "gt", "ge", "isfinite_of_integers", "floor_of", "round_of", "trunc_of",
    "where",
]  # fmt: skip
INTEGERS_ONLY = [
    "bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "bitwise_left_shift",
    "bitwise_right_shift",
]  # fmt: skip
FLOATS_ONLY = [
    "div", "power_of_minus_half", "reciprocal", "lerp", "sqrt_of", "rsqrt_of", "exp_of", "expm1_of",
    "log_of", "log1p_of", "log2_of", "log10_of", "sinh_of", "cosh_of", "asinh_of", "acosh_of",
    "atanh_of", "relu", "relu6", "hardtanh", "threshold", "leaky_relu", "elu", "selu", "celu",
    "celu_of_negative_alpha", "gelu_tanh", "silu", "mish", "sigmoid", "log_sigmoid", "tanh_of",
    "hardsigmoid", "hardswish", "softsign", "softplus", "softplus_with_threshold", "erf_of", "gelu",
    "atan2_of", "cos_of", "tan_of", "asin_of", "acos_of", "atan_of",
]  # fmt: skip
DIVISIONS = ["floor_divide", "trunc_divide", "remainder_of", "fmod_of"]

INTEGER_DTYPES = ["uint8", "int8", "int16", "int32", "uint32", "int64", "uint64"]
CASES = [
    *itertools.product(ANY_DTYPE + INTEGERS_ONLY, INTEGER_DTYPES),
    *itertools.product(ANY_DTYPE + FLOATS_ONLY, ["float16", "float32", "float64"]),
    *itertools.product(["isnan_of", "isinf_of"], ["float32", "float64"]),
]
TOLERANCES = {"float16": (4e-3, 1e-4), "float32": (2e-5, 1e-6), "float64": (1e-10, 1e-14)}


def hard_values(dtype):
    if dtype.startswith("float"):
        return np.array(REALS, dtype)
    limits = np.iinfo(dtype)
    values = [
        0,
        1,
        2,
        7,
        31,
        64,
        -1,
        -2,
        -7,
        2**31,
        2**32 - 1,
        -(2**32) + 1,
        limits.min,
        limits.min + 1,
        limits.max - 1,
        limits.max,
    ]
    return np.array([value for value in values if limits.min <= value <= limits.max], dtype)


def all_combinations(name, dtype, count):
    axes = [hard_values(dtype)] * count
    if name == "where":
        axes[0] = np.array([False, True])
    if name == "erf_of":
        axes[0] = axes[0][~np.isnan(axes[0])]  # ONNX Runtime's Erf turns NaN into a number
    if name in DIVISIONS and "int" in dtype:
        # A divisor of -1 makes ONNX Runtime trap on the lowest integer.
        axes[1] = np.array([value for value in axes[1].tolist() if value not in (0, -1)], dtype)
    return [from_numpy(grid.ravel()) for grid in np.meshgrid(*axes)]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_hard_values(name, dtype, quick_path):
    sample = next(sample for sample in SAMPLES if sample.name == name)
    function = ctypes.cast(wk.raw("sample_forward"), ctypes.c_void_p)
    path, judged = quick_path, None
    with wk.scope():
        inputs = all_combinations(name, dtype, len(sample.spec.split()))
        expected = to_numpy(sample.run(inputs)[0])
        for opset in OPSETS:
            try:
                wk.export_onnx_function(function, sample.row, inputs, path, opset=opset)
            except WickError:
                assert opset < 10
                continue
            if (written := meaning(load_checked(path))) == judged:
                continue
            judged = written
            (actual,) = run_session(open_session(path), inputs)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(
                    actual, expected, *TOLERANCES[dtype], err_msg=f"opset {opset}"
                )
            else:
                np.testing.assert_array_equal(actual, expected, f"opset {opset}")


@pytest.mark.parametrize("name", ["cos", "tan", "asin", "acos", "atan", "erf"])
def test_float64_forms_keep_their_digits(name, path):
    generator = np.random.default_rng(0)
    x = generator.standard_normal(4000) * 10.0 ** generator.uniform(-8, 4, 4000)
    x = np.concatenate([x, np.linspace(-7, 7, 999), np.arange(5) * math.pi, [1e-300, 1 - 1e-16]])
    x = x[np.abs(x) <= 1] if name in ("asin", "acos") else x
    wk.export_onnx(module_of(getattr(wk, name)), [from_numpy(x)], path)
    (actual,) = run_session(open_session(path), [from_numpy(x)])
    expected = [getattr(math, name)(value) for value in x]
    # Near its zeros, ONNX Runtime's Sin is right to 1e-15 but not to its last digits.
    tolerances = (1e-11, 2e-15) if name in ("cos", "tan") else (1e-14, 0)
    np.testing.assert_allclose(actual, expected, *tolerances)
