#include "libtensor/ops/compare.h"

#include "libtensor/vulkan/kernels/elementwise_launch.h"

static void run_where(gpu *device, const op_call *call)
{
    wk_tensor a = as_bits(call->inputs[0]), b = as_bits(call->inputs[1]);
    wk_tensor output = as_bits(call->outputs[0]);
    op_call on_bits = *call;
    on_bits.inputs = WK_ARRAY(wk_tensor *, &a, &b, call->inputs[2]);
    on_bits.outputs = WK_ARRAY(wk_tensor *, &output);
    run_operation(device, &on_bits);
}

const gpu_kernel compare_gpu_kernels[] = {
    {&eq_op, run_operation, .variant = DO_EQ},
    {&ne_op, run_operation, .variant = DO_NE},
    {&lt_op, run_operation, .variant = DO_LT},
    {&le_op, run_operation, .variant = DO_LE},
    {&gt_op, run_operation, .variant = DO_GT},
    {&ge_op, run_operation, .variant = DO_GE},
    {&isnan_op, run_operation, .variant = DO_ISNAN},
    {&isinf_op, run_operation, .variant = DO_ISINF},
    {&isfinite_op, run_operation, .variant = DO_ISFINITE},
    {&and_op, run_operation, .variant = DO_AND},
    {&or_op, run_operation, .variant = DO_OR},
    {&xor_op, run_operation, .variant = DO_XOR},
    {&not_op, run_operation, .variant = DO_NOT},
    {&left_shift_op, run_operation, .variant = DO_LEFT_SHIFT},
    {&right_shift_op, run_operation, .variant = DO_RIGHT_SHIFT},
    {&where_op, run_where, .variant = DO_WHERE, .moves_bits = true},
    {0},
};
