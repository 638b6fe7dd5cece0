#include "libtensor/ops/conv.h"

#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"

/* Sizes are kept below this, so that sums of a few of them cannot overflow. */
#define LARGEST_SPAN (INT64_MAX / 8)

static bool check_channels(const wk_tensor *x, const wk_tensor *weight, int64_t groups,
                           bool transposed)
{
    if (weight->numel == 0)
        return fail(WK_ERROR_SHAPE, "the weight %s is empty", SHAPE_TEXT(weight));
    if (weight->sizes[0] % groups != 0)
        return fail(WK_ERROR_SHAPE,
                    "dimension 0 of the weight %s does not divide into %" PRId64 " groups",
                    SHAPE_TEXT(weight), groups);
    int64_t expected = transposed ? weight->sizes[0] : weight->sizes[1] * groups;
    if (x->sizes[1] != expected)
        return fail(WK_ERROR_SHAPE,
                    "the input %s has %" PRId64 " channels, the weight %s with groups = %" PRId64
                    " expects %" PRId64,
                    SHAPE_TEXT(x), x->sizes[1], SHAPE_TEXT(weight), groups, expected);
    return true;
}

/* The distance from the first to the last of `count` positions that lie `step` apart. */
static bool measure_span(int64_t count, int64_t step, int64_t *span)
{
    if (count > LARGEST_SPAN / step)
        return fail(WK_ERROR_SHAPE, "%" PRId64 " positions %" PRId64 " apart are too many", count,
                    step);
    *span = (count - 1) * step;
    return true;
}

static bool find_output_size(const op_call *call, int axis, int64_t *size)
{
    const conv_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[CONV_INPUT], *weight = call->inputs[CONV_WEIGHT];
    bool transposed = call->op == &conv_transpose_op;
    int64_t stride = attrs->stride.items[axis];
    int64_t padding = attrs->padding.items[axis] + attrs->padding_end.items[axis];
    int64_t input, window;
    if (attrs->result_sizes.count > 0) {
        *size = attrs->result_sizes.items[axis].concrete;
        return true;
    }
    if (x->sizes[2 + axis] == 0)
        return fail(WK_ERROR_SHAPE, "the input %s has an empty spatial dimension", SHAPE_TEXT(x));
    if (!measure_span(x->sizes[2 + axis], transposed ? stride : 1, &input) ||
        !measure_span(weight->sizes[2 + axis], attrs->dilation.items[axis], &window))
        return false;
    if (transposed) {
        *size = input + window + 1 - padding + attrs->output_padding.items[axis];
        return *size > 0 || fail(WK_ERROR_SHAPE,
                                 "the input %s and the weight %s leave the size %" PRId64
                                 " in dimension %d after the padding is cropped",
                                 SHAPE_TEXT(x), SHAPE_TEXT(weight), *size, 2 + axis);
    }
    *size = (input + padding - window) / stride + 1;
    return window <= input + padding ||
           fail(WK_ERROR_SHAPE,
                "a window of the weight %s spans %" PRId64 " in dimension %d, where the input %s"
                " with its padding has %" PRId64,
                SHAPE_TEXT(weight), window + 1, 2 + axis, SHAPE_TEXT(x), input + padding + 1);
}

bool infer_conv_shape(const op_call *call, wk_dims *shape)
{
    const conv_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[CONV_INPUT], *weight = call->inputs[CONV_WEIGHT];
    bool transposed = call->op == &conv_transpose_op;
    if (!check_channels(x, weight, attrs->groups, transposed))
        return false;
    *shape = shape_of(x);
    shape->items[1] = transposed ? weight->sizes[1] * attrs->groups : weight->sizes[0];
    for (int axis = 0; axis < x->rank - 2; axis++) {
        if (!find_output_size(call, axis, &shape->items[2 + axis]))
            return false;
    }
    return true;
}

static bool infer_conv(op_call *call)
{
    const wk_tensor *x = call->inputs[CONV_INPUT], *bias = call->inputs[CONV_BIAS];
    const wk_tensor *residual =
        call->input_count > CONV_RESIDUAL ? call->inputs[CONV_RESIDUAL] : NULL;
    wk_dims shape;
    if (!check_same_dtype(call->inputs[CONV_WEIGHT], x, "the weight") ||
        !check_same_dtype(bias, x, "the bias") || !infer_conv_shape(call, &shape))
        return false;
    if (!check_shape(bias, WK_DIMS(shape.items[1]), "the bias") ||
        !check_shape(residual, shape, "the residual") ||
        !check_same_dtype(residual, x, "the residual") ||
        !describe_output(call, 0, x->dtype, shape))
        return false;
    tensor_order_channels_last(call->outputs[0]);
    return true;
}

/* Only rules apply this op, to tensors whose shapes infer_conv has accepted. */
static bool infer_conv_weight_grad(op_call *call)
{
    const conv_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *grad = call->inputs[1];
    wk_dims shape = dims_with(concrete_dims(attrs->result_sizes), 0, x->sizes[1] / attrs->groups);
    return check_same_dtype(grad, x, "the gradient") &&
           describe_output(call, 0, x->dtype, dims_with(shape, 0, grad->sizes[1]));
}

extent conv_reach(const conv_attrs *attrs, int axis, extent kernel)
{
    return extent_plus(extent_times(extent_plus(kernel, -1), attrs->dilation.items[axis]), 1);
}

extent conv_result_size(const op_def *op, const conv_attrs *attrs, int axis, extent size,
                        extent kernel)
{
    if (attrs->result_sizes.count > 0)
        return attrs->result_sizes.items[axis];
    extent stride = fixed_extent(attrs->stride.items[axis]);
    if (op == &conv_op && attrs->padding_rule != PADDING_AS_GIVEN)
        return extent_ceil_div(size, stride);
    int64_t padding = attrs->padding.items[axis] + attrs->padding_end.items[axis];
    extent unpadded_reach = extent_plus(conv_reach(attrs, axis, kernel), -padding);
    if (op == &conv_op)
        return extent_plus(extent_div(extent_sub(size, unpadded_reach), stride), 1);
    return extent_plus(extent_add(extent_mul(extent_plus(size, -1), stride), unpadded_reach),
                       attrs->output_padding.items[axis]);
}

static void conv_sizes(const op_call *call, extents *outputs)
{
    const conv_attrs *attrs = call->attrs;
    extents shape = extents_of(call->inputs[CONV_INPUT]);
    extents weight = extents_of(call->inputs[CONV_WEIGHT]);
    shape.items[1] =
        call->op == &conv_op ? weight.items[0] : extent_times(weight.items[1], attrs->groups);
    for (int d = 2; d < shape.count; d++)
        shape.items[d] = conv_result_size(call->op, attrs, d - 2, shape.items[d], weight.items[d]);
    outputs[0] = shape;
}

static void conv_weight_grad_sizes(const op_call *call, extents *outputs)
{
    const conv_attrs *attrs = call->attrs;
    extent depth = extent_div(extent_of(call->inputs[0], 1), fixed_extent(attrs->groups));
    outputs[0] =
        extents_with(extents_with(attrs->result_sizes, 0, depth), 0, extent_of(call->inputs[1], 1));
}

#define CONV_ATTRS                                                                             \
    ATTRS(conv_attrs, ATTR(conv_attrs, stride), ATTR(conv_attrs, padding),                     \
          ATTR(conv_attrs, padding_end), ATTR(conv_attrs, dilation), ATTR(conv_attrs, groups), \
          ATTR(conv_attrs, output_padding), ATTR(conv_attrs, result_sizes),                    \
          ATTR(conv_attrs, padding_rule), ATTR(conv_attrs, clamps), ATTR(conv_attrs, lowest),  \
          ATTR(conv_attrs, highest))

const op_def conv_op = {"conv",     OP_AUTOCAST_HALF,    .dtypes = DTYPES_FLOATING,
                        CONV_ATTRS, .infer = infer_conv, .size_rule = conv_sizes};
const op_def conv_transpose_op = {"conv_transpose", OP_AUTOCAST_HALF,    .dtypes = DTYPES_FLOATING,
                                  CONV_ATTRS,       .infer = infer_conv, .size_rule = conv_sizes};
const op_def conv_weight_grad_op = {"conv_weight_grad", .dtypes = DTYPES_FLOATING, CONV_ATTRS,
                                    .infer = infer_conv_weight_grad,
                                    .size_rule = conv_weight_grad_sizes};

void wk_conv_opts_init(wk_conv_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_conv_opts, opts, size, .stride = WK_DIMS(1), .padding = WK_DIMS(0),
                 .dilation = WK_DIMS(1), .groups = 1, .output_padding = WK_DIMS(0), .bias = true);
}

static bool check_output_padding(const op_def *op, const conv_attrs *attrs)
{
    for (int i = 0; i < attrs->stride.count; i++) {
        int64_t extra = attrs->output_padding.items[i];
        if (extra > 0 && op == &conv_op)
            return fail(WK_ERROR_ARGUMENT, "the output padding %s is for a transpose alone",
                        DIMS_TEXT(attrs->output_padding));
        if (extra >= max_int64(attrs->stride.items[i], attrs->dilation.items[i]))
            return fail(WK_ERROR_ARGUMENT,
                        "the output padding %s is not below the stride %s or the dilation %s",
                        DIMS_TEXT(attrs->output_padding), DIMS_TEXT(attrs->stride),
                        DIMS_TEXT(attrs->dilation));
    }
    return true;
}

static bool set_same_padding(const op_def *op, wk_dims kernel, conv_attrs *attrs)
{
    if (op == &conv_transpose_op)
        return fail(WK_ERROR_ARGUMENT, "a transpose does not take same_padding");
    for (int i = 0; i < attrs->stride.count; i++) {
        if (attrs->stride.items[i] != 1)
            return fail(WK_ERROR_ARGUMENT, "same_padding does not go with the stride %s",
                        DIMS_TEXT(attrs->stride));
        if (attrs->padding.items[i] != 0 || attrs->padding_end.items[i] != 0)
            return fail(WK_ERROR_ARGUMENT, "same_padding does not go with other padding");
        int64_t total;
        if (!measure_span(kernel.items[i], attrs->dilation.items[i], &total))
            return false;
        attrs->padding.items[i] = total / 2;
        attrs->padding_end.items[i] = total - total / 2;
    }
    return true;
}

bool read_conv_opts(const op_def *op, wk_dims kernel, const wk_conv_opts *opts, conv_attrs *attrs)
{
    *attrs = (conv_attrs){.stride = opts->stride,
                          .padding = opts->padding,
                          .padding_end =
                              opts->padding_end.count != 0 ? opts->padding_end : opts->padding,
                          .dilation = opts->dilation,
                          .groups = opts->groups,
                          .output_padding = opts->output_padding};
    if (opts->groups < 1)
        return fail(WK_ERROR_ARGUMENT, "groups = %" PRId64 " is not positive", opts->groups);
    if (op == &conv_transpose_op && opts->padding_mode != WK_PAD_CONSTANT)
        return fail(WK_ERROR_ARGUMENT, "a transposed convolution pads with zeros alone");
    int axes = kernel.count;
    return spread_over_axes(&attrs->stride, axes, 1, 1, "the stride") &&
           spread_over_axes(&attrs->padding, axes, 0, 0, "the padding") &&
           spread_over_axes(&attrs->padding_end, axes, 0, 0, "the end padding") &&
           spread_over_axes(&attrs->dilation, axes, 1, 1, "the dilation") &&
           spread_over_axes(&attrs->output_padding, axes, 0, 0, "the output padding") &&
           check_output_padding(op, attrs) &&
           (!opts->same_padding || set_same_padding(op, kernel, attrs));
}

/* Makes wk_pad do the padding in place of the convolution. */
static wk_tensor *pad_beforehand(wk_tensor *x, wk_pad_mode mode, conv_attrs *attrs)
{
    wk_dims pad = WK_NO_DIMS;
    for (int axis = attrs->padding.count - 1; axis >= 0; axis--) {
        pad.items[pad.count++] = attrs->padding.items[axis];
        pad.items[pad.count++] = attrs->padding_end.items[axis];
        attrs->padding.items[axis] = attrs->padding_end.items[axis] = 0;
    }
    return wk_pad(x, pad, WK_OPTS(wk_pad_opts, .mode = mode));
}

/* Padding is a plain attribute, so the same padding of a dynamic kernel comes beforehand too. */
static wk_tensor *pad_for_kernel(wk_tensor *x, extents kernel, wk_pad_mode mode,
                                 const conv_attrs *attrs)
{
    extents pad = NO_EXTENTS;
    for (int axis = kernel.count - 1; axis >= 0; axis--) {
        extent total = extent_plus(conv_reach(attrs, axis, kernel.items[axis]), -1);
        extent before = extent_div(total, fixed_extent(2));
        pad.items[pad.count++] = before;
        pad.items[pad.count++] = extent_sub(total, before);
    }
    return wk_pad_dynamic(x, extents_tensor(pad), WK_OPTS(wk_pad_opts, .mode = mode));
}

static wk_tensor *convolve(const op_def *op, int axes, wk_tensor *x, wk_tensor *weight,
                           wk_tensor *bias, const wk_conv_opts *given)
{
    wk_conv_opts opts = READ_OPTS(wk_conv_opts, given);
    if (!READY(x, weight) || !OPTIONAL(bias) || !check_rank(x, axes + 1, axes + 2, "the input") ||
        !check_rank(weight, axes + 2, axes + 2, "the weight"))
        return NULL;
    extents kernel = spatial_extents(extents_of(weight));
    wk_dims fixed_kernel =
        are_fixed(kernel) ? read_extents(kernel, NULL) : (wk_dims){{1, 1, 1}, axes};
    conv_attrs attrs;
    if (!read_conv_opts(op, fixed_kernel, &opts, &attrs))
        return NULL;
    wk_scope *scope = wk_scope_open();
    bool batched = x->rank == axes + 2;
    if (opts.same_padding && !are_fixed(kernel))
        x = pad_for_kernel(x, kernel, opts.padding_mode, &attrs);
    else if (opts.padding_mode != WK_PAD_CONSTANT)
        x = pad_beforehand(x, opts.padding_mode, &attrs);
    x = batched ? x : wk_unsqueeze(x, 0);
    wk_tensor *y = READY(x) ? apply(op, INPUTS(x, weight, bias), &attrs) : NULL;
    return wk_scope_return(scope, batched ? y : drop_dims(y, 1));
}

wk_tensor *wk_conv1d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_op), 1, x, weight, bias, opts);
}

wk_tensor *wk_conv2d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_op), 2, x, weight, bias, opts);
}

wk_tensor *wk_conv3d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_op), 3, x, weight, bias, opts);
}

wk_tensor *wk_conv_transpose1d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_transpose_op), 1, x, weight, bias, opts);
}

wk_tensor *wk_conv_transpose2d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_transpose_op), 2, x, weight, bias, opts);
}

wk_tensor *wk_conv_transpose3d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts)
{
    API_CALL;
    return convolve(with_conv_kernels(&conv_transpose_op), 3, x, weight, bias, opts);
}

wk_tensor *wk_conv_tbc(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, int64_t pad)
{
    API_CALL;
    if (!READY(x, weight) || !OPTIONAL(bias) || !check_rank(x, 3, 3, "the input") ||
        !check_rank(weight, 3, 3, "the weight"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *batch_first = wk_permute(x, WK_DIMS(1, 2, 0));
    wk_tensor *y = wk_conv1d(batch_first, wk_transpose(weight, 0, 2), bias,
                             WK_OPTS(wk_conv_opts, .padding = WK_DIMS(pad)));
    return wk_scope_return(scope, wk_permute(y, WK_DIMS(2, 0, 1)));
}
