#ifndef LIBTENSOR_VULKAN_SHADERS_RANDOM_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_RANDOM_ARGS_H

#include "args.h"

ENUMERATOR(DRAW_UNIFORM, 1);
ENUMERATOR(DRAW_NORMAL, 2);
ENUMERATOR(DRAW_DROPOUT, 3);
ENUMERATOR(DRAW_BERNOULLI, 4);
ENUMERATOR(DRAW_INTEGERS, 5);

ENUMERATOR(COUNTERS_PER_BLOCK, 64); /* PHILOX_LANES */

/* All tensors are dense, and have one order in memory. */
STRUCT(random_args)
{
    address results, inputs, factors;
    uint64_t seed, stream;
    uint64_t low, range;
    host_number offset, scale;
    host_number limit; /* the largest uniform value, or dropout's probability */
    uint32_t count;
};

#endif
