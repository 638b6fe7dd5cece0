/* Where GridSample is lacking, the image becomes a list of pixels with a zero one at its end, and
 * each point gathers its taps from that. The steps are those of the kernel. */
#include <wick/creation.h>

#include "libtensor/ops/resample.h"
#include "onnx_export/symbolics/spatial.h"

typedef struct grid_export {
    export_call *call;
    const grid_attrs *attrs;
    wk_dtype dtype;
    wk_dims image; /* its shape */
    int axes;
} grid_export;

/* Each is [batch, points..., taps]. `inside` is 0 for a tap that reads the padding's zeros. */
typedef struct grid_table {
    onnx_value *pixels, *weights, *inside;
} grid_table;

static grid_export start_export(export_call *call)
{
    const onnx_value *image = call->op == &grid_sample_op ? call->inputs[0] : call->expected[0];
    return (grid_export){call, call->attrs, widened_dtype(image->dtype), onnx_shape(image),
                         image->rank - 2};
}

static onnx_value *operand(const grid_export *job, int index)
{
    return onnx_cast(job->call, job->call->inputs[index], job->call->inputs[index]->dtype,
                     job->dtype);
}

static onnx_value *with(const grid_export *job, const char *type, onnx_value *a, double b)
{
    return emit_pair(job->call, type, a, onnx_scalar(job->call, b, job->dtype));
}

/* 1 where lowest < x < highest, and else 0. */
static onnx_value *between(const grid_export *job, onnx_value *x, double lowest, double highest,
                           wk_dtype dtype)
{
    onnx_value *above = with(job, "Greater", x, lowest);
    return onnx_cast(job->call, emit_pair(job->call, "And", above, with(job, "Less", x, highest)),
                     WK_BOOL, dtype);
}

static onnx_value *clamped(const grid_export *job, onnx_value *x, double lowest, double highest)
{
    return with(job, "Min", with(job, "Max", x, lowest), highest);
}

static onnx_value *padded(const grid_export *job, onnx_value *position, double size,
                          onnx_value **slope)
{
    export_call *call = job->call;
    if (job->attrs->padding == WK_GRID_ZEROS)
        return position;
    if (job->attrs->padding == WK_GRID_REFLECTION) {
        double start = job->attrs->align_corners ? 0 : -0.5;
        onnx_value *span =
            with(job, "Max", onnx_scalar(call, size - job->attrs->align_corners, job->dtype), 1);
        onnx_value *period = with(job, "Mul", span, 2), *phase = with(job, "Sub", position, start);
        onnx_value *turns =
            emit(call, "Floor", VALUES(emit_pair(call, "Div", phase, period)), NULL);
        phase = emit_pair(call, "Sub", phase, emit_pair(call, "Mul", turns, period));
        onnx_value *rising =
            onnx_cast(call, emit_pair(call, "Less", phase, span), WK_BOOL, job->dtype);
        *slope = emit_pair(call, "Mul", *slope, with(job, "Sub", with(job, "Mul", rising, 2), 1));
        position =
            with(job, "Add", emit_pair(call, "Min", phase, emit_pair(call, "Sub", period, phase)),
                 start);
    }
    *slope = emit_pair(call, "Mul", *slope, between(job, position, 0, size - 1, job->dtype));
    return clamped(job, position, 0, size - 1);
}

static onnx_value *tap_vector(const grid_export *job, const double *items, int count)
{
    return onnx_constant(job->call, wk_from_array(items, WK_FLOAT64, WK_DIMS(count),
                                                  WK_OPTS(wk_tensor_opts, .dtype = job->dtype)));
}

static onnx_value *tap_weights(const grid_export *job, const grid_taps *filter, onnx_value *t)
{
    int degree = job->attrs->filter == RESIZE_CUBIC ? 3 : 1;
    onnx_value *sum = NULL;
    for (int power = degree; power >= 0; power--) {
        double column[MAX_GRID_TAPS];
        for (int k = 0; k < filter->count; k++)
            column[k] = filter->coefficients[k][power];
        onnx_value *term = tap_vector(job, column, filter->count);
        sum = power == degree
                  ? term
                  : emit_pair(job->call, "Add", emit_pair(job->call, "Mul", sum, t), term);
    }
    return sum;
}

static grid_table axis_table(const grid_export *job, onnx_value *grid, int axis)
{
    export_call *call = job->call;
    const grid_attrs *attrs = job->attrs;
    grid_taps filter = grid_taps_of(attrs, axis);
    double size = (double)job->image.items[2 + axis];
    onnx_value *slope =
        with(job, "Div", onnx_scalar(call, size - attrs->align_corners, job->dtype), 2);
    onnx_value *position =
        onnx_slice(call, grid, job->axes + 1, job->axes - 1 - axis, job->axes - axis);
    position = emit_pair(call, "Mul", with(job, "Add", position, 1), slope);
    position = attrs->align_corners ? position : with(job, "Sub", position, 0.5);
    if (attrs->filter != RESIZE_CUBIC)
        position = padded(job, position, size, &slope);
    if (attrs->filter == RESIZE_NEAREST && call->opset < 11)
        refuse(call, "its nearest mode needs Round");
    onnx_value *base =
        emit(call, attrs->filter == RESIZE_NEAREST ? "Round" : "Floor", VALUES(position), NULL);
    grid_table table = {.weights =
                            tap_weights(job, &filter, emit_pair(call, "Sub", position, base))};
    for (int64_t order = 0; order < attrs->orders.items[axis]; order++)
        table.weights = emit_pair(call, "Mul", table.weights, slope);
    static const double offsets[] = {-1, 0, 1, 2};
    onnx_value *index =
        emit_pair(call, "Add", base, tap_vector(job, offsets + 1 + filter.first, filter.count));
    if (attrs->filter == RESIZE_CUBIC)
        index = padded(job, index, size, &slope);
    table.inside = between(job, index, -1, size, WK_INT64);
    table.pixels = onnx_cast(call, clamped(job, index, 0, size - 1), job->dtype, WK_INT64);
    return table;
}

/* Combines each tap of `a` with each of `b`. */
static onnx_value *pair_taps(const grid_export *job, const char *type, onnx_value *a, onnx_value *b)
{
    export_call *call = job->call;
    int last = job->axes + 1;
    a = onnx_unsqueeze(call, a, WK_DIMS(last + 1));
    wk_dims merged = {.count = last + 1}; /* a 0 keeps the size */
    merged.items[last] = -1;
    onnx_value *pairs = emit_pair(call, type, a, onnx_unsqueeze(call, b, WK_DIMS(last)));
    return emit_pair(call, "Reshape", pairs, onnx_ints(call, merged));
}

static int64_t pixel_count(const grid_export *job)
{
    return job->image.items[0] * dims_product(job->image, 2, job->image.count);
}

/* Its weights have a last dimension of 1, for the channels. */
static grid_table whole_table(const grid_export *job)
{
    export_call *call = job->call;
    onnx_value *grid = operand(job, 1);
    onnx_value *unordered =
        emit(call, "IsNaN", VALUES(onnx_cast(call, grid, job->dtype, WK_FLOAT32)), NULL);
    grid = clamped(
        job, emit(call, "Where", VALUES(unordered, onnx_scalar(call, -1, job->dtype), grid), NULL),
        -1e15, 1e15);
    grid_table all = {onnx_unsqueeze(call, onnx_range(call, job->image.items[0]),
                                     (wk_dims){{1, 2, 3, 4}, job->axes + 1}),
                      NULL, NULL};
    for (int axis = 0; axis < job->axes; axis++) {
        grid_table along = axis_table(job, grid, axis);
        onnx_value *outer =
            emit_pair(call, "Mul", all.pixels, onnx_int_scalar(call, job->image.items[2 + axis]));
        all.pixels = pair_taps(job, "Add", outer, along.pixels);
        all.weights = axis ? pair_taps(job, "Mul", all.weights, along.weights) : along.weights;
        all.inside = axis ? pair_taps(job, "Mul", all.inside, along.inside) : along.inside;
    }
    onnx_value *zero_pixel = onnx_int_scalar(call, pixel_count(job));
    all.pixels = emit_pair(
        call, "Add",
        emit_pair(call, "Mul", emit_pair(call, "Sub", all.pixels, zero_pixel), all.inside),
        zero_pixel);
    all.weights = onnx_unsqueeze(call, all.weights, WK_DIMS(job->axes + 2));
    return all;
}

static onnx_value *channels_to_end(const grid_export *job, onnx_value *x)
{
    return onnx_transpose(job->call, x,
                          job->axes == 2 ? WK_DIMS(0, 2, 3, 1) : WK_DIMS(0, 2, 3, 4, 1));
}

static void finish_from_channels_at_end(const grid_export *job, onnx_value *y)
{
    y = onnx_transpose(job->call, y, job->axes == 2 ? WK_DIMS(0, 3, 1, 2) : WK_DIMS(0, 4, 1, 2, 3));
    job->call->outputs[0] = onnx_cast(job->call, y, job->dtype, job->call->inputs[0]->dtype);
}

static void write_grid_sample(export_call *call)
{
    grid_export job = start_export(call);
    grid_table table = whole_table(&job);
    onnx_value *pixels = onnx_reshape(call, channels_to_end(&job, operand(&job, 0)),
                                      WK_DIMS(pixel_count(&job), job.image.items[1]));
    pixels = pad_last_axes(call, pixels, job.dtype, 2, WK_DIMS(0, 0), WK_DIMS(1, 0), 0);
    onnx_value *terms =
        emit_pair(call, "Mul", emit_pair(call, "Gather", pixels, table.pixels), table.weights);
    finish_from_channels_at_end(
        &job, onnx_reduce(call, "ReduceSum", terms, WK_DIMS(job.axes + 1), false));
}

static bool operator_suffices(const grid_export *job)
{
    for (int axis = 0; axis < job->axes; axis++) {
        if (job->attrs->orders.items[axis])
            return false;
    }
    return job->dtype == WK_FLOAT32 && (job->axes == 2 || job->call->opset >= 20);
}

static void write_grid_sample_16(export_call *call)
{
    static const char *const modes[][3] = {{"nearest", "bilinear", "bicubic"},
                                           {"nearest", "linear", "cubic"}};
    static const char *const paddings[] = {"zeros", "border", "reflection"};
    grid_export job = start_export(call);
    if (!operator_suffices(&job)) {
        write_grid_sample(call);
        return;
    }
    onnx_value *image = operand(&job, 0);
    onnx_value *y = emit(call, "GridSample", VALUES(image, operand(&job, 1)),
                         WITH(STRING_ATTR("mode", modes[call->opset >= 20][job.attrs->filter]),
                              STRING_ATTR("padding_mode", paddings[job.attrs->padding]),
                              INT_ATTR("align_corners", job.attrs->align_corners)));
    call->outputs[0] = onnx_cast(call, y, job.dtype, call->inputs[0]->dtype);
}

static void write_grid_scatter(export_call *call)
{
    grid_export job = start_export(call);
    grid_table table = whole_table(&job);
    int64_t channels = job.image.items[1];
    onnx_value *values =
        onnx_unsqueeze(call, channels_to_end(&job, operand(&job, 0)), WK_DIMS(job.axes + 1));
    onnx_value *terms = emit_pair(call, "Mul", values, table.weights);
    onnx_value *places = onnx_unsqueeze(call, table.pixels, WK_DIMS(job.axes + 2));
    onnx_value *zeros = onnx_expand(call, onnx_scalar(call, 0, job.dtype), job.dtype,
                                    WK_DIMS(pixel_count(&job) + 1, channels));
    onnx_value *sums = emit(call, "ScatterND", VALUES(zeros, places, terms),
                            WITH(STRING_ATTR("reduction", "add")));
    wk_dims shape = dims_with(dims_without(job.image, 1), job.axes + 1, channels);
    finish_from_channels_at_end(&job, onnx_reshape(call, onnx_slice(call, sums, 0, 0, -1), shape));
}

const symbolic resample_grid_symbolics[] = {
    {&grid_sample_op, 9, .write = write_grid_sample},
    {&grid_sample_op, 16, .write = write_grid_sample_16},
    {&grid_scatter_op, 16, .write = write_grid_scatter},
    {0},
};
