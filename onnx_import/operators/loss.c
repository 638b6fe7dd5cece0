#include "onnx_import/run/operator.h"

static wk_nll_loss_opts loss_options(const import_call *call)
{
    static const wk_reduction reductions[] = {WK_REDUCTION_MEAN, WK_REDUCTION_NONE,
                                              WK_REDUCTION_SUM};
    int reduction = choice_attribute(call, "reduction", CHOICES("mean", "none", "sum"));
    return *WK_OPTS(wk_nll_loss_opts, .weight = call->inputs[2], .reduction = reductions[reduction],
                    .ignore_index = int_attribute(call, "ignore_index", INT64_MIN));
}

static wk_tensor *labels_of(const import_call *call)
{
    check_dtype_in(call->inputs[1], DTYPES_INTEGER, "the labels");
    return wk_to(call->inputs[1], WK_INT64);
}

static void import_nll_loss(import_call *call)
{
    wk_nll_loss_opts options = loss_options(call);
    call->outputs[0] = wk_nll_loss(call->inputs[0], labels_of(call), &options);
}

static void import_cross_entropy(import_call *call)
{
    wk_nll_loss_opts options = loss_options(call);
    call->outputs[0] = wk_cross_entropy(call->inputs[0], labels_of(call),
                                        WK_OPTS(wk_cross_entropy_opts, .weight = options.weight,
                                                .reduction = options.reduction,
                                                .ignore_index = options.ignore_index));
    if (wants_output(call, 1))
        call->outputs[1] = wk_log_softmax(call->inputs[0], 1);
}

const onnx_operator loss_operators[] = {
    {"NegativeLogLikelihoodLoss", 12, import_nll_loss, .required_inputs = 2},
    {"SoftmaxCrossEntropyLoss", 12, import_cross_entropy, .required_inputs = 2},
    {0},
};
