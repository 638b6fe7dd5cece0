#include "libtensor/ops/update.h"

#include "libtensor/vulkan/kernels/operands.h"
#include "libtensor/vulkan/shaders/update_args.h"

extern const shader update_shader;

static void run_update(gpu *device, const op_call *call)
{
    const update_attrs *attrs = call->attrs;
    uint32_t rule = (uint32_t)variant_of(call);
    update_args args = {
        .lr = host_number_of(attrs->lr),
        .weight_decay = host_number_of(attrs->weight_decay),
        .kept = host_number_of(1 - attrs->shrink),
        .momentum = host_number_of(attrs->momentum),
        .share = host_number_of(1 - (rule == SGD_RULE ? attrs->dampening : attrs->momentum)),
        .square_decay = host_number_of(attrs->square_decay),
        .square_share = host_number_of(1 - attrs->square_decay),
        .root_scale = host_number_of(attrs->root_scale),
        .square_offset = host_number_of(attrs->square_offset),
        .eps = host_number_of(attrs->eps),
        .nesterov = attrs->nesterov,
        .maximize = attrs->maximize,
    };
    launch work = {&update_shader, call->inputs[0]->dtype, .constants = {[RULE_CONSTANT] = rule},
                   ARGS(args)};
    int64_t threads = describe_operands(device, (const wk_tensor *const *)call->inputs,
                                        UPDATE_INPUT_COUNT, &args.operands, &work);
    launch_threads(device, threads, &work);
}

const gpu_kernel update_gpu_kernels[] = {
    {&sgd_update_op, run_update, .variant = SGD_RULE},
    {&adam_update_op, run_update, .variant = ADAM_RULE},
    {&rmsprop_update_op, run_update, .variant = RMSPROP_RULE},
    {&adagrad_update_op, run_update, .variant = ADAGRAD_RULE},
    {0},
};
