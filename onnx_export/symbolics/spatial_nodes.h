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
    bool ragged;  /* some slots are unused, and hold the input's size */
} tap_table;

typedef enum table_use {
    TABLE_FOR_SUM,
    TABLE_FOR_TRANSPOSED_SUM,
    TABLE_FOR_MAXIMUM /* unused slots repeat the first */
} table_use;

/* A table of constants, whose weights have `dtype`. It refuses an axis that is dynamic. */
tap_table fixed_tap_table(export_call *call, const window_source *source, table_use use,
                          wk_dtype dtype);

/* The weighted sums that a table lists. `x` has the rank of the call's first input. */
term sum_taps(term x, int axis, tap_table table);

/* The result, or the positions of the maxima if nothing needs their values. */
const onnx_value *needed_result(const export_call *call);

/* Whether an axis of the call's input or result changes with the dynamic axes. */
bool is_dynamic_axis(const export_call *call, int axis);

/* Refuses the export if one of these axes, whose sizes come from a rounded product, is dynamic. */
void refuse_rounded_sizes(export_call *call, unsigned axes);

/* The attribute that gives a window these `pads`, to which it may point, or follows their rule. */
onnx_attribute padding_attribute(const export_call *call, const wk_dims *pads, padding_rule rule);

/* ONNX's list of pads. It has no negative ones, so those become 0. */
wk_dims joined_pads(wk_dims padding, wk_dims padding_end);

/* Pads the spatial axes with a constant. */
term pad_axes(term x, wk_dims before, wk_dims after, double value);

#endif
