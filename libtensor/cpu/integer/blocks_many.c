/* Many rows, and the gradient, by weights that are unpacked to floats a slab at a time. */
#include "libtensor/cpu/integer/blocks_slab.h"
#include "libtensor/cpu/simd/vec_transpose.h"
#include "libtensor/os/parallel.h"

enum {
    STRIP_COLUMNS = 128, /* of the weight, in the transposed product; or a block, if that is more */
    STRIP_FILTERS = 128
};

/* Unpacks a filter's blocks from `first` to before `end`. */
static void unpack_floats(const block_product *p, int64_t filter, int64_t first, int64_t end,
                          float *to)
{
    int64_t bytes = p->block_bytes, size = p->block_size;
    const uint8_t *from = p->levels + (filter * p->blocks + first) * bytes;
    for (int64_t block = first; block < end; block++, from += bytes, to += size) {
        float zero = zero_of_block(p, filter, block), scale = p->scales[filter * p->blocks + block];
        int64_t count = VEC_WIDTH > 8 ? bytes : VEC_WIDTH;
        for (int64_t i = 0; i < bytes; i += VEC_WIDTH) {
            ivec levels = ivec_load_bytes(from + i, count);
            if (size > bytes) {
                vec_store_up_to(to + bytes + i, (ivec_to_real(levels >> 4) - zero) * scale, count);
                levels &= 15;
            }
            vec_store_up_to(to + i, (ivec_to_real(levels) - zero) * scale, count);
        }
    }
}

/* sums[r] += rows[r][i] * (the vectors at lanes + i * stride), for each i below `depth`. */
ALWAYS_INLINE void add_tile(vec (*sums)[2], const float *const *rows, const float *lanes,
                            int64_t stride, int64_t depth, int vectors)
{
    vec own[TILE_HEIGHT][2] = {0};
    for (int64_t i = 0; i < depth; i++, lanes += stride) {
        EACH (r, TILE_HEIGHT) {
            EACH (v, vectors)
                own[r][v] =
                    vec_fma(vec_splat(rows[r][i]), vec_load(lanes + v * VEC_WIDTH), own[r][v]);
        }
    }
    EACH (r, TILE_HEIGHT) {
        EACH (v, vectors)
            sums[r][v] += own[r][v];
    }
}

/* The same for `count` rows that lie `row_stride` apart, in as many lanes as are wanted. The sums
 * have room for whole tiles. */
static void add_tiles(vec (*sums)[2], const float *first_row, int64_t row_stride, int64_t count,
                      const float *lanes, int64_t stride, int64_t depth, int64_t wanted_lanes)
{
    for (int64_t top = 0; top < count; top += TILE_HEIGHT) {
        const float *rows[TILE_HEIGHT];
        EACH (r, TILE_HEIGHT)
            rows[r] = first_row + min_int64(top + r, count - 1) * row_stride;
        if (wanted_lanes > VEC_WIDTH)
            add_tile(sums + top, rows, lanes, stride, depth, 2);
        else
            add_tile(sums + top, rows, lanes, stride, depth, 1);
    }
}

void store_slab(const block_product *p, slab_sums sums, int64_t row, int64_t filter)
{
    for (int64_t v = 0; v < 2 && row < p->rows; v++, row += VEC_WIDTH) {
        for (int64_t f = 0; f < min_int64(p->filters - filter, SLAB_FILTERS); f += VEC_WIDTH) {
            vec square[VEC_WIDTH];
            for (int64_t i = 0; i < VEC_WIDTH; i++)
                square[i] = sums[f + i][v];
            vec_transpose(square);
#pragma GCC unroll 1
            for (int64_t i = 0; i < min_int64(p->rows - row, VEC_WIDTH); i++)
                vec_store_up_to(p->y + (row + i) * p->filters + filter + f, square[i],
                                p->filters - filter - f);
        }
    }
}

static void multiply_slabs(void *context, int64_t begin, int64_t end, int worker)
{
    const block_product *p = context;
    float *slab = memory_of_worker(p, worker);
    for (int64_t filter = begin * SLAB_FILTERS; filter < end * SLAB_FILTERS;
         filter += SLAB_FILTERS) {
        int64_t count = min_int64(p->filters - filter, SLAB_FILTERS), depth = p->padded_depth;
        for (int64_t f = 0; f < count; f++)
            unpack_floats(p, filter + f, 0, p->blocks, slab + f * depth);
        for (int64_t row = 0; row < p->rows; row += TILE_LANES) {
            slab_sums sums = {0};
            add_tiles(sums, slab, depth, count, (const float *)p->staged + row * depth, TILE_LANES,
                      depth, p->rows - row);
            store_slab(p, sums, row, filter);
        }
    }
}

static void stage_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const block_product *p = context;
    for (int64_t row = begin * TILE_LANES; row < end * TILE_LANES; row++) {
        float *lane =
            (float *)p->staged + row / TILE_LANES * TILE_LANES * p->padded_depth + row % TILE_LANES;
        if (row % TILE_LANES == 0 && row + TILE_LANES > p->rows)
            memset(lane, 0, (size_t)(TILE_LANES * p->padded_depth) * sizeof *lane);
        if (row < p->rows)
            stage_row(p, row, lane, TILE_LANES);
    }
}

static size_t measure_many_rows(block_product *p)
{
    p->worker_size = (size_t)(SLAB_FILTERS * p->padded_depth) * sizeof(float);
    return (size_t)(row_panels(p) * TILE_LANES * p->padded_depth) * sizeof(float);
}

static void run_many_rows(const block_product *p)
{
    parallel_for(row_panels(p), 1, stage_panels, (void *)p);
    parallel_for(ceil_div(p->filters, SLAB_FILTERS), 1, multiply_slabs, (void *)p);
}

const block_method many_rows_method = {measure_many_rows, run_many_rows};

/* The transposed product has the weight's columns in its lanes. A worker takes a strip of them. */
static int64_t strip_columns(const block_product *p)
{
    return max_int64(STRIP_COLUMNS, p->block_size);
}

static int64_t tiled_rows(const block_product *p)
{
    return ceil_div(p->rows, TILE_HEIGHT) * TILE_HEIGHT;
}

/* `sums` has, for each TILE_LANES of the strip's columns, those of each row. */
static void store_strip(const block_product *p, const float *sums, int64_t first)
{
    for (int64_t row = 0; row < p->rows; row++) {
        for (int64_t i = 0; i < min_int64(p->depth - first, strip_columns(p)); i++) {
            int64_t place = unpacked_place(p, i);
            p->y[row * p->depth + first + i] =
                sums[(place / TILE_LANES * tiled_rows(p) + row) * TILE_LANES + place % TILE_LANES];
        }
    }
}

static void multiply_strips(void *context, int64_t begin, int64_t end, int worker)
{
    const block_product *p = context;
    int64_t columns = strip_columns(p), rows = tiled_rows(p), blocks = columns / p->block_size;
    float *slab = memory_of_worker(p, worker), *sums = slab + STRIP_FILTERS * columns;
    for (int64_t first = begin * blocks; first < end * blocks; first += blocks) {
        int64_t last = min_int64(first + blocks, p->blocks), width = (last - first) * p->block_size;
        memset(sums, 0, (size_t)(rows * columns) * sizeof *sums);
        for (int64_t filter = 0; filter < p->filters; filter += STRIP_FILTERS) {
            int64_t count = min_int64(p->filters - filter, STRIP_FILTERS);
            for (int64_t f = 0; f < count; f++)
                unpack_floats(p, filter + f, first, last, slab + f * columns);
            for (int64_t i = 0; i < width; i += TILE_LANES)
                add_tiles((vec(*)[2])(sums + i * rows), p->x + filter, p->filters, p->rows,
                          slab + i, columns, count, width - i);
        }
        store_strip(p, sums, first * p->block_size);
    }
}

static size_t measure_transposed(block_product *p)
{
    p->worker_size = (size_t)((STRIP_FILTERS + tiled_rows(p)) * strip_columns(p)) * sizeof(float);
    return 0;
}

static void run_transposed(const block_product *p)
{
    parallel_for(ceil_div(p->padded_depth, strip_columns(p)), 1, multiply_strips, (void *)p);
}

const block_method transposed_method = {measure_transposed, run_transposed};
