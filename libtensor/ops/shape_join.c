/* Joining tensors along a dimension. */
#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"

static bool check_parts(wk_tensors tensors)
{
    return !failed() && check_tensor_list(tensors, "tensor", false) &&
           (tensors.count > 0 || fail(WK_ERROR_ARGUMENT, "a list of 0 tensors cannot be joined"));
}

static bool infer_cat(op_call *call)
{
    const cat_attrs *attrs = call->attrs;
    int dim = attrs->dim;
    const wk_tensor *first = call->inputs[0], *largest = first;
    wk_dims shape = shape_of(first);
    for (int i = 1; i < call->input_count; i++) {
        const wk_tensor *part = call->inputs[i];
        if (part->rank != first->rank ||
            !dims_equal(dims_without(shape_of(part), dim), dims_without(shape, dim)))
            return fail(WK_ERROR_SHAPE, "%s and %s cannot be joined along dimension %d",
                        SHAPE_TEXT(first), SHAPE_TEXT(part), dim);
        shape.items[dim] = min_int64(shape.items[dim], INT64_MAX / 2) + part->sizes[dim];
        largest = part->numel > largest->numel ? part : largest;
    }
    if (!describe_output(call, 0, first->dtype, shape))
        return false;
    if (attrs->order.known)
        tensor_order_as(call->outputs[0], attrs->order.dims);
    else if (largest->rank >= 4 && !largest->contiguous && is_channels_last(largest))
        tensor_order_channels_last(call->outputs[0]);
    return true;
}

static void cat_sizes(const op_call *call, extents *outputs)
{
    int dim = ((const cat_attrs *)call->attrs)->dim;
    extents *shape = outputs;
    *shape = extents_of(call->inputs[0]);
    for (int i = 1; i < call->input_count; i++) {
        extents part = extents_of(call->inputs[i]);
        for (int d = 0; d < part.count; d++)
            shape->items[d] =
                (d == dim ? extent_add : extent_of_equals)(shape->items[d], part.items[d]);
    }
}

const op_def cat_op = {"cat", ATTRS(cat_attrs, ATTR(cat_attrs, dim)), .infer = infer_cat,
                       .size_rule = cat_sizes};

/* As in PyTorch, the shape [0] fits any other. */
static bool check_fits_any_shape(const wk_tensor *x, const wk_tensor *model, int dim)
{
    return x->numel == 0 || fail(WK_ERROR_SHAPE, "%s and %s cannot be joined along dimension %d",
                                 SHAPE_TEXT(model), SHAPE_TEXT(x), dim);
}

static wk_tensor *join(wk_tensors tensors, int dim)
{
    const wk_tensor *model = tensors.items[0];
    for (int64_t i = 0; i < tensors.count; i++) {
        check_rank(tensors.items[i], 1, WK_MAX_DIMS, "the tensor");
        model = tensors.items[i]->rank > model->rank ? tensors.items[i] : model;
    }
    wk_tensor **parts = scope_allocate((size_t)tensors.count, sizeof(wk_tensor *));
    if (!parts || failed() || !wrap_dim(&dim, model->rank))
        return NULL;
    wk_dtype dtype = result_dtype(tensors.items, (int)tensors.count);
    extents no_items = extents_of(model);
    no_items.items[dim] = fixed_extent(0);
    for (int64_t i = 0; i < tensors.count; i++) {
        wk_tensor *x = tensors.items[i];
        if (x->rank == 1 && model->rank > 1 && check_fits_any_shape(x, model, dim))
            x = reshape_to(x, no_items);
        parts[i] = wk_to(x, dtype);
    }
    return apply(&cat_op, parts, (int)tensors.count, &(cat_attrs){.dim = dim});
}

wk_tensor *wk_cat(wk_tensors tensors, int dim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, check_parts(tensors) ? join(tensors, dim) : NULL);
}

wk_tensor *wk_stack(wk_tensors tensors, int dim)
{
    API_CALL;
    if (!check_parts(tensors))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor **parts = scope_allocate((size_t)tensors.count, sizeof(wk_tensor *));
    for (int64_t i = 0; parts && i < tensors.count; i++) {
        check_same_shape(tensors.items[i], tensors.items[0], "a tensor of the list");
        parts[i] = wk_unsqueeze(tensors.items[i], dim);
    }
    return wk_scope_return(scope, parts ? wk_cat((wk_tensors){parts, tensors.count}, dim) : NULL);
}
