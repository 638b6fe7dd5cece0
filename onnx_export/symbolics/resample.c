/* Resize is written only where a runtime's own rounding cannot change which elements are read, or
 * how many results there are. All else is gathered. */
#include "libtensor/ops/resample.h"

#include <math.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "onnx_export/symbolics/resample_taps.h"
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
    const resize_attrs *attrs = call->attrs;
    onnx_value *absent = call->opset < 13 ? floats(call, NULL, 0) : NULL;
    if (scales)
        return emit(call, "Resize", VALUES(x, absent, floats(call, scales, call->inputs[0]->rank)),
                    attributes);
    return emit(call, "Resize",
                VALUES(x, absent, absent,
                       onnx_extents(
                           call, with_spatial_extents(call->inputs[0]->shape, attrs->output_size))),
                attributes);
}

/* The size along an axis of what is resized, which for the backward op is its result. */
static extent image_size(const export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    return call->op == &resize_op ? input_size(call, axis) : attrs->input_size.items[axis];
}

static bool is_fixed_axis(const export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    return is_fixed(image_size(call, axis)) && is_fixed(attrs->output_size.items[axis]);
}

/* How many results there are for each element at every size, or 0 if that is no whole number. */
static int64_t whole_factor(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    extent size = image_size(call, axis), results = attrs->output_size.items[axis];
    extent factor = extent_div(results, size);
    bool is_whole = is_fixed(factor) && extent_same(extent_mul(factor, size), results);
    return is_whole ? fixed_size(call, factor, "the factor") : 0;
}

/* How often a nearest resize repeats each element along an axis, or 0 if it does something else. */
static int64_t repeat_count(export_call *call, int axis)
{
    resize_attrs attrs = *(const resize_attrs *)call->attrs;
    int64_t count = whole_factor(call, axis), size = 16;
    double scale = attrs.axes[axis].scale;
    /* These mappings do not depend on the size, so one size stands for all. */
    bool periodic = attrs.coordinates == RESIZE_ASYMMETRIC ||
                    attrs.coordinates == RESIZE_HALF_PIXEL ||
                    attrs.coordinates == RESIZE_TF_HALF_PIXEL_FOR_NN;
    if (is_fixed_axis(call, axis))
        size = fixed_size(call, image_size(call, axis), "the size");
    else if (!periodic || count > LARGEST_FACTOR || (scale != 0 && scale != (double)count))
        return 0;
    attrs.output_size.items[axis] = fixed_extent(size * count);
    for (int64_t place = 0; place < size * count; place++) {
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

static float scale_of_fixed_axis(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    int64_t count = fixed_size(call, image_size(call, axis), "the size");
    double size = (double)count, scale = resize_scale(attrs, axis, count);
    double results = (double)fixed_size(call, attrs->output_size.items[axis], "the size");
    float narrow = (float)(scale ? scale : results / size);
    bool sizes_agree = floor(narrow * size) == results && floorf(narrow * (float)size) == results;
    return sizes_agree && (results != size || narrow == 1) ? narrow : 0;
}

static float scale_of_dynamic_axis(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    double scale = attrs->axes[axis].scale;
    if (scale == 0)
        return (float)whole_factor(call, axis);
    if (attrs->float32_sizes)
        return (float)scale;
    /* Runtimes and PyTorch both copy what keeps its size, but not under the same conditions. */
    bool is_exact = is_short_binary_fraction(scale) && (scale <= 1 || scale >= 1.5) &&
                    extent_same(scaled_extent(image_size(call, axis), scale, WK_FLOAT64),
                                attrs->output_size.items[axis]);
    return is_exact ? (float)scale : 0;
}

/* The scale that gives this axis the right size and coordinates in float32, or 0. */
static float exact_scale(export_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    double scale = attrs->axes[axis].scale;
    if (scale != floor(scale) && attrs->coordinates == RESIZE_ALIGN_CORNERS)
        return 0;
    return (is_fixed_axis(call, axis) ? scale_of_fixed_axis : scale_of_dynamic_axis)(call, axis);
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

static axis_window window_at(const export_call *call, const window_source *source, int64_t place,
                             double *weights)
{
    return resize_window(call->attrs, source->axis, source->size, place, weights);
}

static term resize_fixed_axis(term x, int axis, bool picks)
{
    export_call *call = x.call;
    const resize_attrs *attrs = call->attrs;
    window_source source = {axis, fixed_size(call, image_size(call, axis), "the size"),
                            fixed_size(call, attrs->output_size.items[axis], "the size"), 1,
                            window_at};
    tap_table table = fixed_tap_table(
        call, &source, call->op == &resize_op ? TABLE_FOR_SUM : TABLE_FOR_TRANSPOSED_SUM, x.dtype);
    if (!picks || failed())
        return sum_taps(x, axis, table);
    return term_gather(x, 2 + axis,
                       term_table(call, wk_flatten(table.indices.value->constant, 0, 1)));
}

static term gather_axis(term x, int axis)
{
    export_call *call = x.call;
    const resize_attrs *attrs = call->attrs;
    bool forward = call->op == &resize_op;
    bool picks = forward && attrs->filter == RESIZE_NEAREST &&
                 attrs->coordinates != RESIZE_TF_CROP_AND_RESIZE;
    if (is_fixed_axis(call, axis))
        return resize_fixed_axis(x, axis, picks);
    if (picks)
        return term_gather(x, 2 + axis, nearest_elements(call, axis, image_size(call, axis)));
    tap_table table = resize_tap_table(call, axis, image_size(call, axis), x.dtype);
    return forward ? sum_taps(x, axis, table) : spread_taps(x, axis, table, attrs->input_size);
}

static void write_resize(export_call *call)
{
    const resize_attrs *attrs = call->attrs;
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
