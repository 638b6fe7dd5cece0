#include "libtensor/cpu/convert_row.h"

#include <string.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/items.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/tensor/dims.h"

enum {
    BUFFER_LENGTH = 256
};

/* Inlined with a constant `size`, so that each element is one move. */
INLINED void move_each(strided_lines to, strided_lines from, int64_t length, int64_t count,
                       int64_t size)
{
    for (int64_t line = 0; line < count; line++) {
        char *target = to.data + line * to.across;
        const char *source = from.data + line * from.across;
#pragma GCC unroll 4
        for (int64_t i = 0; i < length; i++) {
            KEEP_SCALAR;
            memcpy(target + i * to.along, source + i * from.along, (size_t)size);
        }
    }
}

static void move_scattered(const strided_lines *to, const strided_lines *from, int64_t length,
                           int64_t count, int64_t size)
{
    if (size == 4)
        move_each(*to, *from, length, count, 4);
    else if (size == 8)
        move_each(*to, *from, length, count, 8);
    else if (size == 2)
        move_each(*to, *from, length, count, 2);
    else
        move_each(*to, *from, length, count, 1);
}

/* Eight bytes that repeat an element. */
INLINED uint64_t pattern_of(const char *element, int64_t size)
{
    if (size == 4) {
        uint32_t word;
        memcpy(&word, element, sizeof word);
        return word * (UINT64_MAX / UINT32_MAX);
    }
    if (size == 8) {
        uint64_t whole;
        memcpy(&whole, element, sizeof whole);
        return whole;
    }
    return size == 2 ? *(const uint16_t *)element * (UINT64_MAX / UINT16_MAX)
                     : *(const uint8_t *)element * (UINT64_MAX / UINT8_MAX);
}

/* For dense lines of at least WIDEST_VECTOR bytes. */
static void fill_lines(const strided_lines *to, const strided_lines *from, int64_t bytes,
                       int64_t count)
{
    uint64_t patterns[BUFFER_LENGTH];
    for (int64_t first = 0; first < count; first += BUFFER_LENGTH) {
        int64_t lines = min_int64(BUFFER_LENGTH, count - first);
        for (int64_t i = 0; i < lines; i++) {
            KEEP_SCALAR;
            patterns[i] = pattern_of(from->data + (first + i) * from->across, to->along);
        }
        if (count == 1 && patterns[0] == 0)
            memset(to->data, 0, (size_t)bytes);
        else
            find_dense_loops()->fill(to->data + first * to->across, to->across, patterns, lines,
                                     bytes);
    }
}

void repeat_elements(char *to, const char *from, int64_t stride, int64_t length, int64_t count,
                     int64_t size)
{
    typedef uint64_t two_patterns __attribute__((vector_size(REPEAT_SPARE), aligned(1), may_alias));
    int64_t bytes = length * size;
    if (bytes >= WIDEST_VECTOR && count == 1) {
        find_dense_loops()->fill(to, 0, &(uint64_t){pattern_of(from, size)}, 1, bytes);
        return;
    }
    if (bytes >= WIDEST_VECTOR) {
        fill_lines(&(strided_lines){to, size, bytes}, &(strided_lines){(char *)from, 0, stride},
                   bytes, count);
        return;
    }
    for (int64_t i = 0; i < count; i++, to += bytes) {
        two_patterns lanes = (two_patterns){0} + pattern_of(from + i * stride, size);
        *(two_patterns *)to = lanes;
        for (int64_t done = REPEAT_SPARE; done < bytes; done += REPEAT_SPARE) {
            KEEP_SCALAR;
            *(two_patterns *)(to + done) = lanes;
        }
    }
}

static void reverse_lines(strided_lines to, strided_lines from, int64_t length, int64_t count)
{
    int64_t done = 0, size = to.along;
    for (int64_t line = 0; line < count; line++)
        done = find_dense_loops()->reverse(to.data + line * to.across,
                                           from.data + line * from.across, length, size);
    if (done == length)
        return;
    to.data += done * size;
    from.data -= done * size;
    move_scattered(&to, &from, length - done, count, size);
}

void move_lines(const strided_lines *to, const strided_lines *from, int64_t length, int64_t count,
                int64_t size)
{
    static const int64_t no_index = 0;
    int64_t bytes = length * size;
    if (to->data == from->data && to->along == from->along &&
        (count == 1 || to->across == from->across))
        return;
    bool is_long = to->along == size && bytes >= WIDEST_VECTOR;
    if (to->along == size && from->along == size && length > 0)
        move_items(&(item_transfer){{to->data, to->across, 0},
                                    {from->data, from->across, 0},
                                    (const char *)&no_index,
                                    0,
                                    count},
                   bytes);
    else if (is_long && from->along == 0)
        fill_lines(to, from, bytes, count);
    else if (is_long && from->along == -size)
        reverse_lines(*to, *from, length, count);
    else
        move_scattered(to, from, length, count, size);
}

INLINED void move_row(strided_row to, strided_row from, int64_t count)
{
    move_lines(&(strided_lines){to.data, to.stride, 0}, &(strided_lines){from.data, from.stride, 0},
               count, 1, dtypes[to.dtype].size);
}

/* The common conversions need no buffer. It returns how many elements it has converted. */
static int64_t convert_dense(void *to, wk_dtype to_dtype, const void *from, wk_dtype from_dtype,
                             int64_t count)
{
    if (to_dtype == WK_FLOAT32 && is_half(from_dtype))
        find_dense_loops()->widen(to, from, count, from_dtype);
    else if (from_dtype == WK_FLOAT32 && is_half(to_dtype))
        find_dense_loops()->narrow(to, from, count, to_dtype);
    else
        return find_dense_loops()->convert(to, to_dtype, from, from_dtype, count);
    return count;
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
    bool dense = to.stride == dtypes[to.dtype].size && from.stride == dtypes[from.dtype].size;
    int64_t done = dense ? convert_dense(to.data, to.dtype, from.data, from.dtype, count) : 0;
    if (from.stride == 0 && count > 1) {
        int64_t element;
        convert_through_buffer((strided_row){(char *)&element, 0, to.dtype}, from, 1);
        move_row(to, (strided_row){(char *)&element, 0, to.dtype}, count);
        return;
    }
    for (int64_t i = done; i < count; i += BUFFER_LENGTH)
        convert_through_buffer(row_from(to, i), row_from(from, i),
                               min_int64(BUFFER_LENGTH, count - i));
}
