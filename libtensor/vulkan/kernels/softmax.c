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
    line_shape shape = shape_of_lines(x, &args.lines.starts, length, args.lines.steps[0]);
    shape.may_split = true;
    args.teams = plan_teams(shape);
    bool is_wide = true;
    for (int i = 0; i < count; i++)
        is_wide &= is_line_wide(&args.lines, i, length);
    bool takes_log = call->op == &log_softmax_op || call->op == &log_softmax_backward_op;
    launch work = {&softmax_shader, x->dtype,
                   .constants = {WHOLE_LINES, is_wide, takes_log, call->input_count > 1, x->dtype},
                   ARGS(args)};
    if (args.teams.parts > 1) {
        args.totals =
            take_scratch(device, (size_t)(shape.count * args.teams.parts) * 2 * sizeof(double));
        work.constants[0] = TO_TOTALS;
        launch_groups(device, group_count_of(&args.teams), &work);
        work.constants[0] = FROM_TOTALS;
    }
    launch_groups(device, group_count_of(&args.teams), &work);
}

const gpu_kernel softmax_gpu_kernels[] = {
    {&softmax_op, .run = run_softmax},
    {&log_softmax_op, .run = run_softmax},
    {&softmax_backward_op, .run = run_softmax},
    {&log_softmax_backward_op, .run = run_softmax},
    {0},
};
