/* Reshape, whose shape has two special sizes: -1 is worked out from the others, and 0 means the
 * input's size in that place. They save computing a shape, and get in the way of a size that is 0.
 */
#include <wick/creation.h>

#include "libtensor/ops/creation.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"

static const wk_dims ones = {{1, 1, 1, 1, 1, 1, 1, 1}, WK_MAX_DIMS};

static onnx_value *plain_reshape(export_call *call, onnx_value *x, onnx_value *shape)
{
    return emit(call, "Reshape", VALUES(x, shape), NULL);
}

/* Before opset 14, the input is first given a size of 0 wherever the shape has one. */
onnx_value *onnx_reshape_to(export_call *call, onnx_value *x, onnx_value *shape, int rank)
{
    if (call->lowering->target->opset >= 14)
        return emit(call, "Reshape", VALUES(x, shape), WITH(INT_ATTR("allowzero", 1)));
    wk_dims column = dims_with(dims_from(ones.items, rank - 1), 0, -1);
    term is_not_zero = term_cast(term_cast((term){call, shape, WK_INT64}, WK_BOOL), WK_INT64);
    onnx_value *emptied =
        emit(call, "Tile",
             VALUES(plain_reshape(call, x, onnx_ints(call, column)), is_not_zero.value), NULL);
    return plain_reshape(call, emptied, shape);
}

static bool has_size_there(const onnx_value *x, extents shape, int dim)
{
    return dim < x->rank && extent_same(x->shape.items[dim], shape.items[dim]);
}

/* The shape as a constant with special sizes, if there is one that is right for a size of 0 too. */
static bool find_constant_shape(const onnx_value *x, extents shape, extents *found)
{
    int open = 0, uncopied = 0, last_open = 0, last_uncopied = 0;
    bool has_inferred = false, copies_are_positive = true;
    *found = shape;
    for (int d = 0; d < shape.count; d++) {
        has_inferred |= is_fixed_at(shape.items[d], -1);
        if (is_fixed(shape.items[d]) && !is_fixed_at(shape.items[d], 0))
            continue;
        open++;
        last_open = d;
        found->items[d] = fixed_extent(0);
        if (has_size_there(x, shape, d)) {
            copies_are_positive &= surely_at_least(shape.items[d], 1);
        } else {
            uncopied++;
            last_uncopied = d;
        }
    }
    if (!has_inferred && (open == 1 || (uncopied == 1 && copies_are_positive))) {
        found->items[open == 1 ? last_open : last_uncopied] = fixed_extent(-1);
        return true;
    }
    return uncopied == 0;
}

onnx_value *onnx_reshape(export_call *call, onnx_value *x, extents shape)
{
    if (!x)
        return NULL;
    bool is_described = x->rank != ONNX_UNKNOWN_RANK;
    if (is_described && are_fixed(shape) && is_fixed_at(extents_product(shape, 0, shape.count), 0))
        return onnx_constant(call, full_of(shape, x->dtype, 0));
    extents constant;
    if (find_constant_shape(x, shape, &constant))
        return plain_reshape(call, x, onnx_extents(call, constant));
    bool may_be_zero = false, has_inferred = false;
    for (int d = 0; d < shape.count; d++) {
        has_inferred |= is_fixed_at(shape.items[d], -1);
        may_be_zero |= !surely_not(shape.items[d], 0) && !has_size_there(x, shape, d);
    }
    /* Beside a -1, no size can be 0. */
    onnx_value *sizes = onnx_extents(call, shape);
    return may_be_zero && !has_inferred ? onnx_reshape_to(call, x, sizes, shape.count)
                                        : plain_reshape(call, x, sizes);
}
