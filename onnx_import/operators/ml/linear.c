/* Linear models. Their coefficients are attributes, so they pass gradients on but do not train. */
#include "onnx_import/run/operator.h"

/* [samples, count]. A vector is one sample. */
static wk_tensor *scores_of(const import_call *call, int64_t count)
{
    wk_tensor *x = call->inputs[0];
    real_list intercepts = reals_attribute(call, "intercepts");
    if (count < 1 || (intercepts.count != 0 && intercepts.count != count))
        return fail_null(WK_ERROR_SHAPE, "%" PRId64 " intercepts do not suit %" PRId64 " scores",
                         intercepts.count, count);
    if (!check_rank(x, 1, 2, "the input"))
        return NULL;
    wk_tensor *weights = real_vector(reals_attribute(call, "coefficients"));
    return wk_linear(wk_to(wk_dim(x) == 1 ? wk_unsqueeze(x, 0) : x, WK_FLOAT32),
                     wk_reshape(weights, WK_DIMS(count, -1)),
                     intercepts.count ? real_vector(intercepts) : NULL);
}

/* The specification does not say what becomes of a single score, so only several are changed. */
static wk_tensor *transformed(const import_call *call, wk_tensor *scores)
{
    enum {
        NONE,
        SOFTMAX,
        LOGISTIC
    };
    int transform =
        choice_attribute(call, "post_transform", CHOICES("NONE", "SOFTMAX", "LOGISTIC"));
    if (transform != NONE && wk_size(scores, 1) == 1)
        refuse_node(call, "a post_transform of a single score");
    return transform == SOFTMAX    ? wk_softmax(scores, 1)
           : transform == LOGISTIC ? wk_sigmoid(scores)
                                   : scores;
}

static void import_linear_regressor(import_call *call)
{
    call->outputs[0] = transformed(call, scores_of(call, int_attribute(call, "targets", 1)));
}

/* `multi_class` says how the model was fitted, and `post_transform` what follows from that. */
static void import_linear_classifier(import_call *call)
{
    int_list labels = ints_attribute(call, "classlabels_ints");
    int64_t count = reals_attribute(call, "intercepts").count;
    bool is_binary = count == 1 && labels.count == 2;
    if (count != 0 && count != labels.count && !is_binary)
        record_error(WK_ERROR_SHAPE, "%" PRId64 " intercepts do not suit %" PRId64 " labels", count,
                     labels.count);
    wk_tensor *scores = scores_of(call, is_binary ? 1 : labels.count);
    wk_tensor *classes = is_binary ? wk_to(wk_gt(wk_select(scores, 1, 0), wk_scalar(0)), WK_INT64)
                                   : wk_argmax(scores, 1, false);
    call->outputs[0] = wk_index_select(int_vector(labels), 0, classes);
    scores = transformed(call, scores);
    call->outputs[1] =
        is_binary ? wk_cat(WK_TENSORS(wk_sub(wk_scalar(1), scores), scores), 1) : scores;
}

const onnx_operator ml_linear_operators[] = {
    {"LinearRegressor", 1, import_linear_regressor, 1,
     .attributes = "coefficients intercepts post_transform targets"},
    {"LinearClassifier", 1, import_linear_classifier, 1,
     .attributes = "classlabels_ints coefficients intercepts multi_class post_transform"},
    {0},
};
