/* Launching a shader that is built on shaders/operands.glsl, which treats each element alike. */
#ifndef LIBTENSOR_VULKAN_KERNELS_OPERANDS_H
#define LIBTENSOR_VULKAN_KERNELS_OPERANDS_H

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/operands_args.h"

/* Fills in `args`, and the form of each operand, which are the launch's first constants. It returns
 * the number of threads. The operands are as for walk_over, and the first is written. */
int64_t describe_operands(const gpu *device, const wk_tensor *const *operands, int count,
                          walked_operands *args, launch *work);

/* The one element of an input that came from the host and is the same throughout, or NULL. */
const void *host_number_in(const gpu *device, const wk_tensor *x);

/* `x` as unsigned integers of its size. One pipeline then moves all such dtypes, on any device. */
wk_tensor as_bits(const wk_tensor *x);

#endif
