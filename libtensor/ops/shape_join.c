/* Joining tensors along a dimension. */
#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/shape.h"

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

const op_def cat_op = {"cat", ATTRS(cat_attrs, ATTR(cat_attrs, dim)), .infer = infer_cat};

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
    wk_dims no_items = shape_of(model);
    no_items.items[dim] = 0;
    for (int64_t i = 0; i < tensors.count; i++) {
        wk_tensor *x = tensors.items[i];
        bool fits_any_shape = x->rank == 1 && x->numel == 0 && model->rank > 1;
        parts[i] = wk_to(fits_any_shape ? wk_reshape(x, no_items) : x, dtype);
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
        check_shape(tensors.items[i], shape_of(tensors.items[0]), "a tensor of the list");
        parts[i] = wk_unsqueeze(tensors.items[i], dim);
    }
    return wk_scope_return(scope, parts ? wk_cat((wk_tensors){parts, tensors.count}, dim) : NULL);
}
