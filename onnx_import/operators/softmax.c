#include <math.h>

#include "onnx_import/operators/tensors.h"

/* Before opset 13, all the dimensions from the axis on count as one. */
static void run_along_axis(import_call *call, wk_tensor *(*function)(wk_tensor *x, int dim))
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", call->opset < 13 ? 1 : -1, x->rank);
    if (call->opset >= 13 || axis == x->rank - 1)
        call->outputs[0] = function(x, axis);
    else
        call->outputs[0] = reshape_to(function(wk_flatten(x, axis, -1), axis), extents_of(x));
}

static wk_tensor *find_nan_rows(wk_tensor *y, int dim)
{
    return wk_isnan(wk_narrow(y, dim, 0, 1));
}

/* A row that is masked all through gives NaN, which exporters then replace with zeros. Its gradient
 * must be zero too, and not zero times NaN. */
static wk_tensor *softmax_past_masked_rows(wk_tensor *x, int dim)
{
    wk_tensor *y = wk_softmax(x, dim);
    if (!needs_guard(y, dim, find_nan_rows))
        return y;
    wk_tensor *masked = wk_eq(wk_amax(wk_detach(x), WK_DIMS(dim), true), wk_scalar(-INFINITY));
    return wk_where(masked, wk_scalar(NAN), wk_softmax(wk_where(masked, wk_scalar(0), x), dim));
}

static void import_softmax(import_call *call)
{
    run_along_axis(call, softmax_past_masked_rows);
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
