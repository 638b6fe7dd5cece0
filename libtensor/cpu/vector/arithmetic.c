#include "libtensor/ops/arithmetic.h"
#include "libtensor/cpu/vector/row.h"

VECTOR_ROW(add_row, 2, a + b)
VECTOR_ROW(sub_row, 2, a - b)
VECTOR_ROW(mul_row, 2, (a * b))
VECTOR_ROW(neg_row, 1, -a)

const kernel PER_VARIANT(arithmetic_kernels)[] = {
    {&add_op, run_elementwise, .row = add_row},
    {&sub_op, run_elementwise, .row = sub_row},
    {&mul_op, run_elementwise, .row = mul_row},
    {&neg_op, run_elementwise, .row = neg_row},
    {0},
};
