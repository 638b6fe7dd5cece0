#ifndef LIBTENSOR_VULKAN_SHADERS_TRIANGLE_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_TRIANGLE_ARGS_H

#include "args.h"

STRUCT(triangle_args)
{
    walk elements; /* (result, x), in row-major order */
    divisor columns, rows;
    int32_t diagonal;
    uint32_t upper, element_size;
};

#endif
