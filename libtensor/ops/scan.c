#include "libtensor/ops/scan.h"

#include "libtensor/dispatch/apply.h"

static bool infer_scan(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return describe_output_like(call, 0, is_floating(x->dtype) ? x->dtype : WK_INT64, x);
}

#define SCAN_ATTRS ATTRS(scan_attrs, ATTR(scan_attrs, dim), ATTR(scan_attrs, reverse))

const op_def cumsum_op = {"cumsum", SCAN_ATTRS, .infer = infer_scan, .size_rule = sizes_like_input};
const op_def cumprod_op = {"cumprod", SCAN_ATTRS, .infer = infer_scan,
                           .size_rule = sizes_like_input};

wk_tensor *wk_cumsum(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return NULL;
    return apply(&cumsum_op, INPUTS(x), &(scan_attrs){dim, false});
}

wk_tensor *wk_cumprod(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return NULL;
    return apply(&cumprod_op, INPUTS(x), &(scan_attrs){dim, false});
}
