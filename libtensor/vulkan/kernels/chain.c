#include "libtensor/ops/chain.h"

#include "libtensor/vulkan/launch.h"

const gpu_kernel chain_gpu_kernels[] = {
    {&chain_op, .no_kernel = "only a plan for the CPU chains its ops"},
    {0},
};
