/* ONNX's ceil_mode is never written: what it means changed at opset 22, and runtimes differ on it.
 * More padding at the end gives the same windows at every size. */
#include "libtensor/ops/pool.h"

#include <math.h>

#include "onnx_export/symbolics/spatial.h"

static int axes_of(const export_call *call)
{
    return call->inputs[0]->rank - 2;
}

static int64_t window_count(const export_call *call, int axis)
{
    return (call->expected[0] ? call->expected[0] : call->expected[1])->sizes[2 + axis];
}

static bool is_global(const export_call *call)
{
    const onnx_value *y = call->expected[0];
    return y && is_adaptive(call->attrs) && !(y->dynamic_dims >> 2) &&
           dims_product(onnx_shape(y), 2, y->rank) == 1;
}

/* The call as ordinary pooling with no ceil mode. That fails for uneven adaptive windows. */
static bool as_floor_pooling(const export_call *call, pool_attrs *plain)
{
    const pool_attrs *attrs = call->attrs;
    int axes = axes_of(call);
    *plain = *attrs;
    if (is_adaptive(attrs))
        *plain = (pool_attrs){{.count = axes},
                              {.count = axes},
                              {.count = axes},
                              {.count = axes},
                              .dilation = {{1, 1, 1}, axes}};
    for (int axis = 0; axis < axes; axis++) {
        int64_t size = call->inputs[0]->sizes[2 + axis], windows = window_count(call, axis);
        if (is_adaptive(attrs)) {
            if (is_dynamic_axis(call, axis) || size % windows != 0)
                return false;
            plain->kernel.items[axis] = plain->stride.items[axis] = size / windows;
        }
        int64_t stride = plain->stride.items[axis], extent = pool_extent(plain, axis);
        int64_t *end = &plain->padding_end.items[axis];
        int64_t needed = (windows - 1) * stride + extent - size - plain->padding.items[axis];
        if (plain->ceil_mode)
            *end = is_dynamic_axis(call, axis) ? *end + stride - 1 : max_int64(*end, needed);
        *end = min_int64(*end, extent - 1);
    }
    return true;
}

static bool is_dilated(const pool_attrs *attrs)
{
    return dims_product(attrs->dilation, 0, attrs->dilation.count) > 1;
}

/* ONNX Runtime wants less padding than the kernel size, even where the kernel is dilated. */
static bool has_wide_padding(const pool_attrs *attrs)
{
    for (int axis = 0; axis < attrs->kernel.count; axis++) {
        if (max_int64(attrs->padding.items[axis], attrs->padding_end.items[axis]) >=
            attrs->kernel.items[axis])
            return true;
    }
    return false;
}

/* Moves all the padding at the start, and `after` of that at the end, into a Pad node. */
static onnx_value *pad_first(export_call *call, onnx_value *x, wk_dtype dtype, pool_attrs *attrs,
                             wk_dims after, double value)
{
    wk_dims before = attrs->padding;
    for (int axis = 0; axis < before.count; axis++) {
        after.items[axis] = min_int64(after.items[axis], attrs->padding_end.items[axis]);
        attrs->padding.items[axis] = 0;
        attrs->padding_end.items[axis] -= after.items[axis];
    }
    return pad_last_axes(call, x, dtype, 2 + before.count, before, after, value);
}

static void emit_pool(export_call *call, const char *type, onnx_value *x, const pool_attrs *attrs,
                      onnx_value **results, int result_count)
{
    wk_dims pads = attrs->padding;
    for (int axis = 0; axis < attrs->padding_end.count; axis++)
        pads.items[pads.count++] = attrs->padding_end.items[axis];
    onnx_attribute attributes[6] = {
        INT_ARRAY_ATTR("kernel_shape", attrs->kernel.items, attrs->kernel.count),
        INT_ARRAY_ATTR("strides", attrs->stride.items, attrs->stride.count),
        INT_ARRAY_ATTR("pads", pads.items, pads.count),
    };
    int count = 3;
    if (is_dilated(attrs))
        attributes[count++] = (onnx_attribute)INT_ARRAY_ATTR("dilations", attrs->dilation.items,
                                                             attrs->dilation.count);
    if (attrs->count_include_pad)
        attributes[count] = (onnx_attribute)INT_ATTR("count_include_pad", 1);
    emit_multi(call, type, VALUES(x), attributes, results, result_count);
}

/* Integer arithmetic in forms that every opset has. */
static onnx_value *with_int(export_call *call, const char *type, onnx_value *a, int64_t b)
{
    return emit_pair(call, type, a, onnx_int_scalar(call, b));
}

static onnx_value *positive_part(export_call *call, onnx_value *a)
{
    return with_int(call, "Div", emit_pair(call, "Add", a, emit(call, "Abs", VALUES(a), NULL)), 2);
}

static onnx_value *smaller_of(export_call *call, onnx_value *a, onnx_value *b)
{
    return emit_pair(call, "Sub", a, positive_part(call, emit_pair(call, "Sub", a, b)));
}

/* What pool_window gives, for all windows as [windows, 1], and the range of their slots. */
typedef struct dynamic_windows {
    onnx_value *first, *count, *divisor, *slots;
} dynamic_windows;

static dynamic_windows adaptive_windows(export_call *call, int axis, onnx_value *places)
{
    int64_t size = call->inputs[0]->sizes[2 + axis], windows = window_count(call, axis);
    dynamic_windows all = {.first =
                               with_int(call, "Div", with_int(call, "Mul", places, size), windows)};
    onnx_value *reach =
        with_int(call, "Sub", with_int(call, "Mul", with_int(call, "Add", places, 1), size), 1);
    onnx_value *end = with_int(call, "Add", with_int(call, "Div", reach, windows), 1);
    all.divisor = all.count = emit_pair(call, "Sub", end, all.first);
    if (call->opset < 11) {
        all.slots = onnx_range(call, size / windows + 2);
        return all;
    }
    onnx_value *longest =
        with_int(call, "Add", with_int(call, "Div", onnx_int_scalar(call, size), windows), 2);
    all.slots = emit(call, "Range",
                     VALUES(onnx_int_scalar(call, 0), longest, onnx_int_scalar(call, 1)), NULL);
    return all;
}

static onnx_value *count_before(export_call *call, int axis, onnx_value *start, int64_t limit)
{
    const pool_attrs *attrs = call->attrs;
    int64_t step = attrs->dilation.items[axis];
    onnx_value *distance =
        positive_part(call, emit_pair(call, "Sub", onnx_int_scalar(call, limit + step - 1), start));
    return smaller_of(call, with_int(call, "Div", distance, step),
                      onnx_int_scalar(call, attrs->kernel.items[axis]));
}

static dynamic_windows windows_in_graph(export_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    int64_t size = call->inputs[0]->sizes[2 + axis];
    onnx_value *places =
        onnx_unsqueeze(call, onnx_range(call, window_count(call, axis)), WK_DIMS(1));
    if (is_adaptive(attrs))
        return adaptive_windows(call, axis, places);
    onnx_value *start =
        with_int(call, "Sub", with_int(call, "Mul", places, attrs->stride.items[axis]),
                 attrs->padding.items[axis]);
    onnx_value *skipped = count_before(call, axis, start, 0);
    dynamic_windows all = {
        .first = emit_pair(call, "Add", start,
                           with_int(call, "Mul", skipped, attrs->dilation.items[axis]))};
    all.divisor = all.count =
        emit_pair(call, "Sub", count_before(call, axis, start, size), skipped);
    if (attrs->divisor_override)
        all.divisor = with_int(call, "Add", with_int(call, "Mul", places, 0),
                               axis == 0 ? attrs->divisor_override : 1);
    else if (attrs->count_include_pad)
        all.divisor = count_before(call, axis, start, size + attrs->padding_end.items[axis]);
    all.slots = onnx_range(call, attrs->kernel.items[axis]);
    return all;
}

static tap_table dynamic_tap_table(export_call *call, int axis, table_use use, wk_dtype dtype)
{
    int64_t size = call->inputs[0]->sizes[2 + axis];
    dynamic_windows all = windows_in_graph(call, axis);
    onnx_value *left = positive_part(call, emit_pair(call, "Sub", all.count, all.slots));
    onnx_value *used = smaller_of(call, left, onnx_int_scalar(call, 1));
    onnx_value *offsets = with_int(call, "Mul", emit_pair(call, "Mul", all.slots, used),
                                   pool_step(call->attrs, axis));
    tap_table table = {.indices = emit_pair(call, "Add", all.first, offsets), .ragged = true};
    if (use == TABLE_FOR_MAXIMUM)
        return table;
    table.indices =
        with_int(call, "Add",
                 emit_pair(call, "Mul", with_int(call, "Sub", table.indices, size), used), size);
    onnx_value *divisor = onnx_cast(call, all.divisor, WK_INT64, dtype);
    divisor = onnx_unsqueeze(call, divisor, (wk_dims){{2, 3}, axes_of(call) - 1 - axis});
    table.weights = emit_pair(call, "Div", onnx_scalar(call, 1, dtype), divisor);
    return table;
}

static axis_window window_at(const export_call *call, const window_source *source, int64_t place,
                             double *weights)
{
    (void)weights;
    return pool_window(call->attrs, source->axis, source->size, place);
}

static tap_table pool_table(export_call *call, int axis, table_use use, wk_dtype dtype)
{
    int64_t from = call->inputs[0]->sizes[2 + axis], to = window_count(call, axis);
    bool transposed = use == TABLE_FOR_TRANSPOSED_SUM;
    if (!transposed && is_dynamic_axis(call, axis))
        return dynamic_tap_table(call, axis, use, dtype);
    window_source source = {axis, transposed ? to : from, transposed ? from : to,
                            pool_step(call->attrs, axis), window_at};
    return fixed_tap_table(call, &source, use, dtype);
}

/* A dtype that holds x's values, and that the operators take at every opset. */
static wk_dtype working_dtype(wk_dtype dtype)
{
    return dtypes[dtype].size <= 2 || dtype == WK_FLOAT32 ? WK_FLOAT32 : WK_FLOAT64;
}

static onnx_value *gather_on_axis(export_call *call, onnx_value *x, int axis, onnx_value *indices)
{
    return emit(call, "Gather", VALUES(x, indices), WITH(INT_ATTR("axis", 2 + axis)));
}

/* From the last axis to the first, so that of equal maxima the first in row-major order is found.
 */
static void gather_maxima(export_call *call, onnx_value *x, wk_dtype dtype, onnx_value **results)
{
    wk_dims shape = onnx_shape(call->inputs[0]);
    onnx_value *positions = NULL;
    if (call->expected[1]) {
        if (call->opset < 11)
            refuse(call, "its indices need GatherElements");
        positions = onnx_range(call, dims_product(shape, 2, shape.count));
        positions =
            onnx_expand(call, onnx_reshape(call, positions, spatial_sizes(shape)), WK_INT64, shape);
    }
    for (int axis = axes_of(call) - 1; axis >= 0; axis--) {
        onnx_value *indices = pool_table(call, axis, TABLE_FOR_MAXIMUM, dtype).indices;
        onnx_value *windows = gather_on_axis(call, x, axis, indices);
        x = onnx_reduce(call, "ReduceMax", windows, WK_DIMS(3 + axis), false);
        if (!positions)
            continue;
        onnx_value *slot = emit(call, "ArgMax", VALUES(windows), WITH(INT_ATTR("axis", 3 + axis)));
        positions = emit(call, "GatherElements",
                         VALUES(gather_on_axis(call, positions, axis, indices), slot),
                         WITH(INT_ATTR("axis", 3 + axis)));
        positions = onnx_squeeze(call, positions, WK_DIMS(3 + axis));
    }
    results[0] = x;
    results[1] = positions;
}

static bool pool_maxima(export_call *call, onnx_value *x, wk_dtype dtype, onnx_value **results)
{
    bool with_positions = call->expected[1];
    if (is_global(call) && !with_positions && dtype == WK_FLOAT32) {
        results[0] = emit(call, "GlobalMaxPool", VALUES(x), NULL);
        return true;
    }
    pool_attrs plain;
    if (!as_floor_pooling(call, &plain) || (is_dilated(&plain) && call->opset < 10) ||
        ((with_positions || dtype != WK_FLOAT32) && call->opset < 8) ||
        (with_positions && has_wide_padding(&plain)))
        return false;
    if (has_wide_padding(&plain))
        x = pad_first(call, x, dtype, &plain, plain.padding_end, -INFINITY);
    emit_pool(call, "MaxPool", x, &plain, results, 1 + with_positions);
    if (with_positions) {
        /* ONNX counts through the batch and the channels too. */
        int64_t plane = dims_product(onnx_shape(call->inputs[0]), 2, call->inputs[0]->rank);
        onnx_value *start = with_int(call, "Mul", with_int(call, "Div", results[1], plane), plane);
        results[1] = emit_pair(call, "Sub", results[1], start);
    }
    return true;
}

static void write_max_pool(export_call *call)
{
    wk_dtype own = call->inputs[0]->dtype, dtype = working_dtype(own);
    if (own == WK_INT64 || own == WK_UINT64)
        refuse(call, "ONNX pools no 64-bit integers; convert them to a floating dtype");
    onnx_value *x = onnx_cast(call, call->inputs[0], own, dtype), *results[2] = {0};
    if (!pool_maxima(call, x, dtype, results))
        gather_maxima(call, x, dtype, results);
    call->outputs[0] = onnx_cast(call, results[0], dtype, own);
    if (results[1])
        call->outputs[1] = onnx_cast(call, results[1], WK_INT64, WK_INT32);
}

static onnx_value *pool_averages(export_call *call, onnx_value *x, pool_attrs plain)
{
    const pool_attrs *attrs = call->attrs;
    bool overhangs = plain.ceil_mode && !dims_equal(plain.padding_end, attrs->padding_end);
    if (attrs->divisor_override) {
        plain.count_include_pad = true;
    } else if (plain.count_include_pad && overhangs) {
        /* The padding that was asked for counts, and what stands for the ceil mode does not. */
        x = pad_first(call, x, WK_FLOAT32, &plain, attrs->padding_end, 0);
        plain.count_include_pad = false;
    }
    emit_pool(call, "AveragePool", x, &plain, &x, 1);
    if (!attrs->divisor_override)
        return x;
    double volume = (double)dims_product(plain.kernel, 0, plain.kernel.count);
    return emit_pair(call, "Mul", x,
                     onnx_scalar(call, volume / (double)attrs->divisor_override, WK_FLOAT32));
}

static void write_avg_pool(export_call *call)
{
    wk_dtype own = call->inputs[0]->dtype, dtype = working_dtype(own);
    onnx_value *x = onnx_cast(call, call->inputs[0], own, dtype);
    bool forward = call->op == &avg_pool_op, native = forward && dtype == WK_FLOAT32;
    pool_attrs plain;
    if (native && is_global(call)) {
        x = emit(call, "GlobalAveragePool", VALUES(x), NULL);
    } else if (native && as_floor_pooling(call, &plain) && !has_wide_padding(&plain) &&
               (!is_dilated(&plain) || call->opset >= 19)) {
        x = pool_averages(call, x, plain);
    } else {
        for (int axis = 0; axis < axes_of(call); axis++)
            x = sum_taps(
                call, x, dtype, axis,
                pool_table(call, axis, forward ? TABLE_FOR_SUM : TABLE_FOR_TRANSPOSED_SUM, dtype));
    }
    call->outputs[0] = onnx_cast(call, x, dtype, own);
}

const symbolic pool_symbolics[] = {
    {&max_pool_op, 7, .write = write_max_pool},
    {&avg_pool_op, 7, .write = write_avg_pool},
    {&avg_pool_backward_op, 7, .write = write_avg_pool},
    {0},
};
