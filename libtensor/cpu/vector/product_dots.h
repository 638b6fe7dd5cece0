/* A product whose operands both have adjacent numbers along its depth, as dot products. It needs no
 * packing, so it suits a weight or a key cache that meets few rows. */
#ifndef LIBTENSOR_CPU_VECTOR_PRODUCT_DOTS_H
#define LIBTENSOR_CPU_VECTOR_PRODUCT_DOTS_H

#include "libtensor/cpu/vector/gemm.h"

#define run_dots PER_VARIANT(run_dots)

/* The dot products of each of a few rows with each of many. */
typedef struct dots {
    strided_matrix few, many; /* of one dtype, with a column stride of 1 */
    void *c;
    wk_dtype c_dtype;
    int64_t few_stride, many_stride; /* in c */
    const real *bias;                /* NULL, or one number for each column of c */
    bool few_are_rows;               /* of c */
} dots;

/* It uses as many threads as pay, and gives the same bits on any number. */
void run_dots(const dots *job);

/* Whether this many rows are done sooner than the other operand is transposed and multiplied. Each
 * dot product has to sum its lanes, which a longer one makes up for. */
static inline bool dots_pay(int64_t rows, int64_t depth, wk_dtype dtype)
{
    return rows <= 4 || (!holds_halves(dtype) && rows <= 8 && 8 * rows <= depth);
}

#endif
