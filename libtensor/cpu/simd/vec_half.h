/* Vectors to and from memory that holds float16 or bfloat16, so that one kernel serves those and
 * float32. Narrowing rounds to nearest and ties to even, and keeps NaN and subnormal values.
 *
 * A `dtype` here is a half type, or anything else for memory that holds reals. */
#ifndef LIBTENSOR_CPU_SIMD_VEC_HALF_H
#define LIBTENSOR_CPU_SIMD_VEC_HALF_H

#include <math.h>
#include <string.h>

#include "libtensor/cpu/simd/vec.h"
#include "libtensor/tensor/dtype.h"

typedef uint16_t vec_halves __attribute__((vector_size(2 * VEC_WIDTH)));
typedef uint32_t vec_words __attribute__((vector_size(4 * VEC_WIDTH)));

/* In plain C a conversion costs more than the memory that it saves, and its code is long. So those
 * kernels, like float64's, have no code for halves, and get them widened beforehand. */
#if defined(VARIANT_SCALAR) || defined(REAL_IS_DOUBLE)
#define KERNELS_TAKE_HALVES false
#else
#define KERNELS_TAKE_HALVES true
#endif

/* In a kernel's row. */
#define TAKES_HALVES(operands) .takes_halves = KERNELS_TAKE_HALVES ? (operands) : NULL

ALWAYS_INLINE bool holds_halves(wk_dtype dtype)
{
    return KERNELS_TAKE_HALVES && is_half(dtype);
}

ALWAYS_INLINE int64_t stored_size(wk_dtype dtype)
{
    return holds_halves(dtype) ? sizeof(uint16_t) : sizeof(real);
}

ALWAYS_INLINE void *element_at(const void *data, int64_t index, wk_dtype dtype)
{
    return (char *)data + index * stored_size(dtype);
}

#if defined(VARIANT_AVX512)
#define WIDEN_FLOAT16(halves) _mm512_cvtph_ps((__m256i)(halves))
#define NARROW_FLOAT16(v) _mm512_maskz_cvtps_ph(0xffff, v, _MM_FROUND_TO_NEAREST_INT)
#define EXTEND_HALVES(halves) _mm512_cvtepu16_epi32((__m256i)(halves))
#define NARROW_BFLOAT16(v) narrow_with_masks(v)

/* Masks and one permutation take fewer instructions than the steps below. */
ALWAYS_INLINE __m256i narrow_with_masks(vec v)
{
    const vec_halves upper = {1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31};
    __m512i bits = (__m512i)v;
    __m512i rounded =
        _mm512_mask_add_epi32((__m512i)vec_splat(NAN), _mm512_cmp_ps_mask(v, v, _CMP_ORD_Q), bits,
                              _mm512_set1_epi32(0x7fff));
    __mmask16 is_odd = _mm512_test_epi32_mask(bits, _mm512_set1_epi32(0x10000));
    rounded = _mm512_mask_add_epi32(rounded, is_odd, rounded, _mm512_set1_epi32(1));
    return _mm512_castsi512_si256(
        _mm512_permutexvar_epi16(_mm512_castsi256_si512((__m256i)upper), rounded));
}
#elif defined(VARIANT_AVX2)
#define WIDEN_FLOAT16(halves) _mm256_cvtph_ps((__m128i)(halves))
#define NARROW_FLOAT16(v) _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT)
#define EXTEND_HALVES(halves) _mm256_cvtepu16_epi32((__m128i)(halves))
#define TRUNCATE_WORDS(words)                                  \
    _mm_packus_epi32(_mm256_castsi256_si128((__m256i)(words)), \
                     _mm256_extracti128_si256((__m256i)(words), 1))
#else
#define EXTEND_HALVES(halves) __builtin_convertvector(halves, vec_words)
#define TRUNCATE_WORDS(words) __builtin_convertvector(words, vec_halves)
#endif

#if defined(VARIANT_NEON)
#define WIDEN_FLOAT16(halves) vcvt_f32_f16((float16x4_t)(halves))
#define NARROW_FLOAT16(v) vcvt_f16_f32(v)
#elif defined(VARIANT_SCALAR)
#define WIDEN_FLOAT16(halves) widen_float16_words(EXTEND_HALVES(halves))
#define NARROW_FLOAT16(v) TRUNCATE_WORDS(narrow_to_float16_words(v))

/* These two take the steps of tensor/half.h. */
ALWAYS_INLINE vec widen_float16_words(vec_words half)
{
    vec_mask magnitude = (vec_mask)(half & 0x7fff);
    vec_mask normal =
        ((magnitude << 13) + ((127 - 15) << 23)) | ((magnitude > 0x7bff) & 0x7f800000);
    vec subnormal = __builtin_convertvector(magnitude, vec) * 0x1p-24F;
    vec value = vec_select(magnitude > 0x03ff, (vec)normal, subnormal);
    return (vec)((vec_words)value | (half >> 15 << 31));
}

ALWAYS_INLINE vec_words narrow_to_float16_words(vec v)
{
    vec size = vec_min(vec_abs(v), vec_splat(65520)); /* which rounds to infinity */
    vec_words rebased = (vec_words)size - ((127 - 15) << 23);
    vec_words normal = (rebased + 0xfff + (rebased >> 13 & 1)) >> 13;
    vec_words subnormal = (vec_words)(size + 0.5F) - (vec_words)vec_splat(0.5F);
    vec_words bits = (vec_words)vec_select(size < 0x1p-14F, (vec)subnormal, (vec)normal);
    return bits | ((vec_words)vec_is_nan(v) & 0x0200) | ((vec_words)v >> 31 << 15);
}
#endif

#if !defined(VARIANT_AVX512) && !defined(REAL_IS_DOUBLE)
#define NARROW_BFLOAT16(v) TRUNCATE_WORDS(narrow_to_bfloat16_words(v))

ALWAYS_INLINE vec_words narrow_to_bfloat16_words(vec v)
{
    vec_words bits = (vec_words)vec_select(vec_is_nan(v), vec_splat(NAN), v);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
#endif

ALWAYS_INLINE vec vec_widen(vec_halves halves, wk_dtype dtype)
{
#ifdef REAL_IS_DOUBLE
    (void)halves, (void)dtype;
    __builtin_unreachable();
#else
    return dtype == WK_FLOAT16 ? (vec)WIDEN_FLOAT16(halves)
                               : (vec)((vec_words)EXTEND_HALVES(halves) << 16);
#endif
}

ALWAYS_INLINE vec_halves vec_narrow(vec v, wk_dtype dtype)
{
#ifdef REAL_IS_DOUBLE
    (void)v, (void)dtype;
    __builtin_unreachable();
#else
    if (dtype == WK_FLOAT16)
        return (vec_halves)NARROW_FLOAT16(v);
    return (vec_halves)NARROW_BFLOAT16(v);
#endif
}

/* Up to `count` halves, which is positive. The other lanes are 0, and their memory is not touched.
 */
ALWAYS_INLINE vec_halves load_halves(const uint16_t *from, int64_t count)
{
    vec_halves halves = {0};
    if (__builtin_expect(count >= VEC_WIDTH, 1)) {
        memcpy(&halves, from, sizeof halves);
        return halves;
    }
#if defined(VARIANT_AVX512)
    return (vec_halves)_mm256_maskz_loadu_epi16((__mmask16)((1U << count) - 1), from);
#elif defined(VARIANT_AVX2)
    vec_halves last = (vec_halves)((vec_halves){1, 2, 3, 4, 5, 6, 7, 8} == (uint16_t)count);
    halves = (vec_halves)_mm_maskload_epi32((const void *)from,
                                            _mm256_castsi256_si128(first_lanes(count / 2)));
    return halves | (last & from[count - 1]);
#else
    for (int lane = 0; lane < VEC_WIDTH - 1; lane++)
        halves[lane] = lane < count ? from[lane] : 0;
    return halves;
#endif
}

ALWAYS_INLINE void store_halves(uint16_t *to, vec_halves halves, int64_t count)
{
    if (__builtin_expect(count >= VEC_WIDTH, 1)) {
        memcpy(to, &halves, sizeof halves);
        return;
    }
#if defined(VARIANT_AVX512)
    _mm256_mask_storeu_epi16(to, (__mmask16)((1U << count) - 1), (__m256i)halves);
#elif defined(VARIANT_AVX2)
    _mm_maskstore_epi32((void *)to, _mm256_castsi256_si128(first_lanes(count / 2)),
                        (__m128i)halves);
    to[count - 1] = halves[count - 1];
#else
    for (int lane = 0; lane < VEC_WIDTH - 1; lane++) {
        if (lane < count)
            to[lane] = halves[lane];
    }
#endif
}

/* vec_load_up_to, vec_load_streaming and vec_store_up_to at element `index` of memory of `dtype`.
 */
ALWAYS_INLINE vec vec_load_as(wk_dtype dtype, const void *data, int64_t index, int64_t count)
{
    return holds_halves(dtype)
               ? vec_widen(load_halves((const uint16_t *)data + index, count), dtype)
               : vec_load_up_to((const real *)data + index, count);
}

ALWAYS_INLINE vec vec_stream_as(wk_dtype dtype, const void *data, int64_t index, int64_t count)
{
    if (!holds_halves(dtype))
        return vec_load_streaming((const real *)data + index, count);
    uintptr_t ahead = (uintptr_t)((const uint16_t *)data + index) + 4096;
    __builtin_prefetch((const void *)ahead); // NOLINT(performance-no-int-to-ptr)
    return vec_load_as(dtype, data, index, count);
}

ALWAYS_INLINE void vec_store_as(wk_dtype dtype, void *data, int64_t index, vec value, int64_t count)
{
    if (holds_halves(dtype))
        store_halves((uint16_t *)data + index, vec_narrow(value, dtype), count);
    else
        vec_store_up_to((real *)data + index, value, count);
}

/* `count` whole vectors that lie `gap` bytes apart, where `dtype` is a half type. It is tested
 * right here, so that the compiler makes no copy of the loop around for each type. */
ALWAYS_INLINE void vec_widen_several(vec *to, int count, const void *from, int64_t gap,
                                     wk_dtype dtype)
{
    __asm__ volatile("" : "+r"(dtype));
    if (dtype == WK_FLOAT16) {
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            to[i] = vec_load_as(WK_FLOAT16, (const char *)from + i * gap, 0, VEC_WIDTH);
    } else {
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            to[i] = vec_load_as(WK_BFLOAT16, (const char *)from + i * gap, 0, VEC_WIDTH);
    }
}

ALWAYS_INLINE real load_one_as(wk_dtype dtype, const void *data, int64_t index)
{
    return holds_halves(dtype) ? vec_widen((vec_halves){((const uint16_t *)data)[index]}, dtype)[0]
                               : ((const real *)data)[index];
}

ALWAYS_INLINE void store_one_as(wk_dtype dtype, void *data, int64_t index, real value)
{
    if (holds_halves(dtype))
        ((uint16_t *)data)[index] = vec_narrow(vec_splat(value), dtype)[0];
    else
        ((real *)data)[index] = value;
}

#endif
