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
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

wk_tensor *at_least_float32(wk_tensor *x)
{
    return x && x->dtype == WK_FLOAT64 ? x : wk_to(x, WK_FLOAT32);
}

/* The deviations from the mean, times `scale`. The second step takes out the rounding error of the
 * first mean, which can dwarf a small spread. */
static wk_tensor *deviations_of(wk_tensor *x, wk_dims dims, double scale)
{
    wk_tensor *center = wk_detach(wk_mean(x, dims, true));
    wk_tensor *shifted =
        scale == 1 ? wk_sub(x, center) : wk_add_alpha(wk_mul(center, wk_scalar(-scale)), x, scale);
    return wk_sub(shifted, wk_mean(shifted, dims, true));
}

static wk_tensor *spread(wk_tensor *x, wk_dims dims, double correction, bool keepdim, bool root)
{
    mean_square_attrs attrs = {.root = root};
    if (!read_reduce_attrs(x, dims, keepdim, &attrs.reduce) ||
        !check_dtype_in(x, DTYPES_FLOATING, "the input"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    /* A deviation can overflow where the root does not, but half of it cannot. */
    double scale = root ? 0.5 : 1;
    wk_tensor *deviations = deviations_of(at_least_float32(x), dims, scale);
    wk_tensor *count = extent_tensor(reduced_extent(extents_of(x), attrs.reduce.dims));
    wk_tensor *freedom = wk_maximum(wk_sub(count, wk_scalar(correction)), wk_scalar(0));
    wk_tensor *divisor =
        wk_type_as(root ? wk_mul(freedom, wk_scalar(scale * scale)) : freedom, deviations);
    return wk_scope_return(
        scope, wk_type_as(apply(&mean_square_op, INPUTS(deviations, divisor), &attrs), x));
}

wk_tensor *wk_var(wk_tensor *x, wk_dims dims, double correction, bool keepdim)
{
    API_CALL;
    return spread(x, dims, correction, keepdim, false);
}

wk_tensor *wk_std(wk_tensor *x, wk_dims dims, double correction, bool keepdim)
{
    API_CALL;
    return spread(x, dims, correction, keepdim, true);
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

/* The largest elements, where that of none is minus infinity. */
static wk_tensor *largest_of_any_number(wk_tensor *x, unsigned dims)
{
    for (int d = 0; x && d < x->rank; d++) {
        if (dims >> d & 1 && !surely_at_least(extent_of(x, d), 1))
            x = pad_dim(x, d, fixed_extent(0), fixed_extent(1), -INFINITY);
    }
    return wk_amax(x, reduced_dims(dims), true);
}

wk_tensor *wk_logsumexp(wk_tensor *x, wk_dims dims, bool keepdim)
{
    API_CALL;
    reduce_attrs attrs;
    if (!read_reduce_attrs(x, dims, keepdim, &attrs))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *wide = at_least_float32(x);
    wk_tensor *shift = largest_of_any_number(wk_detach(wide), attrs.dims);
    shift = wk_masked_fill(shift, wk_isinf(shift), 0);
    wk_tensor *result = wk_add(wk_log(wk_sum(wk_exp(wk_sub(wide, shift)), dims, true)), shift);
    result = drop_dims(result, keepdim ? 0 : attrs.dims);
    return wk_scope_return(scope, is_floating(x->dtype) ? wk_to(result, x->dtype) : result);
}
