#include "libtensor/ops/random.h"

#include "libtensor/cpu/philox.h"
#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/random_args.h"

_Static_assert((int)COUNTERS_PER_BLOCK == PHILOX_LANES, "as on the CPU");

extern const shader random_shader;

static void launch_draws(gpu *device, const op_call *call, random_args args)
{
    static const fault_text faults[] = {{WK_ERROR_ARGUMENT, "a probability is outside [0, 1]"}};
    const wk_tensor *output = call->outputs[0];
    random_state source = take_random_stream();
    args.results = address_of(device, output);
    args.count = (uint32_t)output->numel;
    args.seed = source.seed;
    args.stream = source.stream;
    uint32_t draw = (uint32_t)variant_of(call);
    uint32_t words = element_size(output) == 8 || draw == DRAW_BERNOULLI ? 2 : 1;
    launch_threads(device, groups_for(output->numel * words, PHILOX_BLOCK) * (PHILOX_LANES / words),
                   &(launch){&random_shader, output->dtype,
                             .constants = {draw, output->dtype, words}, ARGS(args),
                             .faults = faults, .random_state = &args.seed});
}

static void run_noise(gpu *device, const op_call *call)
{
    const noise_attrs *attrs = call->attrs;
    launch_draws(device, call,
                 (random_args){.offset = host_number_of(attrs->offset),
                               .scale = host_number_of(attrs->scale),
                               .limit = host_number_of(largest_uniform(attrs))});
}

/* The input in the output's layout. If it has another, it is copied into the output. */
static address input_like_output(gpu *device, const op_call *call)
{
    if (same_layout(call->inputs[0], call->outputs[0]))
        return address_of(device, call->inputs[0]);
    launch_copy(device, call->outputs[0], call->inputs[0]);
    return address_of(device, call->outputs[0]);
}

static void run_dropout(gpu *device, const op_call *call)
{
    const dropout_attrs *attrs = call->attrs;
    launch_draws(device, call,
                 (random_args){.inputs = input_like_output(device, call),
                               .factors = address_of(device, call->outputs[1]),
                               .scale = host_number_of(dropout_scale(attrs->p)),
                               .limit = host_number_of(attrs->p)});
}

static void run_bernoulli(gpu *device, const op_call *call)
{
    launch_draws(device, call, (random_args){.inputs = input_like_output(device, call)});
}

static uint64_t range_of(const randint_attrs *attrs)
{
    return (uint64_t)attrs->high.concrete - (uint64_t)attrs->low.concrete;
}

static void run_randint(gpu *device, const op_call *call)
{
    const randint_attrs *attrs = call->attrs;
    launch_draws(device, call,
                 (random_args){.low = (uint64_t)attrs->low.concrete, .range = range_of(attrs)});
}

/* The CPU refuses a draw from the last, incomplete multiple of the range, which moves all later
 * ones. The shader refuses none, so it serves where fewer than one call in 2^24 would meet one. */
static const char *decline_randint(const gpu *device, const op_call *call)
{
    (void)device;
    uint64_t range = range_of(call->attrs), refused = range ? -range % range : 0;
    return (double)refused * (double)call->outputs[0]->numel > 0x1p40
               ? "its range is so wide that draws must be made in turn"
               : NULL;
}

const gpu_kernel random_gpu_kernels[] = {
    {&uniform_op, run_noise, .variant = DRAW_UNIFORM},
    {&normal_op, run_noise, .variant = DRAW_NORMAL},
    {&dropout_op, run_dropout, .variant = DRAW_DROPOUT},
    {&bernoulli_op, run_bernoulli, .variant = DRAW_BERNOULLI},
    {&randint_op, run_randint, decline_randint, .variant = DRAW_INTEGERS},
    {&randperm_op, .no_kernel = "each step of a shuffle depends on the last"},
    {&multinomial_op, .no_kernel = "each of its draws depends on those before"},
    {0},
};
