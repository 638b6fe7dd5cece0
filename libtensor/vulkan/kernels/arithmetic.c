#include "libtensor/ops/arithmetic.h"

#include "libtensor/vulkan/kernels/elementwise_launch.h"

/* A write in place first looks for a zero, so that it then changes nothing. */
static void run_division(gpu *device, const op_call *call)
{
    static const fault_text faults[] = {
        {WK_ERROR_ARGUMENT, "integer division by zero: the divisor holds a 0"}};
    if (call->overwritten && !is_floating(call->inputs[1]->dtype))
        launch_operation(device, call, (operation_options){.faults = faults, .only_checks = true});
    launch_operation(device, call, (operation_options){.faults = faults});
}

static void run_pow(gpu *device, const op_call *call)
{
    double has_one_exponent = call->inputs[1]->rank == 0;
    launch_operation(device, call, (operation_options){&has_one_exponent, .parameter_count = 1});
}

const gpu_kernel arithmetic_gpu_kernels[] = {
    {&add_op, run_operation, .variant = DO_ADD},
    {&sub_op, run_operation, .variant = DO_SUB},
    {&mul_op, run_operation, .variant = DO_MUL},
    {&div_op, run_operation, .variant = DO_DIV},
    {&add_alpha_op, run_operation, .variant = DO_ADD_ALPHA},
    {&floor_divide_op, run_division, .variant = DO_FLOOR_DIVIDE},
    {&trunc_divide_op, run_division, .variant = DO_TRUNC_DIVIDE},
    {&remainder_op, run_division, .variant = DO_REMAINDER},
    {&fmod_op, run_division, .variant = DO_FMOD},
    {&pow_op, run_pow, .variant = DO_POW},
    {&neg_op, run_operation, .variant = DO_NEG},
    {&abs_op, run_operation, .variant = DO_ABS},
    {&sign_op, run_operation, .variant = DO_SIGN},
    {&reciprocal_op, run_operation, .variant = DO_RECIPROCAL},
    {&lerp_op, run_operation, .variant = DO_LERP},
    {&maximum_op, run_operation, .variant = DO_MAXIMUM},
    {&minimum_op, run_operation, .variant = DO_MINIMUM},
    {&clamp_op, run_operation, .variant = DO_CLAMP},
    {&clamp_min_op, run_operation, .variant = DO_MAXIMUM},
    {&clamp_max_op, run_operation, .variant = DO_MINIMUM},
    {0},
};
