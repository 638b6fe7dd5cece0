#include "libtensor/cpu/vector/attention_values.h"

#include "libtensor/tensor/dims.h"

enum {
    BLOCK_KEYS = 64, /* which stay in the first-level cache for all tiles */
    KEYS_AHEAD = 16,
    MOST_ROWS = 4,
    LINE_BYTES = 64
};

/* A tile of the result, and the block of keys that is added to it. */
typedef struct value_tile {
    real *c;
    const real *weights, *values;
    int64_t c_stride, weight_stride, value_stride;
    int64_t keys, columns;
} value_tile;

/* A narrow tile computes its last vector again. */
ALWAYS_INLINE void add_block(const value_tile *tile, int rows)
{
    vec sums[MOST_ROWS][TILE_VECTORS] = {0};
    int64_t at[TILE_VECTORS];
#pragma GCC unroll 4
    for (int v = 0; v < TILE_VECTORS; v++)
        at[v] = min_int64(v * VEC_WIDTH, tile->columns - VEC_WIDTH);
    for (int64_t k = 0; k < tile->keys; k++) {
        const real *row = tile->values + k * tile->value_stride;
#pragma GCC unroll 4
        for (int v = 0; v < TILE_VECTORS; v++) {
            if (v * VEC_BYTES % LINE_BYTES == 0)
                prefetch_beyond(row + at[v],
                                KEYS_AHEAD * tile->value_stride * (int64_t)sizeof(real));
            vec value = vec_load(row + at[v]);
#pragma GCC unroll 4
            for (int i = 0; i < rows; i++)
                sums[i][v] = vec_fma(vec_splat(tile->weights[i * tile->weight_stride + k]), value,
                                     sums[i][v]);
        }
    }
#pragma GCC unroll 4
    for (int i = 0; i < rows; i++) {
        real *c = tile->c + i * tile->c_stride;
#pragma GCC unroll 4
        for (int v = 0; v < TILE_VECTORS; v++)
            sums[i][v] += vec_load(c + at[v]);
#pragma GCC unroll 4
        for (int v = 0; v < TILE_VECTORS; v++)
            vec_store(c + at[v], sums[i][v]);
    }
}

static void add_block_to_rows(value_tile tile, int64_t rows)
{
    for (; rows > 0; rows -= MOST_ROWS) {
        if (rows == 1)
            add_block(&tile, 1);
        else if (rows == 2)
            add_block(&tile, 2);
        else if (rows == 3)
            add_block(&tile, 3);
        else
            add_block(&tile, MOST_ROWS);
        if (rows > MOST_ROWS) {
            tile.c += MOST_ROWS * tile.c_stride;
            tile.weights += MOST_ROWS * tile.weight_stride;
        }
    }
}

void sum_values(strided_matrix c, strided_matrix weights, strided_matrix values)
{
    for (int64_t i = 0; i < c.rows; i++)
        memset((real *)c.data + i * c.row_stride, 0, (size_t)c.columns * sizeof(real));
    for (int64_t k = 0; k < weights.columns; k += BLOCK_KEYS) {
        for (int64_t j = 0; j < c.columns; j += TILE_COLUMNS)
            add_block_to_rows((value_tile){(real *)c.data + j, (const real *)weights.data + k,
                                           (const real *)values.data + k * values.row_stride + j,
                                           c.row_stride, weights.row_stride, values.row_stride,
                                           min_int64(BLOCK_KEYS, weights.columns - k),
                                           c.columns - j},
                              c.rows);
    }
}
