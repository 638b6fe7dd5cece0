/* Tiles of each line are sorted, and then merged in rounds. No run keeps more than its first k. */
#include "libtensor/ops/sort.h"

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/sort_args.h"

extern const shader sort_shader;

/* What is left of `count` entries, once each `span` of them has become a run. It has no memory. */
static sorted_runs runs_of(int64_t count, int64_t span, int64_t k)
{
    int64_t kept = min_int64(span, k);
    return (sorted_runs){.per_line =
                             divisor_of(count / span * kept + min_int64(count % span, kept)),
                         .run_length = divisor_of(kept)};
}

/* Unless they are the last, the new runs get the memory of `spare`, or some of their own. */
static void place_runs(gpu *device, const op_call *call, sort_args *args, sorted_runs spare)
{
    if (args->to.per_line.size <= args->to.run_length.size)
        return;
    size_t count = (size_t)args->lines.starts.count * args->to.per_line.size;
    args->to.keys = spare.keys ? spare.keys : take_scratch(device, count * sizeof(uint64_t));
    if (element_size(call->inputs[0]) == sizeof(uint64_t))
        args->to.positions =
            spare.keys ? spare.positions : take_scratch(device, count * sizeof(uint32_t));
}

static void run_topk(gpu *device, const op_call *call)
{
    const topk_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (call->outputs[0]->numel == 0)
        return;
    const wk_tensor *operands[] = {x, call->outputs[0], call->outputs[1]};
    int64_t length = length_along(x, attrs->dim), k = attrs->k.concrete;
    uint32_t tile_length = power_of_two_for(length, SORT_TILE);
    sort_args args = {.lines = lines_along(device, operands, COUNT_OF(operands), attrs->dim),
                      .to = runs_of(length, tile_length, k),
                      .tiles_per_line = divisor_of(groups_for(length, tile_length)),
                      .tile_length = tile_length,
                      .line_length = (uint32_t)length,
                      .is_descending = attrs->largest};
    int64_t lines = args.lines.starts.count;
    place_runs(device, call, &args, args.from);
    launch_groups(device, groups_for(lines * args.tiles_per_line.size, SORT_TILE / tile_length),
                  &(launch){&sort_shader, .constants = {x->dtype, false}, ARGS(args)});
    while (args.to.keys) {
        sorted_runs spare = args.from;
        args.from = args.to;
        args.to =
            runs_of(args.from.per_line.size, MERGED_RUNS * (int64_t)args.from.run_length.size, k);
        place_runs(device, call, &args, spare);
        launch_threads(device, lines * args.from.per_line.size,
                       &(launch){&sort_shader, .constants = {x->dtype, true}, ARGS(args)});
    }
}

const gpu_kernel sort_gpu_kernels[] = {
    {&topk_op, run_topk, .moves_bits = true},
    {0},
};
