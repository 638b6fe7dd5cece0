/* Loops over adjacent elements, for code that is compiled once and serves every dtype. Each
 * instruction set has its own, in vector/dense_loops.c. */
#ifndef LIBTENSOR_CPU_DENSE_LOOPS_H
#define LIBTENSOR_CPU_DENSE_LOOPS_H

#include "libtensor/cpu/integer_loops.h"
#include "libtensor/tensor/generator.h"

enum {
    WIDEST_VECTOR = 64 /* in bytes */
};

typedef struct dense_loops {
    /* Between float32 and a half type. */
    void (*widen)(float *to, const void *from, int64_t count, wk_dtype dtype);
    void (*narrow)(void *to, const float *from, int64_t count, wk_dtype dtype);
    /* For float32 and the half types. */
    void (*add)(void *sums, const void *terms, int64_t count, wk_dtype dtype);

    /* These three take whole vectors alone, and return how many elements they are done with.
     * `convert` knows only the common pairs of dtypes. `reverse` reads backwards from `from`.
     * `count_within` is done with none if any is outside the range. */
    int64_t (*convert)(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype,
                       int64_t count);
    int64_t (*reverse)(void *to, const void *from, int64_t count, int64_t size);
    int64_t (*count_within)(const int64_t *values, int64_t count, int64_t lowest, int64_t highest);

    /* Fills `count` lines of at least WIDEST_VECTOR bytes. Each has a pattern, which is one element
     * repeated. */
    void (*fill)(char *to, int64_t to_stride, const uint64_t *patterns, int64_t count,
                 int64_t bytes);

    /* Makes `height` dense rows of `width` elements of four bytes, from as many dense columns. It
     * is false, and does nothing, unless it has wide vectors that fit both. */
    bool (*transpose)(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                      int64_t width, int64_t height);
    void (*philox_block)(random_state source, int64_t block, uint32_t *words);
    integer_blocks *compute_integers;
    integer_fold *fold_integers;
} dense_loops;

extern const dense_loops dense_loops_avx512, dense_loops_avx2, dense_loops_neon, dense_loops_scalar;

/* Those of the instruction set in use. It never fails. */
const dense_loops *find_dense_loops(void);

#endif
