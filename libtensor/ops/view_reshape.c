/* Views that regroup the dimensions, and keep the elements' order. */
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/view.h"

#include <wick/dynamic.h>

/* Finds strides that show `x` in `shape`. Dimensions that follow each other in memory form a run,
 * and each new dimension must lie within one run. */
static bool find_view_strides(const wk_tensor *x, wk_dims shape, int64_t *strides)
{
    int old = x->contiguous ? -1 : x->rank - 1;
    int64_t left_in_run = x->contiguous ? x->numel : 1;
    int64_t stride = 1;
    for (int d = shape.count - 1; d >= 0; d--) {
        int64_t size = max_int64(shape.items[d], 1);
        for (; left_in_run % size != 0 && old >= 0; old--) {
            if (x->sizes[old] == 1)
                continue;
            if (left_in_run == 1)
                stride = x->strides[old];
            else if (x->strides[old] != stride * left_in_run)
                return false;
            left_in_run *= x->sizes[old];
        }
        strides[d] = stride;
        stride = (int64_t)((uint64_t)stride * (uint64_t)size);
        left_in_run /= size;
    }
    return true;
}

static bool complete_shape(const wk_tensor *x, wk_dims *shape)
{
    int inferred = -1;
    int64_t known = 1;
    bool valid = true;
    for (int d = 0; d < shape->count; d++) {
        if (shape->items[d] == -1 && inferred < 0)
            inferred = d;
        else
            valid &=
                shape->items[d] >= 0 && !__builtin_mul_overflow(known, shape->items[d], &known);
    }
    if (!valid || (inferred < 0 ? known != x->numel : known == 0 || x->numel % known != 0))
        return fail(WK_ERROR_SHAPE, "the shape %s does not suit the %" PRId64 " elements of %s",
                    DIMS_TEXT(*shape), x->numel, SHAPE_TEXT(x));
    if (inferred >= 0)
        shape->items[inferred] = x->numel / known;
    return true;
}

/* In a branch that is not taken, dynamic sizes need not agree. */
static bool describe_speculatively(op_call *call, wk_dims shape)
{
    for (int d = 0; d < shape.count; d++)
        shape.items[d] = shape.items[d] < 0 ? 1 : shape.items[d];
    call->skips_kernel = true;
    return describe_output(call, 0, call->inputs[0]->dtype, shape);
}

static bool infer_reshape(op_call *call)
{
    const reshape_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_dims shape = concrete_dims(attrs->shape);
    if (is_speculating() && !(are_fixed(attrs->shape) && are_fixed(extents_of(x)))) {
        errors_mute();
        bool suits = complete_shape(x, &shape);
        errors_unmute(true);
        if (!suits)
            return describe_speculatively(call, shape);
    }
    int64_t strides[WK_MAX_DIMS];
    if (!complete_shape(x, &shape))
        return false;
    if (find_view_strides(x, shape, strides))
        return describe_view(call, shape, strides, 0);
    if (attrs->is_view)
        return fail(
            WK_ERROR_SHAPE,
            "a tensor %s with the strides %s has no view as %s; use wk_reshape, which copies",
            SHAPE_TEXT(x), DIMS_TEXT(dims_from(x->strides, x->rank)), DIMS_TEXT(shape));
    return describe_output(call, 0, x->dtype, shape);
}

extents completed_extents(extents shape, extent count)
{
    for (int d = 0; d < shape.count; d++) {
        if (is_fixed_at(shape.items[d], -1)) {
            extents others = extents_without(shape, d);
            shape.items[d] = extent_div(count, extents_product(others, 0, others.count));
            return shape;
        }
    }
    for (int d = 0; d < shape.count; d++) {
        if (!surely_at_least(shape.items[d], 0))
            shape.items[d].formula = UNKNOWN_FORMULA;
    }
    return shape;
}

bool only_splits(extents from, extents to)
{
    int next = 0;
    for (int d = 0; d < from.count; d++) {
        extent product = fixed_extent(1);
        while (!extent_same(product, from.items[d]) && next < to.count)
            product = extent_mul(product, to.items[next++]);
        if (!extent_same(product, from.items[d]))
            return false;
    }
    return true;
}

static void reshape_sizes(const op_call *call, extents *outputs)
{
    const reshape_attrs *attrs = call->attrs;
    outputs[0] = completed_extents(attrs->shape, element_count_of(call->inputs[0]));
}

static wk_tensor *write_back_reshape(const op_call *call, wk_tensor *value)
{
    return reshape_to(value, extents_of(call->inputs[0]));
}

const op_def reshape_op = {
    "reshape",
    OP_VIEW_OR_COPY,
    ATTRS(reshape_attrs, ATTR(reshape_attrs, shape), ATTR(reshape_attrs, is_view)),
    .infer = infer_reshape,
    .size_rule = reshape_sizes,
    .write_back = write_back_reshape};

static wk_tensor *regroup(wk_tensor *x, const reshape_attrs *attrs)
{
    return READY(x) && check_rank_limit(attrs->shape.count) ? apply(&reshape_op, INPUTS(x), attrs)
                                                            : NULL;
}

wk_tensor *reshape_to(wk_tensor *x, extents shape)
{
    return regroup(x, &(reshape_attrs){shape, false});
}

wk_tensor *wk_reshape(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    return regroup(x, &(reshape_attrs){fixed_extents(shape), false});
}

wk_tensor *wk_view(wk_tensor *x, wk_dims shape)
{
    API_CALL;
    return regroup(x, &(reshape_attrs){fixed_extents(shape), true});
}

wk_tensor *wk_reshape_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    reshape_attrs attrs = {.is_view = false};
    return READY(x, shape) && extents_in(shape, "the shape", &attrs.shape) ? regroup(x, &attrs)
                                                                           : NULL;
}

wk_tensor *wk_view_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    reshape_attrs attrs = {.is_view = true};
    return READY(x, shape) && extents_in(shape, "the shape", &attrs.shape) ? regroup(x, &attrs)
                                                                           : NULL;
}

wk_tensor *wk_flatten(wk_tensor *x, int start_dim, int end_dim)
{
    API_CALL;
    if (!READY(x) || !wrap_dim(&start_dim, x->rank) || !wrap_dim(&end_dim, x->rank))
        return NULL;
    if (start_dim > end_dim)
        return fail_null(WK_ERROR_SHAPE, "the start dimension %d comes after the end dimension %d",
                         start_dim, end_dim);
    extents shape = x->rank > 0 ? extents_of(x) : EXTENTS(fixed_extent(1));
    shape.items[start_dim] = extents_product(shape, start_dim, end_dim + 1);
    for (int d = end_dim; d > start_dim; d--)
        shape = extents_without(shape, d);
    return reshape_to(x, shape);
}

wk_tensor *wk_unsqueeze(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !check_rank_limit(x->rank + 1) || !wrap_dim(&dim, x->rank + 1))
        return NULL;
    return reshape_to(x, extents_with(extents_of(x), dim, fixed_extent(1)));
}

wk_tensor *drop_dims(wk_tensor *x, unsigned dims)
{
    if (!READY(x))
        return NULL;
    extents shape = extents_of(x);
    for (int d = WK_MAX_DIMS - 1; d >= 0; d--)
        shape = d < x->rank && dims >> d & 1 ? extents_without(shape, d) : shape;
    return reshape_to(x, shape);
}

static bool reads_as_one(extent size)
{
    const char *cure =
        "name only dimensions of a fixed size in wk_squeeze, or use wk_select(x, dim, 0)";
    return !surely_not(size, 1) && read_extent(size, cure) == 1;
}

wk_tensor *wk_squeeze(wk_tensor *x, wk_dims dims)
{
    API_CALL;
    unsigned chosen, ones = 0;
    if (!READY(x) || !wrap_dim_set(dims, x->rank, &chosen))
        return NULL;
    for (int d = 0; d < x->rank; d++)
        ones |= (unsigned)((dims.count == 0 || chosen >> d & 1) && reads_as_one(extent_of(x, d)))
                << d;
    return drop_dims(x, ones);
}
