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

ALWAYS_INLINE vec_mask has_other_sign(vec rest, vec divisor)
{
    return (vec_mask)((rest != 0) & ((rest < 0) ^ (divisor < 0)));
}

ALWAYS_INLINE vec floored_remainder(vec a, vec b)
{
    vec rest = vec_fmod(a, b);
    return vec_select(has_other_sign(rest, b), rest + b, rest);
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. */
ALWAYS_INLINE vec floored_quotient(vec a, vec b)
{
    vec rest = vec_fmod(a, b);
    vec truncated = (a - rest) / b;
    vec quotient = vec_select(has_other_sign(rest, b), truncated - 1, truncated);
    vec below = vec_floor(quotient);
    vec nearest = VEC_IF(quotient - below > (real)0.5, below + 1, below);
    return VEC_IF(b == 0, a / b, vec_copy_sign(nearest, a / b));
}

/* Defines a value_row from an expression in `x`, of the row, and `value`. The last vector overlaps
 * the one before it, and is computed first, since the output may be the row. */
#define VALUE_ROW(name, expression)                                                    \
    static void name(void *output, const void *row, const void *single, int64_t count) \
    {                                                                                  \
        const vec value = vec_splat(*(const real *)single);                            \
        const int64_t last = max_int64(count - VEC_WIDTH, 0);                          \
        vec x = vec_load_up_to((const real *)row + last, count);                       \
        const vec end = expression;                                                    \
        for (int64_t i = 0; i < last; i += VEC_WIDTH) {                                \
            x = vec_load((const real *)row + i);                                       \
            vec_store((real *)output + i, expression);                                 \
        }                                                                              \
        vec_store_up_to((real *)output + last, end, count);                            \
    }

VALUE_ROW(plus_value, x + value)
VALUE_ROW(minus_value, x - value)
VALUE_ROW(value_minus, value - x)
VALUE_ROW(times_value, (x * value))
VALUE_ROW(over_value, x / value)
VALUE_ROW(value_over, value / x)

/* LIGHT_ROW, with the rows for a single value as the first input, and as the second. */
#define BASIC_ROW(name, run, expression, ...) \
    LIGHT_ROW_OR(name, run, 2, expression, run_binary(call, (value_row *const[]){__VA_ARGS__}))

BASIC_ROW(add_row, run_add, a + b, plus_value, plus_value)
BASIC_ROW(sub_row, run_sub, a - b, value_minus, minus_value)
VECTOR_ROW(add_alpha_row, 2,
           vec_fma(vec_splat((real)((const add_alpha_attrs *)attrs)->alpha), b, a))
BASIC_ROW(mul_row, run_mul_rows, (a * b), times_value, times_value)
HALF_ROW(scale_float16, WK_FLOAT16, 1, (a * *(const real *)attrs))
HALF_ROW(scale_bfloat16, WK_BFLOAT16, 1, (a * *(const real *)attrs))

/* A number that meets halves stays a float32, so it cannot be one of their rows. */
static void run_mul(const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *factor = call->inputs[1];
    if (!holds_halves(x->dtype) || factor->dtype != REAL_DTYPE || factor->rank > 0) {
        run_mul_rows(call);
        return;
    }
    op_call scaling = *call;
    scaling.input_count = 1;
    scaling.attrs = factor->data;
    run_rows(&scaling, x->dtype == WK_FLOAT16 ? scale_float16 : scale_bfloat16, x->dtype);
}

BASIC_ROW(div_row, run_div, a / b, value_over, over_value)
VECTOR_ROW(floor_divide_row, 2, floored_quotient(a, b))
VECTOR_ROW(trunc_divide_row, 2, vec_trunc(a / b))
VECTOR_ROW(remainder_row, 2, floored_remainder(a, b))
VECTOR_ROW(fmod_row, 2, vec_fmod(a, b))
VECTOR_ROW(neg_row, 1, -a)
VECTOR_ROW(abs_row, 1, vec_abs(a))

/* `attrs` points to the op. Both half types have their sign in the top bit. */
static void change_half_signs(void *output, const void *const *inputs, int64_t count,
                              const void *attrs)
{
    const uint16_t *from = inputs[0], set = attrs == &abs_op ? 0x8000 : 0;
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        store_halves((uint16_t *)output + i, (load_halves(from + i, count - i) | set) ^ 0x8000,
                     count - i);
}

static void run_on_sign(const op_call *call)
{
    op_call with_op = *call;
    with_op.attrs = call->op;
    if (holds_halves(call->inputs[0]->dtype))
        run_rows(&with_op, change_half_signs, call->inputs[0]->dtype);
    else
        run_elementwise(call);
}

VECTOR_ROW(sign_row, 1, sign_of(a))
VECTOR_ROW(reciprocal_row, 1, 1 / a)
VECTOR_ROW(lerp_row, 3, interpolate(a, b, c))
VECTOR_ROW(maximum_row, 2, larger(a, b))
VECTOR_ROW(minimum_row, 2, smaller(a, b))
VECTOR_ROW(clamp_row, 3, smaller(larger(a, b), c))
VECTOR_ROW(clamp_to_values, 1, smaller(larger(a, ((const vec *)attrs)[0]), ((const vec *)attrs)[1]))

static void run_clamp(const op_call *call)
{
    const wk_tensor *low = call->inputs[1], *high = call->inputs[2];
    if (low->numel != 1 || high->numel != 1) {
        run_elementwise(call);
        return;
    }
    op_call clamping = *call;
    clamping.input_count = 1;
    clamping.attrs = (vec[]){vec_splat((real)load_real(low->dtype, low->data)),
                             vec_splat((real)load_real(high->dtype, high->data))};
    run_rows(&clamping, clamp_to_values, REAL_DTYPE);
}

const kernel PER_VARIANT(arithmetic_kernels)[] = {
    {&add_op, run_add, .row = add_row},
    {&sub_op, run_sub, .row = sub_row},
    {&add_alpha_op, run_elementwise, .row = add_alpha_row},
    {&mul_op, run_mul, .row = mul_row},
    {&div_op, run_div, .row = div_row},
    {&floor_divide_op, run_elementwise, .row = floor_divide_row},
    {&trunc_divide_op, run_elementwise, .row = trunc_divide_row},
    {&remainder_op, run_elementwise, .row = remainder_row},
    {&fmod_op, run_elementwise, .row = fmod_row},
    {&neg_op, run_on_sign, .row = neg_row},
    {&abs_op, run_on_sign, .row = abs_row},
    {&sign_op, run_elementwise, .row = sign_row},
    {&reciprocal_op, run_elementwise, .row = reciprocal_row},
    {&lerp_op, run_elementwise, .row = lerp_row},
    {&maximum_op, run_elementwise, .row = maximum_row},
    {&minimum_op, run_elementwise, .row = minimum_row},
    {&clamp_op, run_clamp, .row = clamp_row},
    {&clamp_min_op, run_elementwise, .row = maximum_row},
    {&clamp_max_op, run_elementwise, .row = minimum_row},
    {0},
};
