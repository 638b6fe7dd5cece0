#include "libtensor/ops/pool.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/ops/view.h"

static bool infer_pool(op_call *call)
{
    const pool_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims sizes;
    if (!pooled_sizes(attrs, x, &sizes))
        return false;
    if (call->op == &max_pool_op && dims_product(shape_of(x), 2, x->rank) > INT32_MAX)
        return fail(WK_ERROR_UNSUPPORTED, "the input %s has more than %d elements in one channel",
                    SHAPE_TEXT(x), INT32_MAX);
    return describe_spatial_output(call, 0, x->dtype, sizes) &&
           (!attrs->with_positions || describe_spatial_output(call, 1, WK_INT32, sizes));
}

static bool infer_pool_backward(op_call *call)
{
    const pool_attrs *attrs = call->attrs;
    return describe_spatial_output(call, 0, call->inputs[0]->dtype,
                                   concrete_dims(attrs->input_size));
}

static void pool_sizes(const op_call *call, extents *outputs)
{
    extents shape = extents_of(call->inputs[0]);
    for (int d = 2; d < shape.count; d++)
        shape.items[d] = pooled_extent(call->attrs, d - 2, shape.items[d]);
    for (int i = 0; i < call->output_count; i++)
        outputs[i] = shape;
}

static void pool_backward_sizes(const op_call *call, extents *outputs)
{
    const pool_attrs *attrs = call->attrs;
    outputs[0] = with_spatial_extents(extents_of(call->inputs[0]), attrs->input_size);
}

#define POOL_ATTRS                                                                              \
    ATTRS(pool_attrs, ATTR(pool_attrs, kernel), ATTR(pool_attrs, stride),                       \
          ATTR(pool_attrs, padding), ATTR(pool_attrs, padding_end), ATTR(pool_attrs, dilation), \
          ATTR(pool_attrs, output_size), ATTR(pool_attrs, input_size),                          \
          ATTR(pool_attrs, ceil_mode), ATTR(pool_attrs, count_include_pad),                     \
          ATTR(pool_attrs, with_positions), ATTR(pool_attrs, divisor_override),                 \
          ATTR(pool_attrs, padding_rule))

const op_def max_pool_op = {"max_pool", .dtypes = DTYPES_NUMERIC, POOL_ATTRS, .infer = infer_pool,
                            .size_rule = pool_sizes};
const op_def avg_pool_op = {"avg_pool", .dtypes = DTYPES_FLOATING, POOL_ATTRS, .infer = infer_pool,
                            .size_rule = pool_sizes};
const op_def max_pool_backward_op = {"max_pool_backward", OP_UNOBSERVED, POOL_ATTRS,
                                     .infer = infer_pool_backward,
                                     .size_rule = pool_backward_sizes};
const op_def avg_pool_backward_op = {"avg_pool_backward", POOL_ATTRS, .infer = infer_pool_backward,
                                     .size_rule = pool_backward_sizes};

static bool resolve_windows(pool_attrs *attrs, int axes)
{
    bool even_padding = attrs->padding_end.count == 0;
    if (attrs->stride.count == 0)
        attrs->stride = attrs->kernel;
    if (even_padding)
        attrs->padding_end = attrs->padding;
    if (!spread_over_axes(&attrs->kernel, axes, 0, 1, "the kernel size") ||
        !spread_over_axes(&attrs->stride, axes, 0, 1, "the stride") ||
        !spread_over_axes(&attrs->padding, axes, 0, 0, "the padding") ||
        !spread_over_axes(&attrs->padding_end, axes, 0, 0, "the end padding") ||
        !spread_over_axes(&attrs->dilation, axes, 1, 1, "the dilation"))
        return false;
    for (int axis = 0; even_padding && axis < axes; axis++) {
        if (attrs->padding.items[axis] > attrs->kernel.items[axis] / 2)
            return fail(WK_ERROR_ARGUMENT, "the padding %s is more than half the kernel size %s",
                        DIMS_TEXT(attrs->padding), DIMS_TEXT(attrs->kernel));
    }
    return true;
}

static bool check_pooled_input(const wk_tensor *x, int axes)
{
    return READY(x) && check_rank(x, axes + 1, axes + 2, "the input");
}

wk_values_indices apply_pool(const op_def *op, wk_tensor *x, int axes, pool_attrs *attrs,
                             bool with_indices)
{
    wk_scope *scope = wk_scope_open();
    AUTOCAST(axes == 3 ? OP_AUTOCAST_FLOAT32 : 0, &x);
    bool unbatched = x->rank == axes + 1;
    if (unbatched)
        x = wk_unsqueeze(x, 0);
    attrs->with_positions = with_indices || (op == &max_pool_op && is_recorded(INPUTS(x)));
    wk_tensor *results[2] = {0};
    apply_multi(op, INPUTS(x), attrs, results, op == &max_pool_op ? 2 : 1);
    wk_values_indices pooled = {results[0], with_indices ? wk_to(results[1], WK_INT64) : NULL};
    if (unbatched) {
        pooled.values = drop_dims(pooled.values, 1);
        pooled.indices = with_indices ? drop_dims(pooled.indices, 1) : NULL;
    }
    if (!failed()) {
        wk_escape(pooled.values);
        wk_escape(pooled.indices);
    }
    wk_scope_close(scope);
    return failed() ? (wk_values_indices){0} : pooled;
}

static wk_values_indices max_pool(wk_tensor *x, int axes, wk_dims kernel,
                                  const wk_max_pool_opts *opts, bool with_indices)
{
    wk_max_pool_opts given = READ_OPTS(wk_max_pool_opts, opts);
    pool_attrs attrs = {kernel,         given.stride,
                        given.padding,  given.padding_end,
                        given.dilation, .ceil_mode = given.ceil_mode};
    if (!check_pooled_input(x, axes) || !resolve_windows(&attrs, axes))
        return (wk_values_indices){0};
    return apply_pool(&max_pool_op, x, axes, &attrs, with_indices);
}

static wk_tensor *avg_pool(wk_tensor *x, int axes, wk_dims kernel, const wk_avg_pool_opts *opts)
{
    wk_avg_pool_opts given = READ_OPTS(wk_avg_pool_opts, opts);
    pool_attrs attrs = {kernel,
                        given.stride,
                        given.padding,
                        given.padding_end,
                        given.dilation,
                        .ceil_mode = given.ceil_mode,
                        .count_include_pad = given.count_include_pad,
                        .divisor_override = given.divisor_override};
    if (!check_pooled_input(x, axes) || !resolve_windows(&attrs, axes))
        return NULL;
    return apply_pool(&avg_pool_op, x, axes, &attrs, false).values;
}

static wk_values_indices adaptive_pool(const op_def *op, wk_tensor *x, int axes,
                                       extents output_size, bool with_indices)
{
    if (!check_pooled_input(x, axes) ||
        !spread_extents_over_axes(&output_size, axes, -1, "the output size"))
        return (wk_values_indices){0};
    for (int axis = 0; axis < axes; axis++) {
        extent *size = &output_size.items[axis];
        *size = extent_choose(extent_is_below(*size, fixed_extent(0)),
                              extent_of(x, x->rank - axes + axis), *size);
    }
    return apply_pool(op, x, axes, &(pool_attrs){.output_size = output_size}, with_indices);
}

static wk_values_indices adaptive_pool_dynamic(const op_def *op, wk_tensor *x, int axes,
                                               wk_tensor *output_size, bool with_indices)
{
    extents sizes;
    if (!READY(x, output_size) || !extents_in(output_size, "the output size", &sizes))
        return (wk_values_indices){0};
    return adaptive_pool(op, x, axes, sizes, with_indices);
}

void wk_max_pool_opts_init(wk_max_pool_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_max_pool_opts, opts, size, .ceil_mode = false);
}

void wk_avg_pool_opts_init(wk_avg_pool_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_avg_pool_opts, opts, size, .count_include_pad = true);
}

wk_tensor *wk_max_pool1d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 1, kernel_size, opts, false).values;
}

wk_tensor *wk_max_pool2d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 2, kernel_size, opts, false).values;
}

wk_tensor *wk_max_pool3d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 3, kernel_size, opts, false).values;
}

wk_values_indices wk_max_pool1d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 1, kernel_size, opts, true);
}

wk_values_indices wk_max_pool2d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 2, kernel_size, opts, true);
}

wk_values_indices wk_max_pool3d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts)
{
    API_CALL;
    return max_pool(x, 3, kernel_size, opts, true);
}

wk_tensor *wk_avg_pool1d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    return avg_pool(x, 1, kernel_size, opts);
}

wk_tensor *wk_avg_pool2d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    return avg_pool(x, 2, kernel_size, opts);
}

wk_tensor *wk_avg_pool3d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts)
{
    API_CALL;
    return avg_pool(x, 3, kernel_size, opts);
}

wk_tensor *wk_adaptive_avg_pool1d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&avg_pool_op, x, 1, fixed_extents(output_size), false).values;
}

wk_tensor *wk_adaptive_avg_pool2d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&avg_pool_op, x, 2, fixed_extents(output_size), false).values;
}

wk_tensor *wk_adaptive_avg_pool3d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&avg_pool_op, x, 3, fixed_extents(output_size), false).values;
}

wk_tensor *wk_adaptive_max_pool1d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 1, fixed_extents(output_size), false).values;
}

wk_tensor *wk_adaptive_max_pool2d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 2, fixed_extents(output_size), false).values;
}

wk_tensor *wk_adaptive_max_pool3d(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 3, fixed_extents(output_size), false).values;
}

wk_values_indices wk_adaptive_max_pool1d_with_indices(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 1, fixed_extents(output_size), true);
}

wk_values_indices wk_adaptive_max_pool2d_with_indices(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 2, fixed_extents(output_size), true);
}

wk_values_indices wk_adaptive_max_pool3d_with_indices(wk_tensor *x, wk_dims output_size)
{
    API_CALL;
    return adaptive_pool(&max_pool_op, x, 3, fixed_extents(output_size), true);
}

wk_tensor *wk_adaptive_avg_pool1d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&avg_pool_op, x, 1, output_size, false).values;
}

wk_tensor *wk_adaptive_avg_pool2d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&avg_pool_op, x, 2, output_size, false).values;
}

wk_tensor *wk_adaptive_avg_pool3d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&avg_pool_op, x, 3, output_size, false).values;
}

wk_tensor *wk_adaptive_max_pool1d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 1, output_size, false).values;
}

wk_tensor *wk_adaptive_max_pool2d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 2, output_size, false).values;
}

wk_tensor *wk_adaptive_max_pool3d_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 3, output_size, false).values;
}

wk_values_indices wk_adaptive_max_pool1d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 1, output_size, true);
}

wk_values_indices wk_adaptive_max_pool2d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 2, output_size, true);
}

wk_values_indices wk_adaptive_max_pool3d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size)
{
    API_CALL;
    return adaptive_pool_dynamic(&max_pool_op, x, 3, output_size, true);
}
