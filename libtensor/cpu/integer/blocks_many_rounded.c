/* Many rows that may be rounded to 8 bits: each block is an exact product of bytes, which its two
 * scales then turn into a float. */
#include "libtensor/cpu/integer/blocks_slab.h"
#include "libtensor/os/parallel.h"

/* One block of TILE_LANES rows. Their levels follow it, as dot_load_weights takes them. */
typedef struct rounded_block {
    vec scales[2];
    ivec negated_sums[2]; /* of the levels */
} rounded_block;

static int64_t rounded_block_size(const block_product *p)
{
    return (int64_t)sizeof(rounded_block) + TILE_LANES * p->block_size;
}

static char *rounded_panel(const block_product *p, int64_t row)
{
    return (char *)p->staged + row / TILE_LANES * p->blocks * rounded_block_size(p);
}

static void round_into_lane(const float *x, int64_t size, rounded_block *to, int64_t lane)
{
    int8_t levels[LARGEST_BLOCK], *spread = (int8_t *)(to + 1) + lane * DOT_DEPTH;
    float sum;
    to->scales[lane / VEC_WIDTH][lane % VEC_WIDTH] = round_block(x, size, levels, &sum);
    to->negated_sums[lane / VEC_WIDTH][lane % VEC_WIDTH] = -(int32_t)sum;
    for (int64_t i = 0; i < size; i += DOT_DEPTH)
        memcpy(spread + i * TILE_LANES, levels + i, DOT_DEPTH);
}

static void round_panels(void *context, int64_t begin, int64_t end, int worker)
{
    const block_product *p = context;
    float *unpacked = memory_of_worker(p, worker);
    memset(rounded_panel(p, begin * TILE_LANES), 0,
           (size_t)((end - begin) * p->blocks * rounded_block_size(p)));
    for (int64_t row = begin * TILE_LANES; row < min_int64(end * TILE_LANES, p->rows); row++) {
        stage_row(p, row, unpacked, 1);
        for (int64_t block = 0; block < p->blocks; block++)
            round_into_lane(
                unpacked + block * p->block_size, p->block_size,
                (rounded_block *)(rounded_panel(p, row) + block * rounded_block_size(p)),
                row % TILE_LANES);
    }
}

/* One block of a tile's filters. Their operands follow it, a filter's after another's. */
typedef struct operand_block {
    float scales[TILE_HEIGHT];
    int32_t zeros[TILE_HEIGHT];
} operand_block;

static int64_t operand_block_size(const block_product *p)
{
    return (int64_t)sizeof(operand_block) +
           TILE_HEIGHT * p->block_size * (int64_t)sizeof(dot_operand);
}

static void unpack_operands(const block_product *p, int64_t filter, char *tile, int64_t place)
{
    int64_t bytes = p->block_bytes, size = p->block_size;
    const uint8_t *from = p->levels + filter * p->blocks * bytes;
    for (int64_t block = 0; block < p->blocks; block++, tile += operand_block_size(p)) {
        operand_block *head = (operand_block *)tile;
        dot_operand *to = (dot_operand *)(head + 1) + place * size;
        head->scales[place] = p->scales[filter * p->blocks + block];
        head->zeros[place] = (int32_t)zero_of_block(p, filter, block) - DOT_OFFSET;
        for (int64_t i = 0; i < bytes; i += 8, from += 8) {
            eight_bytes levels;
            memcpy(&levels, from, sizeof levels);
            if (size > bytes)
                store_operands(to + bytes + i, levels >> 4);
            store_operands(to + i, size > bytes ? levels & 15 : levels);
        }
    }
}

ALWAYS_INLINE void add_rounded_tile(const block_product *p, vec (*sums)[2], const char *tile,
                                    const char *panel, int vectors)
{
    int64_t size = p->block_size, tile_step = operand_block_size(p),
            panel_step = rounded_block_size(p);
    for (int64_t block = p->blocks; block > 0; block--, tile += tile_step, panel += panel_step) {
        const operand_block *weights = (const operand_block *)tile;
        const rounded_block *x = (const rounded_block *)panel;
        const dot_operand *operands = (const dot_operand *)(weights + 1);
        const int8_t *levels = (const int8_t *)(x + 1);
        ivec own[TILE_HEIGHT][2];
        EACH (r, TILE_HEIGHT) {
            EACH (v, vectors)
                own[r][v] = ivec_mul(x->negated_sums[v], ivec_splat(weights->zeros[r]));
        }
        int64_t i = 0;
        do {
            dot_vec loaded[2];
            EACH (v, vectors)
                loaded[v] = dot_load_weights(levels + i * TILE_LANES + v * VEC_WIDTH * DOT_DEPTH);
            EACH (r, TILE_HEIGHT) {
                dot_vec operand = dot_spread(operands + r * size + i);
                EACH (v, vectors)
                    own[r][v] = dot_add(own[r][v], operand, loaded[v]);
            }
        } while ((i += DOT_DEPTH) < size);
        EACH (r, TILE_HEIGHT) {
            EACH (v, vectors)
                sums[r][v] = vec_fma(ivec_to_real(own[r][v]) * x->scales[v],
                                     vec_splat(weights->scales[r]), sums[r][v]);
        }
    }
}

static void multiply_slabs(void *context, int64_t begin, int64_t end, int worker)
{
    const block_product *p = context;
    char *slab = memory_of_worker(p, worker);
    int64_t tile_size = p->blocks * operand_block_size(p);
    for (int64_t filter = begin * SLAB_FILTERS; filter < end * SLAB_FILTERS;
         filter += SLAB_FILTERS) {
        int64_t tiles = ceil_div(min_int64(p->filters - filter, SLAB_FILTERS), TILE_HEIGHT);
        for (int64_t f = 0; f < tiles * TILE_HEIGHT; f++)
            unpack_operands(p, min_int64(filter + f, p->filters - 1),
                            slab + f / TILE_HEIGHT * tile_size, f % TILE_HEIGHT);
        for (int64_t row = 0; row < p->rows; row += TILE_LANES) {
            slab_sums sums = {0};
            for (int64_t t = 0; t < tiles; t++) {
                if (p->rows - row > VEC_WIDTH)
                    add_rounded_tile(p, sums + t * TILE_HEIGHT, slab + t * tile_size,
                                     rounded_panel(p, row), 2);
                else
                    add_rounded_tile(p, sums + t * TILE_HEIGHT, slab + t * tile_size,
                                     rounded_panel(p, row), 1);
            }
            store_slab(p, sums, row, filter);
        }
    }
}

/* A slab has room for a row of floats too. */
static size_t measure_rounded_rows(block_product *p)
{
    p->worker_size = (size_t)(SLAB_FILTERS / TILE_HEIGHT * p->blocks * operand_block_size(p));
    return (size_t)(row_panels(p) * p->blocks * rounded_block_size(p));
}

static void run_rounded_rows(const block_product *p)
{
    parallel_for(row_panels(p), 1, round_panels, (void *)p);
    parallel_for(ceil_div(p->filters, SLAB_FILTERS), 1, multiply_slabs, (void *)p);
}

const block_method many_rounded_rows_method = {measure_rounded_rows, run_rounded_rows};
