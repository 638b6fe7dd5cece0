#include "onnx_import/run/operator.h"

typedef struct cumulative_operator {
    wk_tensor *(*accumulate)(wk_tensor *x, int dim);
    double neutral;
} cumulative_operator;

/* Moves the items along `dim` on by one. The last is lost, and the first is `value`. */
static wk_tensor *delayed(wk_tensor *x, int dim, double value)
{
    wk_tensor *padded =
        wk_pad(wk_transpose(x, dim, -1), WK_DIMS(1, 0), WK_OPTS(wk_pad_opts, .value = value));
    return wk_transpose(wk_slice(padded, -1, 0, -1, 1), dim, -1);
}

static void import_cumulative(import_call *call)
{
    const cumulative_operator *details = call->row->details;
    wk_tensor *x = call->inputs[0];
    int axis = checked_axis(int_input(call, 1, 0), x->rank);
    bool reverse = int_attribute(call, "reverse", 0);
    if (reverse)
        x = wk_flip(x, WK_DIMS(axis));
    if (int_attribute(call, "exclusive", 0))
        x = delayed(x, axis, details->neutral);
    x = wk_type_as(details->accumulate(x, axis), x);
    call->outputs[0] = reverse ? wk_flip(x, WK_DIMS(axis)) : x;
}

const onnx_operator scan_operators[] = {
    {"CumSum", 11, import_cumulative, 2, .details = &(const cumulative_operator){wk_cumsum, 0}},
    {"CumProd", 26, import_cumulative, 2, .details = &(const cumulative_operator){wk_cumprod, 1}},
    {0},
};
