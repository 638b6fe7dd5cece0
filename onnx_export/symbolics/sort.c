#include "libtensor/ops/sort.h"

#include "onnx_export/symbolics/reduce_nodes.h"

/* A tensor with no dimensions is in order as it is. */
static bool write_trivial_topk(export_call *call)
{
    if (call->inputs[0]->rank > 0)
        return false;
    call->outputs[0] = call->inputs[0];
    call->outputs[1] = onnx_int_scalar(call, 0);
    return true;
}

/* This TopK finds only the largest, and only of floating values. */
static void write_topk_of_reals(export_call *call)
{
    const topk_attrs *attrs = call->attrs;
    wk_dtype dtype = call->inputs[0]->dtype;
    if (write_trivial_topk(call))
        return;
    if (dtype == WK_INT64 || dtype == WK_UINT64)
        refuse(call, "TopK takes no %s, which no floating dtype holds", wk_dtype_name(dtype));
    wk_dtype working = dtype == WK_FLOAT32 || dtypes[dtype].size < 4 ? WK_FLOAT32 : WK_FLOAT64;
    onnx_value *x = onnx_cast(call, call->inputs[0], dtype, working);
    x = attrs->largest ? x : emit(call, "Neg", VALUES(x), NULL);
    if (call->opset >= 10)
        emit_multi(call, "TopK", VALUES(x, onnx_extents(call, EXTENTS(attrs->k))),
                   WITH(INT_ATTR("axis", attrs->dim)), call->outputs, 2);
    else if (is_fixed_at(attrs->k, 0))
        refuse(call, "the k of TopK must be positive");
    else
        emit_multi(call, "TopK", VALUES(x),
                   WITH(INT_ATTR("axis", attrs->dim),
                        INT_ATTR("k", fixed_size(call, attrs->k, "the k of TopK"))),
                   call->outputs, 2);
    onnx_value *values = call->outputs[0];
    values = attrs->largest ? values : emit(call, "Neg", VALUES(values), NULL);
    call->outputs[0] = onnx_cast(call, values, working, dtype);
}

static void write_topk(export_call *call)
{
    const topk_attrs *attrs = call->attrs;
    if (write_trivial_topk(call))
        return;
    term x = comparable_input(call);
    emit_multi(call, "TopK", VALUES(x.value, onnx_extents(call, EXTENTS(attrs->k))),
               WITH(INT_ATTR("axis", attrs->dim), INT_ATTR("largest", attrs->largest)),
               call->outputs, 2);
    call->outputs[0] = onnx_cast(call, call->outputs[0], x.dtype, call->inputs[0]->dtype);
}

const symbolic sort_symbolics[] = {
    {&topk_op, 7, .write = write_topk_of_reals},
    {&topk_op, 11, .write = write_topk},
    {0},
};
