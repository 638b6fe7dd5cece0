#include "libtensor/ops/arithmetic.h"
#include <string.h>

#include "libtensor/cpu/convert_row.h"
#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/cpu/loops.h"

typedef struct division {
    int64_t quotient, rest;
} division;

/* Dividing the lowest integer by -1 would trap. Many CPUs divide 32 bits several times as fast. */
static inline division divide(int64_t a, int64_t b)
{
    if (b == -1)
        return (division){(int64_t)(0 - (uint64_t)a), 0};
    if (a == (int32_t)a && b == (int32_t)b)
        return (division){(int32_t)a / (int32_t)b, (int32_t)a % (int32_t)b};
    return (division){a / b, a % b};
}

/* With no branch on the signs, which would often be mispredicted. */
static inline division divide_down(int64_t a, int64_t b)
{
    division truncated = divide(a, b);
    int64_t was_rounded_up = (truncated.rest != 0) & ((truncated.rest ^ b) < 0);
    return (division){truncated.quotient - was_rounded_up, truncated.rest + (b & -was_rounded_up)};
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

INTEGER_ROW(add_alpha_row, uint64_t, 2,
            a + b * (uint64_t)(int64_t)((const add_alpha_attrs *)attrs)->alpha)
INTEGER_ROW(floor_divide_row, int64_t, 2, divide_down(a, b).quotient)
INTEGER_ROW(trunc_divide_row, int64_t, 2, divide(a, b).quotient)
INTEGER_ROW(unsigned_divide_row, uint64_t, 2, a / b)
INTEGER_ROW(remainder_row, int64_t, 2, divide_down(a, b).rest)
INTEGER_ROW(fmod_row, int64_t, 2, divide(a, b).rest)
INTEGER_ROW(unsigned_remainder_row, uint64_t, 2, a % b)
INTEGER_ROW(pow_row, int64_t, 2, signed_power(a, b))
INTEGER_ROW(unsigned_pow_row, uint64_t, 2, unsigned_power(a, b))
INTEGER_ROW(sign_row, int64_t, 1, (a > 0) - (a < 0))
INTEGER_ROW(unsigned_sign_row, uint64_t, 1, a > 0)

typedef struct zero_search {
    wk_dtype dtype;
    bool found;
} zero_search;

static void find_zero(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    zero_search *search = context;
    char truths[1024];
    for (int64_t done = 0; done < count; done += COUNT_OF(truths)) {
        int64_t length = min_int64(COUNT_OF(truths), count - done);
        convert_row((strided_row){truths, 1, WK_BOOL},
                    (strided_row){data[0] + done * strides[0], strides[0], search->dtype}, length);
        search->found |= memchr(truths, 0, (size_t)length) != NULL;
    }
}

/* Each has all bits set, or none, so that one loop without branches serves the four divisions. */
typedef struct division_kind {
    uint32_t floors, gives_rest;
} division_kind;

/* Doubles divide in vectors, and are exact for 32 bits. A divisor of -1 is taken as 1, since the
 * quotient could overflow. */
static inline int32_t divide_in_doubles(int32_t a, int32_t b, division_kind kind)
{
    uint32_t negates = -(uint32_t)(b == -1);
    int32_t divisor = (int32_t)(((uint32_t)b ^ negates) - negates);
    int32_t truncated = (int32_t)((double)a / divisor), rest = a - truncated * divisor;
    uint32_t lowers = -(uint32_t)((rest != 0) & ((rest ^ b) < 0)) & kind.floors;
    uint32_t quotient = ((uint32_t)truncated ^ negates) - negates + lowers;
    return (int32_t)((quotient & ~kind.gives_rest) |
                     (((uint32_t)rest + ((uint32_t)b & lowers)) & kind.gives_rest));
}

/* Integers of up to 16 bits come as floats, since those conversions are in vectors. */
#define DIVISION_ROW(name, type)                                                                \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs) \
    {                                                                                           \
        const division_kind kind = *(const division_kind *)attrs;                               \
        const type *a = inputs[0], *b = inputs[1];                                              \
        INDEPENDENT_ITERATIONS                                                                  \
        for (int64_t i = 0; i < count; i++)                                                     \
            ((type *)output)[i] = (type)divide_in_doubles((int32_t)a[i], (int32_t)b[i], kind);  \
    }

DIVISION_ROW(divide_16_bits, float)
DIVISION_ROW(divide_32_bits, int32_t)

static void run_in_doubles(const op_call *call)
{
    const op_def *op = call->op;
    op_call own = *call;
    own.attrs = &(division_kind){-(uint32_t)(op == &floor_divide_op || op == &remainder_op),
                                 -(uint32_t)(op == &remainder_op || op == &fmod_op)};
    bool is_narrow = element_size(call->inputs[1]) <= 2;
    run_rows(&own, is_narrow ? divide_16_bits : divide_32_bits, is_narrow ? WK_FLOAT32 : WK_INT32);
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
    else if (element_size(divisor) <= 2 || divisor->dtype == WK_INT32)
        run_in_doubles(call);
    else
        run_elementwise(call);
}

const kernel arithmetic_kernels[] = {
    {&add_alpha_op, run_elementwise, .row = add_alpha_row},
    {&floor_divide_op, run_division, .row = floor_divide_row, unsigned_divide_row},
    {&trunc_divide_op, run_division, .row = trunc_divide_row, unsigned_divide_row},
    {&remainder_op, run_division, .row = remainder_row, unsigned_remainder_row},
    {&fmod_op, run_division, .row = fmod_row, unsigned_remainder_row},
    {&pow_op, run_elementwise, .row = pow_row, unsigned_pow_row},
    {&sign_op, run_elementwise, .row = sign_row, unsigned_sign_row},
    {0},
};
