/* Resize is written only where a runtime's own rounding cannot change which elements are read, or
 * how many results there are. All else is gathered. */
#include "libtensor/ops/resample.h"

#include <math.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "onnx_export/symbolics/spatial_nodes.h"

enum {
    LARGEST_FACTOR = 1024
};

static const char *const coordinate_names[] = {
    [RESIZE_HALF_PIXEL] = "half_pixel",
    [RESIZE_HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
    [RESIZE_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel",
    [RESIZE_ALIGN_CORNERS] = "align_corners",
    [RESIZE_ASYMMETRIC] = "asymmetric",
};

static onnx_value *floats(export_call *call, const float *items, int count)
{
    return onnx_constant(call, wk_from_array(items, WK_FLOAT32, WK_DIMS(count), NULL));
}

/* Either `scales`, which has all dimensions, or with NULL the result's shape. */
static onnx_value *emit_resize(export_call *call, onnx_value *x, const float *scales,
                               const onnx_attribute *attributes)
{
    onnx_value *absent = call->opset < 13 ? floats(call, NULL, 0) : NULL;
    if (scales)
        return emit(call, "Resize", VALUES(x, absent, floats(call, scales, call->inputs[0]->rank)),
                    attributes);
    return emit(call, "Resize",
                VALUES(x, absent, absent, onnx_ints(call, onnx_shape(call->expected[0]))),
                attributes);
}

/* How often a nearest resize repeats each element along an axis, or 0 if it does something else. */
static int64_t repeat_count(const export_call *call, int axis)
{
    resize_attrs attrs = *(const resize_attrs *)call->attrs;
    int64_t size = call->inputs[0]->sizes[2 + axis], results = attrs.output_size.items[axis];
    double scale = attrs.axes[axis].scale;
    if (is_dynamic_axis(call, axis)) {
        /* These mappings do not depend on the size, so one size stands for all. */
        bool periodic = attrs.coordinates == RESIZE_ASYMMETRIC ||
                        attrs.coordinates == RESIZE_HALF_PIXEL ||
                        attrs.coordinates == RESIZE_TF_HALF_PIXEL_FOR_NN;
        if (!periodic || scale == 0 || scale != floor(scale) || scale > LARGEST_FACTOR ||
            (double)results != scale * (double)size)
            return 0;
        size = 16;
        results = attrs.output_size.items[axis] = size * (int64_t)scale;
    }
    int64_t count = results % size == 0 ? results / size : 0;
    for (int64_t place = 0; count && place < results; place++) {
        axis_window window = resize_window(&attrs, axis, size, place, &(double){0});
        if (window.count != 1 || window.first != place / count)
            return 0;
    }
    return count;
}

static onnx_value *repeat_elements(export_call *call, onnx_value *x)
{
    int rank = call->inputs[0]->rank;
    float scales[2 + MAX_SPATIAL_AXES] = {1, 1};
    for (int dim = 2; dim < rank; dim++) {
        scales[dim] = (float)repeat_count(call, dim - 2);
        if (scales[dim] == 0)
            return NULL;
    }
    if (call->opset >= 11)
        return emit_resize(call, x, scales,
                           WITH(STRING_ATTR("mode", "nearest"),
                                STRING_ATTR("nearest_mode", "floor"),
                                STRING_ATTR("coordinate_transformation_mode", "asymmetric")));
    if (call->opset >= 9)
        return emit(call, call->opset == 9 ? "Upsample" : "Resize",
                    VALUES(x, floats(call, scales, rank)), NULL);
    return emit(call, "Upsample", VALUES(x), WITH(FLOATS_ATTR("scales", scales, rank)));
}

/* The scale that gives this axis the right size and coordinates in float32, or 0. */
static float exact_scale(const export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    double size = (double)call->inputs[0]->sizes[2 + axis],
           results = (double)attrs->output_size.items[axis];
    double scale = attrs->axes[axis].scale;
    float narrow = (float)(scale ? scale : results / size);
    if (scale && scale != floor(scale) && attrs->coordinates == RESIZE_ALIGN_CORNERS)
        return 0;
    if (is_dynamic_axis(call, axis) && attrs->float32_sizes)
        return narrow;
    /* Runtimes and PyTorch both copy what keeps its size, but not under the same conditions. */
    if (is_dynamic_axis(call, axis))
        return is_short_binary_fraction(scale) && (scale <= 1 || scale >= 1.5) &&
                       floor(scale * size) == results
                   ? (float)scale
                   : 0;
    bool sizes_agree = floor(narrow * size) == results && floorf(narrow * (float)size) == results;
    return sizes_agree && (results != size || narrow == 1) ? narrow : 0;
}

static bool resize_has_options(const export_call *call)
{
    const resize_attrs *attrs = call->attrs;
    bool planar = attrs->output_size.count == 2;
    if (call->opset < 11 || attrs->coordinates >= COUNT_OF(coordinate_names) ||
        (attrs->coordinates == RESIZE_HALF_PIXEL_SYMMETRIC && call->opset < 19))
        return false;
    if (attrs->antialias)
        return call->opset >= 18 && planar && attrs->exclude_outside;
    return attrs->filter == RESIZE_LINEAR || planar;
}

static onnx_value *filter_elements(export_call *call, onnx_value *x)
{
    const resize_attrs *attrs = call->attrs;
    float scales[2 + MAX_SPATIAL_AXES] = {1, 1};
    bool by_scale = false, scales_hold = true;
    for (int axis = 0; axis < attrs->output_size.count; axis++) {
        scales[2 + axis] = exact_scale(call, axis);
        by_scale |= attrs->axes[axis].scale != 0;
        scales_hold &= scales[2 + axis] != 0;
    }
    if (!resize_has_options(call) || (by_scale && !scales_hold))
        return NULL;
    bool cubic = attrs->filter == RESIZE_CUBIC;
    onnx_attribute attributes[6] = {
        STRING_ATTR("mode", cubic ? "cubic" : "linear"),
        STRING_ATTR("coordinate_transformation_mode", coordinate_names[attrs->coordinates])};
    int count = 2;
    if (cubic)
        attributes[count++] = (onnx_attribute)FLOAT_ATTR("cubic_coeff_a", attrs->cubic_coefficient);
    if (attrs->exclude_outside && (cubic || attrs->antialias))
        attributes[count++] = (onnx_attribute)INT_ATTR("exclude_outside", 1);
    if (attrs->antialias)
        attributes[count] = (onnx_attribute)INT_ATTR("antialias", 1);
    return emit_resize(call, x, by_scale ? scales : NULL, attributes);
}

static term result_places(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    int64_t size = call->inputs[0]->sizes[2 + axis], results = attrs->output_size.items[axis];
    double scale = attrs->axes[axis].scale;
    if (attrs->float32_sizes ? scale == 0 : floor((double)size * scale) != (double)results)
        return term_counting(call, fixed_extent(results));
    wk_dtype real = attrs->float32_sizes ? WK_FLOAT32 : WK_FLOAT64;
    term scaled = term_times(term_cast(term_integer(call, size), real), scale);
    return term_range(term_cast(scaled, WK_INT64));
}

/* The elements that a nearest resize reads, with the same roundings as in resize_window. */
static term nearest_in_graph(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    int64_t size = call->inputs[0]->sizes[2 + axis];
    resize_mapping map = resize_mapping_of(attrs, axis, size);
    term at = term_plus(term_cast(result_places(call, axis), WK_FLOAT64), map.shift);
    term numerator = term_number(at, map.numerator), denominator = term_number(at, map.denominator);
    if (attrs->float32_coordinates) {
        term ratio = term_cast(term_div(numerator, denominator), WK_FLOAT32);
        at = term_cast(term_mul(term_cast(at, WK_FLOAT32), ratio), WK_FLOAT64);
    } else {
        at = term_div(term_mul(at, numerator), denominator);
    }
    if (map.offset != 0)
        at = term_plus(at, map.offset);
    bool upwards = attrs->rounding == RESIZE_CEIL || attrs->rounding == RESIZE_ROUND_PREFER_FLOOR;
    if (attrs->rounding != RESIZE_CEIL && attrs->rounding != RESIZE_FLOOR)
        at = term_plus(at, upwards ? -0.5 : 0.5);
    at = term_maximum(term_unary(upwards ? "Ceil" : "Floor", at), term_number(at, 0));
    return term_cast(term_minimum(at, term_number(at, (double)size - 1)), WK_INT64);
}

static axis_window window_at(const export_call *call, const window_source *source, int64_t place,
                             double *weights)
{
    return resize_window(call->attrs, source->axis, source->size, place, weights);
}

static term gather_axis(term x, int axis)
{
    export_call *call = x.call;
    const resize_attrs *attrs = call->attrs;
    bool forward = call->op == &resize_op;
    bool picks = forward && attrs->filter == RESIZE_NEAREST &&
                 attrs->coordinates != RESIZE_TF_CROP_AND_RESIZE;
    if (picks && is_dynamic_axis(call, axis))
        return term_gather(x, 2 + axis, nearest_in_graph(call, axis));
    int64_t size = forward ? call->inputs[0]->sizes[2 + axis] : attrs->input_size.items[axis];
    window_source source = {axis, size, attrs->output_size.items[axis], 1, window_at};
    tap_table table =
        fixed_tap_table(call, &source, forward ? TABLE_FOR_SUM : TABLE_FOR_TRANSPOSED_SUM, x.dtype);
    if (!picks || failed())
        return sum_taps(x, axis, table);
    return term_gather(x, 2 + axis,
                       term_table(call, wk_flatten(table.indices.value->constant, 0, 1)));
}

static void write_resize(export_call *call)
{
    const resize_attrs *attrs = call->attrs;
    /* Only result_places computes a size as wick does. */
    if (attrs->filter != RESIZE_NEAREST || attrs->axes[0].scale == 0)
        refuse_rounded_sizes(call, attrs->rounded_axes);
    term x = term_widened(input_term(call, 0));
    onnx_value *resized = NULL;
    /* ONNX Runtime has no Resize for float64. */
    if (call->op == &resize_op && x.dtype == WK_FLOAT32)
        resized =
            (attrs->filter == RESIZE_NEAREST ? repeat_elements : filter_elements)(call, x.value);
    for (int axis = 0; !resized && axis < attrs->output_size.count; axis++)
        x = gather_axis(x, axis);
    set_output(resized ? (term){call, resized, x.dtype} : x);
}

const symbolic resample_symbolics[] = {
    {&resize_op, 7, .write = write_resize},
    {&resize_backward_op, 7, .write = write_resize},
    {0},
};
