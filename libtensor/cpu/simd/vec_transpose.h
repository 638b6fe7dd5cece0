/* Transposing a square of VEC_WIDTH vectors in registers. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_TRANSPOSE_H
#define LIBTENSOR_CPU_SIMD_VEC_TRANSPOSE_H

#include "libtensor/cpu/simd/vec.h"

/* The lanes that interleave the lower halves of two vectors, and the upper ones. */
#if VEC_BYTES == 64
#define LOWER_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define UPPER_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VEC_BYTES == 32
/* AVX2 interleaves in one step only within each half of a vector. So that turns the four quarters
 * of the square, and then two of them change places. */
#define LOWER_HALVES 0, 8, 1, 9, 4, 12, 5, 13
#define UPPER_HALVES 2, 10, 3, 11, 6, 14, 7, 15
#define LEFT_SIDES 0, 1, 2, 3, 8, 9, 10, 11
#define RIGHT_SIDES 4, 5, 6, 7, 12, 13, 14, 15
#elif defined(REAL_IS_DOUBLE)
#define LOWER_HALVES 0, 2
#define UPPER_HALVES 1, 3
#else
#define LOWER_HALVES 0, 4, 1, 5
#define UPPER_HALVES 2, 6, 3, 7
#endif

#ifdef __clang__
#define VEC_SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define VEC_SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (vec_mask){lanes})
#endif

ALWAYS_INLINE void interleave_rows(vec *rows, int count)
{
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctz(count); round++) {
        vec mixed[VEC_WIDTH];
#pragma GCC unroll 8
        for (int64_t i = 0; i < count / 2; i++) {
            mixed[2 * i] = VEC_SHUFFLE(rows[i], rows[i + count / 2], LOWER_HALVES);
            mixed[2 * i + 1] = VEC_SHUFFLE(rows[i], rows[i + count / 2], UPPER_HALVES);
        }
#pragma GCC unroll 16
        for (int64_t i = 0; i < count; i++)
            rows[i] = mixed[i];
    }
}

ALWAYS_INLINE void vec_transpose(vec *rows)
{
#if VEC_BYTES == 32
    interleave_rows(rows, 4);
    interleave_rows(rows + 4, 4);
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        vec upper = rows[i], lower = rows[i + 4];
        rows[i] = VEC_SHUFFLE(upper, lower, LEFT_SIDES);
        rows[i + 4] = VEC_SHUFFLE(upper, lower, RIGHT_SIDES);
    }
#else
    interleave_rows(rows, VEC_WIDTH);
#endif
}

#endif
