/* Nodes that many symbolics need, each in the form that the opset has for it. */
#include <string.h>
#include <wick/copy.h>

#include "libtensor/ops/creation.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"

onnx_value *onnx_cast(export_call *call, onnx_value *x, wk_dtype from, wk_dtype to)
{
    if (from == to)
        return x;
    if (x && is_initializer(x) && !x->name && x->constant->numel <= WK_MAX_DIMS)
        return onnx_constant(call, wk_to(x->constant, to));
    return emit(call, "Cast", VALUES(x), WITH(INT_ATTR("to", onnx_dtype_code(to))));
}

onnx_value *onnx_input_as(export_call *call, int index, wk_dtype dtype)
{
    onnx_value *x = call->inputs[index];
    return x ? onnx_cast(call, x, x->dtype, dtype) : NULL;
}

wk_dtype working_dtype(const export_call *call)
{
    return widened_dtype(call->inputs[0]->dtype);
}

onnx_value *onnx_transpose(export_call *call, onnx_value *x, wk_dims order)
{
    for (int d = 0; d < order.count; d++) {
        if (order.items[d] != d)
            return emit(call, "Transpose", VALUES(x), WITH(INTS_ATTR("perm", order)));
    }
    return x;
}

static onnx_value *emit_with_axes(export_call *call, const char *type, onnx_value *x, wk_dims axes)
{
    if (axes.count == 0)
        return x;
    if (call->opset >= 13)
        return emit(call, type, VALUES(x, onnx_ints(call, axes)), NULL);
    return emit(call, type, VALUES(x), WITH(INTS_ATTR("axes", axes)));
}

onnx_value *onnx_squeeze(export_call *call, onnx_value *x, wk_dims axes)
{
    return emit_with_axes(call, "Squeeze", x, axes);
}

onnx_value *onnx_unsqueeze(export_call *call, onnx_value *x, wk_dims axes)
{
    return emit_with_axes(call, "Unsqueeze", x, axes);
}

onnx_value *onnx_expand(export_call *call, onnx_value *x, wk_dtype dtype, extents shape)
{
    if (x && x->rank == shape.count && extents_same(x->shape, shape))
        return x;
    /* ONNX Runtime's optimizer drops an Expand from 1 to a constant 0. */
    for (int d = 0; d < shape.count; d++) {
        if (is_fixed_at(shape.items[d], 0)) {
            shape.items[d] = fixed_extent(1);
            return onnx_slice(call, onnx_expand(call, x, dtype, shape), d, 0, 0);
        }
    }
    /* A size that `x` has already need not be computed. */
    extents needed = shape;
    for (int back = 1; x && back <= x->rank && back <= shape.count; back++) {
        if (!is_fixed(shape.items[shape.count - back]) &&
            extent_same(x->shape.items[x->rank - back], shape.items[shape.count - back]))
            needed.items[shape.count - back] = fixed_extent(1);
    }
    onnx_value *sizes = onnx_extents(call, are_fixed(needed) ? needed : shape);
    if (call->opset >= 8)
        return emit(call, "Expand", VALUES(x, sizes), NULL);
    /* A product with ones broadcasts too. Tile makes those, from a shape that may be dynamic. */
    wk_dims ones = {{1, 1, 1, 1, 1, 1, 1, 1}, shape.count};
    wk_dtype wide = is_floating(dtype) || dtype == WK_UINT64 ? dtype : WK_INT64;
    onnx_value *one = onnx_constant(call, full_of(fixed_extents(ones), wide, 1));
    onnx_value *factor = shape.count > 0 ? emit(call, "Tile", VALUES(one, sizes), NULL) : one;
    return onnx_cast(call, emit(call, "Mul", VALUES(onnx_cast(call, x, dtype, wide), factor), NULL),
                     wide, dtype);
}

onnx_value *onnx_concat(export_call *call, onnx_value *const *parts, int count, int axis)
{
    return count == 1 ? parts[0] : emit(call, "Concat", parts, count, WITH(INT_ATTR("axis", axis)));
}

onnx_value *onnx_slice_by(export_call *call, onnx_value *x, int axis, onnx_value *start,
                          onnx_value *end, onnx_value *step)
{
    /* At opset 10, shape inference takes a slice of a named axis for the whole of it, and runtimes
     * plan their memory by that. A Reshape that changes nothing hides the name. */
    bool may_be_named = x && (x->rank == ONNX_UNKNOWN_RANK || onnx_is_dynamic(x, axis));
    if (call->opset == 10 && call->lowering->target->axes->count > 0 && may_be_named)
        x = emit(call, "Reshape", VALUES(x, emit(call, "Shape", VALUES(x), NULL)), NULL);
    return emit(call, "Slice", VALUES(x, start, end, onnx_ints(call, WK_DIMS(axis)), step), NULL);
}

onnx_value *onnx_slice(export_call *call, onnx_value *x, int axis, int64_t start, int64_t end)
{
    if (call->opset >= 10)
        return onnx_slice_by(call, x, axis, onnx_ints(call, WK_DIMS(start)),
                             onnx_ints(call, WK_DIMS(end)), NULL);
    return emit(call, "Slice", VALUES(x),
                WITH(INT_ARRAY_ATTR("starts", &start, 1), INT_ARRAY_ATTR("ends", &end, 1),
                     INTS_ATTR("axes", WK_DIMS(axis))));
}

onnx_value *onnx_narrow(export_call *call, onnx_value *x, int axis, extent start, extent end)
{
    if (is_fixed(start) && is_fixed(end))
        return onnx_slice(call, x, axis, fixed_size(call, start, "the start"),
                          fixed_size(call, end, "the end"));
    if (call->opset >= 10)
        return onnx_slice_by(call, x, axis, onnx_extents(call, EXTENTS(start)),
                             onnx_extents(call, EXTENTS(end)), NULL);
    term places = term_add(term_counting(call, extent_sub(end, start)), term_extent(call, start));
    return emit(call, "Gather", VALUES(x, places.value), WITH(INT_ATTR("axis", axis)));
}

onnx_value *onnx_range(export_call *call, extent length)
{
    if (call->opset < 9)
        return onnx_constant(call, positions_below(fixed_extent(fixed_size(
                                       call, length, "without Range or NonZero, the size"))));
    return term_range(term_extent(call, length)).value;
}

onnx_value *onnx_reduce(export_call *call, const char *type, onnx_value *x, wk_dims axes,
                        bool keepdims)
{
    if (call->lowering->target->opset >= (strcmp(type, "ReduceSum") == 0 ? 13 : 18))
        return emit(call, type, VALUES(x, onnx_ints(call, axes)),
                    WITH(INT_ATTR("keepdims", keepdims)));
    return emit(call, type, VALUES(x),
                WITH(INTS_ATTR("axes", axes), INT_ATTR("keepdims", keepdims)));
}
