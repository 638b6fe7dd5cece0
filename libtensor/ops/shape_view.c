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

wk_tensor *diagonal_positions_in(int64_t rows, int64_t columns, int64_t offset)
{
    return wk_diagonal(wk_reshape(positions_below(rows * columns), WK_DIMS(rows, columns)), offset,
                       0, 1);
}

wk_tensor *scatter_diagonal(wk_tensor *x, const diagonal_attrs *attrs, wk_tensor *value)
{
    if (!x)
        return NULL;
    wk_tensor *positions =
        diagonal_positions_in(x->sizes[attrs->dim1], x->sizes[attrs->dim2], attrs->offset);
    wk_dims order = diagonal_order(attrs, x->rank);
    wk_tensor *moved = wk_permute(x, order);
    wk_tensor *written = write_at(wk_flatten(moved, -2, -1), x->rank - 2, positions, value, false);
    return written ? wk_permute(wk_reshape(written, shape_of(moved)), inverse_order(order)) : NULL;
}

static wk_tensor *write_back_diagonal(const op_call *call, wk_tensor *value)
{
    return scatter_diagonal(call->inputs[0], call->attrs, value);
}

const op_def diagonal_op = {"diagonal",
                            ATTRS(diagonal_attrs, ATTR(diagonal_attrs, offset),
                                  ATTR(diagonal_attrs, dim1), ATTR(diagonal_attrs, dim2)),
                            .infer = infer_diagonal, .write_back = write_back_diagonal};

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
    if (attrs->step <= 0)
        return fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not positive", attrs->step);
    if (attrs->size < 0 || attrs->size > x->sizes[dim])
        return fail(WK_ERROR_SHAPE, "dimension %d of %s has no window of size %" PRId64, dim,
                    SHAPE_TEXT(x), attrs->size);
    if (!check_rank_limit(x->rank + 1))
        return false;
    wk_dims shape = dims_with(shape_of(x), x->rank, attrs->size);
    wk_dims strides = dims_with(dims_from(x->strides, x->rank), x->rank, x->strides[dim]);
    shape.items[dim] = (x->sizes[dim] - attrs->size) / attrs->step + 1;
    strides.items[dim] *= shape.items[dim] > 1 ? attrs->step : 1;
    return describe_view(call, shape, strides.items, 0);
}

wk_tensor *scatter_windows(wk_tensor *x, const unfold_attrs *attrs, wk_tensor *value,
                           bool accumulate)
{
    if (!x)
        return NULL;
    wk_tensor *windows =
        wk_unfold(positions_below(x->sizes[attrs->dim]), 0, attrs->size, attrs->step);
    wk_dims order =
        dims_with((wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, x->rank}, attrs->dim + 1, x->rank);
    return write_at(x, attrs->dim, windows, wk_permute(value, order), accumulate);
}

static wk_tensor *write_back_unfold(const op_call *call, wk_tensor *value)
{
    const unfold_attrs *attrs = call->attrs;
    if (attrs->step < attrs->size && value->sizes[attrs->dim] > 1)
        return fail_null(WK_ERROR_UNSUPPORTED, "a write to windows that overlap cannot be recorded "
                                               "or traced; write to a wk_clone of them");
    return scatter_windows(call->inputs[0], attrs, value, false);
}

const op_def unfold_op = {"unfold",
                          ATTRS(unfold_attrs, ATTR(unfold_attrs, dim), ATTR(unfold_attrs, size),
                                ATTR(unfold_attrs, step)),
                          .infer = infer_unfold, .write_back = write_back_unfold};

wk_tensor *wk_unfold(wk_tensor *x, int dim, int64_t size, int64_t step)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&dim, x->rank))
        return NULL;
    if (x->rank > 0)
        return apply(&unfold_op, INPUTS(x), &(unfold_attrs){dim, size, step});
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_select(wk_unfold(wk_unsqueeze(x, 0), 0, size, step), 0, 0));
}
