/* All is in float64 and in the order of libtensor/ops/resample_windows.c, so it rounds alike. */
#include "onnx_export/symbolics/resample_taps.h"

#include "libtensor/ops/resample.h"

typedef struct resized_axis {
    export_call *call;
    const resize_attrs *attrs;
    const resize_axis *along;
    extent size, results;
} resized_axis;

/* Result i lies at (i + shift) * numerator / denominator + offset. A shift or an offset of 0
 * has no value. */
typedef struct axis_mapping {
    term shift, numerator, denominator, offset;
} axis_mapping;

static resized_axis resized_axis_of(export_call *call, int axis, extent size)
{
    const resize_attrs *attrs = call->attrs;
    return (resized_axis){call, attrs, &attrs->axes[axis], size, attrs->output_size.items[axis]};
}

static term real(const resized_axis *axis, extent size)
{
    return term_real_extent(axis->call, size, WK_FLOAT64);
}

static term number(const resized_axis *axis, double value)
{
    return (term){axis->call, onnx_scalar(axis->call, value, WK_FLOAT64), WK_FLOAT64};
}

/* From 1.5 up, only a single element keeps its size, and any scale copies that. */
static term given_scale(const resized_axis *axis)
{
    double scale = axis->along->scale;
    if (!axis->attrs->copies_kept_sizes || scale <= 1 || scale >= 1.5)
        return number(axis, scale);
    term is_kept =
        term_equal(term_extent(axis->call, axis->size), term_extent(axis->call, axis->results));
    return term_where(is_kept, number(axis, 1), number(axis, scale));
}

static axis_mapping mapping_of(const resized_axis *axis)
{
    const resize_axis *along = axis->along;
    term from = real(axis, axis->size), count = real(axis, axis->results), none = {.value = NULL};
    term to = along->scale ? term_mul(given_scale(axis), from) : count;
    term last = real(axis, extent_plus(axis->size, -1));
    term several = real(axis, extent_is_below(fixed_extent(1), axis->results)); /* 1 or 0 */
    term gaps = term_where(term_above(several, 0), term_plus(to, -1), number(axis, 1));
    axis_mapping map = {number(axis, 0.5), along->scale ? number(axis, 1) : from,
                        along->scale ? given_scale(axis) : count, number(axis, -0.5)};
    switch (axis->attrs->coordinates) {
    case RESIZE_HALF_PIXEL_SYMMETRIC:
        map.offset = term_add(map.offset, term_mul(term_times(from, 0.5),
                                                   term_sub(number(axis, 1), term_div(count, to))));
        return map;
    case RESIZE_PYTORCH_HALF_PIXEL:
        map.numerator = term_mul(map.numerator, several);
        map.offset = term_mul(map.offset, several);
        return map;
    case RESIZE_ALIGN_CORNERS:
        return (axis_mapping){none, last, gaps, none};
    case RESIZE_ASYMMETRIC:
        return (axis_mapping){none, map.numerator, map.denominator, none};
    case RESIZE_TF_HALF_PIXEL_FOR_NN:
        map.offset = none;
        return map;
    case RESIZE_TF_CROP_AND_RESIZE:
        return (axis_mapping){term_plus(term_times(several, -0.5), 0.5),
                              term_times(last, along->crop_end - along->crop_start), gaps,
                              term_times(last, along->crop_start)};
    default:
        return map;
    }
}

/* A vector with the place in the input of each result. */
static term source_coordinates(const resized_axis *axis)
{
    axis_mapping map = mapping_of(axis);
    term at = term_cast(term_counting(axis->call, axis->results), WK_FLOAT64);
    at = map.shift.value ? term_add(at, map.shift) : at;
    if (axis->attrs->float32_coordinates) {
        term ratio = term_cast(term_div(map.numerator, map.denominator), WK_FLOAT32);
        at = term_cast(term_mul(term_cast(at, WK_FLOAT32), ratio), WK_FLOAT64);
    } else {
        at = term_div(term_mul(at, map.numerator), map.denominator);
    }
    return map.offset.value ? term_add(at, map.offset) : at;
}

static term clamped_to_axis(const resized_axis *axis, term at)
{
    return term_minimum(term_maximum(at, number(axis, 0)), real(axis, extent_plus(axis->size, -1)));
}

static term is_inside(const resized_axis *axis, term at)
{
    return term_equal(clamped_to_axis(axis, at), at);
}

static term nearest_to(const resized_axis *axis, term at)
{
    resize_rounding rounding = axis->attrs->rounding;
    bool upwards = rounding == RESIZE_CEIL || rounding == RESIZE_ROUND_PREFER_FLOOR;
    if (rounding != RESIZE_CEIL && rounding != RESIZE_FLOOR)
        at = term_plus(at, upwards ? -0.5 : 0.5);
    return term_cast(clamped_to_axis(axis, term_unary(upwards ? "Ceil" : "Floor", at)), WK_INT64);
}

term nearest_elements(export_call *call, int axis, extent size)
{
    resized_axis resized = resized_axis_of(call, axis, size);
    return nearest_to(&resized, source_coordinates(&resized));
}

/* Keys' cubic convolution, whose outer piece is 0 at a distance of 2. */
static term cubic_weights(term distance, double coefficient)
{
    term d = term_minimum(distance, term_number(distance, 2));
    term inner = term_plus(
        term_mul(term_plus(term_times(d, coefficient + 2), -(coefficient + 3)), term_mul(d, d)), 1);
    term outer = term_plus(term_mul(term_plus(term_mul(term_plus(d, -5), d), 8), d), -4);
    return term_where(term_above(d, 1), term_times(outer, coefficient), inner);
}

/* How much wider than usual an antialiasing filter is. */
static term widening(const resized_axis *axis)
{
    double scale = axis->along->scale;
    if (scale)
        return number(axis, fmax(1 / scale, 1));
    return term_maximum(term_div(real(axis, axis->size), real(axis, axis->results)),
                        number(axis, 1));
}

static extent tap_count(const resized_axis *axis, int64_t usual)
{
    double scale = axis->along->scale;
    if (!axis->attrs->antialias || scale >= 1)
        return fixed_extent(usual);
    if (scale)
        return fixed_extent((int64_t)ceil((double)usual / scale));
    return extent_max(extent_ceil_div(extent_times(axis->size, usual), axis->results),
                      fixed_extent(usual));
}

static term normalized_rows(term weights)
{
    term totals = {weights.call,
                   onnx_reduce(weights.call, "ReduceSum", weights.value, WK_DIMS(1), true),
                   WK_FLOAT64};
    return term_div(weights, term_where(term_is(totals, 0), term_number(totals, 1), totals));
}

/* `centers` is a column. A tap outside the input reads its edge. */
static tap_table filter_taps(const resized_axis *axis, term centers)
{
    const resize_attrs *attrs = axis->attrs;
    int radius = attrs->filter == RESIZE_CUBIC ? 2 : 1;
    extent width = tap_count(axis, 2 * (int64_t)radius);
    term reach = attrs->antialias ? term_times(widening(axis), radius) : number(axis, radius);
    term lowest = term_plus(term_unary("Floor", term_sub(centers, reach)), 1);
    term places = term_add(lowest, term_cast(term_counting(axis->call, width), WK_FLOAT64));
    term distance = term_abs(term_sub(places, centers));
    distance = attrs->antialias ? term_div(distance, widening(axis)) : distance;
    term weights = attrs->filter == RESIZE_CUBIC
                       ? cubic_weights(distance, attrs->cubic_coefficient)
                       : term_maximum(term_sub(number(axis, 1), distance), number(axis, 0));
    if (attrs->exclude_outside)
        weights = term_mul(weights, term_cast(is_inside(axis, places), WK_FLOAT64));
    if (attrs->antialias || attrs->exclude_outside)
        weights = normalized_rows(weights);
    return (tap_table){term_cast(clamped_to_axis(axis, places), WK_INT64), weights, false, width};
}

tap_table resize_tap_table(export_call *call, int axis, extent size, wk_dtype dtype)
{
    resized_axis resized = resized_axis_of(call, axis, size);
    term centers = term_followed_by_ones(source_coordinates(&resized), 1);
    tap_table table =
        resized.attrs->filter == RESIZE_NEAREST
            ? (tap_table){nearest_to(&resized, centers), term_plus(term_times(centers, 0), 1),
                          false, fixed_extent(1)}
            : filter_taps(&resized, centers);
    if (resized.attrs->coordinates == RESIZE_TF_CROP_AND_RESIZE) {
        table.indices =
            term_where(is_inside(&resized, centers), table.indices, term_extent(call, size));
        table.ragged = true;
    }
    table.weights = as_tap_weights(term_cast(table.weights, dtype), axis);
    return table;
}
