#include "onnx_import/operators/tensors.h"

#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/pad.h"

bool has_untraced_values(const wk_tensor *x)
{
    return !failed() && !this_thread.tracer && !is_hollow(x);
}

bool needs_guard(wk_tensor *x, int dim, wk_tensor *(*find)(wk_tensor *x, int dim))
{
    if (!x || !wk_is_grad_enabled() || !wk_requires_grad(x))
        return false;
    if (is_tracing_training() || (x->device && !this_thread.tracer))
        return true;
    return has_untraced_values(x) && wk_numel(x) > 0 &&
           wk_item(wk_any(find(x, dim), WK_NO_DIMS, false)) != 0;
}

wk_tensor *widened_integers(wk_tensor *x, const char *role)
{
    return check_dtype_in(x, DTYPES_INTEGER, role) ? wk_to(x, WK_INT64) : NULL;
}

extent extent_along(const wk_tensor *x, int dim)
{
    return READY(x) && wrap_existing_dim(x, &dim) ? extent_of(x, dim) : fixed_extent(1);
}

wk_tensor *positions_along(const wk_tensor *x, int dim)
{
    return positions_below(extent_along(x, dim));
}

bool is_single(const wk_tensor *x)
{
    return is_fixed_at(element_count_of(x), 1);
}

static bool check_divides(wk_dims count, wk_dims size, const char *name)
{
    return (count.items[0] > 0 && size.items[0] % count.items[0] == 0) ||
           fail(WK_ERROR_SHAPE, "%s is %" PRId64 ", which does not divide the size %" PRId64, name,
                count.items[0], size.items[0]);
}

bool check_multiple_of(int64_t count, extent size, const char *name)
{
    return check_sizes_with(check_divides, EXTENTS(fixed_extent(count)), EXTENTS(size), name);
}

wk_tensor *unsqueeze_axes(wk_tensor *x, unsigned axes)
{
    if (!READY(x) || !check_rank_limit(x->rank + __builtin_popcount(axes)))
        return NULL;
    extents shape = extents_of(x);
    for (int d = 0; axes >> d; d++) {
        if (axes >> d & 1)
            shape = extents_with(shape, d < shape.count ? d : shape.count, fixed_extent(1));
    }
    return reshape_to(x, shape);
}

wk_tensor *laid_along(wk_tensor *vector, int dim, int rank)
{
    return unsqueeze_axes(vector, ((1U << rank) - 1) & ~(1U << dim));
}

wk_tensor *extended_to_rank(wk_tensor *x, int rank)
{
    return x && x->rank < rank ? unsqueeze_axes(x, (1U << rank) - (1U << x->rank)) : x;
}

wk_tensor *lengthened(wk_tensor *x, int dim, extent size, double value)
{
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return NULL;
    extent zero = fixed_extent(0), missing = extent_max(extent_sub(size, extent_of(x, dim)), zero);
    return is_fixed_at(missing, 0) ? x : pad_dim(x, dim, zero, missing, value);
}

wk_tensor *elements_in_a_row(wk_tensor *x)
{
    return wk_flatten(x, 0, -1);
}

unsigned checked_axis_set(int_list axes, int rank)
{
    unsigned set = 0;
    for (int64_t i = 0; i < axes.count && !failed(); i++)
        set |= 1U << checked_axis(axes.items[i], rank);
    return set;
}

wk_dims checked_axis_list(int_list axes, int64_t count, int rank)
{
    if (count > rank)
        record_error(WK_ERROR_SHAPE, "%" PRId64 " axes are too many for %d dimensions", count,
                     rank);
    else if (axes.count > 0 && axes.count != count)
        record_error(WK_ERROR_SHAPE, "there are %" PRId64 " axes where %" PRId64 " are needed",
                     axes.count, count);
    else if (__builtin_popcount(checked_axis_set(axes, rank)) != axes.count)
        record_error(WK_ERROR_SHAPE, "the axes %s name one twice", DIMS_TEXT(dims_of_list(axes)));
    wk_dims list = WK_NO_DIMS;
    for (int i = 0; i < count && !failed(); i++)
        list.items[list.count++] = axes.count > 0 ? checked_axis(axes.items[i], rank) : i;
    return list;
}

wk_dims axes_or_all(int_list axes, int rank)
{
    return checked_axis_list(axes, axes.count > 0 ? axes.count : rank, rank);
}
