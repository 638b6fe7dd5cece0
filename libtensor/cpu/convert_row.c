#include "libtensor/cpu/convert_row.h"

#include <string.h>

#include "libtensor/cpu/loops.h"
#include "libtensor/tensor/dims.h"

enum {
    BUFFER_LENGTH = 256
};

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

/* The common conversions to and from float32 need no buffer. It is false for the others. */
static bool convert_dense(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype,
                          int64_t count)
{
    if (to_dtype == WK_FLOAT32 && is_half(from_dtype)) {
        find_half_conversions()->widen(to, from, count, from_dtype);
        return true;
    }
    if (from_dtype == WK_FLOAT32 && is_half(to_dtype)) {
        find_half_conversions()->narrow(to, from, count, to_dtype);
        return true;
    }
#define CONVERT(from_code, from_type, to_code, to_type, expression) \
    if (from_dtype == (from_code) && to_dtype == (to_code)) {       \
        for (int64_t i = 0; i < count; i++) {                       \
            from_type x = ((const from_type *)from)[i];             \
            ((to_type *)to)[i] = (to_type)(expression);             \
        }                                                           \
        return true;                                                \
    }
    CONVERT(WK_BOOL, uint8_t, WK_FLOAT32, float, (x + 255) >> 8)
    CONVERT(WK_UINT8, uint8_t, WK_FLOAT32, float, x)
    CONVERT(WK_INT8, int8_t, WK_FLOAT32, float, x)
    CONVERT(WK_INT32, int32_t, WK_FLOAT32, float, x)
    CONVERT(WK_FLOAT64, double, WK_FLOAT32, float, x)
    CONVERT(WK_FLOAT32, float, WK_FLOAT64, double, x)
#undef CONVERT
    return false;
}

static strided_row dense_row(void *data, wk_dtype dtype)
{
    return (strided_row){data, dtypes[dtype].size, dtype};
}

/* Halves reach the dense conversions by way of float32, and of a buffer if they have gaps. Any
 * value that is to become a half is rounded to float32 first in any case. */
static void convert_through_float32(strided_row to, strided_row from, int64_t count)
{
    float wide[BUFFER_LENGTH];
    uint16_t halves[BUFFER_LENGTH];
    if (is_half(from.dtype) && from.stride != sizeof *halves) {
        move_row(dense_row(halves, from.dtype), from, count);
        from = dense_row(halves, from.dtype);
    }
    convert_row(dense_row(wide, WK_FLOAT32), from, count);
    bool scatters = is_half(to.dtype) && to.stride != sizeof *halves;
    convert_row(scatters ? dense_row(halves, to.dtype) : to, dense_row(wide, WK_FLOAT32), count);
    if (scatters)
        move_row(to, dense_row(halves, to.dtype), count);
}

/* Integers go through int64_t, since a double cannot hold them all. */
static void convert_through_buffer(strided_row to, strided_row from, int64_t count)
{
    if (count > 1 && (is_half(from.dtype) || is_half(to.dtype))) {
        convert_through_float32(to, from, count);
    } else if (is_floating(from.dtype) || (from.dtype == WK_UINT64 && is_floating(to.dtype))) {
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
