#include "libtensor/ops/scan.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "autograd/rules/shared.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/reduce.h"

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

/* A zero cannot be divided out of the products that hold it. Only a line's first has a gradient. */
static wk_tensor *gradient_by_division(const backward_call *call, int dim)
{
    wk_tensor *x = call->inputs[0].value, *is_zero = wk_eq(x, wk_scalar(0));
    wk_tensor *nonzero = wk_masked_fill(x, is_zero, 1);
    wk_tensor *with_one_zero = wk_where(wk_eq(wk_cumsum(is_zero, dim), wk_scalar_int(1)),
                                        wk_mul(call->grad, wk_cumprod(nonzero, dim)), wk_scalar(0));
    return wk_where(is_zero, sum_back(call, with_one_zero),
                    wk_div(sum_back(call, wk_mul(call->grad, call->outputs[0].value)), nonzero));
}

wk_tensor *products_before(wk_tensor *x, int dim)
{
    return wk_cumprod(wk_slice(pad_dim(x, dim, fixed_extent(1), fixed_extent(0), 1), dim, 0, -1, 1),
                      dim);
}

/* The element that is `distance` further on, or 0. */
static wk_tensor *ahead(wk_tensor *x, int dim, int64_t distance)
{
    wk_tensor *rest = wk_slice(x, dim, distance, WK_END, 1);
    return rest ? pad_to_shape(rest, extents_of(x)) : NULL;
}

/* Slower, but a polynomial, so its own derivatives are right at zeros. It solves
 * sums[i] = grad[i] + x[i + 1] * sums[i + 1] in steps that each reach twice as far. */
static wk_tensor *gradient_by_products(const backward_call *call, int dim)
{
    wk_tensor *x = at_least_float32(call->inputs[0].value);
    wk_tensor *sums = call->grad, *factors = ahead(x, dim, 1);
    extent length = call->inputs[0].shape.items[dim];
    for (int64_t distance = 1;
         distance < INT32_MAX && !surely_at_most(length, fixed_extent(distance)); distance *= 2) {
        if (distance > 1)
            factors = wk_mul(factors, ahead(factors, dim, distance / 2));
        sums = wk_add(sums, wk_mul(factors, ahead(sums, dim, distance)));
    }
    return wk_mul(sums, products_before(x, dim));
}

static void cumprod_backward(backward_call *call)
{
    const scan_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    x->grad = x->shape.count == 0 ? call->grad
              : call->observed    ? gradient_by_products(call, attrs->dim)
                                  : gradient_by_division(call, attrs->dim);
}

const rule scan_rules[] = {
    {&cumsum_op, .backward = cumsum_backward},
    {&cumprod_op, cumprod_backward, .keeps = KEEP_INPUT(0) | KEEP_OUTPUT(0)},
    {0},
};
