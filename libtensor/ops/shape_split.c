/* Splitting a tensor along a dimension. */
#include <limits.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"

static bool check_split_input(const wk_tensor *x, int *dim)
{
    return READY(x) && wrap_existing_dim(x, dim);
}

wk_tensor *wk_narrow(wk_tensor *x, int dim, int64_t start, int64_t length)
{
    API_CALL;
    if (!check_split_input(x, &dim))
        return NULL;
    int64_t size = x->sizes[dim];
    if (start < -size || start > size || length < 0 || length > (start < 0 ? -start : size - start))
        return fail_null(WK_ERROR_INDEX,
                         "dimension %d of %s does not have %" PRId64 " items from %" PRId64 " on",
                         dim, SHAPE_TEXT(x), length, start);
    return wk_slice(x, dim, start, start < 0 && length == -start ? WK_END : start + length, 1);
}

/* The length of part `index`, which starts at `first` in a dimension of `size`. */
static int64_t part_length(const split_attrs *attrs, int64_t index, int64_t first, int64_t size)
{
    return min_int64(attrs->sizes.items[min_int64(index, attrs->sizes.count - 1)], size - first);
}

static bool infer_split(op_call *call)
{
    const split_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims shape = shape_of(x);
    int64_t first = 0;
    for (int i = 0; i < call->output_count; i++) {
        shape.items[attrs->dim] = part_length(attrs, i, first, x->sizes[attrs->dim]);
        first += shape.items[attrs->dim];
        if (!describe_output(call, i, x->dtype, shape))
            return false;
    }
    return true;
}

const op_def split_op = {"split",
                         ATTRS(split_attrs, ATTR(split_attrs, dim), ATTR(split_attrs, sizes)),
                         .infer = infer_split};

typedef wk_tensors splitter(wk_tensor *x, const split_attrs *attrs, int64_t count);

static wk_tensor **new_parts(int64_t count)
{
    if (count > INT_MAX)
        return fail_null(WK_ERROR_MEMORY, "%" PRId64 " parts are too many", count);
    return scope_allocate((size_t)count, sizeof(wk_tensor *));
}

static wk_tensors split_into_copies(wk_tensor *x, const split_attrs *attrs, int64_t count)
{
    wk_tensor **parts = new_parts(count);
    bool done = parts && apply_multi(&split_op, INPUTS(x), attrs, parts, (int)count);
    return done ? (wk_tensors){parts, count} : (wk_tensors){0};
}

/* A slice's gradient is as large as `x`. So the views take the history of one split, whose kernel
 * is skipped, and the backward pass joins their gradients in one step. */
static void share_history(wk_tensor *x, const split_attrs *attrs, wk_tensors views)
{
    split_attrs ordered = *attrs;
    ordered.order.known = true;
    tensor_memory_order(x, ordered.order.dims);
    wk_scope *scope = wk_scope_open();
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = 1;
    wk_tensors copies = split_into_copies(x, &ordered, views.count);
    this_thread.hollow_from = hollow_from;
    for (int64_t i = 0; i < copies.count; i++)
        tape_observer->after_write(views.items[i], copies.items[i]);
    wk_scope_close(scope);
}

static wk_tensors split_into_views(wk_tensor *x, const split_attrs *attrs, int64_t count)
{
    wk_tensor **parts = new_parts(count);
    for (int64_t i = 0, first = 0; parts && i < count; i++) {
        int64_t end = first + part_length(attrs, i, first, x->sizes[attrs->dim]);
        parts[i] = wk_slice(x, attrs->dim, first, i + 1 < count ? end : WK_END, 1);
        first = end;
    }
    wk_tensors views = {parts, count};
    if (parts && !failed() && !this_thread.tracer && is_recorded(INPUTS(x)))
        share_history(x, attrs, views);
    return failed() ? (wk_tensors){0} : views;
}

static wk_tensors split_evenly(splitter *split, wk_tensor *x, int64_t split_size, int dim)
{
    if (!check_split_input(x, &dim))
        return (wk_tensors){0};
    int64_t size = x->sizes[dim];
    if (split_size < 0 || (split_size == 0 && size > 0)) {
        record_error(WK_ERROR_ARGUMENT, "%" PRId64 " items cannot be split into parts of %" PRId64,
                     size, split_size);
        return (wk_tensors){0};
    }
    return split(x, &(split_attrs){dim, .sizes = WK_DIMS(split_size)},
                 size > 0 ? ceil_div(size, split_size) : 1);
}

static wk_tensors split_by_sizes(splitter *split, wk_tensor *x, wk_dims sizes, int dim)
{
    if (!check_split_input(x, &dim) || !check_rank_limit(sizes.count))
        return (wk_tensors){0};
    int64_t left = x->sizes[dim];
    for (int i = 0; i < sizes.count && left >= 0; i++)
        left = sizes.items[i] < 0 ? -1 : left - sizes.items[i];
    if (left != 0)
        record_error(WK_ERROR_SHAPE, "the sizes %s do not make up dimension %d of %s",
                     DIMS_TEXT(sizes), dim, SHAPE_TEXT(x));
    return left != 0 || sizes.count == 0
               ? (wk_tensors){0}
               : split(x, &(split_attrs){dim, .sizes = sizes}, sizes.count);
}

wk_tensors wk_split(wk_tensor *x, int64_t split_size, int dim)
{
    API_CALL;
    return split_evenly(split_into_views, x, split_size, dim);
}

wk_tensors wk_split_copy(wk_tensor *x, int64_t split_size, int dim)
{
    API_CALL;
    return split_evenly(split_into_copies, x, split_size, dim);
}

wk_tensors wk_split_with_sizes(wk_tensor *x, wk_dims sizes, int dim)
{
    API_CALL;
    return split_by_sizes(split_into_views, x, sizes, dim);
}

wk_tensors wk_split_with_sizes_copy(wk_tensor *x, wk_dims sizes, int dim)
{
    API_CALL;
    return split_by_sizes(split_into_copies, x, sizes, dim);
}

wk_tensors wk_chunk(wk_tensor *x, int64_t chunks, int dim)
{
    API_CALL;
    if (chunks <= 0)
        record_error(WK_ERROR_ARGUMENT, "there cannot be %" PRId64 " chunks", chunks);
    if (chunks <= 0 || !check_split_input(x, &dim))
        return (wk_tensors){0};
    if (x->sizes[dim] == 0)
        return split_into_views(x, &(split_attrs){dim, .sizes = WK_DIMS(0)}, chunks);
    return wk_split(x, ceil_div(x->sizes[dim], chunks), dim);
}

wk_tensors wk_unbind(wk_tensor *x, int dim)
{
    API_CALL;
    if (!check_split_input(x, &dim) || x->sizes[dim] == 0)
        return (wk_tensors){0};
    wk_tensor **items = new_parts(x->sizes[dim]);

    /* Only the tape gains from a split. */
    bool splits = !this_thread.tracer && is_recorded(INPUTS(x));
    wk_tensors parts = splits ? wk_split(x, 1, dim) : (wk_tensors){0};
    for (int64_t i = 0; items && !failed() && i < x->sizes[dim]; i++)
        items[i] = parts.items ? wk_squeeze(parts.items[i], WK_DIMS(dim)) : wk_select(x, dim, i);
    return failed() ? (wk_tensors){0} : (wk_tensors){items, x->sizes[dim]};
}
