#include "libtensor/ops/copy.h"

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/copy_args.h"

extern const shader copy_shader;

/* Elements of one size are moved alike, so one pipeline serves them all. */
static wk_dtype bits_like(const wk_tensor *x)
{
    static const wk_dtype by_size[] = {
        [1] = WK_UINT8, [2] = WK_UINT16, [4] = WK_UINT32, [8] = WK_UINT64};
    return by_size[element_size(x)];
}

static bool converts_float64(const wk_tensor *to, const wk_tensor *from)
{
    return (to->dtype == WK_FLOAT64) != (from->dtype == WK_FLOAT64);
}

void launch_copy(gpu *device, const wk_tensor *to, const wk_tensor *from)
{
    bool converts = to->dtype != from->dtype;
    copy_args args = {.elements = WALK(device, to, from)};
    launch_threads(device, to->numel,
                   &(launch){&copy_shader, converts_float64(to, from) ? WK_FLOAT64 : WK_FLOAT32,
                             .constants = {converts ? to->dtype : bits_like(to),
                                           converts ? from->dtype : bits_like(to)},
                             ARGS(args)});
}

void launch_fill(gpu *device, const wk_tensor *to, double value)
{
    copy_args args = {.elements = WALK(device, to)};
    store_real(to->dtype, &args.bits, value);
    launch_threads(device, to->numel,
                   &(launch){&copy_shader, WK_FLOAT32,
                             .constants = {bits_like(to), bits_like(to), true}, ARGS(args)});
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
