#include "libtensor/cpu/vector/product_dots.h"

#include "libtensor/cpu/simd/vec_quad.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

/* A tile is DOT_ROWS of the few rows, or one, by DOT_GROUP of the many. */
enum {
    DOT_ROWS = VEC_REGISTERS / 8,
    DOT_GROUP = 4,
    PREFETCHED_FROM = 128, /* rows */
    DOT_BLOCK = 4096       /* terms that are summed apart, which keeps long sums accurate */
};

typedef vec dot_sums[DOT_ROWS][DOT_GROUP];

typedef struct dot_tile {
    const void *few, *many[DOT_GROUP];
    int64_t row, first; /* among the few, and among the many */
} dot_tile;

ALWAYS_INLINE void add_terms(dot_sums sums, const dots *job, const dot_tile *tile, int rows,
                             int64_t at, int64_t count, wk_dtype dtype)
{
    vec terms[DOT_GROUP];
#pragma GCC unroll 4
    for (int j = 0; j < DOT_GROUP; j++)
        terms[j] = vec_load_as(dtype, tile->many[j], at, count);
#pragma GCC unroll 4
    for (int i = 0; i < rows; i++) {
        vec factor = vec_load_as(dtype, tile->few, i * job->few.row_stride + at, count);
#pragma GCC unroll 4
        for (int j = 0; j < DOT_GROUP; j++)
            sums[i][j] = vec_fma(factor, terms[j], sums[i][j]);
    }
}

ALWAYS_INLINE int64_t add_whole_vectors(dot_sums sums, const dots *job, const dot_tile *tile,
                                        int rows, int64_t k, int64_t end, wk_dtype dtype)
{
    for (; k + VEC_WIDTH <= end; k += VEC_WIDTH)
        add_terms(sums, job, tile, rows, k, VEC_WIDTH, dtype);
    return k;
}

static __attribute__((noinline)) void store_each(const dots *job, int64_t row, int64_t first,
                                                 const quad *results)
{
#pragma GCC unroll 1
    for (int64_t j = first; j < min_int64(first + DOT_GROUP, job->many.rows); j++) {
        real sum =
            results->lanes[j - first] + (job->bias ? job->bias[job->few_are_rows ? j : row] : 0);
        store_one_as(job->c_dtype, job->c, row * job->few_stride + j * job->many_stride, sum);
    }
}

ALWAYS_INLINE void store_results(const dots *job, int64_t row, int64_t first, const quad *results)
{
    if (!job->few_are_rows || holds_halves(job->c_dtype) || first + DOT_GROUP > job->many.rows) {
        store_each(job, row, first, &(quad){results->lanes});
        return;
    }
    quad sums = {{0}};
    if (job->bias)
        memcpy(&sums, job->bias + first, sizeof sums);
    sums.lanes += results->lanes;
    memcpy((real *)job->c + row * job->few_stride + first, &sums, sizeof sums);
}

ALWAYS_INLINE void run_tile(const dots *job, const dot_tile *tile, int rows, wk_dtype dtype)
{
    quad totals[DOT_ROWS] = {0};
    for (int64_t k = 0, depth = job->few.columns; k < depth;) {
        dot_sums sums = {0};
        int64_t end = min_int64(k + DOT_BLOCK, depth);
        if (!holds_halves(dtype))
            k = add_whole_vectors(sums, job, tile, rows, k, end, REAL_DTYPE);
        else if (dtype == WK_FLOAT16)
            k = add_whole_vectors(sums, job, tile, rows, k, end, WK_FLOAT16);
        else
            k = add_whole_vectors(sums, job, tile, rows, k, end, WK_BFLOAT16);
        if (k < end)
            add_terms(sums, job, tile, rows, k, end - k, dtype);
        k = end;
#pragma GCC unroll 4
        for (int i = 0; i < rows; i++)
            totals[i].lanes += vec_sum_four(sums[i]).lanes;
    }
#pragma GCC unroll 4
    for (int i = 0; i < rows; i++)
        store_results(job, tile->row + i, tile->first, &totals[i]);
}

/* The CPU foresees the rest of a long row, but not the start of one after a gap. */
ALWAYS_INLINE void prefetch_later_rows(const dot_tile *tile, strided_matrix many)
{
    enum {
        ROWS_AHEAD = 16,
        LINE_BYTES = 64,
        SHORT_ROW_BYTES = 512
    };
    int64_t size = stored_size(many.dtype), bytes = many.columns * size;
    for (int64_t at = 0; bytes <= SHORT_ROW_BYTES && at < bytes; at += LINE_BYTES) {
#pragma GCC unroll 4
        for (int j = 0; j < DOT_GROUP; j++)
            prefetch_beyond(tile->many[j], ROWS_AHEAD * many.row_stride * size + at);
    }
}

static void run_groups(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const dots *job = context;
    strided_matrix few = job->few, many = job->many;
    for (int64_t first = begin * DOT_GROUP; first < end * DOT_GROUP; first += DOT_GROUP) {
        dot_tile tile = {.first = first};
        /* A short group computes its last row again. */
#pragma GCC unroll 4
        for (int j = 0; j < DOT_GROUP; j++)
            tile.many[j] =
                shifted_matrix(many, min_int64(first + j, many.rows - 1) * many.row_stride).data;
        if (many.rows > PREFETCHED_FROM)
            prefetch_later_rows(&tile, many);
        while (tile.row < few.rows) {
            tile.few = shifted_matrix(few, tile.row * few.row_stride).data;
            if (!holds_halves(many.dtype) && tile.row + DOT_ROWS <= few.rows) {
                run_tile(job, &tile, DOT_ROWS, REAL_DTYPE);
                tile.row += DOT_ROWS;
            } else {
                run_tile(job, &tile, 1, many.dtype);
                tile.row++;
            }
        }
    }
}

void run_dots(const dots *job)
{
    int64_t cost = DOT_GROUP * max_int64(job->few.columns, 1) * (job->few.rows / 8 + 1);
    parallel_for(ceil_div(job->many.rows, DOT_GROUP), ceil_div(ELEMENTWISE_GRAIN, cost), run_groups,
                 (void *)job);
}
