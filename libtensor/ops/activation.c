#include "libtensor/ops/activation.h"

#include "libtensor/ops/elementwise.h"

const op_def relu_op = {"relu", .dtypes = DTYPES_NUMERIC & ~DTYPE_BIT(WK_UINT64),
                        .infer = infer_elementwise};
const op_def relu_backward_op = {"relu_backward", .dtypes = DTYPES_FLOATING,
                                 .infer = infer_elementwise};

wk_tensor *wk_relu(wk_tensor *x)
{
    API_CALL;
    return elementwise(&relu_op, INPUTS(x), NULL);
}

wk_tensor *wk_relu_(wk_tensor *x)
{
    API_CALL;
    return elementwise_in_place(&relu_op, INPUTS(x), NULL);
}

const op_def sigmoid_op = {"sigmoid", OP_TO_FLOATING, .infer = infer_elementwise};
const op_def tanh_op = {"tanh", OP_TO_FLOATING, .infer = infer_elementwise};

UNARY_FUNCTIONS(wk_sigmoid, wk_sigmoid_, sigmoid_op)
UNARY_FUNCTIONS(wk_tanh, wk_tanh_, tanh_op)
