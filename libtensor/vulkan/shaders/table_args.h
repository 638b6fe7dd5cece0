#ifndef LIBTENSOR_VULKAN_SHADERS_TABLE_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_TABLE_ARGS_H

#include "args.h"

ENUMERATOR(TABLE_WORDS, 508);

STRUCT(table_args)
{
    address to;
    uint32_t count;
    uint32_t words[TABLE_WORDS];
};

#endif
