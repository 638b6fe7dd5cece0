#include "libtensor/ops/activation.h"
#include "libtensor/cpu/vector/row.h"

VECTOR_ROW(relu_row, 1, vec_max(vec_splat(0), a))
VECTOR_ROW(relu_backward_row, 2, vec_select((vec_mask)(a <= 0), vec_splat(0), b))

const kernel PER_VARIANT(activation_kernels)[] = {
    {&relu_op, run_elementwise, .row = relu_row},
    {&relu_backward_op, run_elementwise, .row = relu_backward_row},
    {0},
};
