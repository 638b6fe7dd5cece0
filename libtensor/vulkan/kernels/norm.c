/* Norms of channels take up to three launches: sums over parts of the rows, their totals, and a map
 * of every element. Layer and RMS norm take one, and those sums for their parameters' gradients. */
#include "libtensor/ops/norm.h"

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/norm_args.h"

extern const shader norm_sums_shader, norm_totals_shader, norm_map_shader, norm_rows_shader;

typedef struct norm_job {
    gpu *device;
    const op_call *call;
    norm_args args;
    int64_t sets;
    uint32_t sharing;
    wk_dtype dtype, parameter_dtype;
    bool is_backward, is_aligned;
} norm_job;

static int64_t channels_of(const op_call *call)
{
    const wk_tensor *x = call->inputs[NORM_X];
    int dims = ((const norm_attrs *)call->attrs)->dims;
    return dims ? dims_product(shape_of(x), x->rank - dims, x->rank) : x->sizes[1];
}

/* The elements of `x` in the layout of the result. */
static address read_like_result(const norm_job *job, const wk_tensor *x)
{
    if (!x || job->sharing == BY_ROW)
        return contiguous_address(job->device, x, job->dtype);
    if (is_channels_last(x) && x->dtype == job->dtype)
        return address_of(job->device, x);
    wk_tensor copy = scratch_tensor(job->device, job->dtype, shape_of(x));
    tensor_order_channels_last(&copy);
    launch_copy(job->device, &copy, x);
    return address_of(job->device, &copy);
}

/* Halves stay as they are, unless only some of the parameters are. */
static void read_parameters(norm_job *job)
{
    const op_call *call = job->call;
    bool is_given = job->sharing == AS_GIVEN;
    const wk_tensor *parameters[] = {
        call->inputs[NORM_WEIGHT],
        optional_input(call, job->is_backward ? NORM_SAVED_BIAS : NORM_BIAS),
        is_given ? call->inputs[NORM_GIVEN_MEAN] : NULL,
        is_given ? call->inputs[NORM_GIVEN_VARIANCE] : NULL};
    address *places[] = {&job->args.weight, &job->args.bias, &job->args.mean,
                         &job->args.inverse_std};
    job->parameter_dtype = job->dtype;
    for (int i = 0; i < COUNT_OF(parameters); i++) {
        if (parameters[i] && parameters[i]->dtype != job->dtype)
            job->parameter_dtype = widened_dtype(job->dtype);
    }
    for (int i = 0; i < COUNT_OF(parameters); i++)
        *places[i] = contiguous_address(job->device, parameters[i], job->parameter_dtype);
}

static void find_statistics(norm_job *job)
{
    const op_call *call = job->call;
    gpu *device = job->device;
    wk_dtype wide = widened_dtype(job->dtype);
    if (job->is_backward) {
        job->args.mean = contiguous_address(device, call->inputs[NORM_SAVED_MEAN], wide);
        job->args.inverse_std =
            contiguous_address(device, call->inputs[NORM_SAVED_INVERSE_STD], wide);
        return;
    }
    job->args.mean = address_of(device, call->outputs[NORM_MEAN]);
    job->args.inverse_std = address_of(device, call->outputs[NORM_INVERSE_STD]);
    if (job->sharing != BY_ROW)
        job->args.unbiased_variance = address_of(device, call->outputs[NORM_UNBIASED_VARIANCE]);
}

static void read_operands(norm_job *job)
{
    const op_call *call = job->call;
    norm_args *args = &job->args;
    args->x = read_like_result(job, call->inputs[NORM_X]);
    args->second =
        read_like_result(job, optional_input(call, job->is_backward ? NORM_GRAD : NORM_RESIDUAL));
    args->result = address_of(job->device, call->outputs[0]);
    read_parameters(job);
    if (job->sharing != AS_GIVEN)
        find_statistics(job);
    if (job->is_backward) {
        args->totals[0] = address_of(job->device, call->outputs[NORM_BIAS]);
        args->totals[1] = address_of(job->device, call->outputs[NORM_WEIGHT]);
    }
    address all = args->x | args->second | args->result | args->weight | args->bias | args->mean |
                  args->inverse_std | args->totals[0] | args->totals[1];
    job->is_aligned = all % 16 == 0 && args->channels % 4 == 0;
}

static norm_job start_job(gpu *device, const op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[NORM_X];
    int64_t channels = channels_of(call), sets = has_groups(attrs) ? x->sizes[0] : 1;
    int64_t groups = has_groups(attrs) ? attrs->groups.concrete : channels;
    int64_t rows = attrs->dims ? dims_product(shape_of(x), 0, x->rank - attrs->dims)
                               : x->numel / (sets * channels);
    norm_job job = {device,
                    call,
                    .args = {.eps = host_number_of(attrs->eps),
                             .lowest = host_number_of(attrs->lowest),
                             .highest = host_number_of(attrs->highest),
                             .rows = (uint32_t)rows,
                             .channels = (uint32_t)channels,
                             .fours = divisor_of(groups_for(channels, 4)),
                             .groups = divisor_of(groups),
                             .group_size = divisor_of(channels / max_int64(groups, 1)),
                             .is_centered = attrs->centered},
                    .sets = sets,
                    .sharing = attrs->dims         ? BY_ROW
                               : attrs->fixed      ? AS_GIVEN
                               : has_groups(attrs) ? BY_GROUP
                                                   : BY_CHANNEL,
                    .dtype = x->dtype,
                    .is_backward = call->op->flags & OP_UNOBSERVED};
    read_operands(&job);
    return job;
}

/* Constants that a shader has no use for stay 0, so that its pipeline serves more calls. */
static void launch_norm(const norm_job *job, const shader *code, uint32_t sharing)
{
    bool maps = code == &norm_map_shader, reads_fours = code != &norm_totals_shader;
    bool clamps = ((const norm_attrs *)job->call->attrs)->clamps;
    launch_groups(job->device, group_count_of(&job->args.teams),
                  &(launch){code, job->dtype,
                            .constants = {sharing, job->is_backward, job->dtype,
                                          job->parameter_dtype, reads_fours && job->is_aligned,
                                          clamps && reads_fours && (maps || job->is_backward),
                                          maps && job->args.second},
                            ARGS(job->args)});
}

static line_shape columns_of(const norm_job *job)
{
    int64_t fours = job->args.fours.size;
    return (line_shape){job->sets * fours, job->args.rows, fours,
                        .item_size = 4 * (int64_t)dtypes[job->dtype].size, .may_split = true};
}

static void take_pair(const norm_job *job, address *pair, int64_t count)
{
    for (int i = 0; i < 2; i++)
        pair[i] =
            take_scratch(job->device, (size_t)(count * dtypes[widened_dtype(job->dtype)].size));
}

static void launch_channel_totals(norm_job *job)
{
    int64_t channels = job->args.channels;
    job->args.teams = plan_teams(
        (line_shape){channels, job->sets * job->args.parts, channels, .item_size = sizeof(float)});
    launch_norm(job, &norm_totals_shader, BY_CHANNEL);
}

static void launch_group_totals(norm_job *job)
{
    norm_args *args = &job->args;
    int64_t count = job->sets * args->groups.size;
    if (job->is_backward)
        take_pair(job, args->totals, count);
    args->teams = plan_teams(
        (line_shape){.count = count, .length = (int64_t)args->parts * args->group_size.size});
    launch_norm(job, &norm_totals_shader, BY_GROUP);
}

/* Finds the statistics, or backward the totals. Those of one part need no second launch. */
static void sum_columns(norm_job *job)
{
    norm_args *args = &job->args;
    args->teams = plan_teams(columns_of(job));
    args->parts = args->teams.parts;
    args->part_rows = args->teams.part_length;
    bool is_whole = args->parts == 1 && job->sharing != BY_GROUP;
    for (int i = 0; i < 2; i++)
        args->sums[i] = args->totals[i];
    if (!is_whole)
        take_pair(job, args->sums, job->sets * args->parts * args->channels);
    launch_norm(job, &norm_sums_shader, job->sharing);
    if (!is_whole && (job->is_backward || job->sharing != BY_GROUP))
        launch_channel_totals(job);
    if (job->sharing == BY_GROUP)
        launch_group_totals(job);
}

/* Where x is empty, all the other outputs are zero. */
static bool handled_empty(gpu *device, const op_call *call)
{
    bool is_empty = call->inputs[NORM_X]->numel == 0;
    for (int i = 1; is_empty && i < call->output_count; i++)
        launch_fill(device, call->outputs[i], 0);
    return is_empty;
}

static void run_channel_norm(gpu *device, const op_call *call)
{
    if (handled_empty(device, call))
        return;
    norm_job job = start_job(device, call);
    if (job.is_backward || job.sharing != AS_GIVEN)
        sum_columns(&job);
    job.args.teams = plan_single_rounds(columns_of(&job));
    launch_norm(&job, &norm_map_shader, job.sharing);
}

/* The sums come first, since the result may lie over the gradient. */
static void run_row_norm(gpu *device, const op_call *call)
{
    if (handled_empty(device, call))
        return;
    norm_job job = start_job(device, call);
    if (job.is_backward)
        sum_columns(&job);
    job.args.teams = plan_teams((line_shape){.count = job.args.rows, .length = job.args.channels});
    launch_norm(&job, &norm_rows_shader, BY_ROW);
}

static const char *decline_norm(const gpu *device, const op_call *call)
{
    (void)device;
    const norm_attrs *attrs = call->attrs;
    if (attrs->activation.row && (attrs->dims || !attrs->clamps))
        return "a plan for the CPU gave it an activation";
    int64_t sets = has_groups(attrs) ? call->inputs[NORM_X]->sizes[0] : 1;
    return decline_long_line(max_int64(channels_of(call), sets));
}

const gpu_kernel norm_gpu_kernels[] = {
    {&batch_norm_op, run_channel_norm, .decline = decline_norm},
    {&batch_norm_training_op, run_channel_norm, .decline = decline_norm},
    {&group_norm_op, run_channel_norm, .decline = decline_norm},
    {&channel_norm_backward_op, run_channel_norm, .decline = decline_norm},
    {&layer_norm_op, run_row_norm, .decline = decline_norm},
    {&rms_norm_op, run_row_norm, .decline = decline_norm},
    {&layer_norm_backward_op, run_row_norm, .decline = decline_norm},
    {0},
};
