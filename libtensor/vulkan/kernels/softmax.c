#include "libtensor/ops/softmax.h"

#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/softmax_args.h"

extern const shader softmax_shader;

static void run_softmax(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    if (x->numel == 0)
        return;
    const wk_tensor *operands[] = {x, call->outputs[0], call->inputs[call->input_count - 1]};
    int dim = ((const softmax_attrs *)call->attrs)->dim, count = call->input_count + 1;
    int64_t length = length_along(x, dim);
    softmax_args args = {.lines = lines_along(device, operands, count, dim)};
    args.teams = plan_teams(shape_of_lines(x, &args.lines.starts, length, args.lines.steps[0]));
    bool is_wide = true;
    for (int i = 0; i < count; i++)
        is_wide &= is_line_wide(&args.lines, i, length);
    bool takes_log = call->op == &log_softmax_op || call->op == &log_softmax_backward_op;
    launch_groups(device, group_count_of(&args.teams),
                  &(launch){&softmax_shader, x->dtype,
                            .constants = {x->dtype, is_wide, takes_log, call->input_count > 1},
                            ARGS(args)});
}

static const char *decline_softmax(const gpu *device, const op_call *call)
{
    (void)device;
    const softmax_attrs *attrs = call->attrs;
    return decline_long_line(length_along(call->inputs[0], attrs->dim));
}

const gpu_kernel softmax_gpu_kernels[] = {
    {&softmax_op, run_softmax, .decline = decline_softmax},
    {&log_softmax_op, run_softmax, .decline = decline_softmax},
    {&softmax_backward_op, run_softmax, .decline = decline_softmax},
    {&log_softmax_backward_op, run_softmax, .decline = decline_softmax},
    {0},
};
