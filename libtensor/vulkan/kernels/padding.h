#ifndef LIBTENSOR_VULKAN_KERNELS_PADDING_H
#define LIBTENSOR_VULKAN_KERNELS_PADDING_H

#include "libtensor/ops/pad.h"
#include "libtensor/vulkan/launch.h"

/* Computes pad_op. The amounts at the ends follow from the sizes of the result, which is dense. */
void launch_pad(gpu *device, const wk_tensor *output, const wk_tensor *x, const pad_attrs *attrs);

#endif
