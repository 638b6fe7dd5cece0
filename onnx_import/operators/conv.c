#include "libtensor/ops/conv.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/pad.h"
#include "onnx_import/operators/window.h"

static bool check_kernel(wk_dims stated, wk_dims weight, const char *name)
{
    return dims_equal(stated, spatial_sizes(weight)) ||
           fail(WK_ERROR_SHAPE, "%s %s disagrees with the weight %s", name, DIMS_TEXT(stated),
                DIMS_TEXT(weight));
}

/* The weight's spatial sizes, with which the attribute must agree if it is there. */
static wk_dims kernel_of(const import_call *call, const wk_tensor *weight)
{
    if (failed() || !check_rank(weight, 3, WK_MAX_DIMS, "the weight"))
        return WK_NO_DIMS;
    if (!has_attribute(call, "kernel_shape"))
        return read_extents(spatial_extents(extents_of(weight)), NULL);
    wk_dims stated = dims_attribute(call, "kernel_shape", WK_NO_DIMS);
    return check_sizes_with(check_kernel, fixed_extents(stated), extents_of(weight), "kernel_shape")
               ? stated
               : WK_NO_DIMS;
}

/* The same for an op that has the weight. Only automatic padding makes it read a dynamic kernel. */
static wk_dims kernel_for_padding(const import_call *call, const wk_tensor *weight)
{
    bool is_needed = has_attribute(call, "kernel_shape") || has_attribute(call, "auto_pad") ||
                     has_attribute(call, "output_shape") || weight->rank < 3;
    return is_needed ? kernel_of(call, weight) : (wk_dims){{1, 1, 1, 1, 1, 1}, weight->rank - 2};
}

bool read_conv_attributes(const import_call *call, const wk_tensor *x, const wk_tensor *weight,
                          conv_attrs *attrs)
{
    int64_t groups = int_attribute(call, "group", 1);
    if (groups < 1)
        record_error(WK_ERROR_ARGUMENT, "group is %" PRId64 ", and must be positive", groups);
    node_window window;
    if (!read_window_over(call, kernel_for_padding(call, weight), x, &window))
        return false;
    *attrs = (conv_attrs){window.stride,
                          window.padding,
                          window.padding_end,
                          window.dilation,
                          groups,
                          window.auto_pad,
                          .output_padding = {.count = window.kernel.count}};
    return true;
}

static void import_conv(import_call *call)
{
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1];
    conv_attrs attrs;
    if (read_conv_attributes(call, x, weight, &attrs))
        call->outputs[0] =
            apply(with_conv_kernels(&conv_op), INPUTS(x, weight, call->inputs[2]), &attrs);
}

/* Pads, or lengthens, a transposed convolution to the sizes that output_shape or auto_pad asks. */
static bool fit_transposed_sizes(const import_call *call, node_window *window, wk_dims *extra)
{
    const wk_tensor *x = call->inputs[0];
    int axes = window->kernel.count;
    wk_dims sizes = dims_attribute(call, "output_shape", WK_NO_DIMS);
    if (sizes.count == 0 && window->auto_pad == PADDING_AS_GIVEN)
        return true;
    sizes = sizes.count == axes + 2 ? spatial_sizes(sizes) : sizes;
    if (sizes.count && sizes.count != axes)
        return fail(WK_ERROR_SHAPE, "output_shape %s does not suit the input %s", DIMS_TEXT(sizes),
                    SHAPE_TEXT(x));
    /* Without output_shape, the padding is the same at every size. */
    wk_dims input = sizes.count ? read_extents(spatial_extents(extents_of(x)), NULL) : WK_NO_DIMS;
    if (!spread_over_axes(&input, axes, 1, 1, "the input's size") ||
        (sizes.count && !spread_over_axes(&sizes, axes, 1, 1, "output_shape")))
        return false;
    for (int axis = 0; axis < axes; axis++) {
        int64_t stride = window->stride.items[axis];
        int64_t wanted = sizes.count ? sizes.items[axis] : input.items[axis] * stride;
        int64_t excess = (input.items[axis] - 1) * stride - wanted + extra->items[axis] +
                         window_reach(window, axis);
        share_padding(window, axis, max_int64(excess, 0));
        if (sizes.count && excess < 0)
            extra->items[axis] -= excess;
    }
    return true;
}

static void import_conv_transpose(import_call *call)
{
    static wk_tensor *(*const by_axes[])(wk_tensor *, wk_tensor *, wk_tensor *,
                                         const wk_conv_opts *) = {
        wk_conv_transpose1d, wk_conv_transpose2d, wk_conv_transpose3d};
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1];
    int axes = spatial_axes(call, x);
    node_window window;
    if (!read_window(call, kernel_for_padding(call, weight), axes, &window))
        return;
    wk_dims extra = axis_list_attribute(call, "output_padding", axes, 0);
    if (failed() || !fit_transposed_sizes(call, &window, &extra))
        return;
    wk_conv_opts options =
        *WK_OPTS(wk_conv_opts, .stride = window.stride, .dilation = window.dilation,
                 .padding = window.padding, .padding_end = window.padding_end,
                 .output_padding = extra, .groups = int_attribute(call, "group", 1));
    call->outputs[0] = by_axes[axes - 1](x, weight, call->inputs[2], &options);
}

static void import_causal_conv(import_call *call)
{
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1], *past = call->inputs[3];
    if (!check_rank(x, 3, 3, "the input") || !check_rank(weight, 3, 3, "the weight"))
        return;
    int64_t kept = wk_size(weight, 2) - 1;
    if (!check_extents(past, EXTENTS(extent_of(x, 0), extent_of(x, 1), fixed_extent(kept)),
                       "past_state"))
        return;
    wk_tensor *whole = past ? wk_cat(WK_TENSORS(past, x), 2) : wk_pad(x, WK_DIMS(kept, 0), NULL);
    wk_tensor *y = wk_conv1d(whole, weight, call->inputs[2],
                             WK_OPTS(wk_conv_opts, .groups = wk_size(weight, 0)));
    bool activated = choice_attribute(call, "activation", CHOICES("none", "silu", "swish")) != 0;
    call->outputs[0] = activated ? wk_silu(y) : y;
    call->outputs[1] = narrow_to(whole, 2, extent_of(x, 2), fixed_extent(kept));
}

/* Operators that name each element of each window -----------------------------------------------
 */

static extent padded_size(const node_window *window, int axis, extent size)
{
    axis_padding padding = padding_of(window, axis, size);
    return extent_add(size, extent_add(padding.before, padding.after));
}

/* How many windows fit along each axis of an image. */
static extents window_counts(const node_window *window, extents image)
{
    for (int axis = 0; axis < image.count; axis++) {
        extent starts = extent_plus(padded_size(window, axis, image.items[axis]),
                                    1 - window_reach(window, axis));
        image.items[axis] = extent_ceil_div(extent_max(starts, fixed_extent(0)),
                                            fixed_extent(window->stride.items[axis]));
    }
    return image;
}

static extents images_shape(extent batch, extent channels, extents image)
{
    return extents_with(extents_with(image, 0, channels), 0, batch);
}

static extent product_of(extents sizes)
{
    return extents_product(sizes, 0, sizes.count);
}

/* Multiples of `step` along one axis, for every place of a grid in row-major order. */
static wk_tensor *grid_steps(extents grid, int axis, int64_t step)
{
    wk_tensor *steps = wk_mul(positions_below(grid.items[axis]), wk_scalar_int(step));
    return elements_in_a_row(expand_to(laid_along(steps, axis, grid.count), grid));
}

/* [elements of a window, windows]: where each lies along one axis of the padded image. */
static wk_tensor *tap_positions(const node_window *window, extents counts, int axis)
{
    wk_tensor *within =
        grid_steps(fixed_extents(window->kernel), axis, window->dilation.items[axis]);
    return wk_add(wk_unsqueeze(within, 1), grid_steps(counts, axis, window->stride.items[axis]));
}

/* The same as one vector of places in the flattened padded image. */
static wk_tensor *flat_tap_positions(const node_window *window, extents image)
{
    extents counts = window_counts(window, image);
    wk_tensor *places = wk_scalar_int(0);
    for (int axis = 0; axis < image.count; axis++) {
        wk_tensor *size = extent_tensor(padded_size(window, axis, image.items[axis]));
        places = wk_add(wk_mul(places, size), tap_positions(window, counts, axis));
    }
    return wk_flatten(places, 0, 1);
}

static bool check_groups(const wk_tensor *x, const wk_tensor *weight, int64_t groups)
{
    return (groups > 0 && weight->sizes[0] % groups == 0 && x->sizes[1] % groups == 0 &&
            x->sizes[1] / groups == weight->sizes[1]) ||
           fail(WK_ERROR_SHAPE, "the weight %s does not suit the input %s in %" PRId64 " groups",
                SHAPE_TEXT(weight), SHAPE_TEXT(x), groups);
}

wk_tensor *convolve_by_columns(const import_call *call, wk_tensor *x, wk_tensor *weight)
{
    node_window window;
    int64_t group_count = int_attribute(call, "group", 1);
    if (!read_window_over(call, kernel_of(call, weight), x, &window) ||
        !check_samples_not_empty(x) || !check_groups(x, weight, group_count))
        return NULL;
    extents image = spatial_extents(extents_of(x)), counts = window_counts(&window, image);
    pad_attrs pads = no_padding(x->rank, WK_PAD_CONSTANT, 0);
    for (int axis = 0; axis < image.count; axis++) {
        axis_padding padding = padding_of(&window, axis, image.items[axis]);
        pads.before.items[2 + axis] = padding.before;
        pads.after.items[2 + axis] = padding.after;
    }
    wk_tensor *padded = wk_flatten(apply(&pad_op, INPUTS(x), &pads), 2, -1);
    wk_tensor *columns = wk_index_select(padded, 2, flat_tap_positions(&window, image));
    extent batch = extent_of(x, 0), filters = extent_of(weight, 0),
           groups = fixed_extent(group_count);
    extent depth = extents_product(extents_of(weight), 1, weight->rank);
    columns = reshape_to(columns, EXTENTS(batch, groups, depth, product_of(counts)));
    weight = reshape_to(weight, EXTENTS(groups, extent_div(filters, groups), depth));
    return reshape_to(wk_matmul(weight, columns), images_shape(batch, filters, counts));
}

static bool check_blocks(const wk_tensor *x, extents counts, wk_dims kernel)
{
    int64_t taps = product_of(fixed_extents(kernel)).concrete;
    return (counts.count > 0 && taps <= x->sizes[1] && x->sizes[1] % taps == 0 &&
            product_of(counts).concrete == x->sizes[2]) ||
           fail(WK_ERROR_SHAPE, "the input %s does not hold %s blocks of the shape %s",
                SHAPE_TEXT(x), EXTENTS_TEXT(counts), DIMS_TEXT(kernel));
}

static void import_col2im(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    extents image = extents_input(call, 1, NO_EXTENTS);
    int axes = image.count;
    node_window window;
    if (!check_rank(x, 3, 3, "the input") || !check_rank_limit(axes + 2) ||
        !spread_extents_over_axes(&image, axes, 1, "image_shape") ||
        !read_window(call, dims_input(call, 2, WK_NO_DIMS), axes, &window))
        return;
    window.auto_pad = PADDING_AS_GIVEN;
    if (!check_blocks(x, window_counts(&window, image), window.kernel))
        return;
    extent taps = product_of(fixed_extents(window.kernel));
    extents shape = EXTENTS(extent_of(x, 0), extent_div(extent_of(x, 1), taps));
    wk_tensor *columns = reshape_to(x, extents_with(shape, 2, extent_mul(taps, extent_of(x, 2))));
    for (int axis = 0; axis < axes; axis++)
        shape.items[shape.count++] = padded_size(&window, axis, image.items[axis]);
    wk_tensor *y = wk_flatten(full_of(shape, x->dtype, 0), 2, -1);
    y = reshape_to(wk_index_add(y, 2, flat_tap_positions(&window, image), columns), shape);
    for (int axis = 0; axis < axes; axis++)
        y = narrow_to(y, 2 + axis, fixed_extent(window.padding.items[axis]), image.items[axis]);
    call->outputs[0] = y;
}

/* The grid for wk_grid_sample, from `offsets` [images, elements of a window, 2, windows]. */
static wk_tensor *deformed_grid(const node_window *window, extents image, wk_tensor *offsets)
{
    wk_tensor *coordinates[2];
    for (int axis = 0; axis < 2; axis++) {
        extent size = image.items[axis], before = padding_of(window, axis, size).before;
        wk_tensor *taps = tap_positions(window, window_counts(window, image), axis);
        wk_tensor *places = wk_add(wk_select(offsets, 2, axis), wk_type_as(taps, offsets));
        extent twice_centre = extent_plus(extent_add(extent_times(before, 2), size), -1);
        coordinates[1 - axis] = wk_div(wk_sub(wk_add(places, places), extent_tensor(twice_centre)),
                                       extent_tensor(size));
    }
    return wk_stack((wk_tensors){coordinates, 2}, -1);
}

/* It samples the elements of every window into channels, for a 1x1 convolution. */
static void import_deform_conv(import_call *call)
{
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1], *offsets = call->inputs[2];
    wk_tensor *mask = call->inputs[4];
    int64_t groups = int_attribute(call, "offset_group", 1);
    node_window window;
    if (x->rank != 4)
        refuse_node(call, "the input %s does not have two spatial dimensions", SHAPE_TEXT(x));
    if (!read_window_over(call, kernel_of(call, weight), x, &window) ||
        !check_samples_not_empty(x) || !check_samples_not_empty(weight) ||
        !check_multiple_of(groups, extent_of(x, 1), "offset_group"))
        return;
    extents image = spatial_extents(extents_of(x)), counts = window_counts(&window, image);
    extent batch = extent_of(x, 0), channels = extent_of(x, 1),
           images = extent_times(batch, groups);
    extent taps = product_of(fixed_extents(window.kernel)), windows = product_of(counts);
    extents each = images_shape(batch, extent_times(taps, groups), counts), pairs = each;
    pairs.items[1] = extent_times(each.items[1], 2);
    if (!check_extents(offsets, pairs, "offset") || !check_extents(mask, each, "mask"))
        return;
    wk_dtype wide = widened_dtype(x->dtype);
    offsets = reshape_to(wk_to(offsets, wide), EXTENTS(images, taps, fixed_extent(2), windows));
    extents grouped = images_shape(images, extent_div(channels, fixed_extent(groups)), image);
    wk_tensor *samples = wk_grid_sample(reshape_to(wk_to(x, wide), grouped),
                                        deformed_grid(&window, image, offsets), NULL);
    if (mask)
        samples =
            wk_mul(samples, reshape_to(mask, EXTENTS(images, fixed_extent(1), taps, windows)));
    each.items[1] = extent_mul(channels, taps);
    call->outputs[0] = wk_conv2d(reshape_to(wk_type_as(samples, x), each),
                                 extended_to_rank(wk_flatten(weight, 1, 3), 4), call->inputs[3],
                                 WK_OPTS(wk_conv_opts, .groups = int_attribute(call, "group", 1)));
}

const onnx_operator conv_operators[] = {
    {"Conv", 1, import_conv, 2, .weights = INPUT(1) | INPUT(2)},
    {"ConvTranspose", 1, import_conv_transpose, 2, .weights = INPUT(1) | INPUT(2)},
    {"CausalConvWithState", 27, import_causal_conv, 2, .weights = INPUT(1) | INPUT(2)},
    {"Col2Im", 18, import_col2im, .required_inputs = 3},
    {"DeformConv", 19, import_deform_conv, 3, .weights = INPUT(1) | INPUT(3)},
    {0},
};
