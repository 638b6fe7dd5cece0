#include "libtensor/ops/copy.h"

#include <string.h>

#include "libtensor/vulkan/kernels/operands.h"
#include "libtensor/vulkan/shaders/copy_args.h"

extern const shader copy_shader;

enum {
    SHORTEST_TILED_SIDE = 8 /* below this, the caches serve as well */
};

static bool converts_float64(const wk_tensor *to, const wk_tensor *from)
{
    return (to->dtype == WK_FLOAT64) != (from->dtype == WK_FLOAT64);
}

/* The dimension in which the source is dense, if that makes the copy a transposition, or else 0. */
static uint32_t transposed_dim(const walk *elements)
{
    if (elements->sizes[0].size < SHORTEST_TILED_SIDE || elements->strides[0][1] <= 1)
        return 0;
    for (uint32_t d = 1; d < elements->rank; d++) {
        if (elements->strides[d][1] == 1 && elements->sizes[d].size >= SHORTEST_TILED_SIDE)
            return d;
    }
    return 0;
}

/* Returns the number of tiles. */
static int64_t cut_into_tiles(copy_args *args, uint32_t dim)
{
    walk *tiles = &args->operands.elements, elements = *tiles;
    tiles->sizes[dim] = elements.sizes[1];
    memcpy(tiles->strides[dim], elements.strides[1], sizeof elements.strides[1]);
    memcpy(tiles->strides[1], elements.strides[dim], sizeof elements.strides[1]);
    for (uint32_t d = 0; d < 2; d++) {
        args->sizes[d] = elements.sizes[d * dim].size;
        tiles->sizes[d] = divisor_of(groups_for(args->sizes[d], TILE_SIDE));
        tiles->count = tiles->count / args->sizes[d] * tiles->sizes[d].size;
    }
    return tiles->count;
}

static void launch_conversion(gpu *device, const wk_tensor *to, const wk_tensor *from)
{
    copy_args args = {0};
    launch work = {&copy_shader, converts_float64(to, from) ? WK_FLOAT64 : WK_FLOAT32, ARGS(args)};
    int64_t threads =
        describe_operands(device, WK_ARRAY(const wk_tensor *, to, from), 2, &args.operands, &work);
    uint32_t dim = transposed_dim(&args.operands.elements);
    if (dim == 0) {
        launch_threads(device, threads, &work);
        return;
    }
    work.constants[IN_TILES_CONSTANT] = true;
    work.group_size = TILE_SIDE * LINES_AT_ONCE;
    launch_groups(device, cut_into_tiles(&args, dim), &work);
}

void launch_copy(gpu *device, const wk_tensor *to, const wk_tensor *from)
{
    wk_tensor to_bits = as_bits(to), from_bits = as_bits(from);
    if (to->dtype == from->dtype)
        launch_conversion(device, &to_bits, &from_bits);
    else
        launch_conversion(device, to, from);
}

void launch_fill(gpu *device, const wk_tensor *to, double value)
{
    wk_tensor bits = as_bits(to);
    copy_args args = {0};
    launch work = {&copy_shader, WK_FLOAT32, .constants = {[1] = bits.dtype | AS_NUMBER},
                   ARGS(args)};
    int64_t threads =
        describe_operands(device, WK_ARRAY(const wk_tensor *, &bits), 1, &args.operands, &work);
    store_real(to->dtype, &args.operands.numbers[1], value);
    launch_threads(device, threads, &work);
}

static void copy_last_input(gpu *device, const op_call *call)
{
    launch_copy(device, call->outputs[0], call->inputs[call->input_count - 1]);
}

static const char *decline_conversion(const gpu *device, const op_call *call)
{
    return converts_float64(call->outputs[0], call->inputs[call->input_count - 1]) &&
                   !traits_of(device)->has_float64
               ? "the device has no float64"
               : NULL;
}

const gpu_kernel copy_gpu_kernels[] = {
    {&convert_op, copy_last_input, decline_conversion, .moves_bits = true},
    {&contiguous_op, copy_last_input, .moves_bits = true},
    {&copy_op, copy_last_input, decline_conversion, .moves_bits = true},
    {0},
};
