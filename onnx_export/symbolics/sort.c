#include "libtensor/ops/sort.h"

#include "onnx_export/symbolics/reduce_nodes.h"
#include "onnx_export/symbolics/sort_nodes.h"

/* With k as an attribute, each other dimension that may be empty gets one more item for the time.
 */
static void emit_topk_of_fixed_k(term x, extents shape, const topk_attrs *attrs,
                                 onnx_value **outputs)
{
    export_call *call = x.call;
    int64_t k = fixed_size(call, attrs->k, "the k of TopK"), pads[2 * WK_MAX_DIMS] = {0};
    if (k == 0)
        refuse(call, "the k of TopK must be positive");
    int64_t *after = pads + shape.count;
    bool is_padded = false;
    for (int d = 0; d < shape.count; d++) {
        after[d] = d != attrs->dim && !surely_at_least(shape.items[d], 1);
        is_padded |= after[d] > 0;
    }
    if (is_padded)
        x = term_unary_with("Pad", x, WITH(INT_ARRAY_ATTR("pads", pads, 2 * shape.count)));
    emit_multi(call, "TopK", VALUES(x.value), WITH(INT_ATTR("axis", attrs->dim), INT_ATTR("k", k)),
               outputs, 2);
    for (int d = 0; d < shape.count; d++) {
        for (int i = 0; i < 2 && after[d]; i++)
            outputs[i] = onnx_slice(call, outputs[i], d, 0, -1);
    }
}

/* ONNX Runtime's TopK ends the process if it has no lines to sort, unless k is 0. */
void emit_topk(term x, extents shape, const topk_attrs *attrs, onnx_value **outputs)
{
    export_call *call = x.call;
    if (call->opset < 10) {
        emit_topk_of_fixed_k(x, shape, attrs, outputs);
        return;
    }
    extent lines = extents_product(extents_without(shape, attrs->dim), 0, shape.count - 1);
    bool has_lines = surely_at_least(lines, 1);
    extent k = has_lines ? attrs->k : extent_mul(attrs->k, extent_min(lines, fixed_extent(1)));
    onnx_attribute with[3] = {INT_ATTR("axis", attrs->dim)};
    if (call->opset >= 11)
        with[1] = (onnx_attribute)INT_ATTR("largest", attrs->largest);
    emit_multi(call, "TopK", VALUES(x.value, onnx_extents(call, EXTENTS(k))), with, outputs, 2);
    shape.items[attrs->dim] = attrs->k;
    for (int i = 0; i < 2 && !has_lines; i++)
        outputs[i] = onnx_reshape(call, outputs[i], shape);
}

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
    emit_topk((term){call, x, working}, call->inputs[0]->shape, attrs, call->outputs);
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
    emit_topk(x, call->inputs[0]->shape, attrs, call->outputs);
    call->outputs[0] = onnx_cast(call, call->outputs[0], x.dtype, call->inputs[0]->dtype);
}

const symbolic sort_symbolics[] = {
    {&topk_op, 7, .write = write_topk_of_reals},
    {&topk_op, 11, .write = write_topk},
    {0},
};
