#include "libtensor/ops/conv.h"
#include "onnx_export/symbolics/pad_nodes.h"
#include "onnx_export/symbolics/spatial_nodes.h"

/* Runtimes have no convolution in bfloat16, and wick's goes through float32 too. */
static wk_dtype conv_dtype(const export_call *call)
{
    return call->inputs[0]->dtype == WK_BFLOAT16 ? WK_FLOAT32 : call->inputs[0]->dtype;
}

static onnx_value *operand(export_call *call, int index)
{
    return onnx_input_as(call, index, conv_dtype(call));
}

static void set_result(export_call *call, onnx_value *result)
{
    call->outputs[0] = onnx_cast(call, result, conv_dtype(call), call->inputs[0]->dtype);
}

/* The padding of an image of `sizes` for windows of the sizes `kernel`. */
static spatial_padding padding_of(const conv_attrs *attrs, extents sizes, extents kernel)
{
    spatial_padding padding = {fixed_extents(attrs->padding), fixed_extents(attrs->padding_end)};
    for (int axis = 0; axis < kernel.count; axis++)
        follow_padding_rule(&padding, attrs->padding_rule, axis, sizes.items[axis],
                            conv_reach(attrs, axis, kernel.items[axis]), attrs->stride.items[axis]);
    return padding;
}

/* The attribute `pads` for `x`. What no attribute can say goes into a Pad node first. */
static wk_dims pads_for(export_call *call, onnx_value **x, spatial_padding padding)
{
    if (is_fixed_padding(&padding))
        return joined_pads(fixed_sizes(call, padding.before, "the padding"),
                           fixed_sizes(call, padding.after, "the padding"));
    *x = pad_axes((term){call, *x, conv_dtype(call)}, padding.before, padding.after, 0).value;
    return (wk_dims){.count = 2 * padding.before.count};
}

static extents kernel_of(const export_call *call)
{
    return spatial_extents(call->inputs[CONV_WEIGHT]->shape);
}

/* The attribute is optional, but some runtimes need it. It ends a list where it has to be left out.
 */
static onnx_attribute kernel_shape(export_call *call, wk_dims *kernel)
{
    if (!are_fixed(kernel_of(call)))
        return (onnx_attribute){0};
    *kernel = fixed_sizes(call, kernel_of(call), "the kernel");
    return (onnx_attribute)INT_ARRAY_ATTR("kernel_shape", kernel->items, kernel->count);
}

static extent result_size(const export_call *call, int axis)
{
    return conv_result_size(call->op, call->attrs, axis, input_size(call, axis),
                            kernel_of(call).items[axis]);
}

/* ONNX Runtime follows no rule for a dilated kernel, and may crop for one below the stride. */
static bool suits_auto_pad(const export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    for (int axis = 0; axis < attrs->stride.count; axis++) {
        if (attrs->dilation.items[axis] > 1 ||
            !surely_at_least(kernel_of(call).items[axis], attrs->stride.items[axis]))
            return false;
    }
    return true;
}

static void write_conv(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    spatial_padding padding =
        padding_of(attrs, spatial_extents(call->inputs[CONV_INPUT]->shape), kernel_of(call));
    bool by_rule = !is_fixed_padding(&padding) && suits_auto_pad(call);
    onnx_value *x = operand(call, CONV_INPUT), *weight = operand(call, CONV_WEIGHT);
    wk_dims pads = by_rule ? WK_NO_DIMS : pads_for(call, &x, padding), kernel;
    onnx_value *y =
        emit(call, "Conv", VALUES(x, weight, operand(call, CONV_BIAS)),
             WITH(INTS_ATTR("strides", attrs->stride),
                  padding_attribute(&pads, by_rule ? attrs->padding_rule : PADDING_AS_GIVEN),
                  INTS_ATTR("dilations", attrs->dilation), INT_ATTR("group", attrs->groups),
                  kernel_shape(call, &kernel)));
    /* ONNX has no negative padding. Without it a result is longer at its end. */
    for (int axis = 0; axis < attrs->stride.count; axis++) {
        if (attrs->padding_end.items[axis] < 0)
            y = onnx_narrow(call, y, 2 + axis, fixed_extent(0), result_size(call, axis));
    }
    set_result(call, y);
}

/* How many positions at the end of a transpose's padded result no window reaches. */
static extent unreached_count(const export_call *call, const spatial_padding *padding, int axis)
{
    const conv_attrs *attrs = call->attrs;
    int64_t stride = attrs->stride.items[axis];
    if (attrs->result_sizes.count == 0)
        return fixed_extent(attrs->output_padding.items[axis]);
    extent covered = extent_add(extent_times(extent_plus(input_size(call, axis), -1), stride),
                                conv_reach(attrs, axis, kernel_of(call).items[axis]));
    extent padded = extent_add(result_size(call, axis),
                               extent_add(padding->before.items[axis], padding->after.items[axis]));
    return stride == 1 ? fixed_extent(0) : extent_sub(padded, covered);
}

static int64_t fixed_or(export_call *call, extent size, int64_t fallback)
{
    return is_fixed(size) ? fixed_size(call, size, "the padding") : fallback;
}

/* In a gradient the amounts can change with a dynamic size. An attribute cannot, so there the
 * result gets the most that it may need, and is cropped. */
static void write_conv_transpose(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    int axes = attrs->stride.count;
    spatial_padding padding = {fixed_extents(attrs->padding), fixed_extents(attrs->padding_end)};
    if (attrs->result_sizes.count > 0)
        padding = padding_of(attrs, attrs->result_sizes, kernel_of(call));
    wk_dims before = {.count = axes}, after = before, output_padding = before, kernel;
    for (int axis = 0; axis < axes; axis++) {
        before.items[axis] = fixed_or(call, padding.before.items[axis], 0);
        after.items[axis] = fixed_or(call, padding.after.items[axis], 0);
        output_padding.items[axis] =
            fixed_or(call, unreached_count(call, &padding, axis), attrs->stride.items[axis] - 1) -
            min_int64(after.items[axis], 0);
    }
    wk_dims pads = joined_pads(before, after);
    onnx_value *x = operand(call, CONV_INPUT), *weight = operand(call, CONV_WEIGHT);
    onnx_value *y =
        emit(call, "ConvTranspose", VALUES(x, weight, operand(call, CONV_BIAS)),
             WITH(INTS_ATTR("strides", attrs->stride), INTS_ATTR("pads", pads),
                  INTS_ATTR("dilations", attrs->dilation), INT_ATTR("group", attrs->groups),
                  INTS_ATTR("output_padding", output_padding), kernel_shape(call, &kernel)));
    for (int axis = 0; axis < axes; axis++) {
        extent start = extent_plus(padding.before.items[axis], -before.items[axis]);
        if (!are_fixed(
                EXTENTS(start, padding.after.items[axis], unreached_count(call, &padding, axis))))
            y = onnx_narrow(call, y, 2 + axis, start, extent_add(start, result_size(call, axis)));
    }
    set_result(call, y);
}

/* From [N, groups * C, ...] to [C, groups * N, ...]. ONNX Runtime never returns from a Conv of no
 * channels, so a batch that may be empty gets a sample of zeros. */
static onnx_value *swap_batch_and_channels(export_call *call, int index, int64_t groups)
{
    extents shape = call->inputs[index]->shape;
    extent channels = extent_div(shape.items[1], fixed_extent(groups));
    onnx_value *x = operand(call, index);
    if (!surely_at_least(call->inputs[0]->shape.items[0], 1)) {
        pad_attrs amounts = no_padding(shape.count, WK_PAD_CONSTANT, 0);
        amounts.after.items[0] = fixed_extent(1);
        x = term_pad((term){call, x, conv_dtype(call)}, &amounts).value;
        shape.items[0] = extent_plus(shape.items[0], 1);
    }
    if (groups == 1)
        return onnx_transpose(call, x, (wk_dims){{1, 0, 2, 3, 4}, shape.count});
    shape.items[1] = channels;
    x = onnx_reshape(call, x, extents_with(shape, 1, fixed_extent(groups)));
    x = onnx_transpose(call, x, (wk_dims){{2, 1, 0, 3, 4, 5}, shape.count + 1});
    shape.items[1] = extent_times(shape.items[0], groups);
    shape.items[0] = channels;
    return onnx_reshape(call, x, shape);
}

/* A convolution that sums over the batch, with the gradient as its window. Stride and dilation
 * change places, and input positions that no window reached make the result too long. */
static void write_conv_weight_grad(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    onnx_value *x = swap_batch_and_channels(call, 0, attrs->groups);
    wk_dims pads = pads_for(
        call, &x, padding_of(attrs, spatial_extents(call->inputs[0]->shape), attrs->result_sizes));
    onnx_value *y =
        emit(call, "Conv", VALUES(x, swap_batch_and_channels(call, 1, 1)),
             WITH(INTS_ATTR("strides", attrs->dilation), INTS_ATTR("pads", pads),
                  INTS_ATTR("dilations", attrs->stride), INT_ATTR("group", attrs->groups)));
    for (int axis = 0; axis < attrs->stride.count; axis++) {
        if (attrs->stride.items[axis] > 1 || attrs->padding_end.items[axis] < 0)
            y = onnx_narrow(call, y, 2 + axis, fixed_extent(0), attrs->result_sizes.items[axis]);
    }
    set_result(call, onnx_transpose(call, y, (wk_dims){{1, 0, 2, 3, 4}, call->inputs[0]->rank}));
}

const symbolic conv_symbolics[] = {
    {&conv_op, 7, .write = write_conv},
    {&conv_transpose_op, 7, .write = write_conv_transpose},
    {&conv_weight_grad_op, 7, .write = write_conv_weight_grad},
    {0},
};
