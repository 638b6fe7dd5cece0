#include "libtensor/ops/levels.h"

#include "libtensor/vulkan/kernels/moves.h"
#include "libtensor/vulkan/shaders/levels_args.h"

extern const shader levels_shader;

static bool computes_in_float64(const op_call *call)
{
    wk_dtype result = call->outputs[0]->dtype;
    return call->inputs[LEVELS_INPUT]->dtype == WK_FLOAT64 || result == WK_FLOAT64 ||
           (!is_floating(result) && dtypes[result].size == 4);
}

/* A factor that the shader can read, in a shape that broadcasts with the input. */
static wk_tensor spread_factor(gpu *device, const op_call *call, int index)
{
    wk_tensor factor = *call->inputs[index];
    if (factor.dtype == WK_FLOAT64 && !computes_in_float64(call))
        factor = contiguous_as(device, &factor, WK_FLOAT32);
    int rank = call->inputs[LEVELS_INPUT]->rank - ((const levels_attrs *)call->attrs)->dim;
    for (bool is_vector = factor.rank == 1; is_vector && factor.rank < rank;)
        factor.sizes[factor.rank++] = 1;
    return factor;
}

static void run_levels(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[LEVELS_INPUT], *y = call->outputs[0];
    level_range range = ((const levels_attrs *)call->attrs)->range;
    wk_tensor scale = spread_factor(device, call, LEVELS_SCALE);
    wk_tensor zero = spread_factor(device, call, LEVELS_ZERO);
    levels_args args = {WALK(device, y, x, &scale, &zero), host_number_of(range.lowest),
                        host_number_of(range.highest)};
    int64_t widest = element_size(x) > element_size(y) ? element_size(x) : element_size(y);
    uint32_t lanes = walk_in_lanes(&args.elements, widest, 0);
    launch_threads(device, args.elements.count,
                   &(launch){&levels_shader, computes_in_float64(call) ? WK_FLOAT64 : WK_FLOAT32,
                             .constants = {call->op == &quantize_op, lanes, y->dtype, x->dtype,
                                           scale.dtype, zero.dtype},
                             ARGS(args)});
}

static const char *decline_levels(const gpu *device, const op_call *call)
{
    return computes_in_float64(call) && !traits_of(device)->has_float64
               ? "levels of 32 bits need float64, and the device has none"
               : NULL;
}

const gpu_kernel levels_gpu_kernels[] = {
    {&quantize_op, run_levels, .decline = decline_levels},
    {&dequantize_op, run_levels, .decline = decline_levels},
    {0},
};
