/* Products with weights of 4 or 8 bits in blocks, which are read as the file has them.
 *
 * A few rows are multiplied straight from the bytes. For more, a slab of the weight is unpacked
 * into the cache, to floats or to dot operands, and meets all rows there.
 *
 * A vector of bytes yields a block's even levels and its odd ones apart. So wherever these kernels
 * keep a row, each block has the even terms first and then the odd: see unpacked_place. */
#ifndef LIBTENSOR_CPU_INTEGER_BLOCK_PRODUCT_H
#define LIBTENSOR_CPU_INTEGER_BLOCK_PRODUCT_H

#include "libtensor/cpu/simd/dot.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/blocks.h"

/* From here on, unpacking once pays for the lanes that stay empty. */
enum {
    MANY_ROWS = VEC_WIDTH / 4 + 2
};

typedef struct block_product {
    int bits;
    int64_t rows, filters, depth;
    int64_t blocks, block_size, block_bytes, padded_depth;
    const float *x, *scales;
    const uint8_t *levels;
    float *y;

    /* At most one of these is set. */
    const uint8_t *packed_zeros;
    const float *real_zeros;

    /* Scratch: x as the method wants it, and what each worker has. */
    void *staged;
    char *worker_memory;
    size_t worker_size;
} block_product;

static inline void *memory_of_worker(const block_product *p, int worker)
{
    return p->worker_memory + (size_t)worker * p->worker_size;
}

static inline int64_t unpacked_place(const block_product *p, int64_t term)
{
    int64_t within = term & (p->block_size - 1);
    return p->bits == 8 ? term : term - within + within % 2 * p->block_bytes + within / 2;
}

ALWAYS_INLINE float zero_of_block(const block_product *p, int64_t filter, int64_t block)
{
    if (p->real_zeros)
        return p->real_zeros[filter * p->blocks + block];
    if (!p->packed_zeros)
        return (float)(1 << (p->bits - 1));
    if (p->bits == 8)
        return p->packed_zeros[filter * p->blocks + block];
    return (float)(p->packed_zeros[filter * ((p->blocks + 1) >> 1) + (block >> 1)] >>
                       (block & 1) * 4 &
                   15);
}

/* A way to multiply. `measure` gives the bytes of `staged`, and sets worker_size. */
typedef struct block_method {
    size_t (*measure)(block_product *p);
    void (*run)(const block_product *p);
} block_method;

#define few_rows_method PER_VARIANT(few_rows_method)
#define few_rounded_rows_method PER_VARIANT(few_rounded_rows_method)
#define many_rows_method PER_VARIANT(many_rows_method)
#define many_rounded_rows_method PER_VARIANT(many_rounded_rows_method)
#define transposed_method PER_VARIANT(transposed_method)
#define round_block PER_VARIANT(round_block)
#define stage_row PER_VARIANT(stage_row)

extern const block_method few_rows_method, few_rounded_rows_method, many_rows_method,
    many_rounded_rows_method, transposed_method;

/* Copies a row of x into its unpacked places, `stride` apart, with zeros up to the padded depth. */
void stage_row(const block_product *p, int64_t row, float *to, int64_t stride);

/* Rounds a block of x to levels, stores their sum, and gives the scale. A value that is not finite
 * makes that NaN, and so the row's results. */
float round_block(const float *x, int64_t size, int8_t *levels, float *sum);

#endif
