/* How many windows a pooling has, and which elements each holds. */
#include "libtensor/ops/pool.h"

/* How many of a window's elements, which start at `start`, lie before `limit`. */
static int64_t count_before(const pool_attrs *attrs, int axis, int64_t start, int64_t limit)
{
    int64_t step = attrs->dilation.items[axis];
    int64_t distance = max_int64(limit - start, 0);
    return min_int64(step == 1 ? distance : ceil_div(distance, step), attrs->kernel.items[axis]);
}

axis_window pool_window(const pool_attrs *attrs, int axis, int64_t size, int64_t place)
{
    if (is_adaptive(attrs)) {
        int64_t windows = attrs->output_size.items[axis].concrete;
        int64_t first = place * size / windows;
        int64_t count = ceil_div((place + 1) * size, windows) - first;
        return (axis_window){first, count, (double)count};
    }
    int64_t start = place * attrs->stride.items[axis] - attrs->padding.items[axis];
    int64_t skipped = count_before(attrs, axis, start, 0);
    int64_t count = count_before(attrs, axis, start, size) - skipped;
    int64_t divisor = count;
    if (attrs->divisor_override)
        divisor = axis == 0 ? attrs->divisor_override : 1;
    else if (attrs->count_include_pad)
        divisor = count_before(attrs, axis, start, size + attrs->padding_end.items[axis]);
    return (axis_window){start + skipped * attrs->dilation.items[axis], count, (double)divisor};
}

static int64_t count_windows(const pool_attrs *attrs, int axis, int64_t size)
{
    int64_t stride = attrs->stride.items[axis], padding = attrs->padding.items[axis];
    int64_t room = size + padding + attrs->padding_end.items[axis] - pool_reach(attrs, axis) +
                   (attrs->ceil_mode ? stride - 1 : 0);
    if (room < 0)
        return 0;
    int64_t last = room / stride;
    return attrs->ceil_mode && last * stride >= size + padding ? last : last + 1;
}

/* Only a dilation that steps over the whole input can leave a window in the middle empty. */
static bool has_empty_window(const pool_attrs *attrs, int axis, int64_t size, int64_t windows)
{
    int64_t step = attrs->dilation.items[axis] > size ? 1 : max_int64(windows - 1, 1);
    for (int64_t place = 0; place < windows; place += step) {
        if (pool_window(attrs, axis, size, place).count == 0)
            return true;
    }
    return false;
}

bool pooled_sizes(const pool_attrs *attrs, const wk_tensor *x, wk_dims *sizes)
{
    *sizes = is_adaptive(attrs) ? concrete_dims(attrs->output_size) : attrs->kernel;
    for (int axis = 0; axis < attrs->kernel.count; axis++) {
        int64_t size = x->sizes[2 + axis];
        int64_t windows = sizes->items[axis] = count_windows(attrs, axis, size);
        if (windows == 0 || has_empty_window(attrs, axis, size, windows))
            return fail(WK_ERROR_SHAPE,
                        "the input %s %s the kernel %s with the padding %s and the dilation %s",
                        SHAPE_TEXT(x), windows ? "misses a whole window of" : "is too small for",
                        DIMS_TEXT(attrs->kernel), DIMS_TEXT(attrs->padding),
                        DIMS_TEXT(attrs->dilation));
    }
    return check_samples_not_empty(x);
}

int64_t floor_padding_end(const pool_attrs *attrs, int axis)
{
    int64_t end =
        attrs->padding_end.items[axis] + (attrs->ceil_mode ? attrs->stride.items[axis] - 1 : 0);
    return min_int64(end, pool_reach(attrs, axis) - 1);
}

extent pooled_extent(const pool_attrs *attrs, int axis, extent size)
{
    if (is_adaptive(attrs))
        return attrs->output_size.items[axis];
    extent stride = fixed_extent(attrs->stride.items[axis]);
    if (attrs->padding_rule != PADDING_AS_GIVEN)
        return extent_ceil_div(size, stride);
    int64_t padding = attrs->padding.items[axis] + floor_padding_end(attrs, axis);
    return extent_plus(extent_div(extent_plus(size, padding - pool_reach(attrs, axis)), stride), 1);
}
