/* The register tile, for gemm.c alone. Where `rows` and `vectors` are constants, the loops over
 * them unroll and each sum gets a register. */
#ifndef LIBTENSOR_CPU_VECTOR_TILE_H
#define LIBTENSOR_CPU_VECTOR_TILE_H

#include "libtensor/cpu/vector/gemm.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/tensor/dims.h"

/* A problem of at most TILE_COLUMNS columns, and a depth that suits the cache. */
typedef struct tile_strip {
    gemm_problem problem;
    int64_t segment_count; /* how many of each row's segments, from the start of the table */

    /* What to fetch meanwhile, which may lie past its array. Tile i takes share i & share_mask. */
    uintptr_t next, share_size, share_mask;

    /* The tile at row i goes to results + i * tile_step. That is its place in C, or for halves a
     * buffer of one tile, with a step of 0. */
    real *results;
    int64_t results_stride, tile_step;
} tile_strip;

/* Weights that meet few rows, as at batch 1, come from memory. So each step of a tile asks for a
 * cache line of the next strip's, if the tile is wide enough to hide that. */
enum {
    CACHE_LINE = 64,
    TILE_PREFETCHES = TILE_VECTORS >= 4,
    LINES_IN_B_ROW = (TILE_COLUMNS * sizeof(real) + CACHE_LINE - 1) / CACHE_LINE
};

typedef vec tile_sums[TILE_ROWS][TILE_VECTORS];

/* Only the last vector of a row can be partial. */
ALWAYS_INLINE vec tile_load(const real *row, int64_t v, int vectors, int64_t columns)
{
    const real *from = row + v * VEC_WIDTH;
    return v + 1 < vectors ? vec_load(from) : vec_load_up_to(from, columns - v * VEC_WIDTH);
}

ALWAYS_INLINE void tile_start(tile_sums sums, const gemm_problem *p, int rows, int vectors)
{
#pragma GCC unroll 8
    for (int v = 0; v < vectors; v++) {
        vec bias = p->bias ? tile_load(p->bias, v, vectors, p->columns) : vec_splat(0);
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++)
            sums[i][v] = bias;
    }
}

ALWAYS_INLINE void tile_multiply(tile_sums sums, const real *const *a, const char *b,
                                 const gemm_problem *p, uintptr_t *ahead, int rows, int vectors,
                                 bool b_holds_halves)
{
    int64_t step = p->a.step;
    int64_t b_stride = p->b.row_stride * stored_size(b_holds_halves ? WK_FLOAT16 : REAL_DTYPE);
    wk_dtype b_dtype = p->b.dtype;
    for (int64_t left = p->depth, at = 0; left > 0; left--, at += step, b += b_stride) {
        if (TILE_PREFETCHES) {
            __builtin_prefetch((const void *)*ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
            *ahead += CACHE_LINE;
        }
        vec b_row[TILE_VECTORS];
        if (b_holds_halves) {
            vec_widen_several(b_row, vectors, b, sizeof(vec_halves), b_dtype);
        } else {
#pragma GCC unroll 8
            for (int v = 0; v < vectors; v++)
                b_row[v] = vec_load((const real *)b + v * VEC_WIDTH);
        }
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++) {
            vec factor = vec_splat(a[i][at]);
#pragma GCC unroll 8
            for (int v = 0; v < vectors; v++)
                sums[i][v] = vec_fma(factor, b_row[v], sums[i][v]);
        }
    }
}

ALWAYS_INLINE void tile_finish_row(real *c, vec *sums, const gemm_problem *p, int64_t row,
                                   int vectors)
{
    int64_t columns = p->columns;
    if (p->addend) {
        const real *addend = p->addend + row * p->addend_stride;
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++)
            sums[v] += tile_load(addend, v, vectors, columns);
    }
    if (p->clamps) {
        vec lowest = vec_splat(p->lowest), highest = vec_splat(p->highest);
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++)
            sums[v] = vec_min(highest, vec_max(lowest, sums[v]));
    }
    int64_t last = vectors - 1;
#pragma GCC unroll 8
    for (int v = 0; v < last; v++)
        vec_store(c + v * VEC_WIDTH, sums[v]);
    vec_store_up_to(c + last * VEC_WIDTH, sums[last], columns - last * VEC_WIDTH);
}

static __attribute__((noinline)) void narrow_tile(const tile_strip *strip, int64_t row, int rows)
{
    const gemm_problem *p = &strip->problem;
    half_lines c = {element_at(p->c, row * p->c_stride, p->c_dtype),
                    p->c_dtype,
                    p->columns,
                    1,
                    rows,
                    p->c_stride,
                    .ahead = rows * p->c_stride};
    narrow_lines(&c, strip->results, TILE_COLUMNS);
}

/* Computes the rows from `first` up to `end`, which are a multiple of `rows`. */
ALWAYS_INLINE void tile_run(const tile_strip *strip, int64_t first, int64_t end, int rows,
                            int vectors)
{
    const gemm_problem *p = &strip->problem;
    const gemm_left *left = &p->a;
    for (int64_t row = first; row < end; row += rows) {
        uintptr_t share = (uintptr_t)row / TILE_ROWS & strip->share_mask;
        uintptr_t ahead = strip->next + share * strip->share_size;
        tile_sums sums;
        tile_start(sums, p, rows, vectors);
        for (int64_t s = 0; s < strip->segment_count; s++) {
            const real *a[TILE_ROWS];
            if (left->table) {
#pragma GCC unroll 8
                for (int i = 0; i < rows; i++)
                    a[i] = left->table[(row + i) * left->segments + s] + left->offset;
            } else {
#pragma GCC unroll 8
                for (int i = 0; i < rows; i++)
                    a[i] = (const real *)left->data + (row + i) * left->row_stride;
            }
            const void *b = element_at(p->b.data, s * p->depth * p->b.row_stride, p->b.dtype);
            if (holds_halves(p->b.dtype))
                tile_multiply(sums, a, b, p, &ahead, rows, vectors, true);
            else
                tile_multiply(sums, a, b, p, &ahead, rows, vectors, false);
        }
        real *c = strip->results + row * strip->tile_step;
#pragma GCC unroll 8
        for (int i = 0; i < rows; i++)
            tile_finish_row(c + i * strip->results_stride, sums[i], p, row + i, vectors);
        if (holds_halves(p->c_dtype))
            narrow_tile(strip, row, rows);
    }
}

#endif
