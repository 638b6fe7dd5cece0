#include "libtensor/ops/arithmetic.h"
#include "libtensor/cpu/simd/vec_special.h"
#include "libtensor/cpu/vector/row.h"

ALWAYS_INLINE vec larger(vec a, vec b)
{
    return vec_select(vec_is_nan(a), a, vec_max(a, b));
}

ALWAYS_INLINE vec smaller(vec a, vec b)
{
    return vec_select(vec_is_nan(a), a, vec_min(a, b));
}

ALWAYS_INLINE vec sign_of(vec x)
{
    return VEC_IF(vec_abs(x) > 0, vec_copy_sign(vec_splat(1), x), vec_splat(0));
}

/* It starts from the nearer end, so that both are met exactly. */
ALWAYS_INLINE vec interpolate(vec start, vec end, vec weight)
{
    vec_mask near_start = (vec_mask)(vec_abs(weight) < (real)0.5);
    return vec_fma(vec_select(near_start, weight, weight - 1), end - start,
                   vec_select(near_start, start, end));
}

/* fmod, which libm is slow at. For floats of a small quotient, doubles give it exactly. */
ALWAYS_INLINE real truncated_remainder(real a, real b)
{
    double quotient = (double)a / b;
    if (REAL_DTYPE == WK_FLOAT32 && fabs(quotient) < 0x1p24 && isfinite(b))
        return REAL_FUNCTION(copysign)((real)(a - (int)quotient * (double)b), a);
    return REAL_FUNCTION(fmod)(a, b);
}

static bool has_other_sign(real rest, real divisor)
{
    return (rest != 0) & ((rest < 0) != (divisor < 0));
}

static real floored_remainder(real a, real b)
{
    real rest = truncated_remainder(a, b);
    return has_other_sign(rest, b) ? rest + b : rest;
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. */
static real floored_quotient(real a, real b)
{
    if (b == 0)
        return a / b;
    real rest = truncated_remainder(a, b);
    real quotient = (a - rest) / b - (real)has_other_sign(rest, b);
    if (quotient == 0)
        return REAL_FUNCTION(copysign)(0, a / b);
    real below = REAL_FUNCTION(floor)(quotient);
    return quotient - below > (real)0.5 ? below + 1 : below;
}

VECTOR_ROW(add_row, 2, a + b)
VECTOR_ROW(sub_row, 2, a - b)
VECTOR_ROW(add_alpha_row, 2,
           vec_fma(vec_splat((real)((const add_alpha_attrs *)attrs)->alpha), b, a))
VECTOR_ROW(mul_row, 2, (a * b))
VECTOR_ROW(div_row, 2, a / b)
SCALAR_ROW(floor_divide_row, real, 2, floored_quotient(a, b))
VECTOR_ROW(trunc_divide_row, 2, vec_trunc(a / b))
SCALAR_ROW(remainder_row, real, 2, floored_remainder(a, b))
SCALAR_ROW(fmod_row, real, 2, truncated_remainder(a, b))
VECTOR_ROW(neg_row, 1, -a)
VECTOR_ROW(abs_row, 1, vec_abs(a))
VECTOR_ROW(sign_row, 1, sign_of(a))
VECTOR_ROW(reciprocal_row, 1, 1 / a)
VECTOR_ROW(lerp_row, 3, interpolate(a, b, c))
VECTOR_ROW(maximum_row, 2, larger(a, b))
VECTOR_ROW(minimum_row, 2, smaller(a, b))
VECTOR_ROW(clamp_row, 3, smaller(larger(a, b), c))

SPECIAL_ROW(pow_row, 2, vec_pow(a, b), pow(a, b))
VECTOR_ROW(unchanged_row, 1, a)
VECTOR_ROW(square_row, 1, (a * a))
VECTOR_ROW(cube_row, 1, (a * a * a))
VECTOR_ROW(inverse_square_row, 1, 1 / (a * a))
VECTOR_ROW(root_row, 1, vec_sqrt(a))
VECTOR_ROW(inverse_root_row, 1, 1 / vec_sqrt(a))

static void run_pow(const op_call *call)
{
    static const struct {
        real exponent;
        elementwise_row *row;
    } shortcuts[] = {
        {1, unchanged_row},        {2, square_row},      {3, cube_row},
        {0.5F, root_row},          {-1, reciprocal_row}, {-2, inverse_square_row},
        {-0.5F, inverse_root_row},
    };
    const wk_tensor *exponent = call->inputs[1];
    elementwise_row *row = pow_row;
    for (int i = 0; exponent->rank == 0 && i < COUNT_OF(shortcuts); i++) {
        if (*(const real *)exponent->data == shortcuts[i].exponent)
            row = shortcuts[i].row;
    }
    run_rows(call, row, REAL_DTYPE);
}

const kernel PER_VARIANT(arithmetic_kernels)[] = {
    {&add_op, run_elementwise, .row = add_row},
    {&sub_op, run_elementwise, .row = sub_row},
    {&add_alpha_op, run_elementwise, .row = add_alpha_row},
    {&mul_op, run_elementwise, .row = mul_row},
    {&div_op, run_elementwise, .row = div_row},
    {&floor_divide_op, run_elementwise, .row = floor_divide_row},
    {&trunc_divide_op, run_elementwise, .row = trunc_divide_row},
    {&remainder_op, run_elementwise, .row = remainder_row},
    {&fmod_op, run_elementwise, .row = fmod_row},
    {&pow_op, .run = run_pow},
    {&neg_op, run_elementwise, .row = neg_row},
    {&abs_op, run_elementwise, .row = abs_row},
    {&sign_op, run_elementwise, .row = sign_row},
    {&reciprocal_op, run_elementwise, .row = reciprocal_row},
    {&lerp_op, run_elementwise, .row = lerp_row},
    {&maximum_op, run_elementwise, .row = maximum_row},
    {&minimum_op, run_elementwise, .row = minimum_row},
    {&clamp_op, run_elementwise, .row = clamp_row},
    {&clamp_min_op, run_elementwise, .row = maximum_row},
    {&clamp_max_op, run_elementwise, .row = minimum_row},
    {0},
};
