#ifndef LIBTENSOR_VULKAN_SHADERS_POSITIONS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_POSITIONS_ARGS_H

#include "args.h"

/* Row i of the result holds the coordinates of the first element whose end is above i. */
STRUCT(positions_args)
{
    address result, ends; /* both int64 */
    uint32_t rows, elements, rank;
    divisor sizes[MAX_DIMS];
};

#endif
