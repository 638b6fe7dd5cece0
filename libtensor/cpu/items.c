#include "libtensor/cpu/items.h"

#include <string.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/tensor/half.h"

enum {
    LONG_ITEM = 64 /* floats, from which wider vectors are worth a call */
};

INLINED char *place_of(const item_transfer *items, item_places side, int64_t i)
{
    int64_t index = *(const int64_t *)(items->index + i * items->index_step);
    return side.data + i * side.step + index * side.index_stride;
}

/* The commonest case for single elements: they pair a row with places in a dense one. */
INLINED bool pairs_rows(const item_transfer *items, const item_places *row,
                        const item_places *table, int64_t size)
{
    return items->index_step == sizeof(int64_t) && row->index_stride == 0 && table->step == 0 &&
           table->index_stride == size;
}

INLINED void move_elements(item_transfer items, int64_t size)
{
    const int64_t *index = (const int64_t *)items.index;
    if (pairs_rows(&items, &items.to, &items.from, size)) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < items.count; i++)
            memcpy(items.to.data + i * items.to.step, items.from.data + index[i] * size,
                   (size_t)size);
        return;
    }
    for (int64_t i = 0; i < items.count; i++)
        memcpy(place_of(&items, items.to, i), place_of(&items, items.from, i), (size_t)size);
}

/* With a constant `piece`, an item of up to twice that size is one move for each of its ends. */
INLINED void move_ends(char *to, const char *from, int64_t bytes, int64_t piece)
{
    memcpy(to, from, (size_t)piece);
    if (piece < bytes)
        memcpy(to + bytes - piece, from + bytes - piece, (size_t)piece);
}

INLINED void move_in_pieces(item_transfer items, int64_t bytes, int64_t piece)
{
    if (items.to.index_stride == 0 && items.from.index_stride == 0) {
#pragma GCC unroll 2
        for (int64_t i = 0; i < items.count; i++)
            move_ends(items.to.data + i * items.to.step, items.from.data + i * items.from.step,
                      bytes, piece);
        return;
    }
    for (int64_t i = 0; i < items.count; i++)
        move_ends(place_of(&items, items.to, i), place_of(&items, items.from, i), bytes, piece);
}

void move_items(const item_transfer *items, int64_t bytes)
{
    if (bytes == 1)
        move_elements(*items, 1);
    else if (bytes == 2)
        move_elements(*items, 2);
    else if (bytes == 4)
        move_elements(*items, 4);
    else if (bytes == 8)
        move_elements(*items, 8);
    else if (bytes < 4)
        move_in_pieces(*items, bytes, 2);
    else if (bytes < 8)
        move_in_pieces(*items, bytes, 4);
    else if (bytes < 16)
        move_in_pieces(*items, bytes, 8);
    else if (bytes < 32)
        move_in_pieces(*items, bytes, 16);
    else if (bytes <= 64)
        move_in_pieces(*items, bytes, 32);
    else if (bytes <= 128)
        move_in_pieces(*items, bytes, 64);
    else
        move_in_pieces(*items, bytes, bytes);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a type and an operator take none
#define ADD_ITEMS(name, type, add)                                                               \
    static void name(const item_transfer *shared, int64_t length)                                \
    {                                                                                            \
        typedef type lanes __attribute__((vector_size(16), aligned(1), may_alias));              \
        const item_transfer items = *shared;                                                     \
        const int64_t bytes = length * (int64_t)sizeof(type), whole = bytes & -16;               \
        if (length == 1 && pairs_rows(&items, &items.from, &items.to, sizeof(type))) {           \
            const int64_t *index = (const int64_t *)items.index;                                 \
            for (int64_t i = 0; i < items.count; i++)                                            \
                ((type *)items.to.data)[index[i]] add *(type *)(items.from.data +                \
                                                                i * items.from.step);            \
            return;                                                                              \
        }                                                                                        \
        for (int64_t i = 0; length == 1 && i < items.count; i++)                                 \
            *(type *)place_of(&items, items.to, i) add *(type *)place_of(&items, items.from, i); \
        for (int64_t i = 0; length > 1 && i < items.count; i++) {                                \
            char *to = place_of(&items, items.to, i), *from = place_of(&items, items.from, i);   \
            for (int64_t j = 0; j < whole; j += sizeof(lanes))                                   \
                *(lanes *)(to + j) add *(lanes *)(from + j);                                     \
            for (int64_t j = whole; j < bytes; j += sizeof(type)) {                              \
                KEEP_SCALAR;                                                                     \
                *(type *)(to + j) add *(type *)(from + j);                                       \
            }                                                                                    \
        }                                                                                        \
    }

ADD_ITEMS(add_bools, uint8_t, |=)
ADD_ITEMS(add_8_bits, uint8_t, +=)
ADD_ITEMS(add_16_bits, uint16_t, +=)
ADD_ITEMS(add_32_bits, uint32_t, +=)
ADD_ITEMS(add_64_bits, uint64_t, +=)
ADD_ITEMS(add_floats, float, +=)
ADD_ITEMS(add_doubles, double, +=)
// NOLINTEND(bugprone-macro-parentheses)

static void add_in_vectors(item_transfer items, int64_t length, wk_dtype dtype)
{
    const dense_loops *loops = find_dense_loops();
    for (int64_t i = 0; i < items.count; i++)
        loops->add(place_of(&items, items.to, i), place_of(&items, items.from, i), length, dtype);
}

/* A few bfloat16 values cost less to convert than a call does. */
INLINED void add_few_bfloat16(item_transfer items, int64_t length)
{
    for (int64_t i = 0; i < items.count; i++) {
        uint16_t *to = (uint16_t *)place_of(&items, items.to, i);
        const uint16_t *from = (uint16_t *)place_of(&items, items.from, i);
        for (int64_t j = 0; j < length; j++)
            to[j] = bfloat16_from_float(float_from_bfloat16(to[j]) + float_from_bfloat16(from[j]));
    }
}

void add_items(const item_transfer *items, int64_t length, wk_dtype dtype)
{
    static void (*const adders[DTYPE_COUNT])(const item_transfer *, int64_t) = {
        [WK_BOOL] = add_bools,     [WK_UINT8] = add_8_bits,   [WK_INT8] = add_8_bits,
        [WK_UINT16] = add_16_bits, [WK_INT16] = add_16_bits,  [WK_UINT32] = add_32_bits,
        [WK_INT32] = add_32_bits,  [WK_UINT64] = add_64_bits, [WK_INT64] = add_64_bits,
        [WK_FLOAT32] = add_floats, [WK_FLOAT64] = add_doubles};
    if (dtype == WK_BFLOAT16 && length == 1)
        add_few_bfloat16(*items, 1);
    else if (dtype == WK_BFLOAT16 && length < 4)
        add_few_bfloat16(*items, length);
    else if (is_half(dtype) || (dtype == WK_FLOAT32 && length >= LONG_ITEM))
        add_in_vectors(*items, length, dtype);
    else
        adders[dtype](items, length);
}
