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

    /* What to fetch meanwhile, which may lie past its array. Tile i takes share i & share_mask,
     * whose lines lie `line_step` bytes apart. */
    uintptr_t next, share_size, share_mask, line_step;
} tile_strip;

/* Weights that meet few rows, as at batch 1, come from memory. So each step of a tile asks for a
 * cache line of the next strip's, if the tile is wide enough to hide that. */
enum {
    CACHE_LINE = 64,
    TILE_PREFETCHES = TILE_COLUMNS * sizeof(real) >= CACHE_LINE,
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
                                 const tile_strip *strip, uintptr_t *ahead, int rows, int vectors,
                                 bool b_holds_halves)
{
    const gemm_problem *p = &strip->problem;
    int64_t step = p->a.step;
    int64_t b_stride = p->b.row_stride * stored_size(b_holds_halves ? WK_FLOAT16 : REAL_DTYPE);
    wk_dtype b_dtype = p->b.dtype;
    for (int64_t left = p->depth, at = 0; left > 0; left--, at += step, b += b_stride) {
        if (TILE_PREFETCHES) {
            __builtin_prefetch((const void *)*ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
            *ahead += strip->line_step;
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

ALWAYS_INLINE void tile_add(tile_sums sums, const real *addend, int64_t stride, int rows,
                            int vectors)
{
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++)
            sums[i][v] += vec_load(addend + i * stride + v * VEC_WIDTH);
    }
}

ALWAYS_INLINE vec clamped(vec sum, const gemm_problem *p)
{
    return vec_min(vec_splat(p->highest), vec_max(vec_splat(p->lowest), sum));
}

ALWAYS_INLINE void tile_clamp(tile_sums sums, const gemm_problem *p, int rows, int vectors)
{
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++)
            sums[i][v] = clamped(sums[i][v], p);
    }
}

ALWAYS_INLINE void tile_store(real *c, int64_t stride, tile_sums sums, int rows, int vectors)
{
#pragma GCC unroll 8
    for (int i = 0; i < rows; i++) {
#pragma GCC unroll 8
        for (int v = 0; v < vectors; v++)
            vec_store(c + i * stride + v * VEC_WIDTH, sums[i][v]);
    }
}

/* All tiles share this for a C of halves, and for rows that end within a vector. */
static __attribute__((noinline)) void finish_from_memory(tile_sums sums, const gemm_problem *p,
                                                         int64_t row, int rows)
{
    int64_t columns = p->columns, stride = p->c_stride;
    for (int64_t at = 0; at < columns && (p->addend || p->clamps); at += VEC_WIDTH) {
        for (int i = 0; i < rows; i++) {
            vec *sum = &sums[i][at / VEC_WIDTH];
            if (p->addend)
                *sum += vec_load_up_to(p->addend + (row + i) * p->addend_stride + at, columns - at);
            if (p->clamps)
                *sum = clamped(*sum, p);
        }
    }
    void *c = element_at(p->c, row * stride, p->c_dtype);
    if (holds_halves(p->c_dtype)) {
        narrow_lines(&(half_lines){c, p->c_dtype, columns, 1, rows, stride, rows * stride},
                     (const real *)sums, TILE_COLUMNS);
        return;
    }
    for (int64_t at = 0; at < columns; at += VEC_WIDTH) {
        for (int i = 0; i < rows; i++)
            vec_store_up_to((real *)c + i * stride + at, sums[i][at / VEC_WIDTH], columns - at);
    }
}

ALWAYS_INLINE void tile_finish(tile_sums sums, const gemm_problem *p, int64_t row, int rows,
                               int vectors)
{
    if (__builtin_expect(p->columns < vectors * VEC_WIDTH || holds_halves(p->c_dtype), false)) {
        tile_sums copy;
        tile_store((real *)copy, TILE_COLUMNS, sums, rows, vectors);
        finish_from_memory(copy, p, row, rows);
        return;
    }
    if (p->addend)
        tile_add(sums, p->addend + row * p->addend_stride, p->addend_stride, rows, vectors);
    if (p->clamps)
        tile_clamp(sums, p, rows, vectors);
    tile_store((real *)p->c + row * p->c_stride, p->c_stride, sums, rows, vectors);
}

ALWAYS_INLINE void locate_rows(const real **a, const gemm_left *left, int64_t row, int rows)
{
    a[0] = (const real *)left->data + row * left->row_stride;
#pragma GCC unroll 8
    for (int i = 1; i < rows; i++)
        a[i] = a[i - 1] + left->row_stride;
}

ALWAYS_INLINE void tile_multiply_segments(tile_sums sums, const tile_strip *strip, int64_t row,
                                          uintptr_t ahead, int rows, int vectors)
{
    const gemm_problem *p = &strip->problem;
    const gemm_left *left = &p->a;
    for (int64_t s = 0; s < strip->segment_count; s++) {
        const real *a[TILE_ROWS];
        if (left->table) {
#pragma GCC unroll 8
            for (int i = 0; i < rows; i++)
                a[i] = left->table[(row + i) * left->segments + s] + left->offset;
        } else {
            locate_rows(a, left, row, rows);
        }
        const void *b = element_at(p->b.data, s * p->depth * p->b.row_stride, p->b.dtype);
        if (holds_halves(p->b.dtype))
            tile_multiply(sums, a, b, strip, &ahead, rows, vectors, true);
        else
            tile_multiply(sums, a, b, strip, &ahead, rows, vectors, false);
    }
}

/* Computes the rows from `first` up to `end`, which are a multiple of `rows`. */
ALWAYS_INLINE void tile_run(const tile_strip *strip, int64_t first, int64_t end, int rows,
                            int vectors)
{
    const gemm_problem *p = &strip->problem;
    for (int64_t row = first; row < end; row += rows) {
        uintptr_t share = (uintptr_t)row / TILE_ROWS & strip->share_mask;
        uintptr_t ahead = strip->next + share * strip->share_size;
        tile_sums sums;
        tile_start(sums, p, rows, vectors);
        /* The commonest tile is often shallow, and gets code with less to set up. */
        if (rows >= 4 && vectors == TILE_VECTORS && !p->a.table && !holds_halves(p->b.dtype)) {
            const real *a[TILE_ROWS];
            locate_rows(a, &p->a, row, rows);
            tile_multiply(sums, a, p->b.data, strip, &ahead, rows, vectors, false);
        } else {
            tile_multiply_segments(sums, strip, row, ahead, rows, vectors);
        }
        tile_finish(sums, p, row, rows, vectors);
    }
}

#endif
