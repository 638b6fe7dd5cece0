#include "libtensor/ops/loss.h"

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/ctc_args.h"

extern const shader ctc_shader;

/* A target with more labels than frames cannot be aligned, and needs no states. */
static int64_t most_states(const op_call *call)
{
    const wk_tensor *targets = call->inputs[1];
    return 2 * min_int64(targets->sizes[targets->rank - 1], call->inputs[0]->sizes[0]) + 1;
}

static ctc_args describe_ctc(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *targets = call->inputs[1];
    return (ctc_args){
        .x = address_of(device, x),
        .labels = contiguous_address(device, targets, WK_INT64),
        .input_lengths = contiguous_address(device, call->inputs[2], WK_INT64),
        .target_lengths = contiguous_address(device, call->inputs[3], WK_INT64),
        .result = address_of(device, call->outputs[0]),
        .strides = {(int32_t)x->strides[0], (int32_t)x->strides[1], (int32_t)x->strides[2]},
        .batch = divisor_of(x->sizes[1]),
        .classes = divisor_of(x->sizes[2]),
        .frames = (uint32_t)x->sizes[0],
        .most_states = (uint32_t)most_states(call),
        .blank = (uint32_t)((const ctc_attrs *)call->attrs)->blank,
        .label_count = (uint32_t)targets->numel,
        .is_padded = targets->rank == 2};
}

static void launch_stage(gpu *device, const op_call *call, const ctc_args *args, uint32_t stage,
                         int64_t groups)
{
    static const fault_text faults[] = {
        [BAD_INPUT_LENGTH] =
            {WK_ERROR_SHAPE,
             "the input length %lld of sequence %lld is outside the range from 0 to %lld"},
        [BAD_TARGET_LENGTH] =
            {WK_ERROR_SHAPE,
             "the target length %lld of sequence %lld is outside the range from 0 to %lld"},
        [BAD_CTC_LABEL] = {WK_ERROR_INDEX,
                           "the label %lld of sequence %lld is out of range for %lld classes"},
        [BAD_TOTAL_LENGTH] = {WK_ERROR_SHAPE,
                              "the target lengths add up to %lld, but the targets are [%lld]"}};
    wk_dtype dtype = call->inputs[0]->dtype;
    launch_groups(
        device, groups,
        &(launch){&ctc_shader, dtype, .constants = {stage, dtype}, ARGS(*args), .faults = faults});
}

static void run_ctc(gpu *device, const op_call *call)
{
    ctc_args args = describe_ctc(device, call);
    launch_stage(device, call, &args, CTC_LOSSES, args.batch.size);
}

static void run_ctc_backward(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    ctc_args args = describe_ctc(device, call);
    wk_tensor paths = scratch_tensor(device, widened_dtype(x->dtype),
                                     WK_DIMS(2, x->sizes[1], x->sizes[0], args.most_states));
    args.paths = address_of(device, &paths);
    args.grad = contiguous_address(device, call->inputs[4], x->dtype);
    args.likelihoods = take_scratch(device, args.batch.size * sizeof(double));
    args.offsets = take_scratch(device, args.batch.size * sizeof(int32_t));
    launch_stage(device, call, &args, CTC_PATHS, 2 * x->sizes[1]);
    launch_stage(device, call, &args, CTC_GRADIENT, groups_for(x->numel, GROUP_SIZE));
}

static const char *decline_ctc(const gpu *device, const op_call *call)
{
    (void)device;
    const wk_tensor *x = call->inputs[0];
    int64_t states = most_states(call);
    int64_t trips = x->sizes[0] * (groups_for(states, GROUP_SIZE) + 2) +
                    groups_for(x->sizes[1] + call->inputs[1]->numel, GROUP_SIZE);
    if (states > MOST_CTC_STATES)
        return "a target could have over 767 labels";
    return trips > 60000 || 2 * x->sizes[0] * x->sizes[1] * states > INT32_MAX
               ? "its sequences are too long"
               : NULL;
}

const gpu_kernel loss_ctc_gpu_kernels[] = {
    {&ctc_loss_op, run_ctc, .decline = decline_ctc},
    {&ctc_loss_backward_op, run_ctc_backward, .decline = decline_ctc},
    {0},
};
