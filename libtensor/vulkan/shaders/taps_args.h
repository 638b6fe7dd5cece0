#ifndef LIBTENSOR_VULKAN_SHADERS_TAPS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_TAPS_ARGS_H

#include "args.h"

/* See taps_op. Each signal has the items of its result, and then those that go into its ring. */
STRUCT(taps_args)
{
    address result, block, ring, clock;
    uint64_t rate;
    divisor runs, items, taps; /* in an instant, a signal and a window */
    uint32_t count, run_bytes;
    int32_t block_length, capacity, result_length, history, stride, dilation;
};

#endif
