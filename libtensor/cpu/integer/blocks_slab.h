/* What the methods for many rows share. Their tiles have a filter in each of six registers' rows
 * and a row of x in each lane, since only then is the weight read in the order in which it lies. */
#ifndef LIBTENSOR_CPU_INTEGER_BLOCKS_SLAB_H
#define LIBTENSOR_CPU_INTEGER_BLOCKS_SLAB_H

#include "libtensor/cpu/integer/block_product.h"

enum {
    TILE_HEIGHT = 6,
    TILE_LANES = 2 * VEC_WIDTH,
    SLAB_FILTERS = 48 /* whole tiles, and whole vectors */
};

/* A slab's results for TILE_LANES rows of x. */
typedef vec slab_sums[SLAB_FILTERS][2];

#define store_slab PER_VARIANT(store_slab)

/* Transposes them into y, from that row and filter on, as far as y reaches. */
void store_slab(const block_product *p, slab_sums sums, int64_t row, int64_t filter);

static inline int64_t row_panels(const block_product *p)
{
    return ceil_div(p->rows, TILE_LANES);
}

#endif
