/* Reshape, whose shape has two special sizes: -1 is worked out from the others, and 0 means the
 * input's size in that place. They save computing a shape, and get in the way of a size that is 0.
 */
#include <string.h>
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

static bool is_reshape(const onnx_node *node)
{
    return node && strcmp(node->type, "Reshape") == 0;
}

static bool holds_sizes(const onnx_value *vector, wk_dims sizes)
{
    const wk_tensor *known = is_initializer(vector) && !vector->name ? vector->constant : NULL;
    return known && known->rank == 1 && is_fixed_at(vector->shape.items[0], sizes.count) &&
           wk_is_contiguous(known) && sizes.count > 0 &&
           memcmp(known->data, sizes.items, (size_t)sizes.count * sizeof(int64_t)) == 0;
}

/* Equal reshapes of one value are made once, as for the layers that share an input. */
static onnx_value *reshape_by_constant(export_call *call, onnx_value *x, extents shape)
{
    const lowering *graph = call->lowering;
    wk_dims sizes = fixed_sizes(call, shape, "the shape");
    for (size_t i = is_initializer(x) ? 0 : graph->nodes.count;
         i-- > 0 && graph->nodes.items[i] != x->producer;) {
        const onnx_node *node = graph->nodes.items[i];
        if (node->input_count == 2 && node->inputs[0] == x && is_reshape(node) &&
            node->attribute_count == 0 && holds_sizes(node->inputs[1], sizes))
            return node->outputs[0];
    }
    return plain_reshape(call, x, onnx_extents(call, shape));
}

onnx_value *onnx_empty(export_call *call, wk_dtype dtype, extents shape)
{
    return are_fixed(shape) ? onnx_constant(call, full_of(shape, dtype, 0))
                            : onnx_expand(call, onnx_scalar(call, 0, dtype), dtype, shape);
}

onnx_value *onnx_reshape(export_call *call, onnx_value *x, extents shape)
{
    if (!x)
        return NULL;
    bool is_described = x->rank != ONNX_UNKNOWN_RANK;
    /* Beside a constant 0, ONNX Runtime's optimizer would put a -1 for a size that is computed. */
    if (is_described && is_fixed_at(extents_product(shape, 0, shape.count), 0))
        return onnx_empty(call, x->dtype, shape);
    extents constant;
    onnx_value *source = is_reshape(x->producer) ? x->producer->inputs[0] : x;
    if (find_constant_shape(source, shape, &constant))
        return reshape_by_constant(call, source, constant);
    if (find_constant_shape(x, shape, &constant))
        return reshape_by_constant(call, x, constant);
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
