#ifndef LIBTENSOR_OPS_BLOCKS_H
#define LIBTENSOR_OPS_BLOCKS_H

#include <wick/blocks.h>

#include "libtensor/dispatch/op.h"

typedef struct blocks_attrs {
    int bits;
    int64_t depth; /* the weight's columns, without the rest of the last block */
    bool transposed, rounds_input;
} blocks_attrs;

/* Levels in a block, which is a power of two. */
enum {
    SMALLEST_BLOCK = 16,
    LARGEST_BLOCK = 1024
};

enum {
    BLOCKS_INPUT,
    BLOCKS_LEVELS,
    BLOCKS_SCALES,
    BLOCKS_ZEROS
};

/* The inputs of wk_block_linear, with float32 as the floating dtype. If `transposed`, it takes x
 * [..., out] and gives [..., in], so each form is the other's derivative. */
extern const op_def block_linear_op;

/* The numbers in the bytes along the last dimension. A byte has its first in its lowest bits. */
wk_tensor *unpacked_levels(wk_tensor *bytes, int bits);

#endif
