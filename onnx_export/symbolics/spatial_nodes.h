/* Pooling and resizing as a Gather along each axis, for what ONNX's own operators cannot say. */
#ifndef ONNX_EXPORT_SYMBOLICS_SPATIAL_NODES_H
#define ONNX_EXPORT_SYMBOLICS_SPATIAL_NODES_H

#include "libtensor/ops/spatial.h"
#include "onnx_export/positions.h"

/* The windows of an op along an axis of `size` elements. */
typedef struct window_source {
    int axis;
    int64_t size, window_count, step;

    /* Stores the weights of the window's elements, unless they are all 1. */
    axis_window (*window_at)(const export_call *call, const struct window_source *source,
                             int64_t place, double *weights);
} window_source;

/* Row i lists the elements that result i is made from. */
typedef struct tap_table {
    term indices; /* [results, taps] */
    term weights; /* the same, with a 1 for each later axis */
    bool ragged;  /* some slots are unused, and hold the size of the axis */
    extent width; /* the number of taps */
} tap_table;

typedef enum table_use {
    TABLE_FOR_SUM,
    TABLE_FOR_TRANSPOSED_SUM,
    TABLE_FOR_MAXIMUM /* unused slots repeat the first */
} table_use;

/* A table of constants, whose weights have `dtype`. It is for an axis that is fixed. */
tap_table fixed_tap_table(export_call *call, const window_source *source, table_use use,
                          wk_dtype dtype);

/* The weighted sums that a table lists. `x` has the rank of the call's first input. */
term sum_taps(term x, int axis, tap_table table);

/* The transpose of that, which makes `sizes` of the spatial sizes of the call's input. `x` has
 * those already along the earlier axes. */
term spread_taps(term x, int axis, tap_table table, extents sizes);

/* A term [results, taps] with a 1 for each later axis. */
term as_tap_weights(term weights, int axis);

/* The size of the call's first input along an axis. */
extent input_size(const export_call *call, int axis);

/* A size as a number of `dtype`. */
term term_real_extent(export_call *call, extent size, wk_dtype dtype);

typedef struct spatial_padding {
    extents before, after;
} spatial_padding;

static inline bool is_fixed_padding(const spatial_padding *padding)
{
    return are_fixed(padding->before) && are_fixed(padding->after);
}

/* Sets an axis's padding as `rule` does for windows that are `reach` long, unless it is as given.
 */
void follow_padding_rule(spatial_padding *padding, padding_rule rule, int axis, extent size,
                         extent reach, int64_t stride);

/* The attribute `auto_pad` for a rule, or else `pads`, to which it points. */
onnx_attribute padding_attribute(const wk_dims *pads, padding_rule rule);

/* ONNX's list of pads. It has no negative ones, so those become 0. */
wk_dims joined_pads(wk_dims padding, wk_dims padding_end);

/* Pads the spatial axes with a constant. */
term pad_axes(term x, extents before, extents after, double value);

#endif
