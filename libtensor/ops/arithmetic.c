#include "libtensor/ops/arithmetic.h"

#include "libtensor/ops/elementwise.h"

const op_def add_op = {"add", .infer = infer_elementwise};
const op_def sub_op = {"sub", .dtypes = DTYPES_NUMERIC, .infer = infer_elementwise};
const op_def mul_op = {"mul", .infer = infer_elementwise};
const op_def neg_op = {"neg", .dtypes = DTYPES_NUMERIC, .infer = infer_elementwise};

wk_tensor *wk_add(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise(&add_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_add_(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise_in_place(&add_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_sub(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise(&sub_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_sub_(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise_in_place(&sub_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_mul(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise(&mul_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_mul_(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise_in_place(&mul_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_neg(wk_tensor *x)
{
    API_CALL;
    return elementwise(&neg_op, INPUTS(x), NULL);
}

wk_tensor *wk_neg_(wk_tensor *x)
{
    API_CALL;
    return elementwise_in_place(&neg_op, INPUTS(x), NULL);
}
