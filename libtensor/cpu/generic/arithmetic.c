#include "libtensor/ops/arithmetic.h"
#include "libtensor/cpu/elementwise.h"

INTEGER_ROW(add_row, uint64_t, 2, a + b)
INTEGER_ROW(sub_row, uint64_t, 2, a - b)
INTEGER_ROW(mul_row, uint64_t, 2, (a * b))
INTEGER_ROW(neg_row, uint64_t, 1, -a)

const kernel arithmetic_kernels[] = {
    {&add_op, run_elementwise, .row = add_row},
    {&sub_op, run_elementwise, .row = sub_row},
    {&mul_op, run_elementwise, .row = mul_row},
    {&neg_op, run_elementwise, .row = neg_row},
    {0},
};
