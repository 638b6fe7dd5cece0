#include "libtensor/ops/softmax.h"

#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/copy.h"

#define SOFTMAX_FIELDS \
    .dtypes = DTYPES_FLOATING, ATTRS(softmax_attrs, ATTR(softmax_attrs, dim)), LIKE_INPUT

const op_def softmax_op = {"softmax", SOFTMAX_FIELDS};
const op_def log_softmax_op = {"log_softmax", SOFTMAX_FIELDS};
const op_def softmax_backward_op = {"softmax_backward", OP_UNOBSERVED, SOFTMAX_FIELDS};
const op_def log_softmax_backward_op = {"log_softmax_backward", OP_UNOBSERVED, SOFTMAX_FIELDS};

wk_tensor *wk_softmax(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return NULL;
    return apply(&softmax_op, INPUTS(x), &(softmax_attrs){dim});
}

wk_tensor *wk_log_softmax(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return NULL;
    return apply(&log_softmax_op, INPUTS(x), &(softmax_attrs){dim});
}
