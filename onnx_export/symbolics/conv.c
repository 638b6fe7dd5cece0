#include "libtensor/ops/conv.h"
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

/* ONNX has no negative padding. Without it a result is longer at its end. */
static onnx_value *crop(export_call *call, onnx_value *x, int axis)
{
    return onnx_slice(call, x, 2 + axis, 0, call->expected[0]->sizes[2 + axis]);
}

/* The attribute is optional, but some runtimes need it. It ends a list where it has to be left out.
 */
static onnx_attribute kernel_shape(const onnx_value *weight)
{
    for (int dim = 2; dim < weight->rank; dim++) {
        if (onnx_is_dynamic(weight, dim))
            return (onnx_attribute){0};
    }
    return (onnx_attribute)INT_ARRAY_ATTR("kernel_shape", weight->sizes + 2, weight->rank - 2);
}

static void write_conv(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    wk_dims pads = joined_pads(attrs->padding, attrs->padding_end);
    onnx_value *x = operand(call, CONV_INPUT), *weight = operand(call, CONV_WEIGHT);
    onnx_value *y =
        emit(call, "Conv", VALUES(x, weight, operand(call, CONV_BIAS)),
             WITH(INTS_ATTR("strides", attrs->stride),
                  padding_attribute(call, &pads, attrs->padding_rule),
                  INTS_ATTR("dilations", attrs->dilation), INT_ATTR("group", attrs->groups),
                  kernel_shape(call->inputs[CONV_WEIGHT])));
    for (int axis = 0; axis < attrs->stride.count; axis++)
        y = attrs->padding_end.items[axis] < 0 ? crop(call, y, axis) : y;
    set_result(call, y);
}

/* In a gradient, how many positions no window reached changes with a dynamic size. An attribute
 * cannot, so there the result gets the most that it may need, and is cropped. */
static bool has_varying_end(const export_call *call, int axis)
{
    const conv_attrs *attrs = call->attrs;
    return attrs->result_sizes.count > 0 && attrs->stride.items[axis] > 1 &&
           attrs->padding_end.items[axis] >= 0 && onnx_is_dynamic(call->expected[0], 2 + axis);
}

/* How far the result goes on after the last window. It is negative where padding is cropped. */
static int64_t overhang(const export_call *call, int axis)
{
    const conv_attrs *attrs = call->attrs;
    int64_t stride = attrs->stride.items[axis];
    if (has_varying_end(call, axis))
        return stride - 1 - attrs->padding_end.items[axis];
    int64_t covered =
        (call->inputs[CONV_INPUT]->sizes[2 + axis] - 1) * stride +
        (call->inputs[CONV_WEIGHT]->sizes[2 + axis] - 1) * attrs->dilation.items[axis] + 1;
    return attrs->padding.items[axis] + call->expected[0]->sizes[2 + axis] - covered;
}

static void write_conv_transpose(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    wk_dims padding_end = attrs->padding_end, output_padding = attrs->padding_end;
    for (int axis = 0; axis < attrs->stride.count; axis++) {
        padding_end.items[axis] = max_int64(padding_end.items[axis], 0);
        output_padding.items[axis] = padding_end.items[axis] + overhang(call, axis);
    }
    wk_dims pads = joined_pads(attrs->padding, padding_end);
    onnx_value *x = operand(call, CONV_INPUT), *weight = operand(call, CONV_WEIGHT);
    onnx_value *y = emit(
        call, "ConvTranspose", VALUES(x, weight, operand(call, CONV_BIAS)),
        WITH(INTS_ATTR("strides", attrs->stride), INTS_ATTR("pads", pads),
             INTS_ATTR("dilations", attrs->dilation), INT_ATTR("group", attrs->groups),
             INTS_ATTR("output_padding", output_padding), kernel_shape(call->inputs[CONV_WEIGHT])));
    for (int axis = 0; axis < attrs->stride.count; axis++)
        y = has_varying_end(call, axis) ? crop(call, y, axis) : y;
    set_result(call, y);
}

/* From [N, groups * C, ...] to [C, groups * N, ...]. */
static onnx_value *swap_batch_and_channels(export_call *call, int index, int64_t groups)
{
    wk_dims shape = dims_from(call->inputs[index]->sizes, call->inputs[index]->rank);
    int64_t batch = shape.items[0], channels = shape.items[1] / groups;
    onnx_value *x = operand(call, index);
    if (groups == 1)
        return onnx_transpose(call, x, (wk_dims){{1, 0, 2, 3, 4}, shape.count});
    shape.items[1] = channels;
    x = onnx_reshape(call, x, fixed_extents(dims_with(shape, 1, groups)));
    x = onnx_transpose(call, x, (wk_dims){{2, 1, 0, 3, 4, 5}, shape.count + 1});
    shape.items[0] = channels;
    shape.items[1] = groups * batch;
    return onnx_reshape(call, x, fixed_extents(shape));
}

/* A convolution that sums over the batch, with the gradient as its window. Stride and dilation
 * change places, and input positions that no window reached make the result too long. */
static void write_conv_weight_grad(export_call *call)
{
    const conv_attrs *attrs = call->attrs;
    wk_dims pads = joined_pads(attrs->padding, attrs->padding_end);
    onnx_value *x = swap_batch_and_channels(call, 0, attrs->groups);
    onnx_value *y =
        emit(call, "Conv", VALUES(x, swap_batch_and_channels(call, 1, 1)),
             WITH(INTS_ATTR("strides", attrs->dilation), INTS_ATTR("pads", pads),
                  INTS_ATTR("dilations", attrs->stride), INT_ATTR("group", attrs->groups)));
    for (int axis = 0; axis < attrs->stride.count; axis++) {
        if (attrs->stride.items[axis] > 1 || attrs->padding_end.items[axis] < 0)
            y = crop(call, y, axis);
    }
    set_result(call, onnx_transpose(call, y, (wk_dims){{1, 0, 2, 3, 4}, call->inputs[0]->rank}));
}

const symbolic conv_symbolics[] = {
    {&conv_op, 7, .write = write_conv},
    {&conv_transpose_op, 7, .write = write_conv_transpose},
    {&conv_weight_grad_op, 7, .write = write_conv_weight_grad},
    {0},
};
