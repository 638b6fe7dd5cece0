/* The weighted sum of a long cache of values, for a few queries. Memory sets its speed, so it reads
 * each row once for all of them, and asks for the rows ahead, wherever their stride puts them. */
#ifndef LIBTENSOR_CPU_VECTOR_ATTENTION_VALUES_H
#define LIBTENSOR_CPU_VECTOR_ATTENTION_VALUES_H

#include "libtensor/cpu/vector/gemm.h"

#define sum_values PER_VARIANT(sum_values)

static inline bool can_sum_values(strided_matrix values)
{
    return !holds_halves(values.dtype) && gemm_fits_in_place(values);
}

/* c = weights values. The columns of `c` and `weights` are adjacent. */
void sum_values(strided_matrix c, strided_matrix weights, strided_matrix values);

#endif
