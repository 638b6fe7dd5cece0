#include "libtensor/ops/math.h"
#include "libtensor/cpu/simd/vec_special.h"
#include "libtensor/cpu/vector/row.h"
#include "libtensor/ops/arithmetic.h"

LIGHT_ROW(sqrt_row, run_sqrt, 1, vec_sqrt(a))
LIGHT_ROW(rsqrt_row, run_rsqrt, 1, 1 / vec_sqrt(a))
VECTOR_ROW(exp_row, 1, vec_exp(a))
VECTOR_ROW(expm1_row, 1, vec_expm1(a))
VECTOR_ROW(log_row, 1, vec_log(a))
VECTOR_ROW(log1p_row, 1, vec_log1p(a))
SPECIAL_ROW(log2_row, 1, vec_log2(a), log2(a))
SPECIAL_ROW(log10_row, 1, vec_log10(a), log10(a))
VECTOR_ROW(erf_row, 1, vec_erf(a))
SPECIAL_ROW(sin_row, 1, vec_sin(a), sin(a))
SPECIAL_ROW(cos_row, 1, vec_cos(a), cos(a))
SPECIAL_ROW(tan_row, 1, vec_tan(a), tan(a))
SPECIAL_ROW(asin_row, 1, vec_asin(a), asin(a))
SPECIAL_ROW(acos_row, 1, vec_acos(a), acos(a))
SPECIAL_ROW(atan_row, 1, vec_atan(a), atan(a))
SPECIAL_ROW(sinh_row, 1, vec_sinh(a), sinh(a))
SPECIAL_ROW(cosh_row, 1, vec_cosh(a), cosh(a))
SPECIAL_ROW(asinh_row, 1, vec_asinh(a), asinh(a))
SPECIAL_ROW(acosh_row, 1, vec_acosh(a), acosh(a))
SPECIAL_ROW(atanh_row, 1, vec_atanh(a), atanh(a))
VECTOR_ROW(floor_row, 1, vec_floor(a))
VECTOR_ROW(ceil_row, 1, -vec_floor(-a))
VECTOR_ROW(round_row, 1, vec_round(a))
VECTOR_ROW(trunc_row, 1, vec_trunc(a))
SPECIAL_ROW(atan2_row, 2, vec_atan2(a, b), atan2(a, b))

SPECIAL_ROW(pow_row, 2, vec_pow(a, b), pow(a, b))
VECTOR_ROW(unchanged_row, 1, a)
VECTOR_ROW(square_row, 1, (a * a))
VECTOR_ROW(cube_row, 1, (a * a * a))
VECTOR_ROW(inverse_square_row, 1, 1 / (a * a))
VECTOR_ROW(inverse_row, 1, 1 / a)

static void run_pow(const op_call *call)
{
    static const struct {
        real exponent;
        elementwise_row *row;
    } shortcuts[] = {
        {1, unchanged_row}, {2, square_row},          {3, cube_row},      {0.5F, sqrt_row},
        {-1, inverse_row},  {-2, inverse_square_row}, {-0.5F, rsqrt_row},
    };
    const wk_tensor *exponent = call->inputs[1];
    elementwise_row *row = pow_row;
    for (int i = 0; exponent->rank == 0 && i < COUNT_OF(shortcuts); i++) {
        if (load_real(exponent->dtype, exponent->data) == shortcuts[i].exponent)
            row = shortcuts[i].row;
    }
    run_rows(call, row, REAL_DTYPE);
}

const kernel PER_VARIANT(math_kernels)[] = {
    {&sqrt_op, run_sqrt, .row = sqrt_row},
    {&rsqrt_op, run_rsqrt, .row = rsqrt_row},
    {&exp_op, run_elementwise, .row = exp_row},
    {&expm1_op, run_elementwise, .row = expm1_row},
    {&log_op, run_elementwise, .row = log_row},
    {&log1p_op, run_elementwise, .row = log1p_row},
    {&log2_op, run_elementwise, .row = log2_row},
    {&log10_op, run_elementwise, .row = log10_row},
    {&erf_op, run_elementwise, .row = erf_row},
    {&sin_op, run_elementwise, .row = sin_row},
    {&cos_op, run_elementwise, .row = cos_row},
    {&tan_op, run_elementwise, .row = tan_row},
    {&asin_op, run_elementwise, .row = asin_row},
    {&acos_op, run_elementwise, .row = acos_row},
    {&atan_op, run_elementwise, .row = atan_row},
    {&sinh_op, run_elementwise, .row = sinh_row},
    {&cosh_op, run_elementwise, .row = cosh_row},
    {&asinh_op, run_elementwise, .row = asinh_row},
    {&acosh_op, run_elementwise, .row = acosh_row},
    {&atanh_op, run_elementwise, .row = atanh_row},
    {&atan2_op, run_elementwise, .row = atan2_row},
    {&floor_op, run_elementwise, .row = floor_row},
    {&ceil_op, run_elementwise, .row = ceil_row},
    {&round_op, run_elementwise, .row = round_row},
    {&trunc_op, run_elementwise, .row = trunc_row},
    {&pow_op, run_pow, .row = pow_row},
    {0},
};
