#ifndef LIBTENSOR_VULKAN_SHADERS_COPY_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_COPY_ARGS_H

#include "args.h"

STRUCT(copy_args)
{
    walk elements; /* (to, from) */
    uint64_t bits; /* of each element, if `from` is absent */
};

#endif
