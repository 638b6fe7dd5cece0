/* At every version a window that starts in the end padding is dropped, and an average never counts
 * what lies beyond the padding. ONNX says so from opset 22, and exporters always meant it. */
#include "libtensor/ops/pool.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/window.h"

static bool read_pool_window(const import_call *call, node_window *window)
{
    return require_attribute(call, "kernel_shape") &&
           read_window_over(call, dims_attribute(call, "kernel_shape", WK_NO_DIMS), call->inputs[0],
                            window);
}

static wk_tensor *column_major_positions(wk_tensor *positions, extents sizes)
{
    wk_tensor *result = wk_scalar_int(0);
    for (int axis = sizes.count - 1; axis >= 0; axis--) {
        wk_tensor *size = extent_tensor(sizes.items[axis]);
        result = wk_add(wk_mul(result, size), wk_remainder(positions, size));
        positions = wk_floor_divide(positions, size);
    }
    return result;
}

/* wick counts positions within each channel, and ONNX through the whole input. */
static wk_tensor *whole_input_positions(const import_call *call, wk_tensor *positions)
{
    extents shape = extents_of(call->inputs[0]);
    if (int_attribute(call, "storage_order", 0))
        positions = column_major_positions(positions, spatial_extents(shape));
    wk_tensor *planes = positions_below(extents_product(shape, 0, 2));
    planes = extended_to_rank(reshape_to(planes, extents_part(shape, 0, 2)), shape.count);
    wk_tensor *plane_size = extent_tensor(extents_product(shape, 2, shape.count));
    return wk_add(positions, wk_mul(planes, plane_size));
}

/* Pools `x`, which has the first input's shape. A `divisor` that is not 0 replaces the average's.
 */
static wk_values_indices pool_windows(const import_call *call, const op_def *op, wk_tensor *x,
                                      int64_t divisor)
{
    node_window window;
    if (!read_pool_window(call, &window))
        return (wk_values_indices){0};
    pool_attrs attrs = {
        window.kernel,
        window.stride,
        window.padding,
        window.padding_end,
        window.dilation,
        .ceil_mode = int_attribute(call, "ceil_mode", 0) && window.auto_pad == PADDING_AS_GIVEN,
        .count_include_pad = op == &avg_pool_op && int_attribute(call, "count_include_pad", 0),
        .divisor_override = divisor,
        .padding_rule = window.auto_pad};
    return apply_pool(op, x, window.kernel.count, &attrs,
                      op == &max_pool_op && wants_output(call, 1));
}

static void import_max_pool(import_call *call)
{
    wk_values_indices maxima = pool_windows(call, &max_pool_op, call->inputs[0], 0);
    call->outputs[0] = maxima.values;
    if (maxima.indices)
        call->outputs[1] = whole_input_positions(call, maxima.indices);
}

static void import_average_pool(import_call *call)
{
    call->outputs[0] = pool_windows(call, &avg_pool_op, call->inputs[0], 0).values;
}

static double norm_order(const import_call *call)
{
    double p = call->opset < 2 ? real_attribute(call, "p", 2) : (double)int_attribute(call, "p", 2);
    if (!(p > 0))
        record_error(WK_ERROR_ARGUMENT, "p is %g, and must be positive", p);
    return p;
}

static void import_lp_pool(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    double p = norm_order(call);
    wk_tensor *powers = wk_pow(wk_abs(wk_to(x, widened_dtype(x->dtype))), wk_scalar(p));
    wk_tensor *sums = pool_windows(call, &avg_pool_op, powers, 1).values;
    /* The root of 0 would make the gradient NaN. */
    wk_tensor *is_zero = wk_eq(sums, wk_scalar(0));
    wk_tensor *roots = wk_pow(wk_masked_fill(sums, is_zero, 1), wk_scalar(1 / p));
    call->outputs[0] = wk_type_as(wk_masked_fill(roots, is_zero, 0), x);
}

static wk_dims spatial_dims(const wk_tensor *x)
{
    check_rank(x, 3, WK_MAX_DIMS, "the input");
    return dims_between(2, x->rank);
}

static void import_global_average_pool(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    call->outputs[0] =
        x->rank == 4 ? wk_adaptive_avg_pool2d(x, WK_DIMS(1)) : wk_mean(x, spatial_dims(x), true);
}

static void import_global_max_pool(import_call *call)
{
    call->outputs[0] = wk_amax(call->inputs[0], spatial_dims(call->inputs[0]), true);
}

static void import_global_lp_pool(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    call->outputs[0] = wk_norm(x, norm_order(call), spatial_dims(x), true);
}

/* The indices count through the output, as they do through the input of the MaxPool that made them,
 * also where output_shape makes it larger. */
static void import_max_unpool(import_call *call)
{
    wk_tensor *x = call->inputs[0], *indices = call->inputs[1];
    node_window window;
    if (!read_pool_window(call, &window) || !check_same_extents(indices, x, "the indices"))
        return;
    extents shape = extents_of(x), sizes = spatial_extents(shape);
    if (!spread_extents_over_axes(&sizes, sizes.count, 1, "the input's size"))
        return;
    for (int axis = 0; axis < sizes.count; axis++) {
        axis_padding padding = padding_of(&window, axis, sizes.items[axis]);
        extent last_start =
            extent_times(extent_plus(sizes.items[axis], -1), window.stride.items[axis]);
        shape.items[2 + axis] = extent_sub(extent_plus(last_start, window.kernel.items[axis]),
                                           extent_add(padding.before, padding.after));
    }
    shape = extents_input(call, 2, shape);
    wk_tensor *zeros = full_of(shape, x->dtype, 0);
    wk_tensor *y =
        wk_scatter(wk_flatten(zeros, 0, -1), 0, wk_flatten(indices, 0, -1), wk_flatten(x, 0, -1));
    call->outputs[0] = reshape_to(y, shape);
}

const onnx_operator pool_operators[] = {
    {"MaxPool", 1, import_max_pool, .required_inputs = 1},
    {"AveragePool", 1, import_average_pool, .required_inputs = 1},
    {"LpPool", 1, import_lp_pool, .required_inputs = 1},
    {"GlobalAveragePool", 1, import_global_average_pool, .required_inputs = 1},
    {"GlobalMaxPool", 1, import_global_max_pool, .required_inputs = 1},
    {"GlobalLpPool", 1, import_global_lp_pool, .required_inputs = 1},
    {"MaxUnpool", 9, import_max_unpool, .required_inputs = 2},
    {0},
};
