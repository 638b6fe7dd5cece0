/* Moving and adding many short runs of adjacent elements, whose places an index may give. */
#ifndef LIBTENSOR_CPU_ITEMS_H
#define LIBTENSOR_CPU_ITEMS_H

#include "libtensor/tensor/dtype.h"

/* Item i lies at data + i * step + index i * index_stride, in bytes. */
typedef struct item_places {
    char *data;
    int64_t step, index_stride;
} item_places;

/* The two sides do not overlap. Items are taken in their order. */
typedef struct item_transfer {
    item_places to, from;
    const char *index; /* of int64_t */
    int64_t index_step;
    int64_t count;
} item_transfer;

void move_items(const item_transfer *items, int64_t bytes);

/* Each item has `length` elements. The sum of bools is their "or". */
void add_items(const item_transfer *items, int64_t length, wk_dtype dtype);

#endif
