/* On a device, plans and imported models compute levels in floating ops instead of these. */
#include "libtensor/ops/integer.h"

#include "libtensor/vulkan/launch.h"

static const char reason[] = "it is made for the CPU's products of bytes";

const gpu_kernel integer_gpu_kernels[] = {
    {&integer_conv_op, .no_kernel = reason}, {&integer_linear_op, .no_kernel = reason},
    {&add_levels_op, .no_kernel = reason},   {&look_up_levels_op, .no_kernel = reason},
    {&pool_levels_op, .no_kernel = reason},  {0},
};
