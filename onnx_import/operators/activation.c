#include "onnx_import/operators/tensors.h"

static void import_leaky_relu(import_call *call)
{
    call->outputs[0] = wk_leaky_relu(call->inputs[0], real_attribute(call, "alpha", 0.01F));
}

static void import_thresholded_relu(import_call *call)
{
    /* NaN gives 0, where wk_threshold would keep it. */
    wk_tensor *x = call->inputs[0];
    call->outputs[0] =
        wk_where(wk_gt(x, wk_scalar(real_attribute(call, "alpha", 1))), x, wk_scalar_int(0));
}

/* Whether the slopes differ along dimension 1 of `x` at most. */
static bool is_slope_per_channel(const wk_tensor *slope, const wk_tensor *x)
{
    int channels = 1 - (x->rank - slope->rank);
    for (int d = 0; d < slope->rank; d++) {
        if (d != channels && !is_fixed_at(extent_of(slope, d), 1))
            return false;
    }
    return slope->rank <= x->rank;
}

/* Before opset 7 a vector of slopes runs along the channels, and is not broadcast from the end. */
static void import_prelu(import_call *call)
{
    wk_tensor *x = call->inputs[0], *slope = call->inputs[1];
    if (!check_same_dtype(slope, x, "the slope"))
        return;
    bool along_channels = call->opset < 7 && slope->rank == 1 && x->rank > 1;
    if (is_floating(x->dtype) && (along_channels || is_slope_per_channel(slope, x)))
        call->outputs[0] = wk_prelu(x, slope->rank > 1 ? elements_in_a_row(slope) : slope);
    else
        call->outputs[0] = wk_where(wk_gt(x, wk_scalar_int(0)), x, wk_mul(x, slope));
}

static void import_elu(import_call *call)
{
    call->outputs[0] = wk_elu(call->inputs[0], real_attribute(call, "alpha", 1));
}

static void import_celu(import_call *call)
{
    call->outputs[0] = wk_celu(call->inputs[0], real_attribute(call, "alpha", 1));
}

static void import_selu(import_call *call)
{
    const float usual_alpha = 1.67326319217681884765625F, usual_gamma = 1.05070102214813232421875F;
    double alpha = real_attribute(call, "alpha", call->opset < 6 ? 1.6732F : usual_alpha);
    double gamma = real_attribute(call, "gamma", call->opset < 6 ? 1.0507F : usual_gamma);
    wk_tensor *x = call->inputs[0];
    if (alpha == usual_alpha && gamma == usual_gamma && x->dtype != WK_FLOAT64)
        call->outputs[0] = wk_selu(x);
    else
        call->outputs[0] = wk_mul(wk_elu(x, alpha), wk_scalar(gamma));
}

static void import_gelu(import_call *call)
{
    bool by_tanh = choice_attribute(call, "approximate", CHOICES("none", "tanh"));
    call->outputs[0] = by_tanh ? wk_gelu_tanh(call->inputs[0]) : wk_gelu(call->inputs[0]);
}

static void import_swish(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    double alpha = real_attribute(call, "alpha", 1);
    call->outputs[0] = alpha == 1 ? wk_silu(x) : wk_mul(x, wk_sigmoid(wk_mul(x, wk_scalar(alpha))));
}

static void import_hard_sigmoid(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    double alpha = real_attribute(call, "alpha", 0.2F), beta = real_attribute(call, "beta", 0.5);
    if (alpha == (float)(1.0 / 6) && beta == 0.5 && x->dtype != WK_FLOAT64)
        call->outputs[0] = wk_hardsigmoid(x);
    else
        call->outputs[0] = wk_hardtanh(wk_add_alpha(typed_scalar(beta, x->dtype), x, alpha), 0, 1);
}

/* Beyond the threshold, the result rounds to x. */
static wk_tensor *softplus_in_dtype(wk_tensor *x)
{
    return wk_softplus(x, 1, x->dtype == WK_FLOAT64 ? 40 : 20);
}

static void import_shrink(import_call *call)
{
    wk_dtype dtype = call->inputs[0]->dtype;
    wk_tensor *x = wk_to(call->inputs[0], is_floating(dtype) ? dtype : WK_FLOAT64);
    wk_tensor *bias = wk_scalar(real_attribute(call, "bias", 0));
    double bound = real_attribute(call, "lambd", 0.5);
    wk_tensor *above = wk_where(wk_gt(x, wk_scalar(bound)), wk_sub(x, bias), wk_scalar(0));
    call->outputs[0] = wk_to(wk_where(wk_lt(x, wk_scalar(-bound)), wk_add(x, bias), above), dtype);
}

const onnx_operator activation_operators[] = {
    {"Relu", 1, import_unary, 1, .unary = wk_relu},
    {"LeakyRelu", 1, import_leaky_relu, .required_inputs = 1},
    {"ThresholdedRelu", 1, import_thresholded_relu, .required_inputs = 1},
    {"PRelu", 1, import_prelu, 2, .weights = INPUT(1)},
    {"Elu", 1, import_elu, .required_inputs = 1},
    {"Celu", 12, import_celu, .required_inputs = 1},
    {"Selu", 1, import_selu, .required_inputs = 1},
    {"Gelu", 20, import_gelu, .required_inputs = 1},
    {"Swish", 24, import_swish, .required_inputs = 1},
    {"Mish", 18, import_unary, 1, .unary = wk_mish},
    {"Sigmoid", 1, import_unary, 1, .unary = wk_sigmoid},
    {"Tanh", 1, import_unary, 1, .unary = wk_tanh},
    {"HardSigmoid", 1, import_hard_sigmoid, .required_inputs = 1},
    {"HardSwish", 14, import_unary, 1, .unary = wk_hardswish},
    {"Softplus", 1, import_unary, 1, .unary = softplus_in_dtype},
    {"Softsign", 1, import_unary, 1, .unary = wk_softsign},
    {"Shrink", 9, import_shrink, .required_inputs = 1},
    {0},
};
