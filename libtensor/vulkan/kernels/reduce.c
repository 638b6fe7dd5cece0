#include "libtensor/ops/reduce.h"

#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/reduce_loop.h"
#include "libtensor/vulkan/kernels/teams.h"
#include "libtensor/vulkan/shaders/reduce_args.h"

extern const shader reduce_shader;

static double power_of(const op_call *call)
{
    return call->op == &norm_op ? ((const p_norm_attrs *)call->attrs)->p : 2;
}

static uint32_t fold_of(const op_call *call)
{
    return power_of(call) == 2 ? (uint32_t)variant_of(call) : FOLD_POWERS;
}

static reduce_args describe_reduction(const gpu *device, const op_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_tensor terms = collapse_dims(x, ~attrs->dims), first_terms = collapse_dims(x, attrs->dims);
    wk_tensor output = output_with_kept_dims(call, 0);
    bool is_mean_square = call->op == &mean_square_op;
    return (reduce_args){
        .results = WALK(device, &first_terms, &output),
        .terms = WALK(device, &terms),
        .indices = call->output_count > 1 ? address_of(device, call->outputs[1]) : 0,
        .divisor_tensor = is_mean_square ? address_of(device, call->inputs[1]) : 0,
        .operand = host_number_of(call->op == &mean_op   ? (double)terms.numel
                                  : call->op == &norm_op ? power_of(call)
                                                         : 1),
        .takes_root = !is_mean_square || ((const mean_square_attrs *)call->attrs)->root};
}

static bool are_terms_wide(const reduce_args *args)
{
    return args->terms.strides[0][0] == 1 && args->terms.sizes[0].size % 4 == 0 &&
           is_aligned_to_fours(&args->terms, 0, 1) && is_aligned_to_fours(&args->results, 0, 0);
}

static void launch_fold(gpu *device, const op_call *call, const reduce_args *args,
                        bool reads_totals)
{
    wk_dtype dtype = call->inputs[0]->dtype;
    bool is_wide = !reads_totals && is_floating(dtype) && are_terms_wide(args);
    launch_groups(device, group_count_of(&args->teams),
                  &(launch){&reduce_shader, dtype,
                            .constants = {fold_of(call), dtype, call->outputs[0]->dtype, is_wide,
                                          reads_totals},
                            ARGS(*args)});
}

static void run_fold(gpu *device, const op_call *call)
{
    reduce_args args = describe_reduction(device, call);
    line_shape shape =
        shape_of_lines(call->inputs[0], &args.results, args.terms.count, args.terms.strides[0][0]);
    shape.may_split = true;
    args.teams = plan_teams(shape);
    int64_t parts = args.teams.parts;
    if (parts > 1)
        args.totals = take_scratch(device, (size_t)(shape.count * parts) * 4 * sizeof(double));
    launch_fold(device, call, &args, false);
    if (parts > 1) {
        args.teams = plan_teams((line_shape){.count = shape.count, .length = parts});
        launch_fold(device, call, &args, true);
    }
}

const gpu_kernel reduce_gpu_kernels[] = {
    {&sum_op, run_fold, .variant = FOLD_SUM},
    {&mean_op, run_fold, .variant = FOLD_SUM},
    {&any_op, run_fold, .variant = FOLD_SUM},
    {&prod_op, run_fold, .variant = FOLD_PRODUCT},
    {&all_op, run_fold, .variant = FOLD_PRODUCT},
    {&amax_op, run_fold, .variant = FOLD_LARGEST},
    {&max_dim_op, run_fold, .variant = FOLD_LARGEST},
    {&amin_op, run_fold, .variant = FOLD_SMALLEST},
    {&min_dim_op, run_fold, .variant = FOLD_SMALLEST},
    {&mean_square_op, run_fold, .variant = FOLD_SQUARES},
    {&norm_op, run_fold, .variant = FOLD_SQUARES},
    {0},
};
