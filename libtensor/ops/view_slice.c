/* Views of a part of one dimension, and the ops that put such a part back. */
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/view.h"

#include <wick/dynamic.h>
#include <wick/shape.h>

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
    int64_t first = clamp_end(attrs->start.concrete, size);
    int64_t end = max_int64(clamp_end(attrs->end.concrete, size), first);
    return (slice_range){first, ceil_div(end - first, attrs->step.concrete)};
}

static extent place_of_end(extent end, extent size)
{
    if (surely_at_least(end, 0))
        return extent_min(end, size);
    extent from_back = extent_max(extent_add(end, size), fixed_extent(0));
    return extent_choose(extent_is_below(end, fixed_extent(0)), from_back, extent_min(end, size));
}

extent slice_first(const slice_attrs *attrs, extent size)
{
    return place_of_end(attrs->start, size);
}

extent slice_length(const slice_attrs *attrs, extent size)
{
    if (attrs->has_length)
        return attrs->length;
    extent span = extent_sub(place_of_end(attrs->end, size), slice_first(attrs, size));
    return extent_ceil_div(extent_max(span, fixed_extent(0)), attrs->step);
}

static bool check_step(const slice_attrs *attrs)
{
    return attrs->step.concrete > 0 ||
           fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not positive", attrs->step.concrete);
}

static bool read_slice(wk_tensor *start, wk_tensor *end, wk_tensor *step, slice_attrs *attrs)
{
    return READY(start, end, step) && extent_in(start, "the start", &attrs->start) &&
           extent_in(end, "the end", &attrs->end) && extent_in(step, "the step", &attrs->step);
}

static bool fail_for_narrowing(const wk_tensor *x, int dim, int64_t start, int64_t length)
{
    return fail(WK_ERROR_INDEX,
                "dimension %d of %s does not have %" PRId64 " items from %" PRId64 " on", dim,
                SHAPE_TEXT(x), length, start);
}

/* Only in a branch that is not taken may a narrowing go beyond the dimension: see check_narrow. */
static bool check_length(const wk_tensor *x, const slice_attrs *attrs)
{
    int64_t size = x->sizes[attrs->dim], start = attrs->start.concrete;
    bool is_before = attrs->is_wrapped && start < 0;
    if (!attrs->has_length || is_speculating() ||
        (!is_before && start >= -size && start <= size &&
         attrs->length.concrete == resolve_slice(attrs, size).length))
        return true;
    return fail_for_narrowing(x, attrs->dim, is_before ? start - size : start,
                              attrs->length.concrete);
}

static bool infer_slice(op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (!check_step(attrs) || !check_length(x, attrs))
        return false;
    slice_range range = resolve_slice(attrs, x->sizes[attrs->dim]);
    wk_dims shape = shape_of(x);
    if (attrs->has_length && attrs->length.concrete != range.length) {
        shape.items[attrs->dim] = max_int64(attrs->length.concrete, 0);
        call->skips_kernel = true;
        return describe_output(call, 0, x->dtype, shape);
    }
    wk_dims strides = dims_from(x->strides, x->rank);
    shape.items[attrs->dim] = range.length;
    strides.items[attrs->dim] *= range.length > 1 ? attrs->step.concrete : 1;
    return describe_view(call, shape, strides.items, range.first * x->strides[attrs->dim]);
}

static void slice_sizes(const op_call *call, extents *outputs)
{
    const slice_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[0]);
    outputs[0].items[attrs->dim] = slice_length(attrs, outputs[0].items[attrs->dim]);
}

static wk_tensor *write_back_slice(const op_call *call, wk_tensor *value)
{
    return apply(&slice_scatter_op, INPUTS(call->inputs[0], value), call->attrs);
}

#define SLICE_ATTRS                                                                              \
    ATTRS(slice_attrs, ATTR(slice_attrs, dim), ATTR(slice_attrs, start), ATTR(slice_attrs, end), \
          ATTR(slice_attrs, step), ATTR(slice_attrs, has_length), ATTR(slice_attrs, length),     \
          ATTR(slice_attrs, is_wrapped))

const op_def slice_op = {"slice", SLICE_ATTRS, .infer = infer_slice, .size_rule = slice_sizes,
                         .write_back = write_back_slice};

static wk_tensor *slice_of(wk_tensor *x, slice_attrs attrs)
{
    return READY(x) && wrap_existing_dim(x, &attrs.dim) ? apply(&slice_op, INPUTS(x), &attrs)
                                                        : NULL;
}

static slice_attrs fixed_slice(int dim, int64_t start, int64_t end, int64_t step)
{
    return (slice_attrs){dim, fixed_extent(start), fixed_extent(end), fixed_extent(step),
                         .has_length = false};
}

wk_tensor *slice_between(wk_tensor *x, int dim, extent start, extent end)
{
    return slice_of(x, (slice_attrs){dim, start, end, fixed_extent(1), .has_length = false});
}

wk_tensor *wk_slice(wk_tensor *x, int dim, int64_t start, int64_t end, int64_t step)
{
    API_CALL;
    return slice_of(x, fixed_slice(dim, start, end, step));
}

wk_tensor *wk_slice_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *end,
                            wk_tensor *step)
{
    API_CALL;
    slice_attrs attrs = {dim, .has_length = false};
    return read_slice(start, end, step, &attrs) ? slice_of(x, attrs) : NULL;
}

/* In a branch that is not taken, a place need not exist if it or the dimension is dynamic. */
static bool may_lie_outside(const wk_tensor *x, int dim, extent place)
{
    return is_speculating() && !(is_fixed(place) && is_fixed(extent_of(x, dim)));
}

static bool check_narrow(const wk_tensor *x, int dim, extent first, extent count)
{
    int64_t size = x->sizes[dim], start = first.concrete, length = count.concrete;
    if (start >= -size && start <= size && length >= 0 &&
        length <= (start < 0 ? -start : size - start))
        return true;
    return may_lie_outside(x, dim, first) || may_lie_outside(x, dim, count) ||
           fail_for_narrowing(x, dim, start, length);
}

/* A negative start stays one where it can, since counting from the end needs no size. */
static slice_attrs narrowing(int dim, extent start, extent length, extent size)
{
    extent end = extent_add(start, length);
    bool is_wrapped = false;
    if (is_fixed_at(end, 0) && surely_at_most(start, fixed_extent(-1))) {
        end = fixed_extent(WK_END);
    } else if (!surely_at_least(start, 0) && !surely_at_most(end, fixed_extent(-1))) {
        extent is_negative = extent_is_below(start, fixed_extent(0));
        start = extent_add(start, extent_mul(is_negative, size));
        end = extent_add(start, length);
        is_wrapped = true;
    }
    return (slice_attrs){dim, start, end, fixed_extent(1), true, length, is_wrapped};
}

slice_attrs slice_of_item(int dim, extent index, extent size)
{
    return narrowing(dim, index, fixed_extent(1), size);
}

wk_tensor *narrow_to(wk_tensor *x, int dim, extent start, extent length)
{
    if (!READY(x) || !wrap_existing_dim(x, &dim) || !check_narrow(x, dim, start, length))
        return NULL;
    return slice_of(x, narrowing(dim, start, length, extent_of(x, dim)));
}

wk_tensor *wk_narrow(wk_tensor *x, int dim, int64_t start, int64_t length)
{
    API_CALL;
    return narrow_to(x, dim, fixed_extent(start), fixed_extent(length));
}

wk_tensor *wk_narrow_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *length)
{
    API_CALL;
    extent first, count;
    if (!READY(x, start, length) || !extent_in(start, "the start", &first) ||
        !extent_in(length, "the length", &count))
        return NULL;
    return narrow_to(x, dim, first, count);
}

static bool infer_slice_scatter(op_call *call)
{
    const slice_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    const wk_tensor *source = call->inputs[1];
    if (!check_step(attrs))
        return false;
    wk_dims shape = shape_of(x);
    shape.items[attrs->dim] = resolve_slice(attrs, x->sizes[attrs->dim]).length;
    if (is_speculating() && attrs->has_length) {
        shape.items[attrs->dim] = max_int64(attrs->length.concrete, 0);
        call->skips_kernel = true;
    }
    return check_length(x, attrs) && check_shape(source, shape, "the source") &&
           check_same_dtype(source, x, "the source") && describe_written(call, x, source);
}

const op_def slice_scatter_op = {"slice_scatter", SLICE_ATTRS, .infer = infer_slice_scatter,
                                 .size_rule = sizes_like_input};

static wk_tensor *scatter_slice(wk_tensor *x, wk_tensor *source, slice_attrs attrs)
{
    if (!READY(x, source) || !wrap_existing_dim(x, &attrs.dim))
        return NULL;
    return apply(&slice_scatter_op, INPUTS(x, source), &attrs);
}

wk_tensor *wk_slice_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t start, int64_t end,
                            int64_t step)
{
    API_CALL;
    return scatter_slice(x, source, fixed_slice(dim, start, end, step));
}

wk_tensor *wk_slice_scatter_dynamic(wk_tensor *x, wk_tensor *source, int dim, wk_tensor *start,
                                    wk_tensor *end, wk_tensor *step)
{
    API_CALL;
    slice_attrs attrs = {dim, .has_length = false};
    return read_slice(start, end, step, &attrs) ? scatter_slice(x, source, attrs) : NULL;
}

static bool has_item(const wk_tensor *x, int dim, extent index)
{
    return index.concrete >= -x->sizes[dim] && index.concrete < x->sizes[dim];
}

static bool check_select(const wk_tensor *x, int dim, extent index)
{
    return has_item(x, dim, index) || may_lie_outside(x, dim, index) ||
           fail(WK_ERROR_INDEX, "index %" PRId64 " is out of range for dimension %d of %s",
                index.concrete, dim, SHAPE_TEXT(x));
}

static bool infer_select(op_call *call)
{
    const select_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (!check_select(x, attrs->dim, attrs->index))
        return false;
    wk_dims shape = dims_without(shape_of(x), attrs->dim);
    call->skips_kernel = !has_item(x, attrs->dim, attrs->index);
    if (call->skips_kernel)
        return describe_output(call, 0, x->dtype, shape);
    wk_dims strides = dims_without(dims_from(x->strides, x->rank), attrs->dim);
    int64_t offset =
        clamp_end(attrs->index.concrete, x->sizes[attrs->dim]) * x->strides[attrs->dim];
    return describe_view(call, shape, strides.items, offset);
}

static void select_sizes(const op_call *call, extents *outputs)
{
    const select_attrs *attrs = call->attrs;
    outputs[0] = extents_without(extents_of(call->inputs[0]), attrs->dim);
}

static wk_tensor *write_back_select(const op_call *call, wk_tensor *value)
{
    const select_attrs *attrs = call->attrs;
    return scatter_item(call->inputs[0], value, attrs->dim, attrs->index);
}

const op_def select_op = {
    "select", ATTRS(select_attrs, ATTR(select_attrs, dim), ATTR(select_attrs, index)),
    .infer = infer_select, .size_rule = select_sizes, .write_back = write_back_select};

wk_tensor *select_item(wk_tensor *x, int dim, extent index)
{
    if (!READY(x) || !wrap_existing_dim(x, &dim))
        return NULL;
    return apply(&select_op, INPUTS(x), &(select_attrs){dim, index});
}

wk_tensor *wk_select(wk_tensor *x, int dim, int64_t index)
{
    API_CALL;
    return select_item(x, dim, fixed_extent(index));
}

wk_tensor *wk_select_dynamic(wk_tensor *x, int dim, wk_tensor *index)
{
    API_CALL;
    extent place;
    return READY(x, index) && extent_in(index, "the index", &place) ? select_item(x, dim, place)
                                                                    : NULL;
}

static bool check_item_fits(const wk_tensor *x, const wk_tensor *source, int dim)
{
    return check_shape(source, dims_without(shape_of(x), dim), "the source");
}

wk_tensor *scatter_item(wk_tensor *x, wk_tensor *source, int dim, extent index)
{
    if (!READY(x, source) || !wrap_existing_dim(x, &dim) || !check_select(x, dim, index) ||
        !check_item_fits(x, source, dim))
        return NULL;
    wk_scope *scope = wk_scope_open();
    slice_attrs item = slice_of_item(dim, index, extent_of(x, dim));
    return wk_scope_return(scope, scatter_slice(x, wk_unsqueeze(source, dim), item));
}

wk_tensor *wk_select_scatter(wk_tensor *x, wk_tensor *source, int dim, int64_t index)
{
    API_CALL;
    return scatter_item(x, source, dim, fixed_extent(index));
}

wk_tensor *wk_select_scatter_dynamic(wk_tensor *x, wk_tensor *source, int dim, wk_tensor *index)
{
    API_CALL;
    extent place;
    if (!READY(x, source, index) || !extent_in(index, "the index", &place))
        return NULL;
    return scatter_item(x, source, dim, place);
}
