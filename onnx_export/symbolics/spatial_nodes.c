#include "onnx_export/symbolics/spatial_nodes.h"

#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "onnx_export/symbolics/pad_nodes.h"

const onnx_value *needed_result(const export_call *call)
{
    return call->expected[0] ? call->expected[0] : call->expected[1];
}

bool is_dynamic_axis(const export_call *call, int axis)
{
    return onnx_is_dynamic(call->inputs[0], 2 + axis) ||
           onnx_is_dynamic(needed_result(call), 2 + axis);
}

void refuse_rounded_sizes(export_call *call, unsigned axes)
{
    for (int axis = 0; axis < MAX_SPATIAL_AXES; axis++) {
        if (axes >> axis & 1 && is_dynamic_axis(call, axis))
            refuse(
                call,
                "the scale factor of the dynamic dimension %d is not exact in binary; give a size",
                2 + axis);
    }
}

onnx_attribute padding_attribute(const export_call *call, const wk_dims *pads, padding_rule rule)
{
    if (rule == PADDING_AS_GIVEN || !(call->inputs[0]->dynamic_dims >> 2))
        return (onnx_attribute)INT_ARRAY_ATTR("pads", pads->items, pads->count);
    return (onnx_attribute)STRING_ATTR("auto_pad",
                                       rule == PADDING_SAME_UPPER ? "SAME_UPPER" : "SAME_LOWER");
}

wk_dims joined_pads(wk_dims padding, wk_dims padding_end)
{
    for (int i = 0; i < padding_end.count; i++)
        padding = dims_with(padding, padding.count, max_int64(padding_end.items[i], 0));
    return padding;
}

term pad_axes(term x, wk_dims before, wk_dims after, double value)
{
    wk_dims none = {.count = before.count};
    if (dims_equal(before, none) && dims_equal(after, none))
        return x;
    pad_attrs amounts = {WK_PAD_CONSTANT, value,
                         fixed_extents(dims_with(dims_with(before, 0, 0), 0, 0)),
                         .after = fixed_extents(dims_with(dims_with(after, 0, 0), 0, 0))};
    return term_pad(x, &amounts);
}

typedef struct table_rows {
    int64_t *lengths, *indices; /* `indices` is NULL while the lengths are being found */
    double *weights, *found;
    int64_t width;
} table_rows;

static void walk_windows(const export_call *call, const window_source *source, bool transposed,
                         table_rows *rows)
{
    for (int64_t place = 0; place < source->window_count; place++) {
        axis_window window = source->window_at(call, source, place, rows->found);
        for (int64_t k = 0; k < window.count; k++) {
            int64_t element = window.first + k * source->step, row = transposed ? element : place;
            int64_t slot = rows->lengths[row]++;
            rows->width = max_int64(rows->width, slot + 1);
            if (!rows->indices)
                continue;
            rows->indices[row * rows->width + slot] = transposed ? place : element;
            rows->weights[row * rows->width + slot] = rows->found[k] / window.divisor;
        }
    }
}

tap_table fixed_tap_table(export_call *call, const window_source *source, table_use use,
                          wk_dtype dtype)
{
    bool transposed = use == TABLE_FOR_TRANSPOSED_SUM;
    int64_t count = transposed ? source->size : source->window_count;
    tap_table table = {{call, NULL, WK_INT64}, {call, NULL, dtype}, false};
    if (is_dynamic_axis(call, source->axis))
        refuse(call, "with these options, dimension %d must have a fixed size", 2 + source->axis);
    table_rows rows = {.lengths = scope_allocate((size_t)count, sizeof(int64_t)),
                       .found = scope_allocate((size_t)source->size, sizeof(double)),
                       .width = 1};
    if (failed())
        return table;
    for (int64_t k = 0; k < source->size; k++)
        rows.found[k] = 1;
    walk_windows(call, source, transposed, &rows);
    rows.lengths = scope_allocate((size_t)count, sizeof(int64_t));
    rows.indices = scope_allocate((size_t)count, (size_t)rows.width * sizeof(int64_t));
    rows.weights = scope_allocate((size_t)count, (size_t)rows.width * sizeof(double));
    if (failed())
        return table;
    walk_windows(call, source, transposed, &rows);

    int64_t outside = transposed ? source->window_count : source->size;
    for (int64_t row = 0; row < count; row++) {
        int64_t *indices = rows.indices + row * rows.width;
        table.ragged |= rows.lengths[row] < rows.width;
        for (int64_t slot = rows.lengths[row]; slot < rows.width; slot++)
            indices[slot] = use == TABLE_FOR_MAXIMUM ? indices[0] : outside;
    }
    wk_dims shape = {{count, rows.width, 1, 1}, call->inputs[0]->rank - 1 - source->axis};
    wk_tensor *weights =
        wk_from_array(rows.weights, WK_FLOAT64, shape, WK_OPTS(wk_tensor_opts, .dtype = dtype));
    table.indices =
        term_table(call, wk_from_array(rows.indices, WK_INT64, WK_DIMS(count, rows.width), NULL));
    table.weights = (term){call, onnx_constant(call, weights), dtype};
    return table;
}

/* Unused slots read an added zero, since a weight of 0 would turn an infinity into NaN. */
term sum_taps(term x, int axis, tap_table table)
{
    wk_dims none = {.count = x.call->inputs[0]->rank - 2}, extra = none;
    extra.items[axis] = table.ragged;
    term taps = term_gather(pad_axes(x, none, extra, 0), 2 + axis, table.indices);
    x.value = onnx_reduce(x.call, "ReduceSum", term_mul(taps, table.weights).value,
                          WK_DIMS(3 + axis), false);
    return x;
}
