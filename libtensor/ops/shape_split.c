/* Splitting a tensor along a dimension. */
#include <limits.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static bool check_split_input(const wk_tensor *x, int *dim)
{
    return READY(x) && wrap_existing_dim(x, dim);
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

static void split_sizes(const op_call *call, extents *outputs)
{
    int dim = ((const split_attrs *)call->attrs)->dim;
    for (int i = 0; i < call->output_count; i++) {
        extent length = extent_of(call->outputs[i], dim);
        outputs[i] = extents_of(call->inputs[0]);
        outputs[i].items[dim] = length;
    }
}

const op_def split_op = {"split",
                         ATTRS(split_attrs, ATTR(split_attrs, dim), ATTR(split_attrs, sizes)),
                         .infer = infer_split, .size_rule = split_sizes};

/* How a dimension is cut: `sizes` are the lengths of the first parts, and the others repeat the
 * last, as far as the dimension goes. */
typedef struct partition {
    int dim;
    extents sizes;
    int64_t count;
} partition;

typedef wk_tensors splitter(wk_tensor *x, const partition *cut);

static wk_tensor **new_parts(int64_t count)
{
    if (count > INT_MAX)
        return fail_null(WK_ERROR_MEMORY, "%" PRId64 " parts are too many", count);
    return scope_allocate((size_t)count, sizeof(wk_tensor *));
}

static wk_tensors apply_split(wk_tensor *x, const partition *cut, joined_order order)
{
    split_attrs attrs = {cut->dim, read_extents(cut->sizes, NULL), order};
    wk_tensor **parts = new_parts(cut->count);
    bool done = parts && apply_multi(&split_op, INPUTS(x), &attrs, parts, (int)cut->count);
    return done ? (wk_tensors){parts, cut->count} : (wk_tensors){0};
}

/* A slice's gradient is as large as `x`. So the views take the history of one split, whose kernel
 * is skipped, and the backward pass joins their gradients in one step. */
static void share_history(wk_tensor *x, const partition *cut, wk_tensors views)
{
    joined_order order = {.known = true};
    tensor_memory_order(x, order.dims);
    wk_scope *scope = wk_scope_open();
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = 1;
    wk_tensors copies = apply_split(x, cut, order);
    this_thread.hollow_from = hollow_from;
    for (int64_t i = 0; i < copies.count; i++)
        tape_observer->after_write(views.items[i], copies.items[i]);
    wk_scope_close(scope);
}

static bool gains_from_split(wk_tensor *x, int dim)
{
    return !is_tracing_plain_ops() && is_fixed(extent_of(x, dim)) && is_recorded(INPUTS(x));
}

static wk_tensors split_into_views(wk_tensor *x, const partition *cut)
{
    wk_tensor **parts = new_parts(cut->count);
    extent first = fixed_extent(0);
    for (int64_t i = 0; parts && i < cut->count; i++) {
        extent length = cut->sizes.items[min_int64(i, cut->sizes.count - 1)];
        bool takes_the_rest = i + 1 == cut->count && cut->sizes.count == 1;
        parts[i] = takes_the_rest ? slice_between(x, cut->dim, first, fixed_extent(WK_END))
                                  : narrow_to(x, cut->dim, first, length);
        first = extent_add(first, length);
    }
    wk_tensors views = {parts, cut->count};
    if (parts && !failed() && are_fixed(cut->sizes) && gains_from_split(x, cut->dim))
        share_history(x, cut, views);
    return failed() ? (wk_tensors){0} : views;
}

static wk_tensors split_into_copies(wk_tensor *x, const partition *cut)
{
    if (are_fixed(extents_of(x)))
        return apply_split(x, cut, (joined_order){0});
    wk_tensors views = split_into_views(x, cut);
    wk_tensor **parts = new_parts(views.count);
    for (int64_t i = 0; parts && i < views.count; i++)
        parts[i] = apply(&repeat_op, &views.items[i], 1, &(repeat_attrs){NO_EXTENTS});
    return failed() ? (wk_tensors){0} : (wk_tensors){parts, views.count};
}

static bool check_split_size(extent size, int64_t split_size)
{
    return split_size > 0 || (split_size == 0 && size.concrete == 0) ||
           fail(WK_ERROR_ARGUMENT, "%" PRId64 " items cannot be split into parts of %" PRId64,
                size.concrete, split_size);
}

static wk_tensors split_evenly(splitter *split, wk_tensor *x, int64_t split_size, int dim)
{
    if (!check_split_input(x, &dim) || !check_split_size(extent_of(x, dim), split_size))
        return (wk_tensors){0};
    extent length = fixed_extent(split_size);
    extent count = extent_max(extent_ceil_div(extent_of(x, dim), length), fixed_extent(1));
    const char *cure =
        "use wk_chunk, which gives a fixed number of parts, or loop over them with wk_while";
    return split(x, &(partition){dim, EXTENTS(length), read_op_count(count, cure)});
}

/* `whole` has the dimension and its size. */
static bool check_part_sizes(wk_dims sizes, wk_dims whole, const char *role)
{
    int64_t left = whole.items[1];
    for (int i = 0; i < sizes.count && left >= 0; i++)
        left = sizes.items[i] < 0 ? -1 : left - sizes.items[i];
    return left == 0 ||
           fail(WK_ERROR_SHAPE, "%s %s do not make up dimension %" PRId64 ", of size %" PRId64,
                role, DIMS_TEXT(sizes), whole.items[0], whole.items[1]);
}

static wk_tensors split_by_sizes(splitter *split, wk_tensor *x, extents sizes, int dim)
{
    if (!check_split_input(x, &dim) || !check_rank_limit(sizes.count) ||
        !check_sizes_with(check_part_sizes, sizes, EXTENTS(fixed_extent(dim), extent_of(x, dim)),
                          "the sizes") ||
        sizes.count == 0)
        return (wk_tensors){0};
    return split(x, &(partition){dim, sizes, sizes.count});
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
    return split_by_sizes(split_into_views, x, fixed_extents(sizes), dim);
}

wk_tensors wk_split_with_sizes_copy(wk_tensor *x, wk_dims sizes, int dim)
{
    API_CALL;
    return split_by_sizes(split_into_copies, x, fixed_extents(sizes), dim);
}

wk_tensors wk_split_with_sizes_dynamic(wk_tensor *x, wk_tensor *sizes, int dim)
{
    API_CALL;
    extents lengths;
    if (!READY(x, sizes) || !extents_in(sizes, "the list of sizes", &lengths))
        return (wk_tensors){0};
    return split_by_sizes(split_into_views, x, lengths, dim);
}

/* The example shows how many chunks the model expects. If that is all of them, a file need only
 * fail where there would be fewer. */
static int64_t check_chunk_count(extent size, extent length, int64_t chunks)
{
    bool has_all = size.concrete == 0 || ceil_div(size.concrete, length.concrete) == chunks;
    if (!has_all && (is_fixed(size) || !is_speculating()))
        return read_op_count(
            extent_choose(extent_is_equal(size, fixed_extent(0)), fixed_extent(chunks),
                          extent_ceil_div(size, length)),
            "give an example whose size gives all the chunks, as a multiple of their number does");
    extent rest = extent_sub(size, extent_times(length, chunks - 1));
    require_none(
        extent_mul(extent_is_below(rest, fixed_extent(1)), extent_min(size, fixed_extent(1))),
        "wk_chunk gives all its chunks");
    return chunks;
}

wk_tensors wk_chunk(wk_tensor *x, int64_t chunks, int dim)
{
    API_CALL;
    if (chunks <= 0)
        record_error(WK_ERROR_ARGUMENT, "there cannot be %" PRId64 " chunks", chunks);
    if (chunks <= 0 || !check_split_input(x, &dim))
        return (wk_tensors){0};
    extent size = extent_of(x, dim), length = extent_ceil_div(size, fixed_extent(chunks));
    return split_into_views(
        x, &(partition){dim, EXTENTS(length), check_chunk_count(size, length, chunks)});
}

wk_tensors wk_unbind(wk_tensor *x, int dim)
{
    API_CALL;
    int64_t count = check_split_input(x, &dim)
                        ? read_op_count(extent_of(x, dim), "loop over the items with wk_scan")
                        : 0;
    wk_tensor **items = count > 0 ? new_parts(count) : NULL;
    bool splits = items && gains_from_split(x, dim);
    wk_tensors parts = splits ? wk_split(x, 1, dim) : (wk_tensors){0};
    for (int64_t i = 0; items && !failed() && i < count; i++)
        items[i] = parts.items ? drop_dims(parts.items[i], 1U << dim) : wk_select(x, dim, i);
    return failed() ? (wk_tensors){0} : (wk_tensors){items, count};
}
