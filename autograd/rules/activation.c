#include "libtensor/ops/activation.h"

#include <math.h>
#include <wick/copy.h>

#include "autograd/rules/slope.h"

/* A rule that is one fused op on the value that it keeps, unless the pass is observed. */
#define FUSED_RULE(name, op, kept, expression) \
    UNARY_RULE(name, call->observed            \
                         ? (expression)        \
                         : apply_over(call->spent, &(op), INPUTS(kept, grad), call->attrs))

/* The same for an op that has a rule of its own below, so that only a trace needs the expression.
 */
#define DIFFERENTIABLE_RULE(name, op, kept, expression)  \
    UNARY_RULE(name, call->observed &&this_thread.tracer \
                         ? (expression)                  \
                         : apply_over(call->spent, &(op), INPUTS(kept, grad), call->attrs))

static wk_tensor *above(wk_tensor *x, double bound)
{
    return wk_gt(x, wk_scalar(bound));
}

static wk_tensor *below(wk_tensor *x, double bound)
{
    return wk_lt(x, wk_scalar(bound));
}

static wk_tensor *at_most(wk_tensor *x, double bound)
{
    return wk_le(x, wk_scalar(bound));
}

static wk_tensor *hardtanh_gradient(wk_tensor *x, wk_tensor *grad, const hardtanh_attrs *attrs)
{
    return except_where(wk_logical_or(at_most(x, attrs->low), wk_ge(x, wk_scalar(attrs->high))),
                        grad);
}

static wk_tensor *threshold_gradient(wk_tensor *x, wk_tensor *grad, const threshold_attrs *attrs)
{
    return except_where(at_most(x, attrs->threshold), grad);
}

static wk_tensor *leaky_gradient(wk_tensor *x, wk_tensor *grad, const leaky_relu_attrs *attrs)
{
    return wk_where(above(x, 0), grad, times(grad, attrs->slope));
}

/* The exponential of the side that is not chosen must not overflow, or its gradient is NaN. */
static wk_tensor *elu_slope(wk_tensor *x, const elu_attrs *attrs)
{
    wk_tensor *positive = above(x, 0);
    wk_tensor *decay = wk_exp(times(except_where(positive, x), attrs->rate));
    return wk_where(positive, wk_scalar(attrs->scale),
                    times(decay, attrs->alpha * attrs->scale * attrs->rate));
}

static wk_tensor *softplus_slope(wk_tensor *x, const softplus_attrs *attrs)
{
    wk_tensor *scaled = times(x, attrs->beta);
    return wk_where(above(scaled, attrs->threshold), wk_scalar(1), wk_sigmoid(scaled));
}

static wk_tensor *hardswish_gradient(wk_tensor *x, wk_tensor *grad)
{
    wk_tensor *inside = wk_mul(grad, plus(times(x, 1.0 / 3), 0.5));
    return except_where(at_most(x, -3), wk_where(below(x, 3), inside, grad));
}

static wk_tensor *gelu_slope(wk_tensor *x)
{
    wk_tensor *distribution = times(plus(wk_erf(times(x, M_SQRT1_2)), 1), 0.5);
    wk_tensor *density = times(wk_exp(times(wk_square(x), -0.5)), M_2_SQRTPI * M_SQRT1_2 / 2);
    return wk_add(distribution, wk_mul(x, density));
}

/* The slope of x * sigmoid(u), given x times the slope of u. */
static wk_tensor *gated_slope(wk_tensor *u, wk_tensor *x_times_slope)
{
    wk_tensor *gate = wk_sigmoid(u);
    return wk_add(gate, wk_mul(wk_mul(gate, one_minus(gate)), x_times_slope));
}

/* With a weight of 3 it is x times its own slope. */
static wk_tensor *gelu_cubic(wk_tensor *x, int weight)
{
    return wk_mul(x, plus(times(wk_square(x), weight * GELU_CUBIC), GELU_LINEAR));
}

static wk_tensor *mish_slope(wk_tensor *x)
{
    wk_tensor *gate = wk_tanh(wk_softplus(x, 1, 40));
    return wk_add(gate, wk_mul(wk_mul(x, wk_sigmoid(x)), one_minus(wk_square(gate))));
}

UNARY_RULE(relu_backward, apply_over(call->spent, &relu_backward_op, INPUTS(y, grad), NULL))
BINARY_RULE(relu_double_backward, NULL, apply(&relu_backward_op, INPUTS(a, grad), NULL))
BINARY_RULE(prelu_backward, wk_where(above(a, 0), grad, wk_mul(grad, b)),
            except_where(above(a, 0), wk_mul(grad, a)))
UNARY_RULE(threshold_backward, threshold_gradient(x, grad, call->attrs))
UNARY_RULE(softsign_backward, wk_div(grad, wk_square(plus(wk_abs(x), 1))))
UNARY_RULE(mish_backward, last_product(call, mish_slope(x)))
DIFFERENTIABLE_RULE(sigmoid_backward, sigmoid_backward_op, y, wk_mul(grad, wk_mul(y, one_minus(y))))
DIFFERENTIABLE_RULE(tanh_backward, tanh_backward_op, y, wk_mul(grad, one_minus(wk_square(y))))
FUSED_RULE(hardtanh_backward, hardtanh_backward_op, x, hardtanh_gradient(x, grad, call->attrs))
DIFFERENTIABLE_RULE(leaky_relu_backward, leaky_relu_backward_op, x,
                    leaky_gradient(x, grad, call->attrs))
FUSED_RULE(elu_backward, elu_backward_op, x, wk_mul(grad, elu_slope(x, call->attrs)))
FUSED_RULE(hardswish_backward, hardswish_backward_op, x, hardswish_gradient(x, grad))
FUSED_RULE(gelu_backward, gelu_backward_op, x, wk_mul(grad, gelu_slope(x)))
FUSED_RULE(gelu_tanh_backward, gelu_tanh_backward_op, x,
           wk_mul(grad, gated_slope(gelu_cubic(x, 1), gelu_cubic(x, 3))))
FUSED_RULE(silu_backward, silu_backward_op, x, wk_mul(grad, gated_slope(x, x)))
FUSED_RULE(softplus_backward, softplus_backward_op, x, wk_mul(grad, softplus_slope(x, call->attrs)))
FUSED_RULE(hardsigmoid_backward, hardsigmoid_backward_op, x,
           only_where(below(wk_abs(x), 3), times(grad, 1.0 / 6)))

/* log_sigmoid is softplus with a beta of -1. */
UNARY_RULE(log_sigmoid_backward, call->observed
                                     ? wk_mul(grad, wk_sigmoid(wk_neg(x)))
                                     : apply_over(call->spent, &softplus_backward_op,
                                                  INPUTS(x, grad), &(softplus_attrs){-1, INFINITY}))

/* The rule of a DIFFERENTIABLE_RULE's op, which is linear in its second input.
 * `slope_rule` is its forward op's. */
static wk_tensor *through_slope(const backward_call *call, void (*slope_rule)(backward_call *))
{
    backward_input input = {.value = call->inputs[0].value};
    backward_call again = *call;
    again.inputs = &input;
    again.outputs = &(backward_output){.value = input.value};
    slope_rule(&again);
    return input.grad;
}

/* The gradient of g (1 - y^2) in y. A pass that is not observed keeps to one buffer. */
static wk_tensor *tanh_curvature(const backward_call *call, wk_tensor *y, wk_tensor *g)
{
    wk_tensor *product = wk_mul(call->grad, g);
    if (!product || call->observed)
        return wk_mul(product, times(y, -2));
    product = apply_over(product, &mul_op, INPUTS(product, y), NULL);
    wk_tensor *factor = wk_to(wk_scalar(-2), y->dtype);
    return apply_over(product, &mul_op, INPUTS(product, factor), NULL);
}

BINARY_RULE(sigmoid_double_backward, wk_mul(wk_mul(grad, b), one_minus(times(a, 2))),
            through_slope(call, sigmoid_backward))
BINARY_RULE(tanh_double_backward, tanh_curvature(call, a, b), through_slope(call, tanh_backward))
BINARY_RULE(leaky_relu_double_backward, NULL, through_slope(call, leaky_relu_backward))

const rule activation_rules[] = {
    {&relu_op, relu_backward, .keeps = KEEP_OUTPUT(0)},
    {&relu_backward_op, relu_double_backward, .keeps = KEEP_INPUT(0)},
    {&sigmoid_op, sigmoid_backward, .keeps = KEEP_OUTPUT(0)},
    {&tanh_op, tanh_backward, .keeps = KEEP_OUTPUT(0)},
    {&sigmoid_backward_op, sigmoid_double_backward, .keeps = KEEP_INPUT(0),
     .keeps_for = {KEEP_INPUT(1)}},
    {&tanh_backward_op, tanh_double_backward, .keeps = KEEP_INPUT(0), .keeps_for = {KEEP_INPUT(1)}},
    {&leaky_relu_backward_op, leaky_relu_double_backward, .keeps = KEEP_INPUT(0)},
    {&hardtanh_op, hardtanh_backward, .keeps = KEEP_INPUTS},
    {&threshold_op, threshold_backward, .keeps = KEEP_INPUTS},
    {&leaky_relu_op, leaky_relu_backward, .keeps = KEEP_INPUTS},
    {&prelu_op, prelu_backward, .keeps = KEEP_INPUTS},
    {&elu_op, elu_backward, .keeps = KEEP_INPUTS},
    {&softplus_op, softplus_backward, .keeps = KEEP_INPUTS},
    {&log_sigmoid_op, log_sigmoid_backward, .keeps = KEEP_INPUTS},
    {&softsign_op, softsign_backward, .keeps = KEEP_INPUTS},
    {&hardsigmoid_op, hardsigmoid_backward, .keeps = KEEP_INPUTS},
    {&hardswish_op, hardswish_backward, .keeps = KEEP_INPUTS},
    {&gelu_op, gelu_backward, .keeps = KEEP_INPUTS},
    {&gelu_tanh_op, gelu_tanh_backward, .keeps = KEEP_INPUTS},
    {&silu_op, silu_backward, .keeps = KEEP_INPUTS},
    {&mish_op, mish_backward, .keeps = KEEP_INPUTS},
    {0},
};
