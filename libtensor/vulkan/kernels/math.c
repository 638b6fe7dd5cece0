#include "libtensor/ops/math.h"

#include "libtensor/vulkan/kernels/elementwise_launch.h"

const gpu_kernel math_gpu_kernels[] = {
    {&sqrt_op, run_operation, .variant = DO_SQRT},
    {&rsqrt_op, run_operation, .variant = DO_RSQRT},
    {&exp_op, run_operation, .variant = DO_EXP},
    {&expm1_op, run_operation, .variant = DO_EXPM1},
    {&log_op, run_operation, .variant = DO_LOG},
    {&log1p_op, run_operation, .variant = DO_LOG1P},
    {&log2_op, run_operation, .variant = DO_LOG2},
    {&log10_op, run_operation, .variant = DO_LOG10},
    {&erf_op, run_operation, .variant = DO_ERF},
    {&sin_op, run_operation, .variant = DO_SIN},
    {&cos_op, run_operation, .variant = DO_COS},
    {&tan_op, run_operation, .variant = DO_TAN},
    {&asin_op, run_operation, .variant = DO_ASIN},
    {&acos_op, run_operation, .variant = DO_ACOS},
    {&atan_op, run_operation, .variant = DO_ATAN},
    {&atan2_op, run_operation, .variant = DO_ATAN2},
    {&sinh_op, run_operation, .variant = DO_SINH},
    {&cosh_op, run_operation, .variant = DO_COSH},
    {&asinh_op, run_operation, .variant = DO_ASINH},
    {&acosh_op, run_operation, .variant = DO_ACOSH},
    {&atanh_op, run_operation, .variant = DO_ATANH},
    {&floor_op, run_operation, .variant = DO_FLOOR},
    {&ceil_op, run_operation, .variant = DO_CEIL},
    {&round_op, run_operation, .variant = DO_ROUND},
    {&trunc_op, run_operation, .variant = DO_TRUNC},
    {0},
};
