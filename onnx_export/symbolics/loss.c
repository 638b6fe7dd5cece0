#include "libtensor/ops/loss.h"

#include "libtensor/ops/reduce.h"
#include "onnx_export/positions.h"
#include "onnx_export/symbolics/reduce_nodes.h"

static term sum_all(term x, int rank)
{
    return term_reduce("ReduceSum", x, (wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, rank}, false);
}

/* For each sample, the sum of the terms of the classes that `mask` chooses. A product with the mask
 * would turn the infinite terms of other classes into NaN. */
static term sum_chosen(term mask, term terms)
{
    wk_dims classes = WK_DIMS(class_dim(mask.call->inputs[0]->rank));
    return term_reduce("ReduceSum", term_where(mask, terms, term_number(terms, 0)), classes, false);
}

static term times_share(term x, double smoothing, extent classes)
{
    if (is_fixed(classes))
        return term_times(x, smoothing / (double)fixed_size(x.call, classes, "the classes"));
    return term_div(term_times(x, smoothing), term_cast(term_extent(x.call, classes), x.dtype));
}

static void write_label_loss_in_steps(export_call *call)
{
    const label_loss_attrs *attrs = call->attrs;
    int rank = call->inputs[0]->rank, dim = class_dim(rank);
    extent classes = call->inputs[0]->shape.items[dim];
    wk_dims trailing = reduced_dims((1U << (rank - dim)) - 2);
    term labels = term_unsqueeze(term_cast(input_term(call, 1), WK_INT64), WK_DIMS(dim));
    term ignore_index = term_integer(call, attrs->ignore_index);
    term counts = term_not(term_equal(labels, ignore_index));
    term positions = term_unsqueeze(term_counting(call, classes), trailing);
    term is_label = term_and(term_equal(labels, positions), counts);

    term terms = term_widened(input_term(call, 0)), weight = term_number(terms, 1);
    if (call->op == &cross_entropy_op)
        terms = term_softmax("LogSoftmax", terms, rank, dim);
    if (call->inputs[2]) {
        weight = term_unsqueeze(term_widened(input_term(call, 2)), trailing);
        terms = term_mul(terms, weight);
    }
    double smoothing = attrs->label_smoothing;
    term loss = term_times(sum_chosen(is_label, terms), smoothing - 1);
    if (smoothing > 0)
        loss = term_sub(loss, times_share(sum_chosen(counts, terms), smoothing, classes));

    if (attrs->reduction != WK_REDUCTION_NONE)
        loss = sum_all(loss, rank - 1);
    if (attrs->reduction == WK_REDUCTION_MEAN)
        loss = term_div(loss, sum_all(sum_chosen(is_label, weight), rank - 1));
    set_output(loss);
}

static void write_label_loss(export_call *call)
{
    static const char *const reductions[] = {
        [WK_REDUCTION_NONE] = "none", [WK_REDUCTION_MEAN] = "mean", [WK_REDUCTION_SUM] = "sum"};
    const label_loss_attrs *attrs = call->attrs;
    term x = term_widened(input_term(call, 0));
    /* The operators' definitions mix in float32 constants, so runtimes lack them for float64. They
     * also reshape in ways that fail for an empty input. */
    bool may_be_empty =
        may_vanish(extents_product(call->inputs[0]->shape, 0, call->inputs[0]->rank));
    if (attrs->label_smoothing > 0 || call->inputs[0]->rank < 2 || x.dtype != WK_FLOAT32 ||
        may_be_empty) {
        write_label_loss_in_steps(call);
        return;
    }
    onnx_value *labels = term_cast(input_term(call, 1), WK_INT64).value;
    onnx_value *weight = call->inputs[2] ? term_widened(input_term(call, 2)).value : NULL;
    x.value = emit(call, call->row->onnx_type, VALUES(x.value, labels, weight),
                   WITH(INT_ATTR("ignore_index", attrs->ignore_index),
                        STRING_ATTR("reduction", reductions[attrs->reduction])));
    set_output(x);
}

static term bounded(term logarithm)
{
    return term_maximum(logarithm, term_number(logarithm, BCE_LOG_FLOOR));
}

static void write_binary_cross_entropy(export_call *call)
{
    term x = term_widened(input_term(call, 0)), target = term_widened(input_term(call, 1));
    term positive = term_mul(target, bounded(term_unary("Log", x)));
    term negative = term_mul(term_plus(target, -1), bounded(term_log1p(term_neg(x))));
    set_output(term_sub(negative, positive));
}

static void write_huber(export_call *call)
{
    double bound = ((const huber_attrs *)call->attrs)->bound;
    term x = input_term(call, 0);
    term slope = term_clamp(x, term_number(x, -bound), term_number(x, bound));
    set_output(term_mul(slope, term_add(x, term_times(slope, -0.5))));
}

const symbolic loss_symbolics[] = {
    {&cross_entropy_op, 7, .write = write_label_loss_in_steps},
    {&cross_entropy_op, 13, write_label_loss, "SoftmaxCrossEntropyLoss"},
    {&nll_loss_op, 7, .write = write_label_loss_in_steps},
    {&nll_loss_op, 13, write_label_loss, "NegativeLogLikelihoodLoss"},
    {&binary_cross_entropy_op, 7, .write = write_binary_cross_entropy},
    {&huber_op, 7, .write = write_huber},
    {0},
};
