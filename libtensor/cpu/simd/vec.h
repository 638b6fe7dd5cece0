/* The vector header. A kernel that is written against it compiles for every variant.
 *
 * `real` is float or double, and `vec` holds VEC_WIDTH of them. The compiler's vector extension
 * gives + - * /, also with a `real` on one side, v[lane], and comparisons, whose result is a
 * `vec_mask` with all bits set in the lanes where they hold. Each instruction set's header adds:
 *
 *   vec_fma(a, b, c)                 a * b + c, fused where the CPU can
 *   vec_max(a, b), vec_min(a, b)     b if either is NaN
 *   vec_sqrt(v), vec_round(v)        ties go to even
 *   vec_sum(v)                       of the lanes
 *   vec_largest(v)                   of the lanes; a NaN among them may be missed
 *   vec_swap_lanes(v, bits)          lane i is v[i ^ bits], for bits below VEC_WIDTH / 2
 *   vec_load_partial(from, count)    the other lanes are 0, and their memory is not touched
 *   vec_store_partial(to, v, count)  for both, count is from 0 to VEC_WIDTH
 */
#ifndef LIBTENSOR_CPU_SIMD_VEC_H
#define LIBTENSOR_CPU_SIMD_VEC_H

#include <stdint.h>
#include <wick/tensor.h>

/* PER_VARIANT(name) gives a function or table that other files use its own symbol in each variant.
 * A header says `#define gemm PER_VARIANT(gemm)` before it declares one. */
#if defined(VARIANT_AVX512)
#define PER_VARIANT(name) name##_avx512
#define VEC_BYTES 64
#define VEC_REGISTERS 32
#elif defined(VARIANT_AVX2)
#define PER_VARIANT(name) name##_avx2
#define VEC_BYTES 32
#define VEC_REGISTERS 16
#elif defined(VARIANT_NEON_DOT)
#define VARIANT_NEON
#define PER_VARIANT(name) name##_neon_dot
#define VEC_BYTES 16
#define VEC_REGISTERS 32
#elif defined(VARIANT_NEON)
#define PER_VARIANT(name) name##_neon
#define VEC_BYTES 16
#define VEC_REGISTERS 32
#elif defined(VARIANT_SCALAR)
#define PER_VARIANT(name) name##_scalar
#define VEC_BYTES 16
#define VEC_REGISTERS 16
#elif defined(VARIANT_FLOAT64_AVX512)
#define PER_VARIANT(name) name##_float64_avx512
#define REAL_IS_DOUBLE
#define VEC_BYTES 64
#define VEC_REGISTERS 32
#elif defined(VARIANT_FLOAT64_AVX2)
#define PER_VARIANT(name) name##_float64_avx2
#define REAL_IS_DOUBLE
#define VEC_BYTES 32
#define VEC_REGISTERS 16
#else
#define PER_VARIANT(name) name##_float64
#define REAL_IS_DOUBLE
#define VEC_BYTES 16
#define VEC_REGISTERS 16
#endif

#ifdef REAL_IS_DOUBLE
typedef double real;
typedef int64_t real_bits;
#define REAL_DTYPE WK_FLOAT64
#define REAL_FUNCTION(name) name /* libm's function for a real */
#else
typedef float real;
typedef int32_t real_bits;
#define REAL_DTYPE WK_FLOAT32
#define REAL_FUNCTION(name) name##f
#endif

#define VEC_WIDTH ((int64_t)(VEC_BYTES / sizeof(real)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* For a long function that is used all over. Kernels that are built for size share one copy. */
#ifdef __OPTIMIZE_SIZE__
#define LONG_INLINE static __attribute__((noinline, unused))
#else
#define LONG_INLINE ALWAYS_INLINE
#endif

typedef real vec __attribute__((vector_size(VEC_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VEC_BYTES), aligned(sizeof(real))));
typedef real_bits vec_mask __attribute__((vector_size(VEC_BYTES)));

ALWAYS_INLINE vec vec_splat(real value)
{
    return value - (vec){0}; /* a sum would lose the sign of -0 */
}

ALWAYS_INLINE vec vec_load(const real *from)
{
    return *(const unaligned_vec *)from;
}

ALWAYS_INLINE void vec_store(real *to, vec value)
{
    *(unaligned_vec *)to = value;
}

ALWAYS_INLINE vec vec_select(vec_mask mask, vec if_set, vec if_clear)
{
    /* In words, since for doubles in SSE2 gcc would choose lane by lane, with branches. */
    typedef int32_t words __attribute__((vector_size(VEC_BYTES)));
    return (vec)(((words)mask & (words)if_set) | (~(words)mask & (words)if_clear));
}

ALWAYS_INLINE vec vec_abs(vec v)
{
    return (vec)((vec_mask)v & ~(vec_mask)vec_splat((real)-0.0));
}

ALWAYS_INLINE vec_mask vec_is_nan(vec v)
{
    return (vec_mask)(v != v); // NOLINT(misc-redundant-expression)
}

#if VEC_BYTES == 64
#include "libtensor/cpu/simd/avx512.h"
#elif VEC_BYTES == 32
#include "libtensor/cpu/simd/avx2.h"
#elif defined(VARIANT_NEON)
#include "libtensor/cpu/simd/neon.h"
#else
#include "libtensor/cpu/simd/plain.h"
#endif

#if VEC_BYTES == 16
/* Narrow vectors swap neighbours at most. */
ALWAYS_INLINE vec vec_swap_lanes(vec v, int bits)
{
    vec swapped = v;
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        swapped[lane] = v[lane ^ 1];
    return bits ? swapped : v;
}
#endif

/* Loads or stores a whole vector if `count` allows, and else the first `count` lanes. */
ALWAYS_INLINE vec vec_load_up_to(const real *from, int64_t count)
{
    return count >= VEC_WIDTH ? vec_load(from) : vec_load_partial(from, count);
}

/* Asks for the memory `bytes` further on, which need not exist: a prefetch never faults. */
ALWAYS_INLINE void prefetch_beyond(const void *address, int64_t bytes)
{
    __builtin_prefetch(
        (const void *)((uintptr_t)address + (uintptr_t)bytes)); // NOLINT(performance-no-int-to-ptr)
}

/* vec_load_up_to that also asks for the memory a page further on, for a walk that moves forward in
 * a pattern which the CPU does not foresee. */
ALWAYS_INLINE vec vec_load_streaming(const real *from, int64_t count)
{
    prefetch_beyond(from, 4096);
    return vec_load_up_to(from, count);
}

ALWAYS_INLINE void vec_store_up_to(real *to, vec value, int64_t count)
{
    if (count >= VEC_WIDTH)
        vec_store(to, value);
    else
        vec_store_partial(to, value, count);
}

#endif
