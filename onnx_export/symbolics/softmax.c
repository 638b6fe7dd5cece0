#include "libtensor/ops/softmax.h"

#include "onnx_export/symbolics/reduce_nodes.h"

term term_softmax(const char *type, term x, int rank, int axis)
{
    if (x.call->opset >= 13)
        return term_unary_with(type, x, WITH(INT_ATTR("axis", axis)));
    /* The older operator works on all the axes from the given one on. */
    wk_dims swap = {{0, 1, 2, 3, 4, 5, 6, 7}, rank};
    swap.items[axis] = rank - 1;
    swap.items[rank - 1] = axis;
    x.value = onnx_transpose(x.call, x.value, swap);
    x = term_unary_with(type, x, WITH(INT_ATTR("axis", rank - 1)));
    x.value = onnx_transpose(x.call, x.value, swap);
    return x;
}

static void write_softmax(export_call *call)
{
    const softmax_attrs *attrs = call->attrs;
    int rank = call->inputs[0]->rank;
    wk_dims added = rank == 0 ? WK_DIMS(0) : WK_NO_DIMS;
    term x = term_for_node(input_term(call, 0));
    x.value = onnx_unsqueeze(call, x.value, added);
    x = term_softmax(call->row->onnx_type, x, rank + added.count, attrs->dim);
    x.value = onnx_squeeze(call, x.value, added);
    set_output(x);
}

const symbolic softmax_symbolics[] = {
    {&softmax_op, 7, write_softmax, "Softmax"},
    {&log_softmax_op, 7, write_softmax, "LogSoftmax"},
    {0},
};
