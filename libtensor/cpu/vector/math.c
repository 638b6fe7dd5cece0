#include "libtensor/ops/math.h"
#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/row.h"

VECTOR_ROW(sqrt_row, 1, vec_sqrt(a))
VECTOR_ROW(rsqrt_row, 1, 1 / vec_sqrt(a))
VECTOR_ROW(exp_row, 1, vec_exp(a))
SCALAR_ROW(expm1_row, real, 1, REAL_FUNCTION(expm1)(a))
VECTOR_ROW(log_row, 1, vec_log(a))
SCALAR_ROW(log1p_row, real, 1, REAL_FUNCTION(log1p)(a))
SCALAR_ROW(log2_row, real, 1, REAL_FUNCTION(log2)(a))
SCALAR_ROW(log10_row, real, 1, REAL_FUNCTION(log10)(a))
VECTOR_ROW(erf_row, 1, vec_erf(a))
SCALAR_ROW(sin_row, real, 1, REAL_FUNCTION(sin)(a))
SCALAR_ROW(cos_row, real, 1, REAL_FUNCTION(cos)(a))
SCALAR_ROW(tan_row, real, 1, REAL_FUNCTION(tan)(a))
SCALAR_ROW(asin_row, real, 1, REAL_FUNCTION(asin)(a))
SCALAR_ROW(acos_row, real, 1, REAL_FUNCTION(acos)(a))
SCALAR_ROW(atan_row, real, 1, REAL_FUNCTION(atan)(a))
SCALAR_ROW(sinh_row, real, 1, REAL_FUNCTION(sinh)(a))
SCALAR_ROW(cosh_row, real, 1, REAL_FUNCTION(cosh)(a))
SCALAR_ROW(asinh_row, real, 1, REAL_FUNCTION(asinh)(a))
SCALAR_ROW(acosh_row, real, 1, REAL_FUNCTION(acosh)(a))
SCALAR_ROW(atanh_row, real, 1, REAL_FUNCTION(atanh)(a))
VECTOR_ROW(floor_row, 1, vec_floor(a))
VECTOR_ROW(ceil_row, 1, -vec_floor(-a))
VECTOR_ROW(round_row, 1, vec_round(a))
VECTOR_ROW(trunc_row, 1, vec_trunc(a))
SCALAR_ROW(atan2_row, real, 2, REAL_FUNCTION(atan2)(a, b))

const kernel PER_VARIANT(math_kernels)[] = {
    {&sqrt_op, run_elementwise, .row = sqrt_row},   {&rsqrt_op, run_elementwise, .row = rsqrt_row},
    {&exp_op, run_elementwise, .row = exp_row},     {&expm1_op, run_elementwise, .row = expm1_row},
    {&log_op, run_elementwise, .row = log_row},     {&log1p_op, run_elementwise, .row = log1p_row},
    {&log2_op, run_elementwise, .row = log2_row},   {&log10_op, run_elementwise, .row = log10_row},
    {&erf_op, run_elementwise, .row = erf_row},     {&sin_op, run_elementwise, .row = sin_row},
    {&cos_op, run_elementwise, .row = cos_row},     {&tan_op, run_elementwise, .row = tan_row},
    {&asin_op, run_elementwise, .row = asin_row},   {&acos_op, run_elementwise, .row = acos_row},
    {&atan_op, run_elementwise, .row = atan_row},   {&sinh_op, run_elementwise, .row = sinh_row},
    {&cosh_op, run_elementwise, .row = cosh_row},   {&asinh_op, run_elementwise, .row = asinh_row},
    {&acosh_op, run_elementwise, .row = acosh_row}, {&atanh_op, run_elementwise, .row = atanh_row},
    {&atan2_op, run_elementwise, .row = atan2_row}, {&floor_op, run_elementwise, .row = floor_row},
    {&ceil_op, run_elementwise, .row = ceil_row},   {&round_op, run_elementwise, .row = round_row},
    {&trunc_op, run_elementwise, .row = trunc_row}, {0},
};
