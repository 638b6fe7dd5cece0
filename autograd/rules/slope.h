/* Short forms for the rules of elementwise ops. A rule sees only the values that its row keeps. */
#ifndef AUTOGRAD_RULES_SLOPE_H
#define AUTOGRAD_RULES_SLOPE_H

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/math.h>

#include "autograd/rule.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/creation.h"

/* Defines a rule from an expression in `grad`, the input `x` and the output `y`. */
#define UNARY_RULE(name, expression)                                                      \
    static void name(backward_call *call)                                                 \
    {                                                                                     \
        __attribute__((unused)) wk_tensor *grad = call->grad, *x = call->inputs[0].value, \
                                          *y = call->outputs[0].value;                    \
        call->inputs[0].grad = expression;                                                \
    }

/* The same with one expression for each of the inputs `a` and `b`. */
#define BINARY_RULE(name, for_a, for_b)                                                            \
    static void name(backward_call *call)                                                          \
    {                                                                                              \
        __attribute__((unused)) wk_tensor *grad = call->grad, *a = call->inputs[0].value,          \
                                          *b = call->inputs[1].value, *y = call->outputs[0].value; \
        if (call->inputs[0].needs_grad)                                                            \
            call->inputs[0].grad = for_a;                                                          \
        if (call->inputs[1].needs_grad)                                                            \
            call->inputs[1].grad = for_b;                                                          \
    }

static inline wk_tensor *times(wk_tensor *x, double factor)
{
    return wk_mul(x, wk_scalar(factor));
}

/* The gradient times `factor`, as the rule's last use of it, which may take its memory. */
static inline wk_tensor *last_product(const backward_call *call, wk_tensor *factor)
{
    if (!call->spent || !factor || factor->dtype != call->grad->dtype)
        return wk_mul(call->grad, factor);
    return apply_over(call->spent, &mul_op, INPUTS(call->grad, factor), NULL);
}

static inline wk_tensor *plus(wk_tensor *x, double term)
{
    return wk_add(x, wk_scalar(term));
}

static inline wk_tensor *one_minus(wk_tensor *x)
{
    return wk_sub(wk_scalar(1), x);
}

static inline wk_tensor *only_where(wk_tensor *condition, wk_tensor *grad)
{
    return wk_where(condition, grad, wk_scalar(0));
}

static inline wk_tensor *except_where(wk_tensor *condition, wk_tensor *grad)
{
    return wk_where(condition, wk_scalar(0), grad);
}

/* The rule of a step function. As in PyTorch it gives zeros, and not an absent gradient. */
static inline void zero_backward(backward_call *call)
{
    for (backward_input *x = call->inputs; x < call->inputs + call->input_count; x++)
        x->grad = x->needs_grad ? full_of(x->shape, x->dtype, 0) : NULL;
}

#endif
