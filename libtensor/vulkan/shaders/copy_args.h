#ifndef LIBTENSOR_VULKAN_SHADERS_COPY_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_COPY_ARGS_H

#include "operands_args.h"

ENUMERATOR(TILE_SIDE, 32);
ENUMERATOR(LINES_AT_ONCE, 8);
ENUMERATOR(IN_TILES_CONSTANT, 5);

/* In tiles, a group takes an item of the walk. Dimension 0 is then the one in which `to` is dense,
 * and dimension 1 that in which `from` is. The walk has their strides, but counts their tiles. */
STRUCT(copy_args)
{
    walked_operands operands; /* (to, from) */
    uint32_t sizes[2];        /* of those two dimensions */
};

#endif
