/* The losses over classes. */
#include <wick/arithmetic.h>
#include <wick/creation.h>
#include <wick/reduce.h>
#include <wick/softmax.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/loss.h"
#include "libtensor/ops/size_check.h"

enum {
    DEFAULT_IGNORE_INDEX = -100
};

void wk_cross_entropy_opts_init(wk_cross_entropy_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_cross_entropy_opts, opts, size, .ignore_index = DEFAULT_IGNORE_INDEX,
                 .reduction = WK_REDUCTION_MEAN);
}

void wk_nll_loss_opts_init(wk_nll_loss_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_nll_loss_opts, opts, size, .ignore_index = DEFAULT_IGNORE_INDEX,
                 .reduction = WK_REDUCTION_MEAN);
}

wk_tensor *along_classes(wk_tensor *vector, int rank)
{
    wk_dims shape = WK_DIMS(-1);
    for (int d = class_dim(rank) + 1; d < rank; d++)
        shape.items[shape.count++] = 1;
    return wk_reshape(vector, shape);
}

wk_tensor *smoothing_share(double smoothing, extent classes)
{
    return is_fixed(classes) ? wk_scalar(smoothing / (double)read_extent(classes, NULL))
                             : wk_div(wk_scalar(smoothing), extent_tensor(classes));
}

static bool check_scores_and_weight(const wk_tensor *x, const wk_tensor *weight)
{
    return check_rank(x, 1, WK_MAX_DIMS, "the input") &&
           check_shape(weight, WK_DIMS(x->sizes[class_dim(x->rank)]), "the weight");
}

static bool check_label_shape(const wk_tensor *x, const wk_tensor *labels)
{
    wk_dims samples = dims_without(shape_of(x), class_dim(x->rank));
    return dims_equal(shape_of(labels), samples) ||
           fail(WK_ERROR_SHAPE, "the input %s needs labels of shape %s, but the target is %s",
                SHAPE_TEXT(x), DIMS_TEXT(samples), SHAPE_TEXT(labels));
}

static bool infer_label_loss(op_call *call)
{
    const label_loss_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *labels = call->inputs[1], *weight = call->inputs[2];
    if (!check_reduction(attrs->reduction) || !check_scores_and_weight(x, weight) ||
        !check_same_dtype(weight, x, "the weight"))
        return false;
    return check_label_shape(x, labels) &&
           (labels->dtype == WK_UINT8 ||
            check_dtype_in(labels, DTYPE_BIT(WK_INT64), "the target")) &&
           describe_output(call, 0, x->dtype,
                           attrs->reduction == WK_REDUCTION_NONE ? shape_of(labels) : WK_NO_DIMS);
}

static void label_loss_sizes(const op_call *call, extents *outputs)
{
    const label_loss_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *labels = call->inputs[1];
    extents samples = extents_without(extents_of(x), class_dim(x->rank));
    for (int d = 0; d < samples.count; d++)
        samples.items[d] = extent_of_equals(samples.items[d], extent_of(labels, d));
    outputs[0] = attrs->reduction == WK_REDUCTION_NONE ? samples : NO_EXTENTS;
}

#define LABEL_LOSS_FIELDS                                      \
    .dtypes = DTYPES_FLOATING,                                 \
    ATTRS(label_loss_attrs, ATTR(label_loss_attrs, reduction), \
          ATTR(label_loss_attrs, ignore_index), ATTR(label_loss_attrs, label_smoothing))

const op_def cross_entropy_op = {"cross_entropy", OP_AUTOCAST_FLOAT32, LABEL_LOSS_FIELDS,
                                 .infer = infer_label_loss, .size_rule = label_loss_sizes};
const op_def nll_loss_op = {"nll_loss", OP_AUTOCAST_FLOAT32, LABEL_LOSS_FIELDS,
                            .infer = infer_label_loss, .size_rule = label_loss_sizes};
const op_def cross_entropy_backward_op = {"cross_entropy_backward", OP_UNOBSERVED,
                                          LABEL_LOSS_FIELDS, LIKE_INPUT};
const op_def nll_loss_backward_op = {"nll_loss_backward", OP_UNOBSERVED, LABEL_LOSS_FIELDS,
                                     LIKE_INPUT};

static wk_tensor *label_loss(const op_def *op, wk_tensor *x, wk_tensor *labels, wk_tensor *weight,
                             const label_loss_attrs *attrs)
{
    if (is_recorded(INPUTS(weight)))
        return fail_null(WK_ERROR_AUTOGRAD, "the class weights cannot get a gradient; detach them");
    return apply(op, INPUTS(x, labels, weight), attrs);
}

/* A target of the input's rank and another shape was most likely meant as labels. */
static bool check_soft_target(const wk_tensor *logits, const wk_tensor *target)
{
    return (same_shape(logits, target) || check_label_shape(logits, target)) &&
           check_same_extents(target, logits, "the target") &&
           check_dtype_in(target, DTYPES_FLOATING, "a target in the input's shape");
}

static wk_tensor *soft_cross_entropy(wk_tensor *logits, wk_tensor *target,
                                     const wk_cross_entropy_opts *opts)
{
    if (!check_rank(logits, 1, WK_MAX_DIMS, "the input") || !check_soft_target(logits, target))
        return NULL;
    if (opts->ignore_index >= 0)
        return fail_null(WK_ERROR_ARGUMENT,
                         "ignore_index is %" PRId64 ", but the target holds probabilities",
                         opts->ignore_index);
    int dim = class_dim(logits->rank);
    if (!check_extents(opts->weight, EXTENTS(extent_of(logits, dim)), "the weight"))
        return NULL;
    double smoothing = opts->label_smoothing;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_FLOAT32, &logits, &target);
    if (smoothing > 0)
        target = wk_add(wk_mul(target, wk_scalar(1 - smoothing)),
                        smoothing_share(smoothing, extent_of(logits, dim)));
    wk_tensor *terms = wk_mul(wk_log_softmax(logits, dim), target);
    if (opts->weight)
        terms = wk_mul(terms, along_classes(opts->weight, logits->rank));
    return wk_scope_return(
        scope, reduce_losses(wk_neg(wk_sum(terms, WK_DIMS(dim), false)), opts->reduction));
}

wk_tensor *wk_cross_entropy(wk_tensor *logits, wk_tensor *target, const wk_cross_entropy_opts *opts)
{
    API_CALL;
    wk_cross_entropy_opts options = READ_OPTS(wk_cross_entropy_opts, opts);
    if (!READY(logits, target) || !OPTIONAL(options.weight))
        return NULL;
    if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
        return fail_null(WK_ERROR_ARGUMENT, "label_smoothing is %g, outside the range from 0 to 1",
                         options.label_smoothing);
    if (logits->rank == target->rank)
        return soft_cross_entropy(logits, target, &options);
    return label_loss(
        &cross_entropy_op, logits, target, options.weight,
        &(label_loss_attrs){options.reduction, options.ignore_index, options.label_smoothing});
}

wk_tensor *wk_nll_loss(wk_tensor *log_probs, wk_tensor *target, const wk_nll_loss_opts *opts)
{
    API_CALL;
    wk_nll_loss_opts options = READ_OPTS(wk_nll_loss_opts, opts);
    if (!READY(log_probs, target) || !OPTIONAL(options.weight))
        return NULL;
    return label_loss(&nll_loss_op, log_probs, target, options.weight,
                      &(label_loss_attrs){options.reduction, options.ignore_index, 0});
}
