#include "libtensor/ops/loss.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/elementwise_launch.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/label_loss_args.h"

extern const shader label_loss_shader;

enum {
    FEW_LABELS = 8 * GROUP_SIZE /* that each group weighs for itself, to save a launch */
};

typedef struct label_job {
    const op_call *call;
    label_loss_args args;
    bool from_logits, is_wide;
} label_job;

static bool is_backward(const op_call *call)
{
    return call->input_count > 3;
}

static label_loss_args describe_label_loss(gpu *device, const op_call *call)
{
    const label_loss_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    int dim = class_dim(x->rank);
    wk_tensor samples = collapse_dims(x, 1U << dim);
    wk_tensor labels = contiguous_as(device, call->inputs[1], call->inputs[1]->dtype);
    labels = dense_tensor_over(labels.data, labels.dtype, &samples);
    const wk_tensor *operands[] = {x, &labels, is_backward(call) ? output : x};
    return (label_loss_args){
        .lines = lines_along(device, operands, COUNT_OF(operands), dim),
        .weights = contiguous_address(device, call->inputs[2], x->dtype),
        .values =
            contiguous_address(device, is_backward(call) ? call->inputs[3] : output, x->dtype),
        .ignore_index = attrs->ignore_index,
        .own_share = host_number_of(1 - attrs->label_smoothing),
        .even_share = host_number_of(attrs->label_smoothing / (double)max_int64(x->sizes[dim], 1)),
        .classes = (uint32_t)x->sizes[dim],
        .is_reduced = attrs->reduction != WK_REDUCTION_NONE,
        .is_mean = attrs->reduction == WK_REDUCTION_MEAN};
}

static label_job start_job(gpu *device, const op_call *call)
{
    label_job job = {call, describe_label_loss(device, call),
                     .from_logits =
                         call->op == &cross_entropy_op || call->op == &cross_entropy_backward_op};
    const line_set *lines = &job.args.lines;
    int64_t length = call->op == &nll_loss_op ? 1 : job.args.classes;
    job.args.teams =
        plan_teams(shape_of_lines(call->inputs[0], &lines->starts, length, lines->steps[0]));
    job.is_wide = is_line_wide(lines, 0, length) && is_line_wide(lines, 2, length) &&
                  job.args.weights % 16 == 0;
    return job;
}

static void take_totals(gpu *device, label_job *job, int64_t count)
{
    job->args.totals = take_scratch(device, (size_t)count * 2 * sizeof(double));
    job->args.total_count = (uint32_t)count;
}

static void launch_stage(gpu *device, const label_job *job, uint32_t stage, int64_t groups)
{
    static const fault_text faults[] = {
        {WK_ERROR_INDEX, "the label %lld at position %lld is out of range for %lld classes"}};
    const op_call *call = job->call;
    bool reads_lines = stage == FIND_LOSSES || stage == FIND_GRADIENT;
    bool smooths = ((const label_loss_attrs *)call->attrs)->label_smoothing > 0;
    wk_dtype dtype = call->inputs[0]->dtype;
    launch_groups(
        device, groups,
        &(launch){&label_loss_shader, dtype,
                  .constants = {stage, dtype, call->inputs[1]->dtype, reads_lines && job->is_wide,
                                reads_lines && job->from_logits, reads_lines && smooths},
                  ARGS(job->args), .faults = faults});
}

static void run_label_loss(gpu *device, const op_call *call)
{
    label_job job = start_job(device, call);
    int64_t groups = group_count_of(&job.args.teams);
    bool adds_groups = job.args.is_reduced && groups != 1;
    if (adds_groups && groups > 0)
        take_totals(device, &job, groups);
    launch_stage(device, &job, FIND_LOSSES, groups);
    launch_stage(device, &job, ADD_LOSSES, adds_groups);
}

static void run_label_loss_backward(gpu *device, const op_call *call)
{
    label_job job = start_job(device, call);
    int64_t labels = job.args.teams.lines;
    if (job.args.is_mean && labels > FEW_LABELS) {
        take_totals(device, &job, min_int64(groups_for(labels, FEW_LABELS / 2), GROUP_SIZE));
        launch_stage(device, &job, WEIGH_LABELS, job.args.total_count);
    }
    launch_stage(device, &job, FIND_GRADIENT, group_count_of(&job.args.teams));
}

static const char *decline_classes(const gpu *device, const op_call *call)
{
    (void)device;
    const wk_tensor *x = call->inputs[0];
    return decline_long_line(x->sizes[class_dim(x->rank)]);
}

static void run_binary_cross_entropy(gpu *device, const op_call *call)
{
    static const fault_text faults[] = {
        {WK_ERROR_ARGUMENT, "the input holds a value outside the range from 0 to 1"},
        {WK_ERROR_ARGUMENT, "the target holds a value outside the range from 0 to 1"}};
    const double log_floor = BCE_LOG_FLOOR;
    launch_operation(device, call, (operation_options){&log_floor, 1, .faults = faults});
}

const gpu_kernel loss_gpu_kernels[] = {
    {&huber_op, run_operation, .variant = DO_HUBER},
    {&binary_cross_entropy_op, run_binary_cross_entropy, .variant = DO_BINARY_CROSS_ENTROPY},
    {&cross_entropy_op, run_label_loss, .decline = decline_classes},
    {&nll_loss_op, .run = run_label_loss},
    {&cross_entropy_backward_op, run_label_loss_backward, .decline = decline_classes},
    {&nll_loss_backward_op, run_label_loss_backward, .decline = decline_classes},
    {0},
};
