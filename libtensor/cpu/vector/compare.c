#include "libtensor/ops/compare.h"

#include <math.h>

#include "libtensor/cpu/loops.h"
#include "libtensor/cpu/vector/row.h"

/* Runs `body` for each i below `count`. The compiler vectorises the first loop, and knows best how
 * to pack lanes into bytes. That loop has no rest, for which it would write far more code. */
#define FOR_EACH_BYTE(body)                 \
    int64_t i = 0;                          \
    INDEPENDENT_ITERATIONS                  \
    for (; i < (count & -VEC_BYTES); i++) { \
        body                                \
    }                                       \
    for (; i < count; i++) {                \
        KEEP_SCALAR;                        \
        body                                \
    }

#define VERDICT_ROW(name, arity, expression)                                                    \
    static void name(void *output, const void *const *inputs, int64_t count, const void *attrs) \
    {                                                                                           \
        (void)attrs;                                                                            \
        const real *first = inputs[0], *second = inputs[(arity) > 1];                           \
        FOR_EACH_BYTE({                                                                         \
            __attribute__((unused)) real a = first[i];                                          \
            __attribute__((unused)) real b = second[i];                                         \
            ((uint8_t *)output)[i] = (expression);                                              \
        })                                                                                      \
    }

VERDICT_ROW(eq_row, 2, a == b)
VERDICT_ROW(ne_row, 2, a != b)
VERDICT_ROW(lt_row, 2, a < b)
VERDICT_ROW(le_row, 2, a <= b)
VERDICT_ROW(gt_row, 2, a > b)
VERDICT_ROW(ge_row, 2, a >= b)
VERDICT_ROW(isnan_row, 1, isnan(a) != 0)
VERDICT_ROW(isinf_row, 1, REAL_FUNCTION(fabs)(a) == INFINITY)
VERDICT_ROW(isfinite_row, 1, REAL_FUNCTION(fabs)(a) < INFINITY)

/* It chooses among bits, so that no form of it has a branch to mispredict. */
static void where_row(void *output, const void *const *inputs, int64_t count, const void *attrs)
{
    (void)attrs;
    typedef real_bits __attribute__((may_alias)) bits;
    const bits *first = inputs[0], *second = inputs[1];
    const uint8_t *condition = inputs[2];
    FOR_EACH_BYTE({
        bits mask = -(bits)((condition[i] + 255) >> 8);
        ((bits *)output)[i] = (first[i] & mask) | (second[i] & ~mask);
    })
}

const kernel PER_VARIANT(compare_kernels)[] = {
    {&eq_op, run_elementwise, .row = eq_row},
    {&ne_op, run_elementwise, .row = ne_row},
    {&lt_op, run_elementwise, .row = lt_row},
    {&le_op, run_elementwise, .row = le_row},
    {&gt_op, run_elementwise, .row = gt_row},
    {&ge_op, run_elementwise, .row = ge_row},
    {&isnan_op, run_elementwise, .row = isnan_row},
    {&isinf_op, run_elementwise, .row = isinf_row},
    {&isfinite_op, run_elementwise, .row = isfinite_row},
    {&where_op, run_elementwise, .row = where_row},
    {0},
};
