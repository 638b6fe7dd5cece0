#include "libtensor/cpu/convert.h"

#include <string.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

enum {
    TILE_AREA = 4096,
    TILE_HEIGHT = 64,
    SHORT_ROW = 8,
    CACHE_LINE_BYTES = 64,
    CROWDED_STRIDE = 1024
};

/* The operands of a copy's walk. */
enum {
    TO,
    FROM
};

/* A copy goes tile by tile over the two innermost dimensions of its walk. Rows are thus not too
 * short to be worth a step, and a transposed source uses its cache lines while they are near. */
typedef struct tiled_copy {
    iterator walk;
    wk_dtype dtypes[2];
    int64_t tile[2], tile_counts[2];
    int64_t strip; /* how many columns of a tile are copied at a time */

    /* The side of the squares that are transposed in registers, or 0. The target is then dense
     * along dimension 0, and the source along 1. */
    int64_t square;
} tiled_copy;

typedef uint32_t four_words __attribute__((vector_size(16), aligned(4), may_alias));
typedef uint16_t eight_halves __attribute__((vector_size(16), aligned(2), may_alias));
typedef uint8_t sixteen_bytes __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define MIX(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define MIX(type, a, b, ...) __builtin_shuffle(a, b, (type){__VA_ARGS__})
#endif

/* The lanes that interleave two vectors of `side` lanes, from lane `at` on. */
#define PAIRS_4(side, at) (at), (side) + (at), (at) + 1, (side) + (at) + 1
#define PAIRS_8(side, at) PAIRS_4(side, at), PAIRS_4(side, (at) + 2)
#define PAIRS_16(side, at) PAIRS_8(side, at), PAIRS_8(side, (at) + 4)
#define REPEAT(i, count) _Pragma("GCC unroll 16") for (int64_t i = 0; (i) < (count); (i)++)

/* The width and the height are multiples of `side`. */
typedef void square_transposer(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                               int64_t width, int64_t height);

// clang-format off
#define TRANSPOSE_SQUARES(name, type, side)                                                       \
    static void name(char *to, int64_t to_stride, const char *from, int64_t from_stride,          \
                     int64_t width, int64_t height)                                               \
    {                                                                                             \
        const int64_t size = 16 / (side), half = (side) / 2;                                      \
        for (int64_t row = 0; row < height; row += (side)) {                                      \
            for (int64_t column = 0; column < width; column += (side)) {                          \
                type rows[side], mixed[side];                                                     \
                const char *source = from + column * from_stride + row * size;                    \
                char *target = to + row * to_stride + column * size;                              \
                REPEAT(i, side)                                                                   \
                    rows[i] = *(const type *)(source + i * from_stride);                          \
                REPEAT(step, __builtin_ctz(side)) {                                               \
                    REPEAT(i, half) {                                                             \
                        type a = rows[i], b = rows[i + half];                                     \
                        mixed[2 * i] = MIX(type, a, b, PAIRS_##side(side, 0));                    \
                        mixed[2 * i + 1] = MIX(type, a, b, PAIRS_##side(side, (side) / 2));       \
                    }                                                                             \
                    REPEAT(i, side)                                                               \
                        rows[i] = mixed[i];                                                       \
                }                                                                                 \
                REPEAT(i, side)                                                                   \
                    *(type *)(target + i * to_stride) = rows[i];                                  \
            }                                                                                     \
        }                                                                                         \
    }
// clang-format on

TRANSPOSE_SQUARES(transpose_words, four_words, 4)
TRANSPOSE_SQUARES(transpose_halves, eight_halves, 8)
TRANSPOSE_SQUARES(transpose_bytes, sixteen_bytes, 16)

/* Copies part of a tile row by row, or column by column if its rows are short, and not one move. */
static void copy_lines(const tiled_copy *job, char *const *tile, int64_t column, int64_t row,
                       int64_t width, int64_t height)
{
    if (width == 0 || height == 0)
        return;
    const int64_t *steps = job->walk.strides[0], size = dtypes[job->dtypes[TO]].size;
    bool is_one_move =
        job->dtypes[TO] == job->dtypes[FROM] && steps[TO] == size && steps[FROM] == size;
    bool by_columns = width < SHORT_ROW && height > width && !is_one_move;
    const int64_t *along = job->walk.strides[by_columns], *across = job->walk.strides[!by_columns];
    strided_lines sides[2];
    for (int i = TO; i <= FROM; i++)
        sides[i] = (strided_lines){tile[i] + column * job->walk.strides[0][i] +
                                       row * job->walk.strides[1][i],
                                   along[i], across[i]};
    int64_t length = by_columns ? height : width, count = by_columns ? width : height;
    if (job->dtypes[TO] == job->dtypes[FROM]) {
        move_lines(&sides[TO], &sides[FROM], length, count, size);
        return;
    }
    for (int64_t line = 0; line < count; line++)
        convert_row(
            (strided_row){sides[TO].data + line * across[TO], along[TO], job->dtypes[TO]},
            (strided_row){sides[FROM].data + line * across[FROM], along[FROM], job->dtypes[FROM]},
            length);
}

static void copy_strip(const tiled_copy *job, char *const *tile, int64_t column, int64_t width,
                       int64_t height)
{
    const int64_t *along = job->walk.strides[0], *across = job->walk.strides[1];
    char *to = tile[TO] + column * along[TO], *from = tile[FROM] + column * along[FROM];
    if (job->square == 4 &&
        find_dense_loops()->transpose(to, across[TO], from, along[FROM], width, height))
        return;
    int64_t even_width = width & -job->square;
    int64_t even_height = height & -job->square;
    square_transposer *transpose = job->square == 4   ? transpose_words
                                   : job->square == 8 ? transpose_halves
                                                      : transpose_bytes;
    transpose(to, across[TO], from, along[FROM], even_width, even_height);
    copy_lines(job, tile, column + even_width, 0, width - even_width, even_height);
    copy_lines(job, tile, column, even_height, width, height - even_height);
}

static void copy_tiles(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const tiled_copy *job = context;
    const iterator *walk = &job->walk;
    for (int64_t number = begin; number < end; number++) {
        char *tile[] = {walk->data[TO], walk->data[FROM]};
        int64_t sides[2] = {0};
        for (int64_t d = 0, rest = number; d < walk->rank; d++) {
            int64_t count = d < 2 ? job->tile_counts[d] : walk->sizes[d];
            int64_t first = rest % count * (d < 2 ? job->tile[d] : 1);
            rest /= count;
            tile[TO] += first * walk->strides[d][TO];
            tile[FROM] += first * walk->strides[d][FROM];
            if (d < 2)
                sides[d] = min_int64(job->tile[d], walk->sizes[d] - first);
        }
        for (int64_t column = 0; column < sides[0]; column += job->strip)
            copy_strip(job, tile, column, min_int64(job->strip, sides[0] - column), sides[1]);
    }
}

/* If the source is denser along another dimension than along the rows, makes that dimension 1. */
static bool raise_densest_dimension(iterator *walk)
{
    int densest = 0;
    for (int d = 1; d < walk->rank; d++) {
        if (walk->strides[d][FROM] != 0 &&
            imaxabs(walk->strides[d][FROM]) < imaxabs(walk->strides[densest][FROM]))
            densest = d;
    }
    if (densest > 1) {
        iterator before = *walk;
        walk->sizes[1] = before.sizes[densest];
        walk->sizes[densest] = before.sizes[1];
        memcpy(walk->strides[1], before.strides[densest], sizeof *walk->strides);
        memcpy(walk->strides[densest], before.strides[1], sizeof *walk->strides);
    }
    return densest > 0;
}

static void copy_by_tiles(tiled_copy *job)
{
    iterator *walk = &job->walk;
    bool transposes = raise_densest_dimension(walk);
    int size = dtypes[job->dtypes[TO]].size;
    bool by_squares = job->dtypes[TO] == job->dtypes[FROM] &&
                      (size == 4 || size == 2 || size == 1) && walk->strides[0][TO] == size &&
                      walk->strides[1][FROM] == size;
    job->square = by_squares ? 16 / size : 0;
    int64_t widest = TILE_AREA / (transposes ? min_int64(walk->sizes[1], TILE_HEIGHT) : 1) & ~15;
    job->tile[0] = min_int64(walk->sizes[0], widest);
    job->tile[1] = min_int64(walk->sizes[1], (TILE_AREA / job->tile[0] + 15) & ~15);

    /* Lines that lie a large power of two apart compete for a few places in the cache. */
    bool crowded = transposes && walk->strides[0][FROM] % CROWDED_STRIDE == 0;
    job->strip = crowded ? (by_squares ? CACHE_LINE_BYTES / size : 8) : job->tile[0];
    for (int d = 0; d < 2; d++)
        job->tile_counts[d] = ceil_div(walk->sizes[d], job->tile[d]);
    int64_t planes = walk->count / (walk->sizes[0] * walk->sizes[1]);
    int64_t tiles = planes * job->tile_counts[0] * job->tile_counts[1];
    parallel_for(tiles, ceil_div(ELEMENTWISE_GRAIN, walk->count / tiles), copy_tiles, job);
}

static void visit_copy(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const tiled_copy *job = context;
    convert_row((strided_row){data[TO], strides[TO], job->dtypes[TO]},
                (strided_row){data[FROM], strides[FROM], job->dtypes[FROM]}, count);
}

void copy_elements(const wk_tensor *to, const wk_tensor *from)
{
    if (to->data == from->data && to->dtype == from->dtype && same_layout(to, from))
        return;
    tiled_copy job;
    job.dtypes[TO] = to->dtype;
    job.dtypes[FROM] = from->dtype;
    iterator_init(&job.walk, (const wk_tensor *[]){to, from}, 2);
    if (job.walk.rank > 1)
        copy_by_tiles(&job);
    else
        iterator_run_parallel(&job.walk, ELEMENTWISE_GRAIN, visit_copy, &job);
}

void fill_elements(const wk_tensor *to, double value)
{
    int64_t element;
    store_real(to->dtype, &element, value);
    copy_elements(to, &(wk_tensor){.data = &element, .dtype = to->dtype, .numel = 1});
}

wk_tensor dense_tensor_over(void *memory, wk_dtype dtype, const wk_tensor *model)
{
    static const int row_major[WK_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    wk_tensor dense = {.data = memory, .dtype = dtype, .rank = model->rank, .numel = model->numel};
    memcpy(dense.sizes, model->sizes, (size_t)model->rank * sizeof *dense.sizes);
    tensor_order_as(&dense, row_major);
    return dense;
}

wk_tensor part_of(const wk_tensor *x, int dim, int64_t first, int64_t length, int64_t step)
{
    wk_tensor part = *x;
    part.numel = length > 0 ? x->numel / x->sizes[dim] * length : 0;
    if (part.numel > 0 && x->data)
        part.data = (char *)x->data + first * x->strides[dim] * element_size(x);
    part.sizes[dim] = length;
    part.strides[dim] *= length > 1 ? step : 1;
    part.contiguous = x->contiguous && length == x->sizes[dim] && step == 1;
    return part;
}
