#include "libtensor/ops/taps.h"

#include "libtensor/vulkan/kernels/moves.h"
#include "libtensor/vulkan/shaders/taps_args.h"

extern const shader taps_shader;

static void run_taps(gpu *device, const op_call *call)
{
    const taps_attrs *attrs = call->attrs;
    const wk_tensor *ring = call->inputs[TAPS_RING], *result = call->outputs[0];
    wk_tensor x = contiguous_as(device, call->inputs[TAPS_BLOCK], ring->dtype);
    taps_args args = {address_of(device, result),
                      address_of(device, &x),
                      address_of(device, ring),
                      address_of(device, call->inputs[TAPS_CLOCK]),
                      (uint64_t)attrs->rate,
                      .taps = divisor_of(attrs->taps),
                      .block_length = (int32_t)x.sizes[attrs->dim],
                      .capacity = (int32_t)ring->sizes[attrs->dim],
                      .result_length = (int32_t)result->sizes[attrs->dim],
                      .history = (int32_t)attrs->history,
                      .stride = (int32_t)attrs->stride,
                      .dilation = (int32_t)attrs->dilation};
    int64_t size = element_size(&x), instant = dims_product(shape_of(&x), attrs->dim + 1, x.rank);
    int64_t run =
        run_length(size, (int)(LONGEST_RUN / size), args.result | args.block | args.ring, instant);
    int64_t items = args.result_length + min_int64(args.block_length, args.history);
    args.runs = divisor_of(instant / run);
    args.items = divisor_of(items);
    args.run_bytes = (uint32_t)(run * size);
    args.count = (uint32_t)(dims_product(shape_of(&x), 0, attrs->dim) * items * (instant / run));
    launch_threads(device, args.count, &(launch){&taps_shader, ARGS(args)});
}

static const char *decline_taps(const gpu *device, const op_call *call)
{
    (void)device;
    return call->outputs[0]->numel + call->inputs[TAPS_BLOCK]->numel > INT32_MAX
               ? "it moves 2^31 elements or more"
               : NULL;
}

const gpu_kernel taps_gpu_kernels[] = {
    {&taps_op, run_taps, decline_taps, .moves_bits = true},
    {0},
};
