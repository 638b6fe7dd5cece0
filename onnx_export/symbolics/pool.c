/* ONNX's ceil_mode is never written: what it means changed at opset 22, and runtimes differ on it.
 * More padding at the end gives the same windows at every size. */
#include "libtensor/ops/pool.h"

#include <math.h>

#include "onnx_export/symbolics/spatial_nodes.h"

static int axes_of(const export_call *call)
{
    return call->inputs[0]->rank - 2;
}

/* The size along an axis of what is pooled, which for a backward op is its result. */
static extent image_size(const export_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    return call->op == &avg_pool_backward_op ? attrs->input_size.items[axis]
                                             : input_size(call, axis);
}

static extent window_count(const export_call *call, int axis)
{
    return call->op == &avg_pool_backward_op
               ? input_size(call, axis)
               : pooled_extent(call->attrs, axis, input_size(call, axis));
}

static spatial_padding padding_of(const export_call *call)
{
    const pool_attrs *attrs = call->attrs;
    spatial_padding padding = {fixed_extents(attrs->padding), fixed_extents(attrs->padding_end)};
    for (int axis = 0; axis < attrs->kernel.count; axis++)
        follow_padding_rule(&padding, attrs->padding_rule, axis, image_size(call, axis),
                            fixed_extent(pool_reach(attrs, axis)), attrs->stride.items[axis]);
    return padding;
}

static bool is_global(const export_call *call)
{
    const pool_attrs *attrs = call->attrs;
    return is_adaptive(attrs) && are_fixed(attrs->output_size) &&
           is_fixed_at(extents_product(attrs->output_size, 0, axes_of(call)), 1);
}

/* The length of adaptive windows that tile their axis at every size, or else 0. */
static int64_t even_window_length(export_call *call, int axis)
{
    extent size = input_size(call, axis), windows = window_count(call, axis);
    extent length = extent_div(size, windows);
    bool tiles = is_fixed(length) && extent_same(extent_mul(length, windows), size);
    return tiles ? fixed_size(call, length, "the kernel size") : 0;
}

static bool as_even_pooling(export_call *call, pool_attrs *plain)
{
    wk_dims none = {.count = axes_of(call)};
    *plain = (pool_attrs){none, none, none, none, .dilation = {{1, 1, 1}, none.count}};
    for (int axis = 0; axis < none.count; axis++) {
        plain->kernel.items[axis] = plain->stride.items[axis] = even_window_length(call, axis);
        if (plain->kernel.items[axis] == 0)
            return false;
    }
    return true;
}

/* ONNX Runtime's auto_pad ignores a dilation, and crops for a kernel below the stride. */
static bool suits_auto_pad(const pool_attrs *attrs)
{
    for (int axis = 0; axis < attrs->kernel.count; axis++) {
        if (attrs->dilation.items[axis] > 1 ||
            attrs->kernel.items[axis] < attrs->stride.items[axis])
            return false;
    }
    return true;
}

/* The call as ordinary pooling with no ceil mode. It keeps a padding rule only where the
 * padding changes with the sizes. */
static bool as_floor_pooling(export_call *call, pool_attrs *plain)
{
    const pool_attrs *attrs = call->attrs;
    if (is_adaptive(attrs))
        return as_even_pooling(call, plain);
    *plain = *attrs;
    spatial_padding padding = padding_of(call);
    if (!is_fixed_padding(&padding))
        return suits_auto_pad(attrs);
    plain->padding_rule = PADDING_AS_GIVEN;
    for (int axis = 0; axis < axes_of(call); axis++) {
        int64_t reach = pool_reach(attrs, axis), most = floor_padding_end(attrs, axis);
        extent last_start =
            extent_times(extent_plus(window_count(call, axis), -1), attrs->stride.items[axis]);
        extent needed = extent_sub(extent_plus(last_start, reach - attrs->padding.items[axis]),
                                   input_size(call, axis));
        int64_t *end = &plain->padding_end.items[axis];
        *end = is_fixed(needed)
                   ? min_int64(max_int64(*end, fixed_size(call, needed, "the padding")), most)
                   : most;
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
static term pad_first(term x, pool_attrs *attrs, wk_dims after, double value)
{
    wk_dims before = attrs->padding;
    for (int axis = 0; axis < before.count; axis++) {
        after.items[axis] = min_int64(after.items[axis], attrs->padding_end.items[axis]);
        attrs->padding.items[axis] = 0;
        attrs->padding_end.items[axis] -= after.items[axis];
    }
    return pad_axes(x, fixed_extents(before), fixed_extents(after), value);
}

static void emit_pool(export_call *call, const char *type, onnx_value *x, const pool_attrs *attrs,
                      onnx_value **results, int result_count)
{
    wk_dims pads = joined_pads(attrs->padding, attrs->padding_end);
    onnx_attribute attributes[6] = {
        INT_ARRAY_ATTR("kernel_shape", attrs->kernel.items, attrs->kernel.count),
        INT_ARRAY_ATTR("strides", attrs->stride.items, attrs->stride.count),
        padding_attribute(&pads, attrs->padding_rule),
    };
    int count = 3;
    if (is_dilated(attrs))
        attributes[count++] = (onnx_attribute)INT_ARRAY_ATTR("dilations", attrs->dilation.items,
                                                             attrs->dilation.count);
    if (attrs->count_include_pad)
        attributes[count] = (onnx_attribute)INT_ATTR("count_include_pad", 1);
    emit_multi(call, type, VALUES(x), attributes, results, result_count);
}

/* What pool_window gives, for all windows as [windows, 1], and the most elements in one. */
typedef struct dynamic_windows {
    term first, count, divisor;
    extent width;
} dynamic_windows;

static dynamic_windows adaptive_windows(term places, int axis)
{
    export_call *call = places.call;
    term size = term_extent(call, image_size(call, axis));
    term count = term_extent(call, extent_max(window_count(call, axis), fixed_extent(1)));
    term last = term_div(term_plus(term_mul(term_plus(places, 1), size), -1), count);
    dynamic_windows all = {.first = term_div(term_mul(places, size), count)};
    all.divisor = all.count = term_plus(term_sub(last, all.first), 1);
    all.width = extent_plus(extent_div(image_size(call, axis), window_count(call, axis)), 2);
    return all;
}

static term count_before(term start, int axis, extent limit)
{
    const pool_attrs *attrs = start.call->attrs;
    int64_t step = attrs->dilation.items[axis];
    term steps = term_div(term_sub(term_extent(start.call, extent_plus(limit, step - 1)), start),
                          term_integer(start.call, step));
    return term_clamp(steps, term_integer(start.call, 0),
                      term_integer(start.call, attrs->kernel.items[axis]));
}

static dynamic_windows windows_in_graph(export_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    extent size = image_size(call, axis);
    term places = term_followed_by_ones(term_counting(call, window_count(call, axis)), 1);
    if (is_adaptive(attrs))
        return adaptive_windows(places, axis);
    spatial_padding padding = padding_of(call);
    term start = term_sub(term_times(places, attrs->stride.items[axis]),
                          term_extent(call, padding.before.items[axis]));
    term skipped = count_before(start, axis, fixed_extent(0));
    dynamic_windows all = {.first =
                               term_add(start, term_times(skipped, attrs->dilation.items[axis]))};
    all.divisor = all.count = term_sub(count_before(start, axis, size), skipped);
    if (attrs->divisor_override)
        all.divisor = term_plus(term_times(places, 0), axis == 0 ? attrs->divisor_override : 1);
    else if (attrs->count_include_pad)
        all.divisor = count_before(start, axis, extent_add(size, padding.after.items[axis]));
    all.width = fixed_extent(attrs->kernel.items[axis]);
    return all;
}

static tap_table dynamic_tap_table(export_call *call, int axis, table_use use, wk_dtype dtype)
{
    dynamic_windows all = windows_in_graph(call, axis);
    term slots = term_counting(call, all.width);
    term elements = term_add(all.first, term_times(slots, pool_step(call->attrs, axis)));
    term filler = use == TABLE_FOR_MAXIMUM ? all.first : term_extent(call, image_size(call, axis));
    term divisor = as_tap_weights(term_cast(all.divisor, dtype), axis);
    return (tap_table){term_where(term_less(slots, all.count), elements, filler),
                       term_div(term_number(divisor, 1), divisor), true, all.width};
}

static axis_window window_at(const export_call *call, const window_source *source, int64_t place,
                             double *weights)
{
    (void)weights;
    return pool_window(call->attrs, source->axis, source->size, place);
}

static bool is_fixed_axis(const export_call *call, int axis)
{
    const pool_attrs *attrs = call->attrs;
    return is_fixed(image_size(call, axis)) &&
           is_fixed(pooled_extent(attrs, axis, image_size(call, axis)));
}

/* Only for a fixed axis is the table transposed on request. */
static tap_table pool_table(export_call *call, int axis, table_use use, wk_dtype dtype)
{
    if (!is_fixed_axis(call, axis))
        return dynamic_tap_table(call, axis, use, dtype);
    extent size = image_size(call, axis);
    window_source source = {
        axis, fixed_size(call, size, "the size"),
        fixed_size(call, pooled_extent(call->attrs, axis, size), "the number of windows"),
        pool_step(call->attrs, axis), window_at};
    return fixed_tap_table(call, &source, use, dtype);
}

static extent plane_size(const export_call *call)
{
    return extents_product(call->inputs[0]->shape, 2, call->inputs[0]->rank);
}

/* The input in a dtype that holds its values, and that the operators take at every opset. */
static term floating_input(export_call *call)
{
    term x = input_term(call, 0);
    return term_cast(x,
                     dtypes[x.dtype].size <= 2 || x.dtype == WK_FLOAT32 ? WK_FLOAT32 : WK_FLOAT64);
}

/* From the last axis to the first, so that of equal maxima the first in row-major order is found.
 */
static void gather_maxima(term x, onnx_value **results)
{
    export_call *call = x.call;
    extents shape = call->inputs[0]->shape;
    term positions = {call, NULL, WK_INT64};
    if (call->expected[1]) {
        if (call->opset < 11)
            refuse(call, "its indices need GatherElements");
        onnx_value *plane = onnx_range(call, plane_size(call));
        positions.value =
            onnx_expand(call, onnx_reshape(call, plane, spatial_extents(shape)), WK_INT64, shape);
    }
    for (int axis = axes_of(call) - 1; axis >= 0; axis--) {
        term indices = pool_table(call, axis, TABLE_FOR_MAXIMUM, x.dtype).indices;
        onnx_value *windows = term_gather(x, 2 + axis, indices).value;
        x.value = onnx_reduce(call, "ReduceMax", windows, WK_DIMS(3 + axis), false);
        if (!positions.value)
            continue;
        const onnx_attribute *over_slots = WITH(INT_ATTR("axis", 3 + axis));
        onnx_value *slot = emit(call, "ArgMax", VALUES(windows), over_slots);
        onnx_value *found =
            emit(call, "GatherElements",
                 VALUES(term_gather(positions, 2 + axis, indices).value, slot), over_slots);
        positions.value = onnx_squeeze(call, found, WK_DIMS(3 + axis));
    }
    results[0] = x.value;
    results[1] = positions.value;
}

static bool pool_maxima(term x, onnx_value **results)
{
    export_call *call = x.call;
    bool with_positions = call->expected[1];
    if (is_global(call) && !with_positions && x.dtype == WK_FLOAT32) {
        results[0] = term_unary("GlobalMaxPool", x).value;
        return true;
    }
    pool_attrs plain;
    if (!as_floor_pooling(call, &plain) || (is_dilated(&plain) && call->opset < 10) ||
        ((with_positions || x.dtype != WK_FLOAT32) && call->opset < 8) ||
        (with_positions && has_wide_padding(&plain)))
        return false;
    if (has_wide_padding(&plain))
        x = pad_first(x, &plain, plain.padding_end, -INFINITY);
    emit_pool(call, "MaxPool", x.value, &plain, results, 1 + with_positions);
    if (with_positions) {
        /* ONNX counts through the batch and the channels too. */
        results[1] =
            term_modulo((term){call, results[1], WK_INT64}, term_extent(call, plane_size(call)))
                .value;
    }
    return true;
}

static void write_max_pool(export_call *call)
{
    wk_dtype own = call->inputs[0]->dtype;
    if (own == WK_INT64 || own == WK_UINT64)
        refuse(call, "ONNX pools no 64-bit integers; convert them to a floating dtype");
    term x = floating_input(call);
    onnx_value *results[2] = {0};
    if (!pool_maxima(x, results))
        gather_maxima(x, results);
    call->outputs[0] = onnx_cast(call, results[0], x.dtype, own);
    if (results[1])
        call->outputs[1] = onnx_cast(call, results[1], WK_INT64, WK_INT32);
}

static term pool_averages(term x, pool_attrs plain)
{
    const pool_attrs *attrs = x.call->attrs;
    bool overhangs = plain.ceil_mode && !dims_equal(plain.padding_end, attrs->padding_end);
    if (attrs->divisor_override) {
        plain.count_include_pad = true;
    } else if (plain.count_include_pad && overhangs) {
        /* The padding that was asked for counts, and what stands for the ceil mode does not. */
        x = pad_first(x, &plain, attrs->padding_end, 0);
        plain.count_include_pad = false;
    }
    emit_pool(x.call, "AveragePool", x.value, &plain, &x.value, 1);
    double volume = (double)dims_product(plain.kernel, 0, plain.kernel.count);
    return attrs->divisor_override ? term_times(x, volume / (double)attrs->divisor_override) : x;
}

static void write_avg_pool(export_call *call)
{
    const pool_attrs *attrs = call->attrs;
    term x = floating_input(call);
    table_use use = call->op == &avg_pool_op ? TABLE_FOR_SUM : TABLE_FOR_TRANSPOSED_SUM;
    bool native = use == TABLE_FOR_SUM && x.dtype == WK_FLOAT32;
    pool_attrs plain;
    if (native && is_global(call)) {
        x = term_unary("GlobalAveragePool", x);
    } else if (native && as_floor_pooling(call, &plain) && !has_wide_padding(&plain) &&
               (!is_dilated(&plain) || call->opset >= 19)) {
        x = pool_averages(x, plain);
    } else {
        for (int axis = 0; axis < axes_of(call); axis++) {
            tap_table table = pool_table(call, axis, use, x.dtype);
            x = use == TABLE_FOR_SUM || is_fixed_axis(call, axis)
                    ? sum_taps(x, axis, table)
                    : spread_taps(x, axis, table, attrs->input_size);
        }
    }
    set_output(x);
}

const symbolic pool_symbolics[] = {
    {&max_pool_op, 7, .write = write_max_pool},
    {&avg_pool_op, 7, .write = write_avg_pool},
    {&avg_pool_backward_op, 7, .write = write_avg_pool},
    {0},
};
