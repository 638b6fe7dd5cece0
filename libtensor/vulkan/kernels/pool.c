#include "libtensor/ops/pool.h"

#include "libtensor/ops/reduce.h"
#include "libtensor/vulkan/kernels/boxes.h"

static bool is_backward(const op_call *call)
{
    return call->op == &max_pool_backward_op || call->op == &avg_pool_backward_op;
}

/* The input of the pooling, or its gradient. */
static const wk_tensor *image_of(const op_call *call)
{
    return is_backward(call) ? call->outputs[0] : call->inputs[0];
}

static int64_t most_taps(const op_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    int64_t from = call->inputs[0]->sizes[2 + axis], to = call->outputs[0]->sizes[2 + axis];
    if (is_adaptive(attrs))
        return to > 0 ? ceil_div(from, to) + (from % to != 0) : 0;
    return min_int64(from, is_backward(call)
                               ? ceil_div(pool_reach(attrs, axis), attrs->stride.items[axis])
                               : attrs->kernel.items[axis]);
}

static pool_axis describe_axis(const op_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    const wk_tensor *pooled = is_backward(call) ? call->inputs[0] : call->outputs[0];
    int64_t size = image_of(call)->sizes[2 + axis];
    pool_axis along = {divisor_of(size), divisor_of(pooled->sizes[2 + axis]),
                       .dilation = divisor_of(pool_step(attrs, axis))};
    if (is_adaptive(attrs))
        return along;
    along.stride = divisor_of(attrs->stride.items[axis]);
    along.kernel = (int32_t)attrs->kernel.items[axis];
    along.padding = (int32_t)attrs->padding.items[axis];
    along.padded_end = (int32_t)(size + attrs->padding_end.items[axis]);
    along.divides_by_taps = !attrs->count_include_pad;
    return along;
}

static void launch_pool(gpu *device, const op_call *call, const wk_tensor *positions)
{
    const wk_tensor *x = call->inputs[0];
    box_map map = start_box_map(device, (uint32_t)variant_of(call), call->outputs[0], x);
    map.args.positions = address_of(device, positions);
    map.args.divisor_override =
        host_number_of((double)((const pool_attrs *)call->attrs)->divisor_override);
    for (int axis = 0; axis < x->rank - 2; axis++) {
        map.args.axes[axis].pool = describe_axis(call, other_axis(x, axis));
        map.taps[axis] = most_taps(call, other_axis(x, axis));
    }
    launch_boxes(device, &map);
}

static bool is_global_average(const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    for (int d = 2; call->op == &avg_pool_op && d < x->rank; d++) {
        if (call->outputs[0]->sizes[d] != 1)
            return false;
        axis_window window = pool_window(call->attrs, d - 2, x->sizes[d], 0);
        if (window.count != x->sizes[d] || window.divisor != (double)window.count)
            return false;
    }
    return call->op == &avg_pool_op;
}

static void run_avg_pool(gpu *device, const op_call *call)
{
    op_call mean = *call;
    mean.op = &mean_op;
    mean.attrs = &(reduce_attrs){(1U << call->inputs[0]->rank) - 4, true};
    if (is_global_average(call))
        launch_op(device, &mean);
    else
        launch_pool(device, call, NULL);
}

static void run_max_pool(gpu *device, const op_call *call)
{
    launch_pool(device, call, call->output_count > 1 ? call->outputs[1] : NULL);
}

static void run_max_pool_backward(gpu *device, const op_call *call)
{
    wk_tensor positions = as_channels_last(device, call->inputs[1]);
    launch_pool(device, call, &positions);
}

static const char *decline_pool(const gpu *device, const op_call *call)
{
    (void)device;
    const pool_attrs *attrs = call->attrs;
    const wk_tensor *image = image_of(call);
    int64_t taps = 1;
    for (int axis = 0; axis < image->rank - 2; axis++) {
        taps *= most_taps(call, axis);
        if (!is_adaptive(attrs) && image->sizes[2 + axis] + attrs->padding.items[axis] +
                                           attrs->padding_end.items[axis] +
                                           attrs->stride.items[axis] +
                                           attrs->dilation.items[axis] * attrs->kernel.items[axis] >
                                       INT32_MAX)
            return "its windows reach over 2^31 elements";
    }
    return taps > LARGEST_BOX && !is_global_average(call) ? "a window has over 2^22 elements"
                                                          : NULL;
}

const gpu_kernel pool_gpu_kernels[] = {
    {&max_pool_op, run_max_pool, decline_pool, .variant = BOX_MAX_POOL},
    {&avg_pool_op, run_avg_pool, decline_pool, .variant = BOX_AVG_POOL},
    {&max_pool_backward_op, run_max_pool_backward, decline_pool, .variant = BOX_MAX_POOL_BACKWARD},
    {&avg_pool_backward_op, run_avg_pool, decline_pool, .variant = BOX_AVG_POOL_BACKWARD},
    {0},
};
