#include "libtensor/ops/dynamic.h"

#include "libtensor/vulkan/launch.h"

const gpu_kernel dynamic_gpu_kernels[] = {
    {&sizes_op, .no_kernel = "sizes stay on the host"},
    {0},
};
