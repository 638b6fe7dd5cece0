/* Separable maps between channels-last tensors. Each element of the result is made from a box of
 * the source, which is one span along each axis. Pooling, resizing and their gradients differ only
 * in those spans. */
#ifndef LIBTENSOR_CPU_VECTOR_SPANS_H
#define LIBTENSOR_CPU_VECTOR_SPANS_H

#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/spatial.h"

/* The source's items first, first + step, ..., whose weights lie `step` apart too. */
typedef struct span {
    int64_t first, count;
    const real *weights;
    real divisor;
} span;

typedef struct span_axis {
    int64_t from_size, to_size, step;
    span *spans; /* one for each item of the result */
} span_axis;

/* With fewer than three axes, the first ones have size 1. */
typedef struct span_map {
    span_axis axes[MAX_SPATIAL_AXES];
    int64_t batch, channels;
    wk_dtype dtype; /* of these two */
    const void *from;
    void *to;
    int32_t *positions; /* of maxima */
    void *input_copy;
} span_map;

/* A span on each axis, of one sample. */
typedef struct span_box {
    const span *depth, *height, *width;
    int64_t sample_start;                        /* in elements of the source */
    int64_t corner;                              /* the first position within that sample */
    int64_t depth_step, height_step, width_step; /* in positions */
    int64_t place;                               /* the result's position within its sample */
    int64_t to;                                  /* where its first channel lies in the result */
} span_box;

#define take_span_map PER_VARIANT(take_span_map)
#define for_each_box_row PER_VARIANT(for_each_box_row)
#define run_weighted_sums PER_VARIANT(run_weighted_sums)

/* Lays out a map from the first input to the first output. The caller fills the spans of the axes
 * that those have, which span_axis_at finds. */
span_map take_span_map(const op_call *call, workspace *space);

static inline span_axis *span_axis_at(span_map *map, const op_call *call, int axis)
{
    return &map->axes[MAX_SPATIAL_AXES - (call->inputs[0]->rank - 2) + axis];
}

/* Computes one row of the result. `box` is for a row of the source, and box_at narrows it. */
typedef void box_row_task(const span_map *map, const span_box *box);

/* Reads the input, and runs `task` for every row of the result, on several threads. */
void for_each_box_row(span_map *map, const op_call *call, box_row_task *task);

ALWAYS_INLINE span_box box_at(const span_map *map, const span_box *row, int64_t column)
{
    span_box box = *row;
    box.width += column;
    box.corner += box.width->first;
    box.place += column;
    box.to += column * map->channels;
    return box;
}

/* Defines a box_row_task from an inline function(map, box, channel, vectors, lanes) that computes
 * `vectors` vectors of one result's channels, each of up to `lanes` lanes. The copy of the map
 * stays in registers across its stores. */
#define BOX_ROW(name, function, vectors)                                   \
    static void name(const span_map *shared, const span_box *row)          \
    {                                                                      \
        const span_map map = *shared;                                      \
        const int64_t block = (vectors)*VEC_WIDTH;                         \
        for (int64_t column = 0; column < map.axes[2].to_size; column++) { \
            span_box box = box_at(&map, row, column);                      \
            int64_t channel = 0;                                           \
            for (; channel + block <= map.channels; channel += block)      \
                function(&map, &box, channel, vectors, VEC_WIDTH);         \
            for (; channel < map.channels; channel += VEC_WIDTH)           \
                function(&map, &box, channel, 1, map.channels - channel);  \
        }                                                                  \
    }

/* Each result is the weighted sum of its box, over the product of the divisors. */
void run_weighted_sums(span_map *map, const op_call *call);

#endif
