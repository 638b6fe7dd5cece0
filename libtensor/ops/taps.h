/* The one op through which a streaming plan sees the blocks that came before. */
#ifndef LIBTENSOR_OPS_TAPS_H
#define LIBTENSOR_OPS_TAPS_H

#include "libtensor/dispatch/op.h"

/* Along `dim`, item j * taps + m of the result is instant j * stride + m * dilation - history,
 * where the block starts at 0. For a block of n instants, j stays below n / stride + extra. */
typedef struct taps_attrs {
    int dim;
    int64_t history, taps, dilation, stride, extra;
    int64_t rate; /* of instants to a tick of the clock */
} taps_attrs;

enum {
    TAPS_BLOCK,

    /* Contiguous, with the block's other sizes. Instant t of the whole signal lies at t modulo its
     * length, which is at least the history and the block together. So writing the block loses
     * nothing that the same call would need if it were made again. */
    TAPS_RING,

    TAPS_CLOCK /* one int64: the ticks before this block */
};

/* It updates the ring, and its result is contiguous. */
extern const op_def taps_op;

extent taps_length(const taps_attrs *attrs, extent block);

#endif
