/* Finding the matrices of a batch, in kernels that work on the last two dimensions. */
#ifndef LIBTENSOR_CPU_BATCH_H
#define LIBTENSOR_CPU_BATCH_H

#include "libtensor/tensor/tensor.h"

/* The stride of `x`, which broadcasts to `whole`, along dimension `dim` of that. */
static inline int64_t broadcast_stride(const wk_tensor *x, const wk_tensor *whole, int dim)
{
    int own = dim - (whole->rank - x->rank);
    return own < 0 || x->sizes[own] == 1 ? 0 : x->strides[own];
}

/* The offset in `x` of item `index`, counted row-major over the first `rank` dimensions of `whole`.
 * Where a size of x is a fraction of the whole's, consecutive items share each of its own. */
static inline int64_t batch_offset(const wk_tensor *x, const wk_tensor *whole, int rank,
                                   int64_t index)
{
    int64_t offset = 0;
    for (int d = rank - 1, own = d - (whole->rank - x->rank); own >= 0 && index > 0; d--, own--) {
        int64_t size = whole->sizes[d], at = index % size;
        offset += (x->sizes[own] == size ? at : at / (size / x->sizes[own])) * x->strides[own];
        index /= size;
    }
    return offset;
}

/* How many heads in a row have the same matrix of `x`, such as a key or value. */
static inline int64_t heads_sharing(const wk_tensor *x, const wk_tensor *whole)
{
    int dim = whole->rank - 3;
    return whole->sizes[dim] / (broadcast_stride(x, whole, dim) == 0 ? 1 : x->sizes[x->rank - 3]);
}

#endif
