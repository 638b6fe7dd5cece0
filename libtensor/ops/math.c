#include "libtensor/ops/math.h"

#include "libtensor/ops/elementwise.h"

const op_def sqrt_op = {"sqrt", OP_TO_FLOATING, ELEMENTWISE};
const op_def rsqrt_op = {"rsqrt", OP_TO_FLOATING, ELEMENTWISE};
const op_def exp_op = {"exp", OP_TO_FLOATING, ELEMENTWISE};
const op_def expm1_op = {"expm1", OP_TO_FLOATING, ELEMENTWISE};
const op_def log_op = {"log", OP_TO_FLOATING, ELEMENTWISE};
const op_def log1p_op = {"log1p", OP_TO_FLOATING, ELEMENTWISE};
const op_def log2_op = {"log2", OP_TO_FLOATING, ELEMENTWISE};
const op_def log10_op = {"log10", OP_TO_FLOATING, ELEMENTWISE};
const op_def erf_op = {"erf", OP_TO_FLOATING, ELEMENTWISE};
const op_def sin_op = {"sin", OP_TO_FLOATING, ELEMENTWISE};
const op_def cos_op = {"cos", OP_TO_FLOATING, ELEMENTWISE};
const op_def tan_op = {"tan", OP_TO_FLOATING, ELEMENTWISE};
const op_def asin_op = {"asin", OP_TO_FLOATING, ELEMENTWISE};
const op_def acos_op = {"acos", OP_TO_FLOATING, ELEMENTWISE};
const op_def atan_op = {"atan", OP_TO_FLOATING, ELEMENTWISE};
const op_def sinh_op = {"sinh", OP_TO_FLOATING, ELEMENTWISE};
const op_def cosh_op = {"cosh", OP_TO_FLOATING, ELEMENTWISE};
const op_def asinh_op = {"asinh", OP_TO_FLOATING, ELEMENTWISE};
const op_def acosh_op = {"acosh", OP_TO_FLOATING, ELEMENTWISE};
const op_def atanh_op = {"atanh", OP_TO_FLOATING, ELEMENTWISE};
const op_def atan2_op = {"atan2", OP_TO_FLOATING, ELEMENTWISE};
const op_def floor_op = {"floor", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def ceil_op = {"ceil", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def round_op = {"round", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def trunc_op = {"trunc", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};

UNARY_FUNCTIONS(wk_sqrt, wk_sqrt_, sqrt_op)
UNARY_FUNCTIONS(wk_rsqrt, wk_rsqrt_, rsqrt_op)
UNARY_FUNCTIONS(wk_exp, wk_exp_, exp_op)
UNARY_FUNCTIONS(wk_expm1, wk_expm1_, expm1_op)
UNARY_FUNCTIONS(wk_log, wk_log_, log_op)
UNARY_FUNCTIONS(wk_log1p, wk_log1p_, log1p_op)
UNARY_FUNCTIONS(wk_log2, wk_log2_, log2_op)
UNARY_FUNCTIONS(wk_log10, wk_log10_, log10_op)
UNARY_FUNCTIONS(wk_erf, wk_erf_, erf_op)
UNARY_FUNCTIONS(wk_sin, wk_sin_, sin_op)
UNARY_FUNCTIONS(wk_cos, wk_cos_, cos_op)
UNARY_FUNCTIONS(wk_tan, wk_tan_, tan_op)
UNARY_FUNCTIONS(wk_asin, wk_asin_, asin_op)
UNARY_FUNCTIONS(wk_acos, wk_acos_, acos_op)
UNARY_FUNCTIONS(wk_atan, wk_atan_, atan_op)
UNARY_FUNCTIONS(wk_sinh, wk_sinh_, sinh_op)
UNARY_FUNCTIONS(wk_cosh, wk_cosh_, cosh_op)
UNARY_FUNCTIONS(wk_asinh, wk_asinh_, asinh_op)
UNARY_FUNCTIONS(wk_acosh, wk_acosh_, acosh_op)
UNARY_FUNCTIONS(wk_atanh, wk_atanh_, atanh_op)
UNARY_FUNCTIONS(wk_floor, wk_floor_, floor_op)
UNARY_FUNCTIONS(wk_ceil, wk_ceil_, ceil_op)
UNARY_FUNCTIONS(wk_round, wk_round_, round_op)
UNARY_FUNCTIONS(wk_trunc, wk_trunc_, trunc_op)

wk_tensor *wk_atan2(wk_tensor *y, wk_tensor *x)
{
    API_CALL;
    return elementwise(&atan2_op, INPUTS(y, x), NULL);
}

wk_tensor *wk_atan2_(wk_tensor *y, wk_tensor *x)
{
    API_CALL;
    return elementwise_in_place(&atan2_op, INPUTS(y, x), NULL);
}
