/* The ops that list each position of their input some number of times. */
#include "libtensor/ops/index.h"
#include "libtensor/ops/scan.h"
#include "libtensor/ops/shape.h"
#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/positions_args.h"

extern const shader positions_shader;

static void list_positions(gpu *device, const wk_tensor *output, const wk_tensor *counts)
{
    wk_tensor terms = contiguous_as(device, counts, WK_INT64);
    wk_tensor ends = scratch_tensor(device, WK_INT64, WK_DIMS(counts->numel)), flat = ends;
    flat.data = terms.data;
    launch_op(device, &(op_call){&cumsum_op, &(scan_attrs){0}, (wk_tensor *[]){&flat},
                                 (wk_tensor *[]){&ends}, 1, .output_count = 1});
    positions_args args = {address_of(device, output), address_of(device, &ends),
                           (uint32_t)output->sizes[0], (uint32_t)counts->numel,
                           .rank = (uint32_t)counts->rank};
    for (int d = 0; d < counts->rank; d++)
        args.sizes[d] = divisor_of(counts->sizes[d]);
    launch_threads(device, args.rows, &(launch){&positions_shader, ARGS(args)});
}

static void run_nonzero(gpu *device, const op_call *call)
{
    if (call->outputs[0]->numel == 0)
        return;
    wk_tensor flags = contiguous_as(device, call->inputs[0], WK_BOOL);
    list_positions(device, call->outputs[0], &flags);
}

static void run_repeat_positions(gpu *device, const op_call *call)
{
    if (call->outputs[0]->numel > 0)
        list_positions(device, call->outputs[0], call->inputs[0]);
}

const gpu_kernel positions_gpu_kernels[] = {
    {&nonzero_op, .run = run_nonzero},
    {&repeat_positions_op, .run = run_repeat_positions},
    {0},
};
