/* Loops that code for every dtype borrows from the instruction set in use. */
#include "libtensor/cpu/dense_loops.h"

#include "libtensor/cpu/loops.h"
#include "libtensor/cpu/philox.h"
#include "libtensor/cpu/simd/vec_transpose.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/tensor/half.h"

#ifndef REAL_IS_DOUBLE

static void add(void *sums, const void *terms, int64_t count, wk_dtype dtype)
{
    for (int64_t i = 0; dtype == REAL_DTYPE && i < count; i += VEC_WIDTH) {
        vec sum = vec_load_up_to((real *)sums + i, count - i) +
                  vec_load_up_to((const real *)terms + i, count - i);
        vec_store_up_to((real *)sums + i, sum, count - i);
    }
    for (int64_t i = 0; dtype != REAL_DTYPE && i < count; i += VEC_WIDTH) {
        vec sum = vec_widen(load_halves((uint16_t *)sums + i, count - i), dtype) +
                  vec_widen(load_halves((const uint16_t *)terms + i, count - i), dtype);
        store_halves((uint16_t *)sums + i, vec_narrow(sum, dtype), count - i);
    }
}

enum {
    TRUNCATED_AT_ONCE = VEC_BYTES /* which fills a vector with bytes */
};

ALWAYS_INLINE bool fit_int32(const float *values)
{
    uint32_t largest = 0;
    for (int i = 0; i < TRUNCATED_AT_ONCE; i++) {
        uint32_t size = (float_bits){values[i]}.bits & INT32_MAX;
        largest = size > largest ? size : largest;
    }
    return largest < (float_bits){0x1p31F}.bits;
}

#define PAIR(from, to) ((from)*DTYPE_COUNT + (to))
#define CONVERT(from_code, from_type, to_code, to_type, expression)                               \
    case PAIR(from_code, to_code):                                                                \
        count &= -(int64_t)(VEC_BYTES / (sizeof(from_type) < sizeof(to_type) ? sizeof(from_type)  \
                                                                             : sizeof(to_type))); \
        INDEPENDENT_ITERATIONS                                                                    \
        for (int64_t i = 0; i < count; i++) {                                                     \
            from_type x = ((const from_type *)from)[i];                                           \
            ((to_type *)to)[i] = (to_type)(expression);                                           \
        }                                                                                         \
        return count;

/* Few CPUs turn vectors of floats into int64, so this stops at values that need that. */
#define TRUNCATE(to_code, to_type)                                       \
    case PAIR(WK_FLOAT32, to_code):                                      \
        for (int64_t done = 0;; done += TRUNCATED_AT_ONCE) {             \
            const float *values = (const float *)from + done;            \
            if (count - done < TRUNCATED_AT_ONCE || !fit_int32(values))  \
                return done;                                             \
            INDEPENDENT_ITERATIONS                                       \
            for (int i = 0; i < TRUNCATED_AT_ONCE; i++)                  \
                ((to_type *)to)[done + i] = (to_type)(int32_t)values[i]; \
        }

static int64_t convert(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype,
                       int64_t count)
{
    switch (PAIR(from_dtype, to_dtype)) {
        CONVERT(WK_BOOL, uint8_t, WK_FLOAT32, float, (x + 255) >> 8)
        CONVERT(WK_UINT8, uint8_t, WK_FLOAT32, float, x)
        CONVERT(WK_INT8, int8_t, WK_FLOAT32, float, x)
        CONVERT(WK_INT16, int16_t, WK_FLOAT32, float, x)
        CONVERT(WK_INT32, int32_t, WK_FLOAT32, float, x)
        CONVERT(WK_INT64, int64_t, WK_FLOAT32, float, x)
        CONVERT(WK_FLOAT64, double, WK_FLOAT32, float, x)
        CONVERT(WK_FLOAT32, float, WK_BOOL, uint8_t, x != 0)
        TRUNCATE(WK_UINT8, uint8_t)
        TRUNCATE(WK_INT16, int16_t)
        TRUNCATE(WK_INT32, int32_t)
        TRUNCATE(WK_INT64, int64_t)
        CONVERT(WK_FLOAT32, float, WK_FLOAT64, double, x)
        CONVERT(WK_BOOL, uint8_t, WK_INT64, int64_t, (x + 255) >> 8)
        CONVERT(WK_UINT8, uint8_t, WK_INT64, int64_t, x)
        CONVERT(WK_INT8, int8_t, WK_INT64, int64_t, x)
        CONVERT(WK_INT16, int16_t, WK_INT64, int64_t, x)
        CONVERT(WK_INT32, int32_t, WK_INT64, int64_t, x)
        CONVERT(WK_UINT8, uint8_t, WK_BOOL, int8_t, x != 0)
        CONVERT(WK_INT32, int32_t, WK_BOOL, uint8_t, x != 0)
        CONVERT(WK_INT64, int64_t, WK_BOOL, uint8_t, x != 0)
        CONVERT(WK_INT64, int64_t, WK_UINT8, uint8_t, x)
        CONVERT(WK_INT64, int64_t, WK_INT32, int32_t, x)
    default:
        return 0;
    }
}

typedef uint64_t vec_longs __attribute__((vector_size(VEC_BYTES), aligned(1), may_alias));

static void fill(char *to, int64_t to_stride, const uint64_t *patterns, int64_t count,
                 int64_t bytes)
{
    for (int64_t i = 0; i < count; i++, to += to_stride) {
        vec_longs lanes = (vec_longs){0} + patterns[i];
        for (int64_t done = 0; done < bytes - VEC_BYTES; done += VEC_BYTES)
            *(vec_longs *)(to + done) = lanes;
        *(vec_longs *)(to + bytes - VEC_BYTES) = lanes;
    }
}

#define REVERSE(type)                                   \
    case sizeof(type):                                  \
        count &= -(int64_t)(VEC_BYTES / sizeof(type));  \
        INDEPENDENT_ITERATIONS                          \
        for (int64_t i = 0; i < count; i++)             \
            ((type *)to)[i] = ((const type *)from)[-i]; \
        return count;

static int64_t reverse(void *to, const void *from, int64_t count, int64_t size)
{
    switch (size) {
        REVERSE(uint16_t)
        REVERSE(uint32_t)
        REVERSE(uint64_t)
    default:
        count &= -8;
        for (int64_t i = 0; i < count; i += 8) {
            uint64_t bytes;
            memcpy(&bytes, (const char *)from - i - 7, sizeof bytes);
            bytes = __builtin_bswap64(bytes);
            memcpy((char *)to + i, &bytes, sizeof bytes);
        }
        return count;
    }
}

/* A difference has its sign bit set if a value is beyond that end. */
static int64_t count_within(const int64_t *values, int64_t count, int64_t lowest, int64_t highest)
{
    uint64_t signs = 0;
    count &= -(int64_t)(VEC_BYTES / sizeof *values);
    for (int64_t i = 0; i < count; i++)
        signs |=
            ((uint64_t)values[i] - (uint64_t)lowest) | ((uint64_t)highest - (uint64_t)values[i]);
    return signs >> 63 ? 0 : count;
}

/* The last square of a row or column overlaps the one before it. */
static bool transpose(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                      int64_t width, int64_t height)
{
    if (VEC_BYTES == 16 || width < VEC_WIDTH || height < VEC_WIDTH)
        return false;
    for (int64_t i = 0; i < height; i += VEC_WIDTH) {
        for (int64_t j = 0; j < width; j += VEC_WIDTH) {
            int64_t row = min_int64(i, height - VEC_WIDTH),
                    column = min_int64(j, width - VEC_WIDTH);
            const char *source = from + column * from_stride;
            char *target = to + row * to_stride;
            vec square[VEC_WIDTH];
#pragma GCC unroll 16
            for (int k = 0; k < VEC_WIDTH; k++)
                memcpy(&square[k], source + k * from_stride + row * sizeof(real), sizeof(vec));
            vec_transpose(square);
#pragma GCC unroll 16
            for (int k = 0; k < VEC_WIDTH; k++)
                memcpy(target + k * to_stride + column * sizeof(real), &square[k], sizeof(vec));
        }
    }
    return true;
}

/* Memory bounds the loops on integers, so a CPU with AVX-512 takes those of AVX2. */
#ifdef VARIANT_AVX512
#define FOR_INTEGERS(name) name##_avx2
#else
#define FOR_INTEGERS(name) PER_VARIANT(name)
#endif
integer_blocks FOR_INTEGERS(compute_integers);
integer_fold FOR_INTEGERS(fold_integers);

const dense_loops PER_VARIANT(dense_loops) = {widen_row,
                                              narrow_row,
                                              add,
                                              convert,
                                              reverse,
                                              count_within,
                                              fill,
                                              transpose,
                                              philox_block,
                                              FOR_INTEGERS(compute_integers),
                                              FOR_INTEGERS(fold_integers)};

#endif
