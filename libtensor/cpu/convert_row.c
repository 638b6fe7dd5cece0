#include "libtensor/cpu/convert_row.h"

#include <string.h>

#include "libtensor/tensor/dims.h"
#include "libtensor/tensor/half.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum {
    BUFFER_LENGTH = 256
};

#define INLINED static inline __attribute__((always_inline))

INLINED void move_each(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                       int64_t count, int64_t size)
{
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memmove(to + i * to_stride, from + i * from_stride, (size_t)size);
}

INLINED void fill_line(char *to, const char *from, int64_t count, int64_t size)
{
    int64_t item = 0;
    memcpy(&item, from, (size_t)size);
    if (item == 0 || size == 1) {
        memset(to, *from, (size_t)(count * size));
        return;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * size, &item, (size_t)size);
}

/* Inlined with a constant `size`, so that each element is one move. */
INLINED void move_sized(strided_lines to, strided_lines from, int64_t length, int64_t count,
                        int64_t size)
{
    for (int64_t line = 0; line < count; line++) {
        char *target = to.data + line * to.across;
        const char *source = from.data + line * from.across;
        if (to.along == size && from.along == size)
            memmove(target, source, (size_t)(length * size));
        else if (to.along == size && from.along == 0)
            fill_line(target, source, length, size);
        else if (size == 4 && to.along == size && from.along == -size)
            move_each(target, size, source, -size, length, size);
        else
            move_each(target, to.along, source, from.along, length, size);
    }
}

INLINED void move_any(strided_lines to, strided_lines from, int64_t length, int64_t count,
                      int64_t size)
{
    if (size == 4)
        move_sized(to, from, length, count, 4);
    else if (size == 8)
        move_sized(to, from, length, count, 8);
    else if (size == 2)
        move_sized(to, from, length, count, 2);
    else
        move_sized(to, from, length, count, 1);
}

void move_lines(strided_lines to, strided_lines from, int64_t length, int64_t count, int64_t size)
{
    move_any(to, from, length, count, size);
}

static void move_row(strided_row to, strided_row from, int64_t count)
{
    move_any((strided_lines){to.data, to.stride, 0}, (strided_lines){from.data, from.stride, 0},
             count, count > 0, dtypes[to.dtype].size);
}

#ifdef __x86_64__
/* Converts whole vectors to or from float16, and returns how many elements that made. */
__attribute__((target("avx,f16c"))) static int64_t convert_with_f16c(void *to, const void *from,
                                                                     int64_t count, bool widens)
{
    int64_t vectors = count / 8;
    for (int64_t i = 0; widens && i < vectors; i++)
        _mm256_storeu_ps((float *)to + 8 * i,
                         _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)from + i)));
    for (int64_t i = 0; !widens && i < vectors; i++)
        _mm_storeu_si128((__m128i *)to + i,
                         _mm256_cvtps_ph(_mm256_loadu_ps((const float *)from + 8 * i),
                                         _MM_FROUND_TO_NEAREST_INT));
    return 8 * vectors;
}
#endif

/* The common conversions to and from float32 need no buffer. It is false for the others. */
static bool convert_dense(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype,
                          int64_t count)
{
    int64_t first = 0;
#ifdef __x86_64__
    /* Every CPU with AVX2 has F16C, which clang cannot ask about. */
    bool widens = from_dtype == WK_FLOAT16 && to_dtype == WK_FLOAT32;
    if ((widens || (from_dtype == WK_FLOAT32 && to_dtype == WK_FLOAT16)) &&
        __builtin_cpu_supports("avx2"))
        first = convert_with_f16c(to, from, count, widens);
#endif
#define CONVERT(from_code, from_type, to_code, to_type, expression) \
    if (from_dtype == (from_code) && to_dtype == (to_code)) {       \
        for (int64_t i = first; i < count; i++) {                   \
            from_type x = ((const from_type *)from)[i];             \
            ((to_type *)to)[i] = (to_type)(expression);             \
        }                                                           \
        return true;                                                \
    }
    CONVERT(WK_BOOL, uint8_t, WK_FLOAT32, float, (x + 255) >> 8)
    CONVERT(WK_UINT8, uint8_t, WK_FLOAT32, float, x)
    CONVERT(WK_INT8, int8_t, WK_FLOAT32, float, x)
    CONVERT(WK_INT32, int32_t, WK_FLOAT32, float, x)
    CONVERT(WK_FLOAT16, uint16_t, WK_FLOAT32, float, float_from_float16(x))
    CONVERT(WK_BFLOAT16, uint16_t, WK_FLOAT32, float, float_from_bfloat16(x))
    CONVERT(WK_FLOAT32, float, WK_FLOAT16, uint16_t, float16_from_float(x))
    CONVERT(WK_FLOAT32, float, WK_BFLOAT16, uint16_t, bfloat16_from_float(x))
#undef CONVERT
    return false;
}

/* Integers go through int64_t, since a double cannot hold them all. */
static void convert_through_buffer(strided_row to, strided_row from, int64_t count)
{
    if (is_floating(from.dtype) || (from.dtype == WK_UINT64 && is_floating(to.dtype))) {
        double buffer[BUFFER_LENGTH];
        dtypes[from.dtype].load_reals(buffer, from.data, from.stride, count);
        dtypes[to.dtype].store_reals(to.data, to.stride, buffer, count);
    } else {
        int64_t buffer[BUFFER_LENGTH];
        dtypes[from.dtype].load_integers(buffer, from.data, from.stride, count);
        dtypes[to.dtype].store_integers(to.data, to.stride, buffer, count);
    }
}

static strided_row row_from(strided_row row, int64_t first)
{
    row.data += first * row.stride;
    return row;
}

void convert_row(strided_row to, strided_row from, int64_t count)
{
    if (to.dtype == from.dtype) {
        move_row(to, from, count);
        return;
    }
    if (to.stride == dtypes[to.dtype].size && from.stride == dtypes[from.dtype].size &&
        convert_dense(to.data, to.dtype, from.data, from.dtype, count))
        return;
    if (from.stride == 0 && count > 1) {
        int64_t element;
        convert_through_buffer((strided_row){(char *)&element, 0, to.dtype}, from, 1);
        move_row(to, (strided_row){(char *)&element, 0, to.dtype}, count);
        return;
    }
    for (int64_t i = 0; i < count; i += BUFFER_LENGTH)
        convert_through_buffer(row_from(to, i), row_from(from, i),
                               min_int64(BUFFER_LENGTH, count - i));
}
