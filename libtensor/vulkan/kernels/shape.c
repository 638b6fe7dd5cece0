#include "libtensor/ops/shape.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/vulkan/kernels/moves.h"
#include "libtensor/vulkan/kernels/padding.h"
#include "libtensor/vulkan/shaders/triangle_args.h"

extern const shader triangle_shader;

/* A plan can have put a part in its place already. */
static void run_cat(gpu *device, const op_call *call)
{
    int dim = ((const cat_attrs *)call->attrs)->dim;
    move_list moves = {.device = device};
    int64_t first = 0;
    for (int i = 0; i < call->input_count; i++) {
        const wk_tensor *x = call->inputs[i];
        wk_tensor part = part_of(call->outputs[0], dim, first, x->sizes[dim], 1);
        if (part.data != x->data)
            add_move(&moves, &part, x);
        first += x->sizes[dim];
    }
    finish_moves(&moves);
}

static void run_split(gpu *device, const op_call *call)
{
    int dim = ((const split_attrs *)call->attrs)->dim;
    move_list moves = {.device = device};
    int64_t first = 0;
    for (int i = 0; i < call->output_count; i++) {
        wk_tensor part = part_of(call->inputs[0], dim, first, call->outputs[i]->sizes[dim], 1);
        add_move(&moves, call->outputs[i], &part);
        first += part.sizes[dim];
    }
    finish_moves(&moves);
}

static void run_repeat(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    pad_attrs tiling = no_padding(x->rank, WK_PAD_CIRCULAR, 0);
    if (output->numel == x->numel && x->numel > 0)
        launch_copy(device, output, x);
    else
        launch_pad(device, output, x, &tiling);
}

static void run_flip(gpu *device, const op_call *call)
{
    const flip_attrs *attrs = call->attrs;
    wk_tensor reversed = *call->inputs[0];
    for (int i = 0; i < attrs->dims.count; i++) {
        int dim = (int)attrs->dims.items[i];
        reversed = part_of(&reversed, dim, reversed.sizes[dim] - 1, reversed.sizes[dim], -1);
    }
    launch_copy(device, call->outputs[0], &reversed);
}

static void run_roll(gpu *device, const op_call *call)
{
    const roll_attrs *attrs = call->attrs;
    pad_attrs turn = no_padding(call->inputs[0]->rank, WK_PAD_CIRCULAR, 0);
    turn.before.items[attrs->dim] = attrs->shift;
    launch_pad(device, call->outputs[0], call->inputs[0], &turn);
}

static void run_triangle(gpu *device, const op_call *call)
{
    const triangle_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    int64_t rows = output->sizes[output->rank - 2], columns = output->sizes[output->rank - 1];
    triangle_args args = {WALK(device, output, call->inputs[0]),
                          divisor_of(columns),
                          divisor_of(rows),
                          (int32_t)max_int64(-rows, min_int64(attrs->diagonal.concrete, columns)),
                          attrs->upper,
                          (uint32_t)element_size(output)};
    launch_threads(device, output->numel, &(launch){&triangle_shader, ARGS(args)});
}

const gpu_kernel shape_gpu_kernels[] = {
    {&cat_op, run_cat, .moves_bits = true},
    {&split_op, run_split, .moves_bits = true},
    {&repeat_op, run_repeat, .moves_bits = true},
    {&flip_op, run_flip, .moves_bits = true},
    {&roll_op, run_roll, .moves_bits = true},
    {&triangle_op, run_triangle, .moves_bits = true},
    {0},
};
