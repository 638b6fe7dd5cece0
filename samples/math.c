#include "samples/samples.h"

SAMPLE_CALL(sqrt_of, wk_sqrt(x[0]))
SAMPLE_CALL(rsqrt_of, wk_rsqrt(x[0]))
SAMPLE_CALL(exp_of, wk_exp(x[0]))
SAMPLE_CALL(expm1_of, wk_expm1(x[0]))
SAMPLE_CALL(log_of, wk_log(x[0]))
SAMPLE_CALL(log1p_of, wk_log1p(x[0]))
SAMPLE_CALL(log2_of, wk_log2(x[0]))
SAMPLE_CALL(log10_of, wk_log10(x[0]))
SAMPLE_CALL(erf_of, wk_erf(x[0]))
SAMPLE_CALL(sin_of, wk_sin(x[0]))
SAMPLE_CALL(cos_of, wk_cos(x[0]))
SAMPLE_CALL(tan_of, wk_tan(x[0]))
SAMPLE_CALL(asin_of, wk_asin(x[0]))
SAMPLE_CALL(acos_of, wk_acos(x[0]))
SAMPLE_CALL(atan_of, wk_atan(x[0]))
SAMPLE_CALL(sinh_of, wk_sinh(x[0]))
SAMPLE_CALL(cosh_of, wk_cosh(x[0]))
SAMPLE_CALL(asinh_of, wk_asinh(x[0]))
SAMPLE_CALL(acosh_of, wk_acosh(x[0]))
SAMPLE_CALL(atanh_of, wk_atanh(x[0]))
SAMPLE_CALL(atan2_of, wk_atan2(x[0], x[1]))
SAMPLE_CALL(floor_of, wk_floor(x[0]))
SAMPLE_CALL(ceil_of, wk_ceil(x[0]))
SAMPLE_CALL(round_of, wk_round(x[0]))
SAMPLE_CALL(trunc_of, wk_trunc(x[0]))
SAMPLE_CALL(round_of_halves, wk_round(wk_mul(x[0], wk_scalar(0.5))))

const sample math_samples[] = {
    SAMPLE(sqrt_of, "[n,7]:0.5..2"),
    SAMPLE(sqrt_of, "int64[n,3]"),
    SAMPLE(rsqrt_of, "[n,7]:0.5..2"),
    SAMPLE(exp_of, "[n,7]"),
    SAMPLE(exp_of, "int64[n,3]"),
    SAMPLE(expm1_of, "[n,7]"),
    SAMPLE(log_of, "[n,7]:0.5..2"),
    SAMPLE(log1p_of, "[n,7]:-0.8..0.8"),
    SAMPLE(log2_of, "[n,7]:0.5..2"),
    SAMPLE(log10_of, "[n,7]:0.5..2"),
    SAMPLE(erf_of, "[n,7]"),
    SAMPLE(sin_of, "[n,7]"),
    SAMPLE(cos_of, "[n,7]"),
    SAMPLE(tan_of, "[n,7]:-0.8..0.8"),
    SAMPLE(asin_of, "[n,7]:-0.8..0.8"),
    SAMPLE(acos_of, "[n,7]:-0.8..0.8"),
    SAMPLE(atan_of, "[n,7]"),
    SAMPLE(sinh_of, "[n,7]"),
    SAMPLE(cosh_of, "[n,7]"),
    SAMPLE(asinh_of, "[n,7]"),
    SAMPLE(acosh_of, "[n,7]:1.2..3"),
    SAMPLE(atanh_of, "[n,7]:-0.8..0.8"),
    SAMPLE(atan2_of, "[n,7] [7]"),
    SAMPLE(atan2_of, "int64[n,9]:-1..1 int64[9]:-1..1"),
    SAMPLE(floor_of, "[n,7]"),
    SAMPLE(floor_of, "int32[n,3]"),
    SAMPLE(ceil_of, "[n,7]"),
    SAMPLE(ceil_of, "int32[n,3]"),
    SAMPLE(round_of, "[n,7]"),
    SAMPLE(round_of, "int32[n,3]"),
    SAMPLE(trunc_of, "[n,7]"),
    SAMPLE(trunc_of, "int32[n,3]"),
    SAMPLE(round_of_halves, "int64[n,9]:-7..7"),
    {0},
};
