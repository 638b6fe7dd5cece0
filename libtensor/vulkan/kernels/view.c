#include "libtensor/ops/view.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/vulkan/kernels/moves.h"

static void run_reshape(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    wk_tensor output = dense_tensor_over(call->outputs[0]->data, x->dtype, x);
    launch_copy(device, &output, x);
}

static void run_slice_scatter(gpu *device, const op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    int dim = attrs->dim;
    slice_range range = resolve_slice(attrs, x->sizes[dim]);
    move_list moves = {.device = device};
    bool is_in_place = x->data == output->data;
    if (!is_in_place && range.length > 1 && attrs->step.concrete != 1) {
        launch_copy(device, output, x);
    } else if (!is_in_place) {
        int64_t first = range.length > 0 ? range.first : 0, end = first + range.length;
        wk_tensor before = part_of(x, dim, 0, first, 1);
        wk_tensor after = part_of(x, dim, end, x->sizes[dim] - end, 1);
        add_move_into(&moves, output, dim, 0, &before);
        add_move_into(&moves, output, dim, end, &after);
    }
    wk_tensor part = part_of(output, dim, range.first, range.length, attrs->step.concrete);
    add_move(&moves, &part, call->inputs[1]);
    finish_moves(&moves);
}

const gpu_kernel view_gpu_kernels[] = {
    {&reshape_op, run_reshape, .moves_bits = true},
    {&slice_scatter_op, run_slice_scatter, .moves_bits = true},
    {0},
};
