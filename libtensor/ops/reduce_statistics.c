/* The reductions that are built from others. */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/math.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/reduce.h"

wk_tensor *at_least_float32(wk_tensor *x)
{
    return x && x->dtype == WK_FLOAT64 ? x : wk_to(x, WK_FLOAT32);
}

static wk_tensor *variance(wk_tensor *x, wk_dims dims, double correction, bool keepdim)
{
    reduce_attrs attrs;
    if (!read_reduce_attrs(x, dims, keepdim, &attrs) ||
        !check_dtype_in(x, DTYPES_FLOATING, "the input"))
        return NULL;
    /* The second step takes out the rounding error of the first mean, which can dwarf a small
     * spread. */
    wk_tensor *wide = at_least_float32(x);
    wk_tensor *shifted = wk_sub(wide, wk_detach(wk_mean(wide, dims, true)));
    wk_tensor *deviations = wk_sub(shifted, wk_mean(shifted, dims, true));
    double freedom = (double)reduced_count(shape_of(x), attrs.dims) - correction;
    return wk_div(wk_sum(wk_square(deviations), dims, keepdim),
                  wk_scalar(freedom < 0 ? 0 : freedom));
}

wk_tensor *wk_var(wk_tensor *x, wk_dims dims, double correction, bool keepdim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_type_as(variance(x, dims, correction, keepdim), x));
}

wk_tensor *wk_std(wk_tensor *x, wk_dims dims, double correction, bool keepdim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *var = variance(x, dims, correction, keepdim);
    wk_tensor *is_zero = wk_eq(var, wk_scalar(0));
    wk_tensor *root = wk_masked_fill(wk_sqrt(wk_masked_fill(var, is_zero, 1)), is_zero, 0);
    return wk_scope_return(scope, wk_type_as(root, x));
}

static wk_tensor *norm_of_any_order(wk_tensor *x, wk_dims dims, const p_norm_attrs *attrs)
{
    bool keepdim = attrs->reduce.keepdim;
    if (attrs->p == 0)
        return wk_type_as(wk_sum(wk_ne(x, wk_scalar(0)), dims, keepdim), x);
    if (attrs->p == 1)
        return wk_sum(wk_abs(x), dims, keepdim);
    if (isinf(attrs->p))
        return (attrs->p > 0 ? wk_amax : wk_amin)(wk_abs(x), dims, keepdim);
    return apply(&norm_op, INPUTS(x), attrs);
}

wk_tensor *wk_norm(wk_tensor *x, double p, wk_dims dims, bool keepdim)
{
    API_CALL;
    p_norm_attrs attrs = {.p = p};
    if (!read_reduce_attrs(x, dims, keepdim, &attrs.reduce) ||
        !check_dtype_in(x, DTYPES_FLOATING, "the input"))
        return NULL;
    if (isnan(p))
        return fail_null(WK_ERROR_ARGUMENT, "p is NaN");
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, norm_of_any_order(x, dims, &attrs));
}

wk_tensor *wk_logsumexp(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    reduce_attrs attrs;
    if (!read_reduce_attrs(x, dims, keepdim, &attrs))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *wide = at_least_float32(x);
    wk_tensor *shift = (x->numel > 0 ? wk_amax : wk_sum)(wk_detach(wide), dims, true);
    shift = wk_masked_fill(shift, wk_isinf(shift), 0);
    wk_tensor *result = wk_add(wk_log(wk_sum(wk_exp(wk_sub(wide, shift)), dims, true)), shift);
    result = wk_reshape(result, reduced_shape(shape_of(x), attrs.dims, keepdim));
    return wk_scope_return(scope, is_floating(x->dtype) ? wk_to(result, x->dtype) : result);
}
