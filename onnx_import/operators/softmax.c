#include "onnx_import/run/operator.h"

/* Before opset 13, all the dimensions from the axis on count as one. */
static void run_along_axis(import_call *call, wk_tensor *(*function)(wk_tensor *x, int dim))
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", call->opset < 13 ? 1 : -1, x->rank);
    if (call->opset >= 13 || axis == x->rank - 1)
        call->outputs[0] = function(x, axis);
    else
        call->outputs[0] =
            wk_reshape_dynamic(function(wk_flatten(x, axis, -1), axis), wk_shape_tensor(x));
}

static void import_softmax(import_call *call)
{
    run_along_axis(call, wk_softmax);
}

static void import_log_softmax(import_call *call)
{
    run_along_axis(call, wk_log_softmax);
}

static wk_tensor *mark_first_maximum(wk_tensor *x, int dim)
{
    return wk_scatter(wk_zeros_like(x, NULL), dim, wk_argmax(x, dim, true), wk_scalar(1));
}

static void import_hardmax(import_call *call)
{
    run_along_axis(call, mark_first_maximum);
}

const onnx_operator softmax_operators[] = {
    {"Softmax", 1, import_softmax, 1, .passes_on = INPUT(0)},
    {"LogSoftmax", 1, import_log_softmax, 1, .passes_on = INPUT(0)},
    {"Hardmax", 1, import_hardmax, .required_inputs = 1},
    {0},
};
