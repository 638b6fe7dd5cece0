#ifndef LIBTENSOR_VULKAN_SHADERS_UPLOAD_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_UPLOAD_ARGS_H

#include "args.h"

ENUMERATOR(UPLOAD_WORDS, 508);

STRUCT(upload_args)
{
    address to;
    uint32_t count;
    uint32_t words[UPLOAD_WORDS];
};

#endif
