#include "libtensor/ops/scan.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/creation.h>

#include "autograd/rule.h"

/* The running sum in the other direction. */
static wk_tensor *sum_back(const backward_call *call, wk_tensor *x)
{
    const scan_attrs *attrs = call->attrs;
    return apply(&cumsum_op, INPUTS(x), &(scan_attrs){attrs->dim, !attrs->reverse});
}

static void cumsum_backward(backward_call *call)
{
    call->inputs[0].grad = sum_back(call, call->grad);
}

/* A zero cannot be divided out of the products that hold it. Without it, such a product is that of
 * its nonzero elements times that of its other zeros. A lone other zero is written as a sum, so
 * that it has a gradient in turn. */
static wk_tensor *gradient_at_zeros(const backward_call *call, wk_tensor *is_zero,
                                    wk_tensor *nonzero)
{
    const scan_attrs *attrs = call->attrs;
    wk_tensor *nothing = wk_scalar(0);
    wk_tensor *zeros = wk_where(is_zero, call->inputs[0].value, nothing);
    wk_tensor *zero_counts = wk_cumsum(is_zero, attrs->dim);
    wk_tensor *terms = wk_mul(call->grad, wk_cumprod(nonzero, attrs->dim));
    wk_tensor *alone = wk_where(wk_eq(zero_counts, wk_scalar_int(1)), terms, nothing);
    wk_tensor *paired = wk_where(wk_eq(zero_counts, wk_scalar_int(2)), terms, nothing);
    wk_tensor *with_both =
        sum_back(call, wk_add(alone, wk_mul(paired, wk_cumsum(zeros, attrs->dim))));
    return wk_sub(with_both, wk_mul(zeros, sum_back(call, paired)));
}

static void cumprod_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    wk_tensor *is_zero = wk_eq(x->value, wk_scalar(0));
    wk_tensor *nonzero = wk_masked_fill(x->value, is_zero, 1);
    wk_tensor *elsewhere =
        wk_div(sum_back(call, wk_mul(call->grad, call->outputs[0].value)), nonzero);
    x->grad = wk_where(is_zero, gradient_at_zeros(call, is_zero, nonzero), elsewhere);
}

const rule scan_rules[] = {
    {&cumsum_op, .backward = cumsum_backward},
    {&cumprod_op, cumprod_backward, .keeps = KEEP_INPUT(0) | KEEP_OUTPUT(0)},
    {0},
};
