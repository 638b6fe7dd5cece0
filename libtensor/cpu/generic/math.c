#include "libtensor/ops/math.h"
#include "libtensor/cpu/elementwise_loop.h"

INTEGER_ROW(unchanged_row, int64_t, 1, a)

const kernel math_kernels[] = {
    {&floor_op, run_elementwise, .row = unchanged_row},
    {&ceil_op, run_elementwise, .row = unchanged_row},
    {&round_op, run_elementwise, .row = unchanged_row},
    {&trunc_op, run_elementwise, .row = unchanged_row},
    {0},
};
