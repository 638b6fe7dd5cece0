#ifndef LIBTENSOR_VULKAN_SHADERS_LEVELS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_LEVELS_ARGS_H

#include "args.h"

STRUCT(levels_args)
{
    walk elements; /* (result, x, scale, zero point), in runs of LANES */
    host_number lowest, highest;
};

#endif
