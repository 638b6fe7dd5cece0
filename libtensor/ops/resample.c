#include "libtensor/ops/resample.h"

#include <math.h>
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/pool.h"

/* A scale may differ from the ratio of the sizes by its rounding, but the windows stay bounded. */
static bool check_resize_axis(const resize_attrs *attrs, int axis, const wk_tensor *x)
{
    double scale = attrs->axes[axis].scale, scaled = scale * (double)x->sizes[2 + axis];
    if (attrs->output_size.items[axis].concrete >= 1 &&
        (scale == 0 || (scaled >= 0.25 && isfinite(scaled))))
        return true;
    return fail(WK_ERROR_SHAPE, "the input %s cannot be resized to %s with the scale %g",
                SHAPE_TEXT(x), EXTENTS_TEXT(attrs->output_size), scale);
}

static bool infer_resize(op_call *call)
{
    const resize_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    int axes = attrs->output_size.count;
    if (!check_rank(x, 3, 2 + MAX_SPATIAL_AXES, "the input") ||
        !check_rank(x, 2 + axes, 2 + axes, "the input") || !check_samples_not_empty(x))
        return false;
    for (int axis = 0; axis < axes; axis++) {
        if (!check_resize_axis(attrs, axis, x))
            return false;
    }
    return describe_spatial_output(call, 0, x->dtype, concrete_dims(attrs->output_size));
}

static bool infer_resize_backward(op_call *call)
{
    const resize_attrs *attrs = call->attrs;
    return describe_spatial_output(call, 0, call->inputs[0]->dtype,
                                   concrete_dims(attrs->input_size));
}

static void resize_sizes(const op_call *call, extents *outputs)
{
    const resize_attrs *attrs = call->attrs;
    outputs[0] =
        with_spatial_extents(extents_of(call->inputs[0]),
                             call->op == &resize_op ? attrs->output_size : attrs->input_size);
}

#define AXIS_ATTRS(axis)                                                             \
    ATTR(resize_attrs, axes[axis].scale), ATTR(resize_attrs, axes[axis].crop_start), \
        ATTR(resize_attrs, axes[axis].crop_end)
#define RESIZE_ATTRS                                                                     \
    ATTRS(resize_attrs, ATTR(resize_attrs, output_size), ATTR(resize_attrs, input_size), \
          AXIS_ATTRS(0), AXIS_ATTRS(1), AXIS_ATTRS(2), ATTR(resize_attrs, filter),       \
          ATTR(resize_attrs, coordinates), ATTR(resize_attrs, rounding),                 \
          ATTR(resize_attrs, cubic_coefficient), ATTR(resize_attrs, exclude_outside),    \
          ATTR(resize_attrs, antialias), ATTR(resize_attrs, float32_coordinates),        \
          ATTR(resize_attrs, float32_sizes), ATTR(resize_attrs, copies_kept_sizes))

const op_def resize_op = {"resize", .dtypes = DTYPES_FLOATING, RESIZE_ATTRS, .infer = infer_resize,
                          .size_rule = resize_sizes};
const op_def resize_backward_op = {"resize_backward", RESIZE_ATTRS, .infer = infer_resize_backward,
                                   .size_rule = resize_sizes};

typedef struct interpolation_info {
    const char *name;
    int axes; /* 0 for any number */
    resize_filter filter;
    resize_coordinates coordinates;
} interpolation_info;

static const interpolation_info interpolations[] = {
    [WK_INTERPOLATE_NEAREST] = {"nearest", 0, RESIZE_NEAREST, RESIZE_ASYMMETRIC},
    [WK_INTERPOLATE_NEAREST_EXACT] = {"nearest-exact", 0, RESIZE_NEAREST,
                                      RESIZE_TF_HALF_PIXEL_FOR_NN},
    [WK_INTERPOLATE_LINEAR] = {"linear", 1, RESIZE_LINEAR, RESIZE_HALF_PIXEL},
    [WK_INTERPOLATE_BILINEAR] = {"bilinear", 2, RESIZE_LINEAR, RESIZE_HALF_PIXEL},
    [WK_INTERPOLATE_TRILINEAR] = {"trilinear", 3, RESIZE_LINEAR, RESIZE_HALF_PIXEL},
    [WK_INTERPOLATE_BICUBIC] = {"bicubic", 2, RESIZE_CUBIC, RESIZE_HALF_PIXEL},
    [WK_INTERPOLATE_AREA] = {.name = "area"},
};

static bool check_mode(const wk_interpolate_opts *options, const wk_tensor *x)
{
    if ((unsigned)options->mode >= (unsigned)COUNT_OF(interpolations))
        return fail(WK_ERROR_ARGUMENT, "%d is not an interpolation mode", (int)options->mode);
    const interpolation_info *mode = &interpolations[options->mode];
    if (mode->axes && x->rank != 2 + mode->axes)
        return fail(WK_ERROR_SHAPE, "the mode %s needs %d dimensions, and the input is %s",
                    mode->name, 2 + mode->axes, SHAPE_TEXT(x));
    if (options->align_corners && !mode->axes)
        return fail(WK_ERROR_ARGUMENT, "the mode %s does not take align_corners", mode->name);
    if (options->antialias && (mode->axes != 2 || options->align_corners))
        return fail(WK_ERROR_ARGUMENT,
                    "antialias is for the bilinear and bicubic modes, without align_corners");
    return true;
}

/* For a scale such as 0.7, rounding makes the result differ from any quotient of integers at some
 * sizes. So a trace holds the product itself. */
extent scaled_extent(extent size, double scale, wk_dtype precision)
{
    if (is_fixed(size)) {
        double count = (double)read_extent(size, NULL);
        return fixed_extent(
            (int64_t)(precision == WK_FLOAT32 ? (float)count * (float)scale : count * scale));
    }
    if (is_short_binary_fraction(scale))
        return extent_div(extent_times(size, (int64_t)(scale * 1024)), fixed_extent(1024));
    wk_scope *scope = wk_scope_open();
    wk_tensor *product = wk_mul(wk_to(extents_tensor(EXTENTS(size)), precision), wk_scalar(scale));
    extent scaled = fixed_extent(0);
    extent_in(wk_to(product, WK_INT64), "the scaled size", &scaled);
    wk_scope_close(scope);
    return extent_max(scaled, fixed_extent(0));
}

static bool check_scale(const wk_tensor *x, int dim, double scale)
{
    double scaled = floor((double)x->sizes[dim] * scale);
    return (scaled >= 1 && scaled <= INT32_MAX) ||
           fail(WK_ERROR_ARGUMENT, "the scale factor %g gives dimension %d of %s the size %g",
                scale, dim, SHAPE_TEXT(x), scaled);
}

static bool resolve_scale(resize_attrs *attrs, int axis, const wk_tensor *x,
                          const wk_interpolate_opts *options)
{
    double scale =
        options->scale_factor != 0 ? options->scale_factor : options->scale_factors[axis];
    if (!check_scale(x, 2 + axis, scale))
        return false;
    attrs->output_size.items[axis] = scaled_extent(extent_of(x, 2 + axis), scale, WK_FLOAT64);
    attrs->axes[axis].scale = options->recompute_scale_factor || options->align_corners ? 0 : scale;
    return !failed();
}

static bool resolve_sizes(resize_attrs *attrs, const wk_tensor *x,
                          const wk_interpolate_opts *options)
{
    int axes = x->rank - 2;
    int factors = 0;
    for (int axis = 0; axis < COUNT_OF(options->scale_factors); axis++)
        factors += options->scale_factors[axis] != 0;
    if (factors != 0 && factors != axes)
        return fail(WK_ERROR_ARGUMENT, "there are %d scale factors for the input %s", factors,
                    SHAPE_TEXT(x));
    if ((attrs->output_size.count != 0) + (options->scale_factor != 0) + (factors != 0) != 1)
        return fail(WK_ERROR_ARGUMENT,
                    "exactly one of size, scale_factor and scale_factors must be set");
    for (int axis = 0; !attrs->output_size.count && axis < axes; axis++) {
        if (!resolve_scale(attrs, axis, x, options))
            return false;
    }
    attrs->output_size.count = attrs->output_size.count ? attrs->output_size.count : axes;
    return spread_extents_over_axes(&attrs->output_size, axes, 1, "the size");
}

void wk_interpolate_opts_init(wk_interpolate_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_interpolate_opts, opts, size, .mode = WK_INTERPOLATE_NEAREST);
}

/* `size` stands in for that of the options. */
static wk_tensor *interpolate(wk_tensor *x, extents size, wk_interpolate_opts options)
{
    if (!READY(x) || !check_rank(x, 3, 2 + MAX_SPATIAL_AXES, "the input") ||
        !check_samples_not_empty(x) || !check_mode(&options, x))
        return NULL;
    const interpolation_info *mode = &interpolations[options.mode];
    resize_attrs attrs = {
        .output_size = size,
        .filter = mode->filter,
        .coordinates = options.align_corners ? RESIZE_ALIGN_CORNERS : mode->coordinates,
        .rounding = RESIZE_FLOOR,
        .cubic_coefficient = options.antialias ? -0.5 : -0.75,
        .exclude_outside = options.antialias,
        .antialias = options.antialias,
        .float32_coordinates = mode->filter == RESIZE_NEAREST,
        .copies_kept_sizes = mode->filter == RESIZE_LINEAR && !options.antialias,
    };
    if (!resolve_sizes(&attrs, x, &options))
        return NULL;
    if (options.mode == WK_INTERPOLATE_AREA)
        return apply(&avg_pool_op, INPUTS(x), &(pool_attrs){.output_size = attrs.output_size});
    if (x->dtype != WK_UINT8 || attrs.filter != RESIZE_NEAREST)
        return apply(with_resize_kernels(&resize_op), INPUTS(x), &attrs);
    wk_scope *scope = wk_scope_open();
    wk_tensor *wide = wk_to(x, WK_FLOAT32);
    return wk_scope_return(
        scope, wk_to(apply(with_resize_kernels(&resize_op), INPUTS(wide), &attrs), WK_UINT8));
}

wk_tensor *wk_interpolate(wk_tensor *x, const wk_interpolate_opts *opts)
{
    API_CALL;
    wk_interpolate_opts options = READ_OPTS(wk_interpolate_opts, opts);
    return interpolate(x, fixed_extents(options.size), options);
}

wk_tensor *wk_interpolate_dynamic(wk_tensor *x, wk_tensor *size, const wk_interpolate_opts *opts)
{
    API_CALL;
    wk_interpolate_opts options = READ_OPTS(wk_interpolate_opts, opts);
    extents sizes;
    if (!READY(x, size) || !extents_in(size, "the size", &sizes))
        return NULL;
    if (options.size.count != 0 || sizes.count == 0)
        return fail_null(WK_ERROR_ARGUMENT,
                         "the size must be in the tensor, and not in the options");
    return interpolate(x, sizes, options);
}
