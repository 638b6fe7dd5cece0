/* Finding the matrices of a batch, in kernels that work on the last two dimensions. */
#ifndef LIBTENSOR_CPU_BATCH_H
#define LIBTENSOR_CPU_BATCH_H

#include "libtensor/tensor.h"

/* The stride of `x`, which broadcasts to `whole`, along dimension `dim` of that. */
static inline int64_t broadcast_stride(const wk_tensor *x, const wk_tensor *whole, int dim)
{
    int own = dim - (whole->rank - x->rank);
    return own < 0 || x->sizes[own] == 1 ? 0 : x->strides[own];
}

/* The offset in `x` of item `index`, counted row-major over the first `rank` dimensions of `whole`.
 */
static inline int64_t batch_offset(const wk_tensor *x, const wk_tensor *whole, int rank,
                                   int64_t index)
{
    int64_t offset = 0;
    for (int d = rank - 1; d >= 0 && index > 0; d--) {
        offset += index % whole->sizes[d] * broadcast_stride(x, whole, d);
        index /= whole->sizes[d];
    }
    return offset;
}

#endif
