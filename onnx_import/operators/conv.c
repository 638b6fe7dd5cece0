#include "libtensor/ops/conv.h"
#include "libtensor/dispatch/apply.h"
#include "onnx_import/operators/window.h"

/* The weight's spatial sizes, with which the attribute must agree if it is there. */
static wk_dims kernel_of(const import_call *call, const wk_tensor *weight)
{
    if (failed() || !check_rank(weight, 3, WK_MAX_DIMS, "the weight"))
        return WK_NO_DIMS;
    wk_dims kernel = spatial_sizes(shape_of(weight));
    wk_dims stated = dims_attribute(call, "kernel_shape", kernel);
    if (!dims_equal(stated, kernel))
        record_error(WK_ERROR_SHAPE, "kernel_shape %s disagrees with the weight %s",
                     DIMS_TEXT(stated), SHAPE_TEXT(weight));
    return kernel;
}

static void import_conv(import_call *call)
{
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1];
    int64_t groups = int_attribute(call, "group", 1);
    if (groups < 1)
        record_error(WK_ERROR_ARGUMENT, "group is %" PRId64 ", and must be positive", groups);
    node_window window;
    if (!read_window_over(call, kernel_of(call, weight), x, &window))
        return;
    conv_attrs attrs = {window.stride,
                        window.padding,
                        window.padding_end,
                        window.dilation,
                        groups,
                        window.auto_pad,
                        .output_padding = {.count = window.kernel.count}};
    call->outputs[0] = apply(&conv_op, INPUTS(x, weight, call->inputs[2]), &attrs);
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
    wk_dims input = spatial_sizes(shape_of(x));
    if (!spread_over_axes(&input, axes, 1, 1, "the input's size") ||
        (sizes.count && !spread_over_axes(&sizes, axes, 1, 1, "output_shape")))
        return false;
    for (int axis = 0; axis < axes; axis++) {
        int64_t stride = window->stride.items[axis];
        int64_t wanted = sizes.count ? sizes.items[axis] : input.items[axis] * stride;
        int64_t excess = (input.items[axis] - 1) * stride - wanted + extra->items[axis] +
                         window_extent(window, axis);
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
    if (!read_window(call, kernel_of(call, weight), axes, &window))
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
    int64_t kept = weight->sizes[2] - 1;
    if (past && !check_shape(past, WK_DIMS(x->sizes[0], x->sizes[1], kept), "past_state"))
        return;
    wk_tensor *whole = past ? wk_cat(WK_TENSORS(past, x), 2) : wk_pad(x, WK_DIMS(kept, 0), NULL);
    wk_tensor *y =
        wk_conv1d(whole, weight, call->inputs[2], WK_OPTS(wk_conv_opts, .groups = x->sizes[1]));
    bool activated = choice_attribute(call, "activation", CHOICES("none", "silu", "swish")) != 0;
    call->outputs[0] = activated ? wk_silu(y) : y;
    call->outputs[1] = wk_slice(whole, 2, x->sizes[2], WK_END, 1);
}

/* Operators that name each element of each window -----------------------------------------------
 */

static int64_t padded_size(const node_window *window, int axis, int64_t size)
{
    return window->padding.items[axis] + size + window->padding_end.items[axis];
}

/* How many windows fit along each axis of an image. */
static wk_dims window_counts(const node_window *window, wk_dims image)
{
    for (int axis = 0; axis < image.count; axis++) {
        int64_t room = padded_size(window, axis, image.items[axis]) - window_extent(window, axis);
        image.items[axis] = room < 0 ? 0 : room / window->stride.items[axis] + 1;
    }
    return image;
}

static double real_product(wk_dims dims)
{
    double product = 1;
    for (int i = 0; i < dims.count; i++)
        product *= (double)dims.items[i];
    return product;
}

/* Multiples of `step` along one axis, for every place of a grid in row-major order. */
static wk_tensor *grid_steps(wk_dims grid, int axis, int64_t step)
{
    wk_tensor *steps = wk_mul(wk_arange(0, (double)grid.items[axis], 1, NULL), wk_scalar_int(step));
    for (int later = axis + 1; later < grid.count; later++)
        steps = wk_unsqueeze(steps, -1);
    return wk_flatten(wk_expand(steps, grid), 0, -1);
}

/* [elements of a window, windows]: where each lies along one axis of the padded image. */
static wk_tensor *tap_positions(const node_window *window, wk_dims counts, int axis)
{
    wk_tensor *within = grid_steps(window->kernel, axis, window->dilation.items[axis]);
    return wk_add(wk_unsqueeze(within, 1), grid_steps(counts, axis, window->stride.items[axis]));
}

/* The same as one vector of places in the flattened padded image. */
static wk_tensor *flat_tap_positions(const node_window *window, wk_dims image)
{
    wk_dims counts = window_counts(window, image);
    wk_tensor *places = wk_scalar_int(0);
    for (int axis = 0; axis < image.count; axis++) {
        wk_tensor *size = wk_scalar_int(padded_size(window, axis, image.items[axis]));
        places = wk_add(wk_mul(places, size), tap_positions(window, counts, axis));
    }
    return wk_flatten(places, 0, 1);
}

wk_tensor *convolve_by_columns(const import_call *call, wk_tensor *x, wk_tensor *weight)
{
    node_window window;
    if (!read_window_over(call, kernel_of(call, weight), x, &window) || !check_samples_not_empty(x))
        return NULL;
    int64_t groups = int_attribute(call, "group", 1), filters = weight->sizes[0];
    if (groups < 1 || filters % groups != 0 || x->sizes[1] % groups != 0 ||
        x->sizes[1] / groups != weight->sizes[1])
        return fail_null(WK_ERROR_SHAPE,
                         "the weight %s does not suit the input %s in %" PRId64 " groups",
                         SHAPE_TEXT(weight), SHAPE_TEXT(x), groups);
    wk_dims image = spatial_sizes(shape_of(x)), counts = window_counts(&window, image),
            pads = WK_NO_DIMS;
    for (int axis = 0; axis < image.count; axis++)
        pads = dims_with(dims_with(pads, 0, window.padding_end.items[axis]), 0,
                         window.padding.items[axis]);
    wk_tensor *padded = wk_flatten(wk_pad(x, pads, NULL), 2, -1);
    wk_tensor *columns = wk_index_select(padded, 2, flat_tap_positions(&window, image));
    if (failed())
        return NULL;
    int64_t depth = dims_product(shape_of(weight), 1, weight->rank);
    columns = wk_reshape(
        columns, WK_DIMS(x->sizes[0], groups, depth, dims_product(counts, 0, counts.count)));
    wk_tensor *y = wk_matmul(wk_reshape(weight, WK_DIMS(groups, filters / groups, depth)), columns);
    return wk_reshape(y, dims_with(dims_with(counts, 0, filters), 0, x->sizes[0]));
}

static void import_col2im(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_dims image = dims_input(call, 1, WK_NO_DIMS);
    int axes = image.count;
    node_window window;
    if (!check_rank(x, 3, 3, "the input") || !check_rank_limit(axes + 2) ||
        !spread_over_axes(&image, axes, 1, 1, "image_shape") ||
        !read_window(call, dims_input(call, 2, WK_NO_DIMS), axes, &window))
        return;
    wk_dims counts = window_counts(&window, image);
    double taps = real_product(window.kernel);
    if (axes == 0 || taps > (double)x->sizes[1] || x->sizes[1] % (int64_t)taps != 0 ||
        real_product(counts) != (double)x->sizes[2]) {
        record_error(WK_ERROR_SHAPE, "the input %s does not hold %s blocks of the shape %s",
                     SHAPE_TEXT(x), DIMS_TEXT(counts), DIMS_TEXT(window.kernel));
        return;
    }
    wk_dims shape = WK_DIMS(x->sizes[0], x->sizes[1] / (int64_t)taps);
    wk_tensor *columns = wk_reshape(x, dims_with(shape, 2, (int64_t)taps * x->sizes[2]));
    for (int axis = 0; axis < axes; axis++)
        shape.items[shape.count++] = padded_size(&window, axis, image.items[axis]);
    wk_tensor *y = wk_flatten(wk_zeros(shape, WK_OPTS(wk_tensor_opts, .dtype = x->dtype)), 2, -1);
    y = wk_reshape(wk_index_add(y, 2, flat_tap_positions(&window, image), columns), shape);
    for (int axis = 0; axis < axes; axis++)
        y = wk_narrow(y, 2 + axis, window.padding.items[axis], image.items[axis]);
    call->outputs[0] = y;
}

/* The grid for wk_grid_sample, from `offsets` [images, elements of a window, 2, windows]. */
static wk_tensor *deformed_grid(const node_window *window, wk_dims image, wk_tensor *offsets)
{
    wk_tensor *coordinates[2];
    for (int axis = 0; axis < 2; axis++) {
        wk_tensor *taps = tap_positions(window, window_counts(window, image), axis);
        wk_tensor *places = wk_add(wk_select(offsets, 2, axis), wk_type_as(taps, offsets));
        double half = (double)image.items[axis] / 2;
        double centre = (double)window->padding.items[axis] + half - 0.5;
        coordinates[1 - axis] = wk_div(wk_sub(places, wk_scalar(centre)), wk_scalar(half));
    }
    return wk_stack((wk_tensors){coordinates, 2}, -1);
}

/* It samples the elements of every window into channels, for a 1x1 convolution. */
static void import_deform_conv(import_call *call)
{
    wk_tensor *x = call->inputs[0], *weight = call->inputs[1], *offsets = call->inputs[2];
    wk_tensor *mask = call->inputs[4];
    node_window window;
    if (x->rank != 4)
        refuse_node(call, "the input %s does not have two spatial dimensions", SHAPE_TEXT(x));
    if (!read_window_over(call, kernel_of(call, weight), x, &window) ||
        !check_samples_not_empty(x) || !check_samples_not_empty(weight))
        return;
    int64_t groups = int_attribute(call, "offset_group", 1), batch = x->sizes[0];
    if (groups < 1 || x->sizes[1] % groups != 0) {
        record_error(WK_ERROR_SHAPE, "offset_group %" PRId64 " does not divide the channels of %s",
                     groups, SHAPE_TEXT(x));
        return;
    }
    wk_dims image = spatial_sizes(shape_of(x)), counts = window_counts(&window, image);
    int64_t taps = dims_product(window.kernel, 0, 2), rows = counts.items[0],
            columns = counts.items[1];
    if (!check_shape(offsets, WK_DIMS(batch, groups * taps * 2, rows, columns), "offset") ||
        (mask && !check_shape(mask, WK_DIMS(batch, groups * taps, rows, columns), "mask")))
        return;
    wk_dtype wide = widened_dtype(x->dtype);
    offsets = wk_reshape(wk_to(offsets, wide), WK_DIMS(batch * groups, taps, 2, rows * columns));
    wk_dims grouped = WK_DIMS(batch * groups, x->sizes[1] / groups, x->sizes[2], x->sizes[3]);
    wk_tensor *samples = wk_grid_sample(wk_reshape(wk_to(x, wide), grouped),
                                        deformed_grid(&window, image, offsets), NULL);
    if (mask)
        samples =
            wk_mul(samples, wk_reshape(mask, WK_DIMS(batch * groups, 1, taps, rows * columns)));
    samples = wk_reshape(wk_type_as(samples, x), WK_DIMS(batch, x->sizes[1] * taps, rows, columns));
    call->outputs[0] =
        wk_conv2d(samples, wk_reshape(weight, WK_DIMS(weight->sizes[0], -1, 1, 1)), call->inputs[3],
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
