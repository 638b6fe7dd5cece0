#ifndef LIBTENSOR_VULKAN_SHADERS_MOVES_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_MOVES_ARGS_H

#include "args.h"

ENUMERATOR(MOVE_DIMS, 4);
ENUMERATOR(MOVE_LIMIT, 21);

/* A small walk over runs. The outermost size follows from the count. */
STRUCT(move)
{
    address to, from;
    uint32_t first_group, count, run_bytes;
    divisor sizes[MOVE_DIMS - 1];
    int32_t to_strides[MOVE_DIMS], from_strides[MOVE_DIMS];
};

STRUCT(moves_args)
{
    move moves[MOVE_LIMIT];
    uint32_t count, element_size;
};

#endif
