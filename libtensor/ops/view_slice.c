/* Views of a part of one dimension, and the ops that put such a part back. */
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/view.h"

bool wrap_existing_dim(const wk_tensor *x, int *dim)
{
    return check_rank(x, 1, WK_MAX_DIMS, "the input") && wrap_dim(dim, x->rank);
}

static int64_t clamp_end(int64_t end, int64_t size)
{
    return end < 0 ? max_int64(end + size, 0) : min_int64(end, size);
}

slice_range resolve_slice(const slice_attrs *attrs, int64_t size)
{
    int64_t first = clamp_end(attrs->start, size);
    int64_t end = max_int64(clamp_end(attrs->end, size), first);
    return (slice_range){first, ceil_div(end - first, attrs->step)};
}

static bool check_slice(const wk_tensor *x, slice_attrs *attrs)
{
    return wrap_existing_dim(x, &attrs->dim) &&
           (attrs->step > 0 ||
            fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not positive", attrs->step));
}

static bool infer_slice(op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    slice_range range = resolve_slice(attrs, x->sizes[attrs->dim]);
    wk_dims shape = shape_of(x);
    wk_dims strides = dims_from(x->strides, x->rank);
    shape.items[attrs->dim] = range.length;
    strides.items[attrs->dim] *= range.length > 1 ? attrs->step : 1;
    return describe_view(call, shape, strides.items, range.first * x->strides[attrs->dim]);
}

static wk_tensor *write_back_slice(const op_call *call, wk_tensor *value)
{
    return apply(&slice_scatter_op, INPUTS(call->inputs[0], value), call->attrs);
}

#define SLICE_ATTRS                                                                              \
    ATTRS(slice_attrs, ATTR(slice_attrs, dim), ATTR(slice_attrs, start), ATTR(slice_attrs, end), \
          ATTR(slice_attrs, step))

const op_def slice_op = {"slice", SLICE_ATTRS, .infer = infer_slice,
                         .write_back = write_back_slice};

wk_tensor *wk_slice(wk_tensor *x, int dim, int64_t start, int64_t end, int64_t step)
{
    API_CALL;
    slice_attrs attrs = {dim, start, end, step};
    return READY(x) && check_slice(x, &attrs) ? apply(&slice_op, INPUTS(x), &attrs) : NULL;
}

static bool infer_slice_scatter(op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    const wk_tensor *source = call->inputs[1];
    wk_dims shape = shape_of(x);
    shape.items[attrs->dim] = resolve_slice(attrs, x->sizes[attrs->dim]).length;
    return check_shape(source, shape, "the source") && check_same_dtype(source, x, "the source") &&
           describe_written(call, x, source);
}

const op_def slice_scatter_op = {"slice_scatter", SLICE_ATTRS, .infer = infer_slice_scatter};

wk_tensor *wk_slice_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t start, int64_t end,
                            int64_t step)
{
    API_CALL;
    slice_attrs attrs = {dim, start, end, step};
    if (!READY(x, source) || !check_slice(x, &attrs))
        return NULL;
    return apply(&slice_scatter_op, INPUTS(x, source), &attrs);
}

static bool check_select(const wk_tensor *x, int dim, int64_t index)
{
    if (index >= -x->sizes[dim] && index < x->sizes[dim])
        return true;
    return fail(WK_ERROR_INDEX, "index %" PRId64 " is out of range for dimension %d of %s", index,
                dim, SHAPE_TEXT(x));
}

static bool infer_select(op_call *call)
{
    const select_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (!check_select(x, attrs->dim, attrs->index))
        return false;
    wk_dims strides = dims_without(dims_from(x->strides, x->rank), attrs->dim);
    int64_t offset = clamp_end(attrs->index, x->sizes[attrs->dim]) * x->strides[attrs->dim];
    return describe_view(call, dims_without(shape_of(x), attrs->dim), strides.items, offset);
}

static wk_tensor *write_back_select(const op_call *call, wk_tensor *value)
{
    const select_attrs *attrs = call->attrs;
    return wk_select_scatter(call->inputs[0], value, attrs->dim, attrs->index);
}

const op_def select_op = {"select",
                          ATTRS(select_attrs, ATTR(select_attrs, dim), ATTR(select_attrs, index)),
                          .infer = infer_select, .write_back = write_back_select};

wk_tensor *wk_select(wk_tensor *x, int dim, int64_t index)
{
    API_CALL;
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return NULL;
    return apply(&select_op, INPUTS(x), &(select_attrs){dim, index});
}

wk_tensor *wk_select_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t index)
{
    API_CALL;
    if (!READY(x, source) || !wrap_existing_dim(x, &dim) || !check_select(x, dim, index) ||
        !check_shape(source, dims_without(shape_of(x), dim), "the source"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    int64_t end = index == -1 ? WK_END : index + 1;
    return wk_scope_return(scope,
                           wk_slice_scatter(x, wk_unsqueeze(source, dim), dim, index, end, 1));
}
