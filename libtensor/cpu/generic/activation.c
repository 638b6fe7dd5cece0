#include "libtensor/ops/activation.h"
#include "libtensor/cpu/elementwise_loop.h"

static int64_t hardtanh(int64_t x, const hardtanh_attrs *attrs)
{
    return min_int64(max_int64(x, (int64_t)attrs->low), (int64_t)attrs->high);
}

static int64_t threshold(int64_t x, const threshold_attrs *attrs)
{
    return x <= (int64_t)attrs->threshold ? (int64_t)attrs->value : x;
}

INTEGER_ROW(hardtanh_row, int64_t, 1, hardtanh(a, attrs))
INTEGER_ROW(threshold_row, int64_t, 1, threshold(a, attrs))

const kernel activation_kernels[] = {

    {&hardtanh_op, run_elementwise, .row = hardtanh_row},
    {&threshold_op, run_elementwise, .row = threshold_row},
    {0},
};
