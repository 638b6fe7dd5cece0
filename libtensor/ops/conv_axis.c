#include "libtensor/ops/conv_axis.h"

#include "libtensor/ops/conv.h"

conv_axis conv_axis_of(const op_call *call, int axis)
{
    const conv_attrs *attrs = call->attrs;
    int i = axis - CONV_AXES + attrs->stride.count;
    if (i < 0)
        return (conv_axis){1, 1, 1, 1, 1, 0};
    bool is_grad = call->op == &conv_weight_grad_op;
    const wk_tensor *y = is_grad ? call->inputs[1] : call->outputs[0];
    const wk_tensor *weight = is_grad ? call->outputs[0] : call->inputs[CONV_WEIGHT];
    return (conv_axis){call->inputs[0]->sizes[2 + i], y->sizes[2 + i],
                       weight->sizes[2 + i],          attrs->stride.items[i],
                       attrs->dilation.items[i],      attrs->padding.items[i]};
}

/* Output o meets input i at tap k where o + padding = i * stride + k * dilation. So as the inputs
 * go up, the taps go down. */
static axis_phase transposed_phase(conv_axis a, int64_t first_output)
{
    int64_t last = a.window - 1, step = 1;
    while (last >= 0 && (first_output + a.padding - last * a.dilation) % a.stride != 0)
        last--;
    while (step <= last && step * a.dilation % a.stride != 0)
        step++;
    int64_t count = ceil_div(a.outputs - first_output, a.stride);
    return (axis_phase){{.size = a.inputs,
                         .count = count,
                         .first = (first_output + a.padding - last * a.dilation) / a.stride,
                         .step = 1,
                         .taps = last < 0 ? 0 : last / step + 1,
                         .tap_step = step * a.dilation / a.stride},
                        {a.outputs, count, first_output, a.stride, 1, 0},
                        last,
                        -step};
}

axis_phase axis_phase_at(conv_axis axis, bool transposed, int64_t index)
{
    if (transposed)
        return transposed_phase(axis, index);
    return (axis_phase){
        {axis.inputs, axis.outputs, -axis.padding, axis.stride, axis.window, axis.dilation},
        {axis.outputs, axis.outputs, 0, 1, 1, 0},
        .first_weight = 0,
        .weight_step = 1};
}
