#include "libtensor/ops/arithmetic.h"
#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/iterator.h"

/* Dividing the lowest integer by -1 would trap. */
static int64_t truncated_quotient(int64_t a, int64_t b)
{
    return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b;
}

static int64_t truncated_remainder(int64_t a, int64_t b)
{
    return b == -1 ? 0 : a % b;
}

static bool was_rounded_up(int64_t a, int64_t b)
{
    return (a < 0) != (b < 0) && truncated_remainder(a, b) != 0;
}

static uint64_t unsigned_power(uint64_t base, uint64_t exponent)
{
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return result;
}

static uint64_t signed_power(int64_t base, int64_t exponent)
{
    bool is_fraction = exponent < 0 && base != 1 && base != -1;
    return is_fraction ? 0 : unsigned_power((uint64_t)base, (uint64_t)exponent);
}

INTEGER_ROW(add_row, uint64_t, 2, a + b)
INTEGER_ROW(sub_row, uint64_t, 2, a - b)
INTEGER_ROW(add_alpha_row, uint64_t, 2,
            a + b * (uint64_t)(int64_t)((const add_alpha_attrs *)attrs)->alpha)
INTEGER_ROW(mul_row, uint64_t, 2, (a * b))
INTEGER_ROW(floor_divide_row, int64_t, 2, truncated_quotient(a, b) - was_rounded_up(a, b))
INTEGER_ROW(trunc_divide_row, int64_t, 2, truncated_quotient(a, b))
INTEGER_ROW(unsigned_divide_row, uint64_t, 2, a / b)
INTEGER_ROW(remainder_row, int64_t, 2, truncated_remainder(a, b) + (was_rounded_up(a, b) ? b : 0))
INTEGER_ROW(fmod_row, int64_t, 2, truncated_remainder(a, b))
INTEGER_ROW(unsigned_remainder_row, uint64_t, 2, a % b)
INTEGER_ROW(pow_row, int64_t, 2, signed_power(a, b))
INTEGER_ROW(unsigned_pow_row, uint64_t, 2, unsigned_power(a, b))
INTEGER_ROW(neg_row, uint64_t, 1, -a)
INTEGER_ROW(abs_row, uint64_t, 1, (int64_t)a < 0 ? -a : a)
INTEGER_ROW(unsigned_abs_row, uint64_t, 1, a)
INTEGER_ROW(sign_row, int64_t, 1, (a > 0) - (a < 0))
INTEGER_ROW(unsigned_sign_row, uint64_t, 1, a > 0)
SIGNED_AND_UNSIGNED_ROWS(maximum_row, unsigned_maximum_row, int64_t, 2, a > b ? a : b)
SIGNED_AND_UNSIGNED_ROWS(minimum_row, unsigned_minimum_row, int64_t, 2, a < b ? a : b)
SIGNED_AND_UNSIGNED_ROWS(clamp_row, unsigned_clamp_row, int64_t, 3,
                         a > c || b > c ? c : (a < b ? b : a))

INTEGER_ROW(add_int32_row, uint32_t, 2, a + b)
INTEGER_ROW(sub_int32_row, uint32_t, 2, a - b)
INTEGER_ROW(mul_int32_row, uint32_t, 2, (a * b))

INTEGER_ROW(add_byte_row, uint8_t, 2, a + b)
INTEGER_ROW(sub_byte_row, uint8_t, 2, a - b)
INTEGER_ROW(mul_byte_row, uint8_t, 2, (a * b))

/* The commonest ops on int32 and on bytes do not go through int64. */
static void run_common(const op_call *call)
{
    wk_dtype dtype = call->outputs[0]->dtype;
    bool adds = call->op == &add_op, multiplies = call->op == &mul_op;
    if (dtype == WK_INT32)
        run_rows(call, multiplies ? mul_int32_row : adds ? add_int32_row : sub_int32_row, dtype);
    else if (dtype == WK_UINT8 || dtype == WK_INT8)
        run_rows(call, multiplies ? mul_byte_row : adds ? add_byte_row : sub_byte_row, dtype);
    else
        run_elementwise(call);
}

typedef struct zero_search {
    wk_dtype dtype;
    bool found;
} zero_search;

static void find_zero(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    zero_search *search = context;
    int64_t values[256];
    for (int64_t done = 0; done < count; done += COUNT_OF(values)) {
        int64_t length = min_int64(COUNT_OF(values), count - done);
        dtypes[search->dtype].load_integers(values, data[0] + done * strides[0], strides[0],
                                            length);
        for (int64_t i = 0; i < length; i++)
            search->found |= values[i] == 0;
    }
}

static void run_division(const op_call *call)
{
    const wk_tensor *divisor = call->inputs[1];
    zero_search search = {divisor->dtype, false};
    iterator walk;
    iterator_init(&walk, &divisor, 1);
    iterator_run(&walk, 0, walk.count, find_zero, &search);
    if (search.found && call->outputs[0]->numel > 0)
        record_error(WK_ERROR_ARGUMENT, "integer division by zero: the divisor, %s %s, holds a 0",
                     wk_dtype_name(divisor->dtype), SHAPE_TEXT(divisor));
    else
        run_elementwise(call);
}

const kernel arithmetic_kernels[] = {
    {&add_op, run_common, .row = add_row},
    {&sub_op, run_common, .row = sub_row},
    {&add_alpha_op, run_elementwise, .row = add_alpha_row},
    {&mul_op, run_common, .row = mul_row},
    {&floor_divide_op, run_division, .row = floor_divide_row, unsigned_divide_row},
    {&trunc_divide_op, run_division, .row = trunc_divide_row, unsigned_divide_row},
    {&remainder_op, run_division, .row = remainder_row, unsigned_remainder_row},
    {&fmod_op, run_division, .row = fmod_row, unsigned_remainder_row},
    {&pow_op, run_elementwise, .row = pow_row, unsigned_pow_row},
    {&neg_op, run_elementwise, .row = neg_row},
    {&abs_op, run_elementwise, .row = abs_row, unsigned_abs_row},
    {&sign_op, run_elementwise, .row = sign_row, unsigned_sign_row},
    {&maximum_op, run_elementwise, .row = maximum_row, unsigned_maximum_row},
    {&minimum_op, run_elementwise, .row = minimum_row, unsigned_minimum_row},
    {&clamp_op, run_elementwise, .row = clamp_row, unsigned_clamp_row},
    {&clamp_min_op, run_elementwise, .row = maximum_row, unsigned_maximum_row},
    {&clamp_max_op, run_elementwise, .row = minimum_row, unsigned_minimum_row},
    {0},
};
