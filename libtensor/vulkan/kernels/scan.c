#include "libtensor/ops/scan.h"

#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/scan_args.h"

extern const shader scan_shader;

static void run_scan(gpu *device, const op_call *call)
{
    const scan_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    if (x->numel == 0)
        return;
    scan_args args = {
        .lines = lines_along(device, WK_ARRAY(const wk_tensor *, x, output), 2, attrs->dim),
        .is_reversed = attrs->reverse};
    line_shape shape =
        shape_of_lines(x, &args.lines.starts, length_along(x, attrs->dim), args.lines.steps[0]);
    shape.may_split = true;
    args.teams = plan_teams(shape);
    launch work = {&scan_shader, x->dtype,
                   .constants = {x->dtype, output->dtype, call->op == &cumprod_op}, ARGS(args)};
    if (args.teams.parts > 1) {
        args.totals =
            take_scratch(device, (size_t)(shape.count * args.teams.parts) * sizeof(double));
        args.finds_totals = true;
        launch_groups(device, group_count_of(&args.teams), &work);
        args.finds_totals = false;
    }
    launch_groups(device, group_count_of(&args.teams), &work);
}

const gpu_kernel scan_gpu_kernels[] = {
    {&cumsum_op, .run = run_scan},
    {&cumprod_op, .run = run_scan},
    {0},
};
