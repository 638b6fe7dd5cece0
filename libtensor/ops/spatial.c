#include "libtensor/ops/spatial.h"
#include "libtensor/ops/size_check.h"

bool spread_over_axes(wk_dims *list, int axes, int64_t fallback, int64_t lowest, const char *name)
{
    wk_dims given = *list;
    if (given.count != axes && given.count != 1 && (given.count != 0 || fallback < lowest))
        return fail(WK_ERROR_ARGUMENT, "%s has %d numbers, for %d spatial dimension%s", name,
                    given.count, axes, axes == 1 ? "" : "s");
    *list = (wk_dims){.count = axes};
    for (int axis = 0; axis < axes; axis++) {
        int64_t number = given.count ? given.items[given.count > 1 ? axis : 0] : fallback;
        if (number < lowest || number > INT32_MAX)
            return fail(WK_ERROR_ARGUMENT, "%s %s must lie from %" PRId64 " to %d", name,
                        DIMS_TEXT(given), lowest, INT32_MAX);
        list->items[axis] = number;
    }
    return true;
}

/* `rule` has the number of axes, and the lowest number. */
static bool check_spreads(wk_dims list, wk_dims rule, const char *name)
{
    return spread_over_axes(&list, (int)rule.items[0], rule.items[1] - 1, rule.items[1], name);
}

bool spread_extents_over_axes(extents *list, int axes, int64_t lowest, const char *name)
{
    if (!check_sizes_with(check_spreads, *list, EXTENTS(fixed_extent(axes), fixed_extent(lowest)),
                          name))
        return false;
    while (list->count < axes)
        list->items[list->count++] = list->items[0];
    return true;
}

extents with_spatial_extents(extents shape, extents sizes)
{
    for (int axis = 0; axis < sizes.count; axis++)
        shape.items[2 + axis] = sizes.items[axis];
    return shape;
}

bool check_samples_not_empty(const wk_tensor *x)
{
    for (int d = 1; d < x->rank; d++) {
        if (x->sizes[d] == 0)
            return fail(WK_ERROR_SHAPE, "the input %s may be empty only in its batch",
                        SHAPE_TEXT(x));
    }
    return true;
}

bool describe_spatial_output(op_call *call, int index, wk_dtype dtype, wk_dims sizes)
{
    wk_dims shape = shape_of(call->inputs[0]);
    for (int axis = 0; axis < sizes.count; axis++)
        shape.items[2 + axis] = sizes.items[axis];
    wk_tensor *output = describe_output(call, index, dtype, shape);
    if (output)
        tensor_order_channels_last(output);
    return output;
}
