/* A few rows, as for one token: each weight is unpacked in a register, at the pace of memory. */
#include "libtensor/cpu/integer/block_product.h"
#include "libtensor/os/parallel.h"

enum {
    FILTERS_AT_ONCE = 4,
    FEWEST_BYTES = 8, /* of a block */
    USUAL_BYTES = 16,
    WEIGHTS_PER_THREAD = 1 << 17
};

/* The products of a vector of bytes with their terms. */
ALWAYS_INLINE vec block_terms(ivec bytes, int bits, float zero, vec first, vec second)
{
    if (bits == 8)
        return (ivec_to_real(bytes) - zero) * first;
#ifdef VARIANT_AVX512
    vec steps = (vec){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} - zero;
    vec even = _mm512_permutexvar_ps((__m512i)bytes, steps);
    vec odd = _mm512_permutexvar_ps((__m512i)(bytes >> 4), steps);
#else
    vec even = ivec_to_real(bytes & 15) - zero, odd = ivec_to_real(bytes >> 4) - zero;
#endif
    return vec_fma(odd, second, even * first);
}

/* Four filters, of which the last may be repeated. Each has the zero points of its even blocks, and
 * then those of the odd ones, as packed ones come apart. */
typedef struct filter_group {
    int64_t filters[FILTERS_AT_ONCE];
    float *zeros;
    int64_t half; /* the room for either kind */
} filter_group;

static int64_t half_of_zeros(const block_product *p)
{
    return ceil_div(p->blocks, 2 * VEC_WIDTH) * VEC_WIDTH;
}

static void read_zeros(const block_product *p, int64_t filter, float *even, float *odd)
{
    if (!p->packed_zeros || p->bits == 8) {
        for (int64_t block = 0; block < p->blocks; block++)
            (block % 2 ? odd : even)[block / 2] = zero_of_block(p, filter, block);
        return;
    }
    int64_t count = (p->blocks + 1) / 2, left = (p->filters - filter) * count;
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        ivec bytes = ivec_load_bytes(p->packed_zeros + filter * count + i, left - i);
        vec_store(even + i, ivec_to_real(bytes & 15));
        vec_store(odd + i, ivec_to_real(bytes >> 4));
    }
}

/* `count` bytes are loaded at a time. Constant arguments leave the loop with no tests in it. */
ALWAYS_INLINE void sum_filters(const block_product *p, const filter_group *group, int64_t row,
                               int bits, int64_t bytes, int64_t count)
{
    vec sums[FILTERS_AT_ONCE] = {0};
    const uint8_t *levels[FILTERS_AT_ONCE];
    const float *scales[FILTERS_AT_ONCE], *x = (const float *)p->staged + row * p->padded_depth;
    EACH (f, FILTERS_AT_ONCE) {
        levels[f] = p->levels + group->filters[f] * p->blocks * bytes;
        scales[f] = p->scales + group->filters[f] * p->blocks;
    }
    uintptr_t ahead = (uintptr_t)levels[0] + PREFETCH_DISTANCE;
    for (int64_t block = 0, at = 0; block < p->blocks; block++, at += bytes) {
        const float *zeros = group->zeros + (block & 1) * group->half + (block >> 1);
        for (int64_t i = 0; i < bytes; i += VEC_WIDTH) {
            vec first = vec_load_up_to(x + i, count);
            vec second = bits == 8 ? first : vec_load_up_to(x + bytes + i, count);
            prefetch_address(ahead + (uintptr_t)(at + i) * FILTERS_AT_ONCE);
            EACH (f, FILTERS_AT_ONCE) {
                vec terms = block_terms(ivec_load_bytes(levels[f] + at + i, count), bits,
                                        zeros[2 * f * group->half], first, second);
                sums[f] = vec_fma(terms, vec_splat(scales[f][block]), sums[f]);
            }
        }
        x += bits == 8 ? bytes : 2 * bytes;
    }
    EACH (f, FILTERS_AT_ONCE)
        p->y[row * p->filters + group->filters[f]] = vec_sum(sums[f]);
}

static void multiply_filters(void *context, int64_t begin, int64_t end, int worker)
{
    const block_product *p = context;
    filter_group group = {.zeros = memory_of_worker(p, worker), .half = half_of_zeros(p)};
    for (int64_t item = begin; item < end; item++) {
        for (int64_t f = 0; f < FILTERS_AT_ONCE; f++) {
            float *even = group.zeros + 2 * f * group.half;
            group.filters[f] = min_int64(item * FILTERS_AT_ONCE + f, p->filters - 1);
            if (item == begin || p->packed_zeros || p->real_zeros)
                read_zeros(p, group.filters[f], even, even + group.half);
            prefetch_address((uintptr_t)(p->scales + group.filters[f] * p->blocks) +
                             PREFETCH_DISTANCE / 2);
        }
        for (int64_t row = 0; row < p->rows; row++) {
            if (p->bits == 4 && p->block_bytes == USUAL_BYTES)
                sum_filters(p, &group, row, 4, USUAL_BYTES, VEC_WIDTH);
            else if (p->block_bytes >= VEC_WIDTH)
                sum_filters(p, &group, row, p->bits, p->block_bytes, VEC_WIDTH);
            else if (VEC_WIDTH > FEWEST_BYTES)
                sum_filters(p, &group, row, 4, FEWEST_BYTES, FEWEST_BYTES);
        }
    }
}

static size_t measure_few_rows(block_product *p)
{
    p->worker_size = (size_t)(half_of_zeros(p) * 2 * FILTERS_AT_ONCE) * sizeof(float);
    return (size_t)(p->rows * p->padded_depth) * sizeof(float);
}

static void run_few_rows(const block_product *p)
{
    for (int64_t row = 0; row < p->rows; row++)
        stage_row(p, row, (float *)p->staged + row * p->padded_depth, 1);
    parallel_for(ceil_div(p->filters, FILTERS_AT_ONCE),
                 ceil_div(WEIGHTS_PER_THREAD, FILTERS_AT_ONCE * p->rows * p->padded_depth),
                 multiply_filters, (void *)p);
}

const block_method few_rows_method = {measure_few_rows, run_few_rows};
