/* Views of diagonals and of windows. To put values back, the same view is taken of a tensor of
 * positions, which shows where each value belongs. */
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"

wk_dims diagonal_order(const diagonal_attrs *attrs, int rank)
{
    wk_dims order = WK_NO_DIMS;
    for (int d = 0; d < rank; d++) {
        if (d != attrs->dim1 && d != attrs->dim2)
            order.items[order.count++] = d;
    }
    order.items[order.count++] = attrs->dim1;
    order.items[order.count++] = attrs->dim2;
    return order;
}

static bool infer_diagonal(op_call *call)
{
    const diagonal_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    int64_t rows = x->sizes[attrs->dim1], columns = x->sizes[attrs->dim2];
    int64_t first_row = -max_int64(min_int64(attrs->offset, 0), -rows);
    int64_t first_column = min_int64(max_int64(attrs->offset, 0), columns);
    wk_dims order = diagonal_order(attrs, x->rank);
    wk_dims shape = {.count = x->rank - 1};
    int64_t strides[WK_MAX_DIMS];
    for (int d = 0; d < shape.count; d++) {
        shape.items[d] = x->sizes[order.items[d]];
        strides[d] = x->strides[order.items[d]];
    }
    shape.items[shape.count - 1] = min_int64(rows - first_row, columns - first_column);
    strides[shape.count - 1] = x->strides[attrs->dim1] + x->strides[attrs->dim2];
    return describe_view(call, shape, strides,
                         first_row * x->strides[attrs->dim1] +
                             first_column * x->strides[attrs->dim2]);
}

extent diagonal_length(extent rows, extent columns, int64_t offset)
{
    extent length = extent_min(extent_plus(rows, min_int64(offset, 0)),
                               extent_plus(columns, -max_int64(offset, 0)));
    return extent_max(length, fixed_extent(0));
}

static void diagonal_sizes(const op_call *call, extents *outputs)
{
    const diagonal_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims order = diagonal_order(attrs, x->rank);
    for (int d = 0; d < x->rank - 2; d++)
        outputs[0].items[d] = extent_of(x, (int)order.items[d]);
    outputs[0].items[x->rank - 2] =
        diagonal_length(extent_of(x, attrs->dim1), extent_of(x, attrs->dim2), attrs->offset);
}

wk_tensor *diagonal_positions_in(extent rows, extent columns, int64_t offset)
{
    wk_tensor *all = positions_below(extent_mul(rows, columns));
    return wk_diagonal(reshape_to(all, EXTENTS(rows, columns)), offset, 0, 1);
}

wk_tensor *scatter_diagonal(wk_tensor *x, const diagonal_attrs *attrs, wk_tensor *value)
{
    if (!x)
        return NULL;
    wk_tensor *positions =
        diagonal_positions_in(extent_of(x, attrs->dim1), extent_of(x, attrs->dim2), attrs->offset);
    wk_dims order = diagonal_order(attrs, x->rank);
    wk_tensor *moved = wk_permute(x, order);
    wk_tensor *written = write_at(wk_flatten(moved, -2, -1), x->rank - 2, positions, value, false);
    return written ? wk_permute(reshape_to(written, extents_of(moved)), inverse_order(order))
                   : NULL;
}

static wk_tensor *write_back_diagonal(const op_call *call, wk_tensor *value)
{
    return scatter_diagonal(call->inputs[0], call->attrs, value);
}

const op_def diagonal_op = {"diagonal",
                            ATTRS(diagonal_attrs, ATTR(diagonal_attrs, offset),
                                  ATTR(diagonal_attrs, dim1), ATTR(diagonal_attrs, dim2)),
                            .infer = infer_diagonal, .size_rule = diagonal_sizes,
                            .write_back = write_back_diagonal};

wk_tensor *wk_diagonal(wk_tensor *x, int64_t offset, int dim1, int dim2)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim1, x->rank) || !wrap_dim(&dim2, x->rank))
        return NULL;
    if (dim1 == dim2)
        return fail_null(WK_ERROR_SHAPE, "a diagonal needs two dimensions, not %d twice", dim1);
    return apply(&diagonal_op, INPUTS(x),
                 &(diagonal_attrs){max_int64(offset, -INT64_MAX), dim1, dim2});
}

static bool infer_unfold(op_call *call)
{
    const unfold_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    int dim = attrs->dim;
    int64_t size = attrs->size.concrete, step = attrs->step.concrete;
    if (step <= 0)
        return fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not positive", step);
    if (size < 0 || size > x->sizes[dim])
        return fail(WK_ERROR_SHAPE, "dimension %d of %s has no window of size %" PRId64, dim,
                    SHAPE_TEXT(x), size);
    if (!check_rank_limit(x->rank + 1))
        return false;
    wk_dims shape = dims_with(shape_of(x), x->rank, size);
    wk_dims strides = dims_with(dims_from(x->strides, x->rank), x->rank, x->strides[dim]);
    shape.items[dim] = (x->sizes[dim] - size) / step + 1;
    strides.items[dim] *= shape.items[dim] > 1 ? step : 1;
    return describe_view(call, shape, strides.items, 0);
}

extent window_count(const unfold_attrs *attrs, extent size)
{
    return extent_plus(extent_div(extent_sub(size, attrs->size), attrs->step), 1);
}

static void unfold_sizes(const op_call *call, extents *outputs)
{
    const unfold_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    outputs[0] = extents_with(extents_of(x), x->rank, attrs->size);
    outputs[0].items[attrs->dim] = window_count(attrs, extent_of(x, attrs->dim));
}

wk_tensor *window_positions_in(extent size, const unfold_attrs *attrs)
{
    return apply(&unfold_op, INPUTS(positions_below(size)),
                 &(unfold_attrs){0, attrs->size, attrs->step});
}

wk_tensor *scatter_windows(wk_tensor *x, const unfold_attrs *attrs, wk_tensor *value,
                           bool accumulate)
{
    if (!x)
        return NULL;
    wk_tensor *windows = window_positions_in(extent_of(x, attrs->dim), attrs);
    wk_dims order =
        dims_with((wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, x->rank}, attrs->dim + 1, x->rank);
    return write_at(x, attrs->dim, windows, wk_permute(value, order), accumulate);
}

static wk_tensor *write_back_unfold(const op_call *call, wk_tensor *value)
{
    const unfold_attrs *attrs = call->attrs;
    if (!surely_at_most(attrs->size, attrs->step) &&
        !surely_at_most(extent_of(value, attrs->dim), fixed_extent(1)))
        return fail_null(WK_ERROR_UNSUPPORTED, "a write to windows that overlap cannot be recorded "
                                               "or traced; write to a wk_clone of them");
    return scatter_windows(call->inputs[0], attrs, value, false);
}

const op_def unfold_op = {"unfold",
                          ATTRS(unfold_attrs, ATTR(unfold_attrs, dim), ATTR(unfold_attrs, size),
                                ATTR(unfold_attrs, step)),
                          .infer = infer_unfold, .size_rule = unfold_sizes,
                          .write_back = write_back_unfold};

static wk_tensor *windows_of(wk_tensor *x, unfold_attrs attrs)
{
    if (!READY(x) || !wrap_dim(&attrs.dim, x->rank))
        return NULL;
    if (x->rank > 0)
        return apply(&unfold_op, INPUTS(x), &attrs);
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_select(windows_of(wk_unsqueeze(x, 0), attrs), 0, 0));
}

wk_tensor *wk_unfold(wk_tensor *x, int dim, int64_t size, int64_t step)
{
    API_CALL;
    return windows_of(x, (unfold_attrs){dim, fixed_extent(size), fixed_extent(step)});
}

wk_tensor *wk_unfold_dynamic(wk_tensor *x, int dim, wk_tensor *size, wk_tensor *step)
{
    API_CALL;
    unfold_attrs attrs = {.dim = dim};
    if (!READY(x, size, step) || !extent_in(size, "the size", &attrs.size) ||
        !extent_in(step, "the step", &attrs.step))
        return NULL;
    return windows_of(x, attrs);
}
