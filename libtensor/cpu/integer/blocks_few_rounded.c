/* A few rows that may be rounded to 8 bits, by 4-bit weights. A vector of bytes is multiplied as it
 * is, and each lane's sum then meets the scales of its block. */
#include "libtensor/cpu/integer/block_product.h"
#include "libtensor/os/parallel.h"

enum {
    WEIGHTS_PER_THREAD = 1 << 18
};

/* A row of x. Each array has room for whole vectors, and is 0 there. */
typedef struct rounded_row {
    int8_t *even, *odd;   /* the levels that meet the low and the high bits of each byte */
    float *scales, *sums; /* of each block's levels */
} rounded_row;

static rounded_row take_row(const block_product *p, workspace *space)
{
    return (rounded_row){workspace_take(space, p->padded_depth / 2, 1),
                         workspace_take(space, p->padded_depth / 2, 1),
                         workspace_take(space, p->blocks, sizeof(float)),
                         workspace_take(space, p->blocks, sizeof(float))};
}

ALWAYS_INLINE ivec lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return ivec_load(numbers);
}

/* Those of a vector of blocks, from `block` on. */
ALWAYS_INLINE vec load_zeros(const block_product *p, int64_t filter, int64_t block)
{
    if (!p->packed_zeros)
        return vec_splat(8);
    int64_t count = (p->blocks + 1) >> 1, place = filter * count + (block >> 1);
    ivec bytes = ivec_load_bytes(p->packed_zeros + place, p->filters * count - place);
    return ivec_to_real(ivec_pick(bytes, lane_numbers() >> 1) >> ((lane_numbers() & 1) << 2) & 15);
}

ALWAYS_INLINE float sum_filter(const block_product *p, const rounded_row *x, int64_t filter)
{
    int64_t bytes = p->block_bytes, length = p->blocks * bytes, at = 0;
    int shift = __builtin_ctzll((unsigned long long)bytes);
    const uint8_t *levels = p->levels + filter * length;
    vec sum = {0};
    for (int64_t block = 0; block < p->blocks; block += VEC_WIDTH) {
        const float *own_scales = p->scales + filter * p->blocks + block;
        vec scales = vec_load_up_to(own_scales, p->blocks - block) * vec_load(x->scales + block);
        prefetch_address((uintptr_t)own_scales + PREFETCH_DISTANCE / 4);
        sum -= scales * load_zeros(p, filter, block) * vec_load(x->sums + block);
        ivec places = lane_numbers() * 4;
        for (int64_t end = min_int64(at + VEC_WIDTH * bytes, length); at < end; at += VEC_BYTES) {
            ivec packed = end - at >= VEC_BYTES
                              ? ivec_load(levels + at)
                              : (ivec)vec_load_partial((const void *)(levels + at), (end - at) / 4);
            prefetch_address((uintptr_t)(levels + at) + PREFETCH_DISTANCE);
            ivec products = dot_nibbles(packed, ivec_load(x->even + at), ivec_load(x->odd + at));
            sum =
                vec_fma(ivec_to_real(products), (vec)ivec_pick((ivec)scales, places >> shift), sum);
            places += VEC_BYTES;
        }
    }
    return vec_sum(sum);
}

static void multiply_filters(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const block_product p = *(const block_product *)context;
    rounded_row rows[MANY_ROWS] = {0};
    workspace space = {.memory = p.staged};
    int64_t count = p.rows;
    for (int64_t row = 0; row < count; row++)
        rows[row] = take_row(&p, &space);
    for (int64_t filter = begin; filter < end; filter++) {
        for (int64_t row = 0; row < count; row++)
            p.y[row * p.filters + filter] = sum_filter(&p, &rows[row], filter);
    }
}

static size_t measure_rows(block_product *p)
{
    workspace space = {0};
    for (int64_t row = 0; row < p->rows; row++)
        take_row(p, &space);
    p->worker_size = (size_t)p->padded_depth * sizeof(float);
    return space.size;
}

static void run_rows(const block_product *p)
{
    workspace space = {.memory = p->staged};
    float *unpacked = memory_of_worker(p, 0);
    size_t bytes = (size_t)p->block_bytes;
    for (int64_t row = 0; row < p->rows; row++) {
        rounded_row x = take_row(p, &space);
        memset(x.even, 0, (size_t)(space.memory + space.size - (char *)x.even));
        stage_row(p, row, unpacked, 1);
        for (int64_t block = 0; block < p->blocks; block++) {
            int8_t levels[LARGEST_BLOCK];
            x.scales[block] = round_block(unpacked + block * p->block_size, p->block_size, levels,
                                          &x.sums[block]);
            memcpy(x.even + block * p->block_bytes, levels, bytes);
            memcpy(x.odd + block * p->block_bytes, levels + bytes, bytes);
        }
    }
    parallel_for(p->filters, ceil_div(WEIGHTS_PER_THREAD, p->rows * p->padded_depth),
                 multiply_filters, (void *)p);
}

const block_method few_rounded_rows_method = {measure_rows, run_rows};
