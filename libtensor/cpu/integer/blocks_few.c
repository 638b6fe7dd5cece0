/* A few rows, as for one token: each weight is unpacked in a register, at the pace of memory. */
#include "libtensor/cpu/integer/block_product.h"
#include "libtensor/os/parallel.h"

enum {
    FILTERS_AT_ONCE = 4,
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

/* `filters` are four, of which the last may be repeated. The constant arguments make the common
 * case a loop with no tests in it. */
ALWAYS_INLINE void sum_filters(const block_product *p, const float *x, const int64_t *filters,
                               float *y, int bits, bool is_common)
{
    vec sums[FILTERS_AT_ONCE] = {0};
    const uint8_t *levels[FILTERS_AT_ONCE];
    const float *scales[FILTERS_AT_ONCE];
    int64_t bytes = p->block_bytes, count = is_common ? VEC_WIDTH : bytes, at = 0;
    EACH (f, FILTERS_AT_ONCE) {
        levels[f] = p->levels + filters[f] * p->blocks * bytes;
        scales[f] = p->scales + filters[f] * p->blocks;
    }
    uintptr_t ahead = (uintptr_t)levels[0] + PREFETCH_DISTANCE;
    for (int64_t block = 0; block < p->blocks; block++, x += p->block_size) {
        float zeros[FILTERS_AT_ONCE];
        EACH (f, FILTERS_AT_ONCE)
            zeros[f] = is_common ? 8 : zero_of_block(p, filters[f], block);
        for (int64_t i = 0; i < bytes; i += VEC_WIDTH) {
            vec first = vec_load_up_to(x + i, count);
            vec second = bits == 8 ? first : vec_load_up_to(x + bytes + i, count);
            prefetch_address(ahead + (uintptr_t)(at + i) * FILTERS_AT_ONCE);
            EACH (f, FILTERS_AT_ONCE) {
                vec terms = block_terms(ivec_load_bytes(levels[f] + at + i, count), bits, zeros[f],
                                        first, second);
                sums[f] = vec_fma(terms, vec_splat(scales[f][block]), sums[f]);
            }
        }
        at += bytes;
    }
    EACH (f, FILTERS_AT_ONCE)
        y[filters[f]] = vec_sum(sums[f]);
}

static void multiply_filters(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const block_product *p = context;
    bool is_common =
        p->bits == 4 && !p->packed_zeros && !p->real_zeros && p->block_bytes >= VEC_WIDTH;
    for (int64_t group = begin; group < end; group++) {
        int64_t filters[FILTERS_AT_ONCE];
        EACH (f, FILTERS_AT_ONCE)
            filters[f] = min_int64(group * FILTERS_AT_ONCE + f, p->filters - 1);
        for (int64_t row = 0; row < p->rows; row++) {
            const float *x = (const float *)p->staged + row * p->padded_depth;
            float *y = p->y + row * p->filters;
            if (is_common)
                sum_filters(p, x, filters, y, 4, true);
            else
                sum_filters(p, x, filters, y, p->bits, false);
        }
    }
}

static size_t measure_few_rows(block_product *p)
{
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
