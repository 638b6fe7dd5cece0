#include "libtensor/ops/activation.h"
#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/row.h"

VECTOR_ROW(relu_row, 1, vec_max(vec_splat(0), a))
VECTOR_ROW(relu_backward_row, 2, vec_select((vec_mask)(a <= 0), vec_splat(0), b))
VECTOR_ROW(sigmoid_row, 1, vec_sigmoid(a))
VECTOR_ROW(tanh_row, 1, vec_tanh(a))

const kernel PER_VARIANT(activation_kernels)[] = {
    {&relu_op, run_elementwise, .row = relu_row},
    {&relu_backward_op, run_elementwise, .row = relu_backward_row},
    {&sigmoid_op, run_elementwise, .row = sigmoid_row},
    {&tanh_op, run_elementwise, .row = tanh_row},
    {0},
};
