#include "libtensor/ops/softmax.h"

#include "onnx_export/symbolics/reduce.h"

onnx_value *onnx_softmax(export_call *call, const char *type, onnx_value *x, int rank, int axis)
{
    if (call->opset >= 13)
        return emit(call, type, VALUES(x), WITH(INT_ATTR("axis", axis)));
    /* The older operator works on all the axes from the given one on. */
    wk_dims swap = {{0, 1, 2, 3, 4, 5, 6, 7}, rank};
    swap.items[axis] = rank - 1;
    swap.items[rank - 1] = axis;
    onnx_value *last =
        emit(call, type, VALUES(onnx_transpose(call, x, swap)), WITH(INT_ATTR("axis", rank - 1)));
    return onnx_transpose(call, last, swap);
}

static void write_softmax(export_call *call)
{
    const softmax_attrs *attrs = call->attrs;
    const onnx_value *input = call->inputs[0];
    wk_dims added = input->rank == 0 ? WK_DIMS(0) : WK_NO_DIMS;
    wk_dtype working = input->dtype == WK_BFLOAT16 ? WK_FLOAT32 : input->dtype;
    onnx_value *x =
        onnx_unsqueeze(call, onnx_cast(call, call->inputs[0], input->dtype, working), added);
    onnx_value *y =
        onnx_softmax(call, call->row->onnx_type, x, input->rank + added.count, attrs->dim);
    call->outputs[0] = onnx_cast(call, onnx_squeeze(call, y, added), working, input->dtype);
}

const symbolic softmax_symbolics[] = {
    {&softmax_op, 7, write_softmax, "Softmax"},
    {&log_softmax_op, 7, write_softmax, "LogSoftmax"},
    {0},
};
