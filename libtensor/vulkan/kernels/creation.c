#include "libtensor/ops/creation.h"

#include <math.h>

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/range_args.h"

extern const shader range_shader;

static void run_full_like(gpu *device, const op_call *call)
{
    launch_fill(device, call->outputs[0], ((const full_like_attrs *)call->attrs)->value);
}

static double step_of(const op_call *call)
{
    const range_attrs *attrs = call->attrs;
    int64_t steps = attrs->count.concrete > 1 ? attrs->count.concrete - 1 : 1;
    return call->op == &arange_op ? attrs->step : (attrs->end - attrs->start) / (double)steps;
}

/* Whether int64 gives what the CPU does. */
static bool takes_whole_steps(const op_call *call)
{
    const range_attrs *attrs = call->attrs;
    double step = step_of(call);
    if (call->op == &arange_op && !is_floating(attrs->dtype))
        return true;
    return attrs->dtype != WK_FLOAT64 && trunc(attrs->start) == attrs->start &&
           trunc(attrs->end) == attrs->end && trunc(step) == step &&
           fabs(attrs->start) + fabs(step) * (double)attrs->count.concrete < 0x1p53;
}

static const char *decline_range(const gpu *device, const op_call *call)
{
    return takes_whole_steps(call) || traits_of(device)->has_float64
               ? NULL
               : "its steps need float64, which the device lacks";
}

static void run_range(gpu *device, const op_call *call)
{
    const range_attrs *attrs = call->attrs;
    int32_t count = (int32_t)attrs->count.concrete;
    range_args args = {address_of(device, call->outputs[0]),
                       host_number_of(attrs->start),
                       host_number_of(attrs->end),
                       host_number_of(step_of(call)),
                       count,
                       call->op == &arange_op || count == 1 ? count : count / 2};
    launch_threads(device, count,
                   &(launch){&range_shader, takes_whole_steps(call) ? WK_FLOAT32 : WK_FLOAT64,
                             .constants = {attrs->dtype}, ARGS(args)});
}

const gpu_kernel creation_gpu_kernels[] = {
    {&full_like_op, run_full_like, .moves_bits = true},
    {&arange_op, run_range, .decline = decline_range},
    {&linspace_op, run_range, .decline = decline_range},
    {0},
};
