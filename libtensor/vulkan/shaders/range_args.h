#ifndef LIBTENSOR_VULKAN_SHADERS_RANGE_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_RANGE_ARGS_H

#include "args.h"

/* The first `from_start` elements count from the start, and the others back from the end. */
STRUCT(range_args)
{
    address results;
    host_number start, end, step;
    int32_t count, from_start;
};

#endif
