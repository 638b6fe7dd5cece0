/* For kernels that want an input in one layout, and must take any strides. */
#ifndef LIBTENSOR_CPU_STAGING_H
#define LIBTENSOR_CPU_STAGING_H

#include "libtensor/dispatch/kernel.h"

/* Room for a copy of `x`, which is none if `x` is channels-last as it is. */
void *take_channels_last(workspace *space, const wk_tensor *x);

/* The elements of `x` in channels-last order: its own, or a copy that this makes in `room`. */
const void *read_channels_last(const wk_tensor *x, void *room);

/* The same two for row-major order. Where `x` is NULL, an absent input, so are its elements. */
void *take_contiguous(workspace *space, const wk_tensor *x);
const void *read_contiguous(const wk_tensor *x, void *room);

/* The same two for the layout of `model`, a dense tensor of the same shape. */
void *take_like(workspace *space, const wk_tensor *x, const wk_tensor *model);
const void *read_like(const wk_tensor *x, const wk_tensor *model, void *room);

#endif
