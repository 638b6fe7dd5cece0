/* Activations, and products with what ONNX Runtime's optimizer has folded into them. */
#include <string.h>

#include "onnx_import/run/operator.h"

static wk_tensor *biased_input(const import_call *call)
{
    wk_tensor *x = call->inputs[0], *bias = call->inputs[1];
    return bias && check_same_dtype(bias, x, "the bias") ? wk_add(x, bias) : x;
}

static void import_biased_unary(import_call *call)
{
    call->outputs[0] = call->row->unary(biased_input(call));
}

static void import_quick_gelu(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    double alpha = real_attribute(call, "alpha", 1.702F);
    call->outputs[0] = alpha == 1 ? wk_silu(x) : wk_mul(x, wk_sigmoid(wk_mul(x, wk_scalar(alpha))));
}

/* Transposing the batch moves the first dimension to the place before the last. */
static wk_tensor *transposed_operand(const import_call *call, int index, const char *batch_flag,
                                     const char *flag)
{
    wk_tensor *x = call->inputs[index];
    if (int_attribute(call, batch_flag, 0) && check_rank(x, 3, WK_MAX_DIMS, "an operand")) {
        for (int dim = 0; dim < wk_dim(x) - 2; dim++)
            x = wk_transpose(x, dim, dim + 1);
    }
    return int_attribute(call, flag, 0) && wk_dim(x) > 1 ? wk_transpose(x, -1, -2) : x;
}

static void import_fused_matmul(import_call *call)
{
    wk_tensor *a = transposed_operand(call, 0, "transBatchA", "transA");
    wk_tensor *y = wk_matmul(a, transposed_operand(call, 1, "transBatchB", "transB"));
    double alpha = real_attribute(call, "alpha", 1);
    call->outputs[0] = alpha == 1 ? y : wk_mul(y, wk_scalar(alpha));
}

static wk_tensor *hard_sigmoid(wk_tensor *x, const float *parameters)
{
    return wk_hardtanh(wk_add(wk_mul(x, wk_scalar(parameters[0])), wk_scalar(parameters[1])), 0, 1);
}

/* Applies the function that the attribute `activation` names, if there is one. */
static wk_tensor *activated(const import_call *call, wk_tensor *x, real_list parameters)
{
    const char *name = string_attribute(call, "activation", "");
    const float *values = parameters.items;
    if (!*name)
        return x;
    if (strcmp(name, "Relu") == 0)
        return wk_relu(x);
    if (strcmp(name, "Tanh") == 0)
        return wk_tanh(x);
    if (strcmp(name, "Sigmoid") == 0)
        return wk_sigmoid(x);
    if (strcmp(name, "LeakyRelu") == 0 && parameters.count == 1)
        return wk_leaky_relu(x, values[0]);
    if (strcmp(name, "Elu") == 0 && parameters.count == 1)
        return wk_elu(x, values[0]);
    if (strcmp(name, "Clip") == 0 && parameters.count == 2)
        return wk_clamp(x, wk_scalar(values[0]), wk_scalar(values[1]));
    if (strcmp(name, "HardSigmoid") == 0 && parameters.count == 2)
        return hard_sigmoid(x, values);
    refuse_node(call, "the activation \"%.100s\" with %" PRId64 " parameters", name,
                parameters.count);
    return NULL;
}

static void import_fused_conv(import_call *call)
{
    wk_tensor *y = standard_result(call, "Conv", 11, (wk_tensors){call->inputs, 3});
    wk_tensor *addend = call->inputs[3];
    call->outputs[0] =
        activated(call, addend ? wk_add(y, addend) : y, reals_attribute(call, "activation_params"));
}

static void import_fused_gemm(import_call *call)
{
    const float values[] = {(float)real_attribute(call, "activation_alpha", 0),
                            (float)real_attribute(call, "activation_beta", 0)};
    int count =
        has_attribute(call, "activation_alpha") ? 1 + has_attribute(call, "activation_beta") : 0;
    wk_tensor *y = standard_result(call, "Gemm", 13, (wk_tensors){call->inputs, 3});
    call->outputs[0] = activated(call, y, (real_list){values, count});
}

const onnx_operator microsoft_fused_operators[] = {
    {"Gelu", 1, import_unary, 1, .unary = wk_gelu},
    {"BiasGelu", 1, import_biased_unary, 2, .weights = INPUT(1), .unary = wk_gelu},
    {"FastGelu", 1, import_biased_unary, 1, .optional_inputs = 1, .weights = INPUT(1),
     .unary = wk_gelu_tanh},
    {"QuickGelu", 1, import_quick_gelu, 1, .attributes = "alpha"},
    {"FusedMatMul", 1, import_fused_matmul, 2, .weights = ALL_INPUTS,
     .attributes = "alpha transA transB transBatchA transBatchB"},
    {"FusedConv", 1, import_fused_conv, 2, .optional_inputs = 2, .weights = INPUT(1) | INPUT(2),
     .operands = INPUT(3),
     .attributes = "activation activation_params auto_pad dilations group kernel_shape pads "
                   "strides"},
    {"FusedGemm", 1, import_fused_gemm, 2, .optional_inputs = 1, .weights = ALL_INPUTS,
     .attributes = "activation activation_alpha activation_beta alpha beta transA transB"},
    {0},
};
