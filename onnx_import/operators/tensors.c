#include "onnx_import/operators/tensors.h"

#include "libtensor/dispatch/observer.h"

bool is_host_readable(const wk_tensor *x)
{
    if (failed() || is_hollow(x))
        return false;
    errors_mute();
    bool readable = begin_host_read(x);
    errors_unmute(true);
    return readable;
}

bool are_sizes_readable(const wk_tensor *x)
{
    if (failed())
        return false;
    errors_mute();
    bool readable = wk_shape(x).count >= 0;
    errors_unmute(true);
    return readable;
}

wk_tensor *widened_integers(wk_tensor *x, const char *role)
{
    return check_dtype_in(x, DTYPES_INTEGER, role) ? wk_to(x, WK_INT64) : NULL;
}

wk_tensor *size_as_tensor(wk_tensor *x, int dim)
{
    return wk_select(wk_shape_tensor(x), 0, dim);
}

wk_tensor *count_up_to(wk_tensor *end)
{
    return wk_arange_dynamic(wk_scalar_int(0), end, wk_scalar_int(1));
}

wk_tensor *laid_along(wk_tensor *vector, int dim, int rank)
{
    return unsqueeze_axes(vector, ((1U << rank) - 1) & ~(1U << dim));
}

wk_tensor *extended_to_rank(wk_tensor *x, int rank)
{
    return x && x->rank < rank ? unsqueeze_axes(x, (1U << rank) - (1U << x->rank)) : x;
}

wk_tensor *elements_in_a_row(wk_tensor *x)
{
    return wk_reshape_dynamic(x, int_vector((int_list){(const int64_t[]){-1}, 1}));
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
