#include "libtensor/ops/loss.h"

#include "libtensor/ops/reduce.h"
#include "onnx_export/symbolics/reduce.h"

static onnx_value *binary(export_call *call, const char *type, onnx_value *a, onnx_value *b)
{
    return emit(call, type, VALUES(a, b), NULL);
}

static wk_dtype working_dtype(const export_call *call)
{
    return reducible_dtype(call->inputs[0]->dtype);
}

static onnx_value *number(export_call *call, double value)
{
    return onnx_scalar(call, value, working_dtype(call));
}

/* A floating input in the working dtype, or NULL if it is absent. */
static onnx_value *working_input(export_call *call, int index)
{
    onnx_value *x = call->inputs[index];
    return x ? onnx_cast(call, x, x->dtype, working_dtype(call)) : NULL;
}

static void set_result(export_call *call, onnx_value *loss)
{
    call->outputs[0] = onnx_cast(call, loss, working_dtype(call), call->inputs[0]->dtype);
}

static onnx_value *int64_labels(export_call *call)
{
    return onnx_cast(call, call->inputs[1], call->inputs[1]->dtype, WK_INT64);
}

static onnx_value *sum_all(export_call *call, onnx_value *x, int rank)
{
    wk_dims axes = {{0, 1, 2, 3, 4, 5, 6, 7}, rank};
    return rank > 0 ? onnx_reduce(call, "ReduceSum", x, axes, false) : x;
}

/* For each sample, the sum of the terms of the classes that `mask` chooses. A product with the mask
 * would turn the infinite terms of other classes into NaN. */
static onnx_value *sum_chosen(export_call *call, onnx_value *mask, onnx_value *terms)
{
    onnx_value *chosen = emit(call, "Where", VALUES(mask, terms, number(call, 0)), NULL);
    return onnx_reduce(call, "ReduceSum", chosen, WK_DIMS(class_dim(call->inputs[0]->rank)), false);
}

static void write_label_loss_in_steps(export_call *call)
{
    const label_loss_attrs *attrs = call->attrs;
    int rank = call->inputs[0]->rank, dim = class_dim(rank);
    int64_t classes = call->inputs[0]->sizes[dim];
    wk_dims trailing = reduced_dims((1U << (rank - dim)) - 2);
    onnx_value *labels = onnx_unsqueeze(call, int64_labels(call), WK_DIMS(dim));
    onnx_value *ignored = binary(call, "Equal", labels, onnx_int_scalar(call, attrs->ignore_index));
    onnx_value *counts = emit(call, "Not", VALUES(ignored), NULL);
    onnx_value *positions = onnx_unsqueeze(call, onnx_range(call, classes), trailing);
    onnx_value *is_label = binary(call, "And", binary(call, "Equal", labels, positions), counts);

    onnx_value *terms = working_input(call, 0), *weight = working_input(call, 2);
    if (call->op == &cross_entropy_op)
        terms = onnx_softmax(call, "LogSoftmax", terms, rank, dim);
    if (weight) {
        weight = onnx_unsqueeze(call, weight, trailing);
        terms = binary(call, "Mul", terms, weight);
    }
    double smoothing = attrs->label_smoothing;
    onnx_value *loss =
        binary(call, "Mul", sum_chosen(call, is_label, terms), number(call, smoothing - 1));
    if (smoothing > 0) {
        onnx_value *share = number(call, smoothing / (double)classes);
        loss =
            binary(call, "Sub", loss, binary(call, "Mul", sum_chosen(call, counts, terms), share));
    }

    if (attrs->reduction != WK_REDUCTION_NONE)
        loss = sum_all(call, loss, rank - 1);
    if (attrs->reduction == WK_REDUCTION_MEAN) {
        onnx_value *weights = sum_chosen(call, is_label, weight ? weight : number(call, 1));
        loss = binary(call, "Div", loss, sum_all(call, weights, rank - 1));
    }
    set_result(call, loss);
}

static void write_label_loss(export_call *call)
{
    static const char *const reductions[] = {
        [WK_REDUCTION_NONE] = "none", [WK_REDUCTION_MEAN] = "mean", [WK_REDUCTION_SUM] = "sum"};
    const label_loss_attrs *attrs = call->attrs;
    /* The operators' definitions mix in float32 constants, so runtimes lack them for float64. */
    if (attrs->label_smoothing > 0 || call->inputs[0]->rank < 2 ||
        working_dtype(call) != WK_FLOAT32) {
        write_label_loss_in_steps(call);
        return;
    }
    onnx_value *x = working_input(call, 0), *labels = int64_labels(call);
    set_result(call, emit(call, call->row->onnx_type, VALUES(x, labels, working_input(call, 2)),
                          WITH(INT_ATTR("ignore_index", attrs->ignore_index),
                               STRING_ATTR("reduction", reductions[attrs->reduction]))));
}

static onnx_value *bounded_log(export_call *call, onnx_value *x)
{
    onnx_value *logarithm = emit(call, "Log", VALUES(x), NULL);
    if (call->opset < 8)
        return emit(call, "Clip", VALUES(logarithm), WITH(FLOAT_ATTR("min", BCE_LOG_FLOOR)));
    return binary(call, "Max", logarithm, number(call, BCE_LOG_FLOOR));
}

static void write_binary_cross_entropy(export_call *call)
{
    onnx_value *x = working_input(call, 0), *target = working_input(call, 1),
               *one = number(call, 1);
    onnx_value *positive = binary(call, "Mul", target, bounded_log(call, x));
    onnx_value *log_complement = bounded_log(call, binary(call, "Sub", one, x));
    onnx_value *negative = binary(call, "Mul", binary(call, "Sub", target, one), log_complement);
    set_result(call, binary(call, "Sub", negative, positive));
}

const symbolic loss_symbolics[] = {
    {&cross_entropy_op, 9, .write = write_label_loss_in_steps},
    {&cross_entropy_op, 13, write_label_loss, "SoftmaxCrossEntropyLoss"},
    {&nll_loss_op, 9, .write = write_label_loss_in_steps},
    {&nll_loss_op, 13, write_label_loss, "NegativeLogLikelihoodLoss"},
    {&binary_cross_entropy_op, 7, .write = write_binary_cross_entropy},
    {0},
};
