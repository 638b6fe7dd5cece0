#ifndef LIBTENSOR_VULKAN_SHADERS_BLOCKS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_BLOCKS_ARGS_H

#include "args.h"

/* How the zero points are given. */
ENUMERATOR(ZEROS_ABSENT, 0);
ENUMERATOR(ZEROS_PACKED, 1);
ENUMERATOR(ZEROS_REAL, 2);

/* A chunk is so many neighbouring levels, which lie in one block. */
ENUMERATOR(CHUNK_LEVELS, 16);
ENUMERATOR(TEAM_FILTERS, 4);

/* All of it is contiguous, and the levels start at a multiple of 16 bytes. */
STRUCT(block_weight)
{
    address levels, scales, zeros;
    uint32_t filters, blocks, block_shift;
};

/* x is [rows, chunks * CHUNK_LEVELS] and starts likewise. A team of threads takes TEAM_FILTERS
 * filters and ROWS rows. */
STRUCT(block_dots_args)
{
    block_weight weight;
    address x, y;
    uint32_t rows, chunks, team_size;
    divisor row_tiles;
};

/* Writes some filters as float32, with their whole blocks. A thread takes four levels. */
STRUCT(block_unpack_args)
{
    block_weight weight;
    address to;
    uint32_t first_filter, count;
    divisor quads;
};

#endif
