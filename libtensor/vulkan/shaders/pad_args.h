#ifndef LIBTENSOR_VULKAN_SHADERS_PAD_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_PAD_ARGS_H

#include "args.h"

/* What a place outside the input holds. */
ENUMERATOR(PAD_CONSTANT, 0);
ENUMERATOR(PAD_REFLECT, 1);
ENUMERATOR(PAD_REPLICATE, 2);
ENUMERATOR(PAD_CIRCULAR, 3);

/* A dimension of the result. In the modes that repeat, `before` is less than the period. */
STRUCT(padded_dim)
{
    divisor size;
    uint32_t from_size;
    int32_t before, from_stride;
};

/* The result is dense, and dimension 0 its innermost. */
STRUCT(pad_args)
{
    address to, from;
    uint32_t constant[4]; /* a run of it */
    uint32_t count, rank, mode, element_size, run_bytes;
    padded_dim dims[MAX_DIMS];
};

#endif
