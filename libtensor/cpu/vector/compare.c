#include "libtensor/ops/compare.h"

#include <math.h>

#include "libtensor/cpu/vector/row.h"

/* The compiler vectorises these loops, and knows best how to pack lanes into bytes. */
SCALAR_ROW(eq_row, uint8_t, 2, a == b)
SCALAR_ROW(ne_row, uint8_t, 2, a != b)
SCALAR_ROW(lt_row, uint8_t, 2, a < b)
SCALAR_ROW(le_row, uint8_t, 2, a <= b)
SCALAR_ROW(gt_row, uint8_t, 2, a > b)
SCALAR_ROW(ge_row, uint8_t, 2, a >= b)
SCALAR_ROW(isnan_row, uint8_t, 1, isnan(a) != 0)
SCALAR_ROW(isinf_row, uint8_t, 1, REAL_FUNCTION(fabs)(a) == INFINITY)
SCALAR_ROW(isfinite_row, uint8_t, 1, REAL_FUNCTION(fabs)(a) < INFINITY)

static void where_row(void *output, const void *const *inputs, int64_t count, const void *attrs)
{
    (void)attrs;
    const real *first = inputs[0], *second = inputs[1];
    const uint8_t *condition = inputs[2];
    for (int64_t i = 0; i < count; i++) {
        real a = first[i], b = second[i];
        ((real *)output)[i] = condition[i] ? a : b;
    }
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
