/* Reading images at the points of a grid. */
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/resample.h>
#include <wick/scope.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/resample.h"
#include "libtensor/ops/size_check.h"

grid_taps grid_taps_of(const grid_attrs *attrs, int axis)
{
    /* The last is Keys' cubic convolution with a coefficient of -0.75. */
    static const grid_taps filters[] = {
        [RESIZE_NEAREST] = {0, 1, {{1}}},
        [RESIZE_LINEAR] = {0, 2, {{1, -1}, {0, 1}}},
        [RESIZE_CUBIC] = {-1,
                          4,
                          {{0, -0.75, 1.5, -0.75},
                           {1, 0, -2.25, 1.25},
                           {0, 0.75, 1.5, -1.25},
                           {0, 0, -0.75, 0.75}}},
    };
    grid_taps taps = filters[attrs->filter];
    for (int64_t order = 0; order < attrs->orders.items[axis]; order++) {
        for (int k = 0; k < taps.count; k++) {
            double *c = taps.coefficients[k];
            memcpy(c, (double[]){c[1], 2 * c[2], 3 * c[3], 0}, sizeof taps.coefficients[k]);
        }
    }
    return taps;
}

static bool infer_grid_sample(op_call *call)
{
    const grid_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *grid = call->inputs[1];
    int axes = x->rank - 2;
    if (!check_same_dtype(grid, x, "the grid") || !check_rank(grid, x->rank, x->rank, "the grid"))
        return false;
    if (grid->sizes[0] != x->sizes[0] || grid->sizes[axes + 1] != axes)
        return fail(WK_ERROR_SHAPE,
                    "the grid %s must have the batch size of the input %s, and end in %d",
                    SHAPE_TEXT(grid), SHAPE_TEXT(x), axes);
    if (dims_product(shape_of(x), 2, x->rank) == 0)
        return fail(WK_ERROR_SHAPE, "the input %s has an empty spatial dimension", SHAPE_TEXT(x));
    if (attrs->filter == RESIZE_CUBIC && axes != 2)
        return fail(WK_ERROR_SHAPE, "the mode bicubic needs 4 dimensions, and the input is %s",
                    SHAPE_TEXT(x));
    return describe_spatial_output(call, 0, x->dtype, dims_from(grid->sizes + 1, axes));
}

static bool infer_grid_scatter(op_call *call)
{
    const grid_attrs *attrs = call->attrs;
    return describe_spatial_output(call, 0, call->inputs[0]->dtype,
                                   concrete_dims(attrs->input_size));
}

static void grid_sizes(const op_call *call, extents *outputs)
{
    const grid_attrs *attrs = call->attrs;
    extents shape = extents_of(call->inputs[0]), grid = extents_of(call->inputs[1]);
    shape.items[0] = extent_of_equals(shape.items[0], grid.items[0]);
    outputs[0] = with_spatial_extents(shape, call->op == &grid_sample_op
                                                 ? extents_part(grid, 1, grid.count - 1)
                                                 : attrs->input_size);
}

#define GRID_ATTRS                                                         \
    ATTRS(grid_attrs, ATTR(grid_attrs, filter), ATTR(grid_attrs, padding), \
          ATTR(grid_attrs, align_corners), ATTR(grid_attrs, orders), ATTR(grid_attrs, input_size))

const op_def grid_sample_op = {"grid_sample", OP_AUTOCAST_FLOAT32,        .dtypes = DTYPES_FLOATING,
                               GRID_ATTRS,    .infer = infer_grid_sample, .size_rule = grid_sizes};
const op_def grid_scatter_op = {"grid_scatter", GRID_ATTRS, .infer = infer_grid_scatter,
                                .size_rule = grid_sizes};

void wk_grid_sample_opts_init(wk_grid_sample_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_grid_sample_opts, opts, size, .mode = WK_INTERPOLATE_BILINEAR);
}

wk_tensor *wk_grid_sample(wk_tensor *x, wk_tensor *grid, const wk_grid_sample_opts *opts)
{
    API_CALL;
    wk_grid_sample_opts options = READ_OPTS(wk_grid_sample_opts, opts);
    if (!READY(x, grid) || !check_rank(x, 4, 5, "the input"))
        return NULL;
    grid_attrs attrs = {RESIZE_LINEAR, options.padding_mode, options.align_corners,
                        .orders = {.count = x->rank - 2}};
    if (options.mode == WK_INTERPOLATE_NEAREST)
        attrs.filter = RESIZE_NEAREST;
    else if (options.mode == WK_INTERPOLATE_BICUBIC)
        attrs.filter = RESIZE_CUBIC;
    else if (options.mode != WK_INTERPOLATE_BILINEAR)
        return fail_null(WK_ERROR_ARGUMENT, "the mode %d is not bilinear, nearest or bicubic",
                         (int)options.mode);
    if ((unsigned)options.padding_mode > WK_GRID_REFLECTION)
        return fail_null(WK_ERROR_ARGUMENT, "%d is not a padding mode", (int)options.padding_mode);
    return apply(with_grid_kernels(&grid_sample_op), INPUTS(x, grid), &attrs);
}

/* The centres of `count` elements from -1 to 1, along dimension `dim` of `rank`. */
static wk_tensor *element_centres(extent count, bool align_corners, wk_dtype dtype, int dim,
                                  int rank)
{
    wk_dims shape = {{1, 1, 1, 1, 1}, rank};
    shape.items[dim] = -1;
    wk_tensor *places = wk_to(positions_below(count), WK_FLOAT64);
    extent last = extent_plus(count, -1);
    extent span = align_corners ? extent_max(last, fixed_extent(1)) : count;
    wk_tensor *centres =
        wk_div(wk_sub(wk_add(places, places), extent_tensor(last)), extent_tensor(span));
    return wk_reshape(wk_to(centres, dtype), shape);
}

static bool check_positive(wk_dims size, wk_dims unused, const char *role)
{
    (void)unused;
    for (int d = 0; d < size.count; d++) {
        if (size.items[d] < 1)
            return fail(WK_ERROR_ARGUMENT, "%s %s is not positive", role, DIMS_TEXT(size));
    }
    return true;
}

static bool check_affine_size(const wk_tensor *theta, extents size)
{
    if (size.count != 4 && size.count != 5)
        return fail(WK_ERROR_ARGUMENT, "the size has %d dimensions, and must have 4 or 5",
                    size.count);
    return check_sizes_with(check_positive, size, NO_EXTENTS, "the size") &&
           check_extents(
               theta,
               EXTENTS(size.items[0], fixed_extent(size.count - 2), fixed_extent(size.count - 1)),
               "theta");
}

wk_tensor *affine_grid_of(wk_tensor *theta, extents size, bool align_corners)
{
    if (!READY(theta) || !check_dtype_in(theta, DTYPES_FLOATING, "theta") ||
        !check_affine_size(theta, size))
        return NULL;
    int axes = size.count - 2;
    wk_scope *scope = wk_scope_open();
    wk_dtype dtype = theta->dtype;
    for (int axis = 0; axis < axes; axis++)
        theta = wk_unsqueeze(theta, 1);
    wk_tensor *grid = wk_select(theta, -1, axes);
    for (int axis = 0; axis < axes; axis++) {
        wk_tensor *centres =
            element_centres(size.items[2 + axis], align_corners, dtype, 1 + axis, size.count);
        grid = wk_add(grid, wk_mul(centres, wk_select(theta, -1, axes - 1 - axis)));
    }
    return wk_scope_return(scope, grid);
}

wk_tensor *wk_affine_grid(wk_tensor *theta, wk_dims size, bool align_corners)
{
    API_CALL;
    return affine_grid_of(theta, fixed_extents(size), align_corners);
}

wk_tensor *wk_affine_grid_dynamic(wk_tensor *theta, wk_tensor *size, bool align_corners)
{
    API_CALL;
    extents sizes;
    return READY(theta, size) && extents_in(size, "the size", &sizes)
               ? affine_grid_of(theta, sizes, align_corners)
               : NULL;
}
