#include "onnx_export/symbolics/spatial.h"

#include <wick/creation.h>

#include "libtensor/scope.h"

bool is_dynamic_axis(const export_call *call, int axis)
{
    const onnx_value *result = call->expected[0] ? call->expected[0] : call->expected[1];
    return onnx_is_dynamic(call->inputs[0], 2 + axis) || onnx_is_dynamic(result, 2 + axis);
}

onnx_value *pad_last_axes(export_call *call, onnx_value *x, wk_dtype dtype, int rank,
                          wk_dims before, wk_dims after, double value)
{
    int64_t pads[2 * WK_MAX_DIMS] = {0};
    int length = 2 * rank;
    bool needed = false;
    for (int i = 0; i < before.count; i++) {
        pads[rank - before.count + i] = before.items[i];
        pads[length - before.count + i] = after.items[i];
        needed |= before.items[i] || after.items[i];
    }
    if (!needed)
        return x;
    if (call->opset < 11)
        return emit(call, "Pad", VALUES(x),
                    WITH(INT_ARRAY_ATTR("pads", pads, length), FLOAT_ATTR("value", value)));
    onnx_value *amounts = onnx_constant(call, wk_from_array(pads, WK_INT64, WK_DIMS(length), NULL));
    return emit(call, "Pad", VALUES(x, amounts, onnx_scalar(call, value, dtype)), NULL);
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
    if (is_dynamic_axis(call, source->axis))
        refuse(call, "with these options, dimension %d must have a fixed size", 2 + source->axis);
    table_rows rows = {.lengths = scope_allocate((size_t)count, sizeof(int64_t)),
                       .found = scope_allocate((size_t)source->size, sizeof(double)),
                       .width = 1};
    if (failed())
        return (tap_table){0};
    for (int64_t k = 0; k < source->size; k++)
        rows.found[k] = 1;
    walk_windows(call, source, transposed, &rows);
    rows.lengths = scope_allocate((size_t)count, sizeof(int64_t));
    rows.indices = scope_allocate((size_t)count, (size_t)rows.width * sizeof(int64_t));
    rows.weights = scope_allocate((size_t)count, (size_t)rows.width * sizeof(double));
    if (failed())
        return (tap_table){0};
    walk_windows(call, source, transposed, &rows);

    tap_table table = {0};
    int64_t outside = transposed ? source->window_count : source->size;
    for (int64_t row = 0; row < count; row++) {
        int64_t *indices = rows.indices + row * rows.width;
        table.ragged |= rows.lengths[row] < rows.width;
        for (int64_t slot = rows.lengths[row]; slot < rows.width; slot++)
            indices[slot] = use == TABLE_FOR_MAXIMUM ? indices[0] : outside;
    }
    wk_dims shape = {{count, rows.width, 1, 1}, call->inputs[0]->rank - 1 - source->axis};
    table.indices = onnx_constant(
        call, wk_from_array(rows.indices, WK_INT64, WK_DIMS(count, rows.width), NULL));
    table.weights = onnx_constant(call, wk_from_array(rows.weights, WK_FLOAT64, shape,
                                                      WK_OPTS(wk_tensor_opts, .dtype = dtype)));
    return table;
}

/* Unused slots read an added zero, since a weight of 0 would turn an infinity into NaN. */
onnx_value *sum_taps(export_call *call, onnx_value *x, wk_dtype dtype, int axis, tap_table table)
{
    int rank = call->inputs[0]->rank;
    wk_dims none = {.count = rank - 2}, extra = none;
    extra.items[axis] = table.ragged;
    x = pad_last_axes(call, x, dtype, rank, none, extra, 0);
    onnx_value *taps =
        emit(call, "Gather", VALUES(x, table.indices), WITH(INT_ATTR("axis", 2 + axis)));
    return onnx_reduce(call, "ReduceSum", emit_pair(call, "Mul", taps, table.weights),
                       WK_DIMS(3 + axis), false);
}
