#include "libtensor/ops/activation.h"

#include <math.h>

#include "onnx_export/term.h"

/* Whether ONNX's own operator serves. Its attributes are float32, and ONNX Runtime has few of these
 * operators for float64. */
static bool is_native(term x, int since_opset)
{
    return x.dtype != WK_FLOAT64 && x.call->opset >= since_opset;
}

static term rectified(term x)
{
    return is_floating(x.dtype) ? term_unary("Relu", x) : term_maximum(x, term_number(x, 0));
}

static term clamp_to(term x, double low, double high)
{
    return term_clamp(x, term_number(x, low), term_number(x, high));
}

static term hardtanh(term x, const hardtanh_attrs *attrs)
{
    return term_clamp(x, term_attribute(x, &attrs->low), term_attribute(x, &attrs->high));
}

/* ThresholdedRelu would turn NaN into 0. */
static term threshold(term x, const threshold_attrs *attrs)
{
    return term_where(term_at_most(x, term_attribute(x, &attrs->threshold)),
                      term_attribute(x, &attrs->value), x);
}

static term leak(term x, term slope)
{
    return term_where(term_above(x, 0), x, term_mul(x, slope));
}

static term leaky_relu(term x, const leaky_relu_attrs *attrs)
{
    if (is_native(x, 7) && !varying_attribute(x.call, &attrs->slope))
        return term_unary_with("LeakyRelu", x, WITH(FLOAT_ATTR("alpha", attrs->slope)));
    return leak(x, term_attribute(x, &attrs->slope));
}

static term elu(term x, const elu_attrs *attrs)
{
    if (is_native(x, 7) && attrs->rate == 1 && attrs->scale == 1)
        return term_unary_with("Elu", x, WITH(FLOAT_ATTR("alpha", attrs->alpha)));
    if (is_native(x, 7) && attrs->rate == 1)
        return term_unary_with(
            "Selu", x, WITH(FLOAT_ATTR("alpha", attrs->alpha), FLOAT_ATTR("gamma", attrs->scale)));
    if (is_native(x, 12) && attrs->rate > 0 && attrs->rate == 1 / attrs->alpha && attrs->scale == 1)
        return term_unary_with("Celu", term_widened(x), WITH(FLOAT_ATTR("alpha", attrs->alpha)));
    x = term_widened(x);
    term below = term_times(term_expm1(term_times(x, attrs->rate)), attrs->alpha);
    return term_times(term_where(term_above(x, 0), x, below), attrs->scale);
}

static term log1p_exp(term x)
{
    if (is_native(x, 7))
        return term_unary("Softplus", x);
    return term_add(rectified(x), term_log1p(term_unary("Exp", term_neg(term_abs(x)))));
}

/* From 16 on, log(1 + exp(x)) rounds to x in float32, so such a threshold changes nothing. */
static term softplus(term x, const softplus_attrs *attrs)
{
    term scaled = term_times(x, attrs->beta);
    term smooth = term_times(log1p_exp(scaled), 1 / attrs->beta);
    if (is_native(x, 7) && attrs->beta == 1 && attrs->threshold >= 16)
        return smooth;
    return term_where(term_above(scaled, attrs->threshold), x, smooth);
}

static term hardsigmoid(term x)
{
    if (is_native(x, 7))
        return term_unary_with("HardSigmoid", x,
                               WITH(FLOAT_ATTR("alpha", 1.0 / 6), FLOAT_ATTR("beta", 0.5)));
    return term_times(clamp_to(term_plus(x, 3), 0, 6), 1.0 / 6);
}

/* In the order of nodes that runtimes recognise and fuse. */
static term gelu(term x)
{
    if (is_native(x, 20))
        return term_unary("Gelu", x);
    term error = term_erf(term_div(x, term_number(x, M_SQRT2)));
    return term_times(term_mul(x, term_plus(error, 1)), 0.5);
}

static term gelu_tanh(term x)
{
    if (is_native(x, 20))
        return term_unary_with("Gelu", x, WITH(STRING_ATTR("approximate", "tanh")));
    x = term_widened(x);
    term cubic =
        term_mul(x, term_plus(term_times(term_mul(x, x), GELU_CUBIC / 2), GELU_LINEAR / 2));
    return term_times(term_mul(x, term_plus(term_unary("Tanh", cubic), 1)), 0.5);
}

#define NATIVE_OR(name, type, since_opset, expression) \
    FORMULA(name, term_for_node, is_native(a, since_opset) ? term_unary(type, a) : (expression))

FORMULA(write_relu, term_for_node, rectified(a))
FORMULA(write_relu_backward, term_for_node,
        term_where(term_at_most(a, term_number(a, 0)), term_number(b, 0), b))
FORMULA(write_hardtanh, term_for_node, hardtanh(a, attrs))
FORMULA(write_threshold, term_widened, threshold(a, attrs))
FORMULA(write_leaky_relu, term_for_node, leaky_relu(a, attrs))
FORMULA(write_prelu, term_for_node, is_native(a, 7) ? term_binary("PRelu", a, b) : leak(a, b))
FORMULA(write_elu, term_for_node, elu(a, attrs))
FORMULA(write_softplus, term_widened, softplus(a, attrs))
FORMULA(write_log_sigmoid, term_for_node, term_neg(log1p_exp(term_neg(a))))
FORMULA(write_hardsigmoid, term_for_node, hardsigmoid(a))
FORMULA(write_gelu, term_for_node, gelu(a))
FORMULA(write_gelu_tanh, term_for_node, gelu_tanh(a))
NATIVE_OR(write_softsign, "Softsign", 7, term_div(a, term_plus(term_abs(a), 1)))
NATIVE_OR(write_hardswish, "HardSwish", 14, term_mul(a, hardsigmoid(a)))
NATIVE_OR(write_mish, "Mish", 18, term_mul(a, term_unary("Tanh", log1p_exp(a))))

/* ONNX Runtime cannot run Swish after opset 24. */
FORMULA(write_silu, term_for_node, term_mul(a, term_unary("Sigmoid", a)))

const symbolic activation_symbolics[] = {
    {&sigmoid_op, 7, write_elementwise_operator, "Sigmoid"},
    {&tanh_op, 7, write_elementwise_operator, "Tanh"},
    {&relu_op, 7, .write = write_relu},
    {&relu_backward_op, 7, .write = write_relu_backward},
    {&hardtanh_op, 7, .write = write_hardtanh},
    {&threshold_op, 7, .write = write_threshold},
    {&leaky_relu_op, 7, .write = write_leaky_relu},
    {&prelu_op, 7, .write = write_prelu},
    {&elu_op, 7, .write = write_elu},
    {&softplus_op, 7, .write = write_softplus},
    {&log_sigmoid_op, 7, .write = write_log_sigmoid},
    {&softsign_op, 7, .write = write_softsign},
    {&hardsigmoid_op, 7, .write = write_hardsigmoid},
    {&hardswish_op, 7, .write = write_hardswish},
    {&gelu_op, 7, .write = write_gelu},
    {&gelu_tanh_op, 7, .write = write_gelu_tanh},
    {&silu_op, 7, .write = write_silu},
    {&mish_op, 7, .write = write_mish},
    {0},
};
