#ifndef LIBTENSOR_VULKAN_SHADERS_ATTENTION_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_ATTENTION_ARGS_H

#include "args.h"

/* A group owns some queries, and meets the keys a tile at a time. For the gradients of keys and
 * values it is the other way round. */
ENUMERATOR(TILE_ROWS, 64);     /* that are met at once */
ENUMERATOR(TEAM_LANES, 8);     /* the threads that share an own row */
ENUMERATOR(CHUNK_COLUMNS, 32); /* that a team takes at once, four to a thread */

/* The op's inputs, in its order, and then its outputs. */
ENUMERATOR(QUERIES, 0);
ENUMERATOR(KEYS, 1);
ENUMERATOR(VALUES, 2);
ENUMERATOR(SCORE_MASK, 3);
ENUMERATOR(RESULT_GRAD, 4);
ENUMERATOR(FIRST_OUTPUT, 5);
ENUMERATOR(ATTENTION_OPERANDS, 8);

/* What attention_merge.comp makes of the parts. */
ENUMERATOR(MERGES_RESULTS, 0);
ENUMERATOR(MERGES_STATISTICS, 1);
ENUMERATOR(MERGES_GRADS, 2);

/* A matrix for each head. Rows are dense, but for a mask's. */
STRUCT(head_matrices)
{
    address data;
    int32_t strides[MAX_DIMS - 2]; /* with the heads' own dimension first */
    int32_t row_stride, column_stride;
    uint32_t rows, columns;
    uint32_t sharing; /* how many heads in a row have the same matrix */
};

/* How the work for the queries, or for the keys, is shared out among groups. */
STRUCT(attention_side)
{
    uint32_t blocks;       /* of own rows, in a head */
    uint32_t splits, span; /* each split meets that many rows of the other side */
    uint32_t groups;
};

STRUCT(attention_args)
{
    head_matrices operands[ATTENTION_OPERANDS];
    address parts[3];   /* of each output that is split: [splits, heads, rows, columns] */
    address statistics; /* [splits, heads, queries, 4], or 0: see `statistics_at` */
    divisor sizes[MAX_DIMS - 2];
    uint32_t rank, heads; /* of the whole batch */
    attention_side sides[2];
    uint32_t column_blocks;     /* the groups that share the columns of an output's row */
    uint32_t dtype, mask_dtype; /* no CONSTANTs, since these shaders are slow to compile */
    uint32_t is_causal;
    uint32_t merged_output;
    float scale;
};

#endif
