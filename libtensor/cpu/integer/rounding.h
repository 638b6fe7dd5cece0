/* Vectors of levels. Every instruction set takes the same steps, each with one rounding, and so
 * gives the same integers. */
#ifndef LIBTENSOR_CPU_INTEGER_ROUNDING_H
#define LIBTENSOR_CPU_INTEGER_ROUNDING_H

#include "libtensor/cpu/simd/dot.h"
#include "libtensor/ops/integer.h"

/* A byte with this bit flipped is its level plus this. */
static inline int32_t sign_bit_of(wk_dtype dtype)
{
    return dtype == WK_INT8 ? 0x80 : 0;
}

ALWAYS_INLINE ivec load_levels(const uint8_t *from, int64_t count, int32_t sign_bit)
{
    return (ivec_load_bytes(from, count) ^ sign_bit) - sign_bit;
}

/* NaN becomes the lowest. */
ALWAYS_INLINE ivec round_within(vec v, float lowest, float highest)
{
    return ivec_round(vec_min(vec_max(v, vec_splat(lowest)), vec_splat(highest)));
}

/* levels * ratio + addend, as a fused operation gives it. */
ALWAYS_INLINE vec add_scaled(ivec levels, float ratio, vec addend)
{
#ifdef VARIANT_SCALAR
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        addend[lane] = (float)(levels[lane] * (double)ratio + addend[lane]);
    return addend;
#else
    return vec_fma(ivec_to_real(levels), vec_splat(ratio), addend);
#endif
}

/* A copy of add_levels_op's factors, which no store to the result can change. */
typedef struct sum_factors {
    float at[SUM_FACTOR_COUNT];
} sum_factors;

ALWAYS_INLINE ivec sum_of_levels(ivec a, ivec b, const sum_factors *factors)
{
    const float *at = factors->at;
    vec rest = add_scaled(b, at[SUM_SECOND_RATIO], vec_splat(at[SUM_OFFSET]));
    return round_within(add_scaled(a, at[SUM_FIRST_RATIO], rest), at[SUM_LOWEST], at[SUM_HIGHEST]);
}

#endif
