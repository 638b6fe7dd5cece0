/* Where GridSample is lacking, the image becomes a list of pixels with a zero one at its end, and
 * each point gathers its taps from that. The steps are those of the kernel. */
#include <wick/creation.h>

#include "libtensor/ops/resample.h"
#include "onnx_export/symbolics/pad_nodes.h"
#include "onnx_export/symbolics/spatial_nodes.h"

/* Each is [batch, points..., taps]. `inside` is false for a tap that reads the padding's zeros. */
typedef struct grid_table {
    term pixels, weights, inside;
} grid_table;

static extents image_shape(const export_call *call)
{
    const grid_attrs *attrs = call->attrs;
    return with_spatial_extents(call->inputs[0]->shape, attrs->input_size);
}

static extent pixel_count(const export_call *call)
{
    extents image = image_shape(call);
    return extents_product(extents_without(image, 1), 0, image.count - 1);
}

static int axes_of(const export_call *call)
{
    return call->inputs[0]->rank - 2;
}

static term size_like(term model, extent size)
{
    return term_real_extent(model.call, size, model.dtype);
}

static term is_between(term x, double lowest, extent highest)
{
    return term_and(term_above(x, lowest), term_less(x, size_like(x, highest)));
}

static term clamped(term x, double lowest, term highest)
{
    return term_minimum(term_maximum(x, term_number(x, lowest)), highest);
}

static term padded(term position, extent size, term *slope)
{
    const grid_attrs *attrs = position.call->attrs;
    if (attrs->padding == WK_GRID_ZEROS)
        return position;
    if (attrs->padding == WK_GRID_REFLECTION) {
        double start = attrs->align_corners ? 0 : -0.5;
        term span = size_like(
            position, extent_max(extent_plus(size, -attrs->align_corners), fixed_extent(1)));
        term period = term_times(span, 2), phase = term_plus(position, -start);
        phase = term_sub(phase, term_mul(term_unary("Floor", term_div(phase, period)), period));
        term rising = term_cast(term_less(phase, span), phase.dtype);
        *slope = term_mul(*slope, term_plus(term_times(rising, 2), -1));
        position = term_plus(term_minimum(phase, term_sub(period, phase)), start);
    }
    extent last = extent_plus(size, -1);
    *slope = term_mul(*slope, term_cast(is_between(position, 0, last), position.dtype));
    return clamped(position, 0, size_like(position, last));
}

static term vector_like(term model, const double *items, int count)
{
    wk_tensor *vector = wk_from_array(items, WK_FLOAT64, WK_DIMS(count),
                                      WK_OPTS(wk_tensor_opts, .dtype = model.dtype));
    return (term){model.call, onnx_constant(model.call, vector), model.dtype};
}

static term coefficients_of(const grid_taps *filter, int power, term model)
{
    double column[MAX_GRID_TAPS];
    for (int k = 0; k < filter->count; k++)
        column[k] = filter->coefficients[k][power];
    return vector_like(model, column, filter->count);
}

static grid_table axis_table(term grid, int axis)
{
    static const double offsets[] = {-1, 0, 1, 2};
    const grid_attrs *attrs = grid.call->attrs;
    grid_taps filter = grid_taps_of(attrs, axis);
    int axes = axes_of(grid.call), degree = attrs->filter == RESIZE_CUBIC ? 3 : 1;
    extent size = image_shape(grid.call).items[2 + axis];
    term slope = term_times(size_like(grid, extent_plus(size, -attrs->align_corners)), 0.5);
    grid.value = onnx_slice(grid.call, grid.value, axes + 1, axes - 1 - axis, axes - axis);
    term position = term_mul(term_plus(grid, 1), slope);
    position = attrs->align_corners ? position : term_plus(position, -0.5);
    if (attrs->filter != RESIZE_CUBIC)
        position = padded(position, size, &slope);
    term base =
        attrs->filter == RESIZE_NEAREST ? term_round(position) : term_unary("Floor", position);
    term t = term_sub(position, base), weights = coefficients_of(&filter, degree, t);
    for (int power = degree - 1; power >= 0; power--)
        weights = term_add(term_mul(weights, t), coefficients_of(&filter, power, t));
    for (int64_t order = 0; order < attrs->orders.items[axis]; order++)
        weights = term_mul(weights, slope);
    term index = term_add(base, vector_like(base, offsets + 1 + filter.first, filter.count));
    if (attrs->filter == RESIZE_CUBIC)
        index = padded(index, size, &slope);
    return (grid_table){
        term_cast(clamped(index, 0, size_like(index, extent_plus(size, -1))), WK_INT64), weights,
        is_between(index, -1, size)};
}

/* Combines each tap of `a` with each of `b`, which makes `count`. */
static term pair_taps(term (*combine)(term, term), term a, term b, int64_t count)
{
    int last = axes_of(a.call) + 1;
    wk_dims merged = {.count = last + 1}; /* a 0 keeps the size */
    merged.items[last] = count;
    a = term_unsqueeze(a, WK_DIMS(last + 1));
    term pairs = combine(a, term_unsqueeze(b, WK_DIMS(last)));
    return term_binary("Reshape", pairs, (term){a.call, onnx_ints(a.call, merged), WK_INT64});
}

/* Its weights have a last dimension of 1, for the channels. */
static grid_table whole_table(export_call *call)
{
    extents image = image_shape(call);
    int64_t taps = 1;
    term grid = term_widened(input_term(call, 1));
    term unordered = term_is_nan(grid);
    grid =
        clamped(term_where(unordered, term_number(grid, -1), grid), -1e15, term_number(grid, 1e15));
    term samples = term_counting(call, image.items[0]);
    grid_table all = {.pixels = term_followed_by_ones(samples, axes_of(call) + 1)};
    for (int axis = 0; axis < axes_of(call); axis++) {
        grid_table along = axis_table(grid, axis);
        taps *= grid_taps_of(call->attrs, axis).count;
        term outer = term_mul(all.pixels, term_extent(call, image.items[2 + axis]));
        all.pixels = pair_taps(term_add, outer, along.pixels, taps);
        all.weights = axis ? pair_taps(term_mul, all.weights, along.weights, taps) : along.weights;
        all.inside = axis ? pair_taps(term_and, all.inside, along.inside, taps) : along.inside;
    }
    all.pixels = term_where(all.inside, all.pixels, term_extent(call, pixel_count(call)));
    all.weights = term_unsqueeze(all.weights, WK_DIMS(axes_of(call) + 2));
    return all;
}

static term input_with_channels_at_end(export_call *call)
{
    term x = term_widened(input_term(call, 0));
    x.value = onnx_transpose(call, x.value,
                             axes_of(call) == 2 ? WK_DIMS(0, 2, 3, 1) : WK_DIMS(0, 2, 3, 4, 1));
    return x;
}

static void set_output_from_channels_at_end(term y)
{
    y.value = onnx_transpose(y.call, y.value,
                             axes_of(y.call) == 2 ? WK_DIMS(0, 3, 1, 2) : WK_DIMS(0, 4, 1, 2, 3));
    set_output(y);
}

static void write_grid_sample(export_call *call)
{
    grid_table table = whole_table(call);
    term pixels = input_with_channels_at_end(call);
    pixels.value =
        onnx_reshape(call, pixels.value, EXTENTS(pixel_count(call), image_shape(call).items[1]));
    pixels = term_pad(pixels, &(pad_attrs){.before = fixed_extents(WK_DIMS(0, 0)),
                                           .after = fixed_extents(WK_DIMS(1, 0))});
    term y = term_mul(term_gather(pixels, 0, table.pixels), table.weights);
    y.value = onnx_reduce(call, "ReduceSum", y.value, WK_DIMS(axes_of(call) + 1), false);
    set_output_from_channels_at_end(y);
}

static void write_grid_sample_16(export_call *call)
{
    static const char *const modes[][3] = {{"nearest", "bilinear", "bicubic"},
                                           {"nearest", "linear", "cubic"}};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    const grid_attrs *attrs = call->attrs;
    term x = term_widened(input_term(call, 0));
    if (!dims_equal(attrs->orders, (wk_dims){.count = axes_of(call)}) || x.dtype != WK_FLOAT32 ||
        (axes_of(call) == 3 && call->opset < 20)) {
        write_grid_sample(call);
        return;
    }
    x.value = emit(call, "GridSample", VALUES(x.value, term_widened(input_term(call, 1)).value),
                   WITH(STRING_ATTR("mode", modes[call->opset >= 20][attrs->filter]),
                        STRING_ATTR("padding_mode", paddings[attrs->padding]),
                        INT_ATTR("align_corners", attrs->align_corners)));
    set_output(x);
}

static void write_grid_scatter(export_call *call)
{
    grid_table table = whole_table(call);
    int axes = axes_of(call);
    extent channels = image_shape(call).items[1];
    term y = term_mul(term_unsqueeze(input_with_channels_at_end(call), WK_DIMS(axes + 1)),
                      table.weights);
    term places = term_unsqueeze(table.pixels, WK_DIMS(axes + 2));
    onnx_value *zeros = onnx_expand(call, term_number(y, 0).value, y.dtype,
                                    EXTENTS(extent_plus(pixel_count(call), 1), channels));
    onnx_value *sums = emit(call, "ScatterND", VALUES(zeros, places.value, y.value),
                            WITH(STRING_ATTR("reduction", "add")));
    extents shape = extents_with(extents_without(image_shape(call), 1), axes + 1, channels);
    y.value = onnx_reshape(call, onnx_slice(call, sums, 0, 0, -1), shape);
    set_output_from_channels_at_end(y);
}

const symbolic resample_grid_symbolics[] = {
    {&grid_sample_op, 7, .write = write_grid_sample},
    {&grid_sample_op, 16, .write = write_grid_sample_16},
    {&grid_scatter_op, 16, .write = write_grid_scatter},
    {0},
};
