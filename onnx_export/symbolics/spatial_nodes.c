#include "onnx_export/symbolics/spatial_nodes.h"

#include <wick/creation.h>

#include "libtensor/base/scope.h"
#include "onnx_export/symbolics/pad_nodes.h"

extent input_size(const export_call *call, int axis)
{
    return call->inputs[0]->shape.items[2 + axis];
}

term term_real_extent(export_call *call, extent size, wk_dtype dtype)
{
    return term_cast(term_extent(call, size), dtype);
}

void follow_padding_rule(spatial_padding *padding, padding_rule rule, int axis, extent size,
                         extent reach, int64_t stride)
{
    if (rule == PADDING_AS_GIVEN)
        return;
    extent last_start =
        extent_times(extent_div(extent_plus(size, -1), fixed_extent(stride)), stride);
    extent total = extent_max(extent_sub(extent_add(last_start, reach), size), fixed_extent(0));
    extent before = extent_div(extent_plus(total, rule == PADDING_SAME_LOWER), fixed_extent(2));
    padding->before.items[axis] = before;
    padding->after.items[axis] = extent_sub(total, before);
}

onnx_attribute padding_attribute(const wk_dims *pads, padding_rule rule)
{
    if (rule == PADDING_AS_GIVEN)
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

term pad_axes(term x, extents before, extents after, double value)
{
    extents none = {.count = before.count};
    if (extents_same(before, none) && extents_same(after, none))
        return x;
    pad_attrs amounts = no_padding(2 + before.count, WK_PAD_CONSTANT, value);
    amounts.before = with_spatial_extents(amounts.before, before);
    amounts.after = with_spatial_extents(amounts.after, after);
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
    tap_table table = {{call, NULL, WK_INT64}, {call, NULL, dtype}, .ragged = false};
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
    table.width = fixed_extent(rows.width);
    table.indices =
        term_table(call, wk_from_array(rows.indices, WK_INT64, WK_DIMS(count, rows.width), NULL));
    table.weights = (term){call, onnx_constant(call, weights), dtype};
    return table;
}

/* Unused slots read an added zero, since a weight of 0 would turn an infinity into NaN. */
term sum_taps(term x, int axis, tap_table table)
{
    extents none = {.count = x.call->inputs[0]->rank - 2}, extra = none;
    extra.items[axis] = fixed_extent(table.ragged);
    term taps = term_gather(pad_axes(x, none, extra, 0), 2 + axis, table.indices);
    x.value = onnx_reduce(x.call, "ReduceSum", term_mul(taps, table.weights).value,
                          WK_DIMS(3 + axis), false);
    return x;
}

/* Each slot of the table adds into the axis, which gets a place for unused slots too. */
term spread_taps(term x, int axis, tap_table table, extents sizes)
{
    export_call *call = x.call;
    int dim = 2 + axis;
    if (call->opset < 16)
        refuse(call, "a dynamic size needs ScatterElements with a reduction");
    extents shape = with_spatial_extents(call->inputs[0]->shape, extents_part(sizes, 0, axis));
    shape = extents_with(shape, dim + 1, table.width);
    term weighted = term_mul(term_unsqueeze(x, WK_DIMS(dim + 1)), table.weights);
    onnx_value *shares = onnx_expand(call, weighted.value, x.dtype, shape);
    onnx_value *places =
        onnx_expand(call, as_tap_weights(table.indices, axis).value, WK_INT64, shape);
    shape = extents_without(shape, dim + 1);
    shape.items[dim] = extent_mul(shape.items[dim], table.width);
    shares = onnx_reshape(call, shares, shape);
    places = onnx_reshape(call, places, shape);
    shape.items[dim] = extent_plus(sizes.items[axis], 1);
    onnx_value *zeros = onnx_expand(call, term_number(x, 0).value, x.dtype, shape);
    onnx_value *sums = emit(call, "ScatterElements", VALUES(zeros, places, shares),
                            WITH(INT_ATTR("axis", dim), STRING_ATTR("reduction", "add")));
    x.value = onnx_slice(call, sums, dim, 0, -1);
    return x;
}

term as_tap_weights(term weights, int axis)
{
    return term_unsqueeze(weights, (wk_dims){{2, 3}, weights.call->inputs[0]->rank - 3 - axis});
}
