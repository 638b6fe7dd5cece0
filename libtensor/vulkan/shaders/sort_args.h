#ifndef LIBTENSOR_VULKAN_SHADERS_SORT_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_SORT_ARGS_H

#include "teams_args.h"

ENUMERATOR(SORT_TILE, 1024); /* entries that a group sorts in shared memory */
ENUMERATOR(MERGED_RUNS, 4);

/* Each line's entries, as sorted runs. Only the last run can be shorter. */
STRUCT(sorted_runs)
{
    address keys;      /* 0 where there is one run, which goes to the outputs */
    address positions; /* only for elements of 8 bytes */
    divisor per_line, run_length;
};

STRUCT(sort_args)
{
    line_set lines; /* (x, values, indices) */
    sorted_runs from, to;
    divisor tiles_per_line;
    uint32_t tile_length; /* a power of two; a group takes several tiles if they are short */
    uint32_t line_length, is_descending;
};

#endif
