#include "libtensor/ops/activation.h"
#include "libtensor/cpu/elementwise.h"

INTEGER_ROW(relu_row, int64_t, 1, a > 0 ? a : 0)

const kernel activation_kernels[] = {
    {&relu_op, run_elementwise, .row = relu_row},
    {0},
};
