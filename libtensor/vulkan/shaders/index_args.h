#ifndef LIBTENSOR_VULKAN_SHADERS_INDEX_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_INDEX_ARGS_H

#include "args.h"

/* The operands of every walk here. The first three are those of cpu/indexed.h. */
ENUMERATOR(AT_VALUES, 0);
ENUMERATOR(AT_TABLE, 1);
ENUMERATOR(AT_INDEX, 2);
ENUMERATOR(AT_LINE, 3); /* counts the table's lines that have indices of their own */
ENUMERATOR(AT_ITEM, 4); /* counts the indices, in the order in which the CPU writes */

STRUCT(indexed_dim)
{
    int64_t size;
    int32_t which, stride;
};

STRUCT(index_check_args)
{
    walk elements; /* (index, the index counted from the start or 0) */
    indexed_dim dim;
    int64_t lowest;
};

/* What index_move.comp does. A claim is the last item that names a place. */
ENUMERATOR(INDEX_GATHER, 0);
ENUMERATOR(INDEX_SCATTER, 1);
ENUMERATOR(INDEX_CLEAR_CLAIMS, 2);
ENUMERATOR(INDEX_CLAIM, 3);
ENUMERATOR(INDEX_SCATTER_CLAIMED, 4);

STRUCT(index_move_args)
{
    walk runs;
    indexed_dim dim;
    address claims;
    uint32_t element_size, run_bytes;
};

/* A thread for each line of the table, which takes that line's items in turn. */
STRUCT(index_lines_args)
{
    walk lines, items;
    indexed_dim dim;
};

/* An entry has an item's offset in the table as its upper half, its key, and that in the values as
 * the lower. The key of an index out of range has all bits set. */
ENUMERATOR(SORT_TILE, 2048);
ENUMERATOR(MERGED_RUNS, 8);

STRUCT(index_sort_args)
{
    walk items;
    indexed_dim dim;
    address entries;
    uint32_t tile; /* a power of two, up to SORT_TILE */
};

STRUCT(index_merge_args)
{
    address to, from;
    uint32_t count, run_shift;
};

/* Level 0 is the sorted items. Each further level has sums of SUMMED_TERMS terms of the one below,
 * but only where they all have one key. */
ENUMERATOR(SUMMED_TERMS, 32);
ENUMERATOR(SUM_LEVELS, 6);

STRUCT(index_sum_args)
{
    walk columns;
    address entries, sums[SUM_LEVELS];
    uint32_t count, level_count;
    uint32_t level, span; /* the level to fill and the items in each of its terms, or 0 and 1 */
    uint32_t threads, terms_are_inner;
    divisor inner; /* the terms of that level, or the columns */
};

#endif
