#include "onnx_import/operators/window.h"

int spatial_axes(const import_call *call, const wk_tensor *x)
{
    if (failed() || !check_rank(x, 3, WK_MAX_DIMS, "the input"))
        return 0;
    if (x->rank - 2 <= MAX_SPATIAL_AXES)
        return x->rank - 2;
    refuse_node(call, "the input %s has more than %d spatial dimensions", SHAPE_TEXT(x),
                MAX_SPATIAL_AXES);
    return 0;
}

bool check_list_length(int64_t length, int expected, const char *name)
{
    return (length == expected && !failed()) ||
           fail(WK_ERROR_SHAPE, "%s has %" PRId64 " items, and %d are needed", name, length,
                expected);
}

wk_dims axis_list_attribute(const import_call *call, const char *name, int axes, int64_t lowest)
{
    wk_dims list = dims_attribute(call, name, WK_NO_DIMS);
    if (list.count == 0 || check_list_length(list.count, axes, name))
        spread_over_axes(&list, axes, lowest, lowest, name);
    return list;
}

static bool read_pads(const import_call *call, int axes, node_window *window)
{
    static const padding_rule rules[] = {PADDING_AS_GIVEN, PADDING_AS_GIVEN, PADDING_SAME_UPPER,
                                         PADDING_SAME_LOWER};
    int automatic =
        choice_attribute(call, "auto_pad", CHOICES("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"));
    window->auto_pad = rules[automatic];
    int_list pads = ints_attribute(call, "pads");
    if (pads.count && !automatic) {
        if (!check_list_length(pads.count, 2 * axes, "pads"))
            return false;
        window->padding = dims_from(pads.items, axes);
        window->padding_end = dims_from(pads.items + axes, axes);
    }
    return spread_over_axes(&window->padding, axes, 0, 0, "pads") &&
           spread_over_axes(&window->padding_end, axes, 0, 0, "pads");
}

bool read_window(const import_call *call, wk_dims kernel, int axes, node_window *window)
{
    *window = (node_window){.kernel = kernel};
    if (!check_list_length(kernel.count, axes, "the kernel's shape") ||
        !spread_over_axes(&window->kernel, axes, 1, 1, "the kernel's shape"))
        return false;
    window->stride = axis_list_attribute(call, "strides", axes, 1);
    window->dilation = axis_list_attribute(call, "dilations", axes, 1);
    return read_pads(call, axes, window) && !failed();
}

bool read_window_over(const import_call *call, wk_dims kernel, const wk_tensor *x,
                      node_window *window)
{
    int axes = spatial_axes(call, x);
    if (!read_window(call, kernel, axes, window))
        return false;
    for (int axis = 0; axis < axes && window->auto_pad != PADDING_AS_GIVEN; axis++) {
        axis_padding padding = padding_of(window, axis, fixed_extent(x->sizes[2 + axis]));
        window->padding.items[axis] = padding.before.concrete;
        window->padding_end.items[axis] = padding.after.concrete;
    }
    /* With no stride the padding is the same at every size, and not all runtimes have the rule. */
    if (dims_equal(window->stride, (wk_dims){{1, 1, 1}, axes}))
        window->auto_pad = PADDING_AS_GIVEN;
    return true;
}

int64_t window_reach(const node_window *window, int axis)
{
    return window->dilation.items[axis] * (window->kernel.items[axis] - 1) + 1;
}

static axis_padding shared(const node_window *window, extent total)
{
    extent half = extent_div(total, fixed_extent(2)), rest = extent_sub(total, half);
    return window->auto_pad == PADDING_SAME_UPPER ? (axis_padding){half, rest}
                                                  : (axis_padding){rest, half};
}

axis_padding padding_of(const node_window *window, int axis, extent size)
{
    if (window->auto_pad == PADDING_AS_GIVEN)
        return (axis_padding){fixed_extent(window->padding.items[axis]),
                              fixed_extent(window->padding_end.items[axis])};
    extent past_last_start =
        extent_mod(extent_plus(size, -1), fixed_extent(window->stride.items[axis]));
    extent missing = extent_sub(fixed_extent(window_reach(window, axis) - 1), past_last_start);
    return shared(window, extent_max(missing, fixed_extent(0)));
}

void share_padding(node_window *window, int axis, int64_t total)
{
    axis_padding padding = shared(window, fixed_extent(total));
    window->padding.items[axis] = read_extent(padding.before, NULL);
    window->padding_end.items[axis] = read_extent(padding.after, NULL);
}
