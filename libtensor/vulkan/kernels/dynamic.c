#include "libtensor/ops/dynamic.h"

#include "libtensor/vulkan/kernels/moves.h"

/* Only a plan has sizes on a device. Elsewhere they stay on the host. */
static void run_sizes(gpu *device, const op_call *call)
{
    wk_dims sizes = concrete_dims(((const sizes_attrs *)call->attrs)->sizes);
    launch_upload(device, address_of(device, call->outputs[0]), sizes.items,
                  (size_t)sizes.count * sizeof *sizes.items);
}

const gpu_kernel dynamic_gpu_kernels[] = {
    {&sizes_op, .run = run_sizes},
    {0},
};
