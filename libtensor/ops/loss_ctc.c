#include <math.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/loss.h"

void wk_ctc_loss_opts_init(wk_ctc_loss_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_ctc_loss_opts, opts, size, .reduction = WK_REDUCTION_MEAN);
}

static bool check_lengths(const wk_tensor *lengths, int64_t batch, const char *role)
{
    return check_dtype_in(lengths, DTYPES_INTEGER, role) &&
           check_shape(lengths, WK_DIMS(batch), role);
}

static bool infer_ctc_loss(op_call *call)
{
    const ctc_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *targets = call->inputs[1];
    int64_t batch = x->sizes[1];
    if (x->numel == 0)
        return fail(WK_ERROR_SHAPE, "the input %s is empty", SHAPE_TEXT(x));
    if (attrs->blank < 0 || attrs->blank >= x->sizes[2])
        return fail(WK_ERROR_INDEX, "the blank %" PRId64 " is out of range for %" PRId64 " classes",
                    attrs->blank, x->sizes[2]);
    return check_dtype_in(targets, DTYPES_INTEGER, "targets") &&
           check_rank(targets, 1, 2, "targets") &&
           (targets->rank == 1 ||
            check_shape(targets, WK_DIMS(batch, targets->sizes[1]), "targets")) &&
           check_lengths(call->inputs[2], batch, "input_lengths") &&
           check_lengths(call->inputs[3], batch, "target_lengths") &&
           describe_output(call, 0, x->dtype, WK_DIMS(batch));
}

static void ctc_loss_sizes(const op_call *call, extents *outputs)
{
    outputs[0] =
        EXTENTS(extent_of_equals(extent_of(call->inputs[0], 1), extent_of(call->inputs[2], 0)));
}

static bool infer_ctc_loss_backward(op_call *call)
{
    return describe_output(call, 0, call->inputs[0]->dtype, shape_of(call->inputs[0]));
}

#define CTC_FIELDS .dtypes = DTYPES_FLOATING, ATTRS(ctc_attrs, ATTR(ctc_attrs, blank))

const op_def ctc_loss_op = {"ctc_loss", OP_AUTOCAST_FLOAT32, CTC_FIELDS, .infer = infer_ctc_loss,
                            .size_rule = ctc_loss_sizes};
const op_def ctc_loss_backward_op = {"ctc_loss_backward", OP_UNOBSERVED, CTC_FIELDS,
                                     .infer = infer_ctc_loss_backward,
                                     .size_rule = sizes_like_input};

wk_tensor *wk_ctc_loss(wk_tensor *log_probs, wk_tensor *targets, wk_tensor *input_lengths,
                       wk_tensor *target_lengths, const wk_ctc_loss_opts *opts)
{
    API_CALL;
    wk_ctc_loss_opts options = READ_OPTS(wk_ctc_loss_opts, opts);
    if (!READY(log_probs, targets, input_lengths, target_lengths) ||
        !check_rank(log_probs, 2, 3, "the input"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    bool batched = log_probs->rank == 3;
    wk_tensor *x = batched ? log_probs : wk_unsqueeze(log_probs, 1);
    wk_tensor *frames = beside(log_probs, wk_flatten(input_lengths, 0, -1)),
              *lengths = beside(log_probs, wk_flatten(target_lengths, 0, -1));
    wk_tensor *losses =
        apply(&ctc_loss_op, INPUTS(x, targets, frames, lengths), &(ctc_attrs){options.blank});
    if (options.zero_infinity)
        losses = wk_masked_fill(losses, wk_eq(losses, wk_scalar(INFINITY)), 0);
    if (options.reduction == WK_REDUCTION_MEAN)
        losses = wk_div(losses, wk_clamp(lengths, wk_scalar_int(1), NULL));
    return wk_scope_return(
        scope, reduce_losses(batched ? losses : wk_select(losses, 0, 0), options.reduction));
}
