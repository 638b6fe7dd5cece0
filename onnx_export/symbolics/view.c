#include "libtensor/ops/view.h"
#include "onnx_export/symbolic.h"

static void write_unchanged(export_call *call)
{
    call->outputs[0] = call->inputs[0];
}

static bool keeps_fixed_shape(const export_call *call)
{
    const onnx_value *x = call->inputs[0];
    const onnx_value *result = call->expected[0];
    return !x->dynamic_dims && !result->dynamic_dims &&
           dims_equal(onnx_shape(x), onnx_shape(result));
}

static bool is_fixed_at_one(const onnx_value *x, int dim)
{
    return x->sizes[dim] == 1 && !onnx_is_dynamic(x, dim);
}

/* Whether `larger` is `smaller` with dimensions of size 1 added, at every size, and if so where.
 * Dynamic sizes cannot be compared, but a single one on each side must be the same. */
static bool find_added_ones(const onnx_value *smaller, const onnx_value *larger, wk_dims *axes)
{
    int matched = 0;
    *axes = WK_NO_DIMS;
    for (int d = 0; d < larger->rank; d++) {
        bool dynamic = onnx_is_dynamic(larger, d);
        if (matched < smaller->rank && dynamic == onnx_is_dynamic(smaller, matched) &&
            (dynamic || larger->sizes[d] == smaller->sizes[matched]))
            matched++;
        else if (is_fixed_at_one(larger, d))
            axes->items[axes->count++] = d;
        else
            return false;
    }
    return matched == smaller->rank && __builtin_popcount(larger->dynamic_dims) <= 1;
}

static void write_reshape(export_call *call)
{
    onnx_value *x = call->inputs[0];
    const onnx_value *result = call->expected[0];
    wk_dims axes;
    if (find_added_ones(x, result, &axes))
        call->outputs[0] = onnx_unsqueeze(call, x, axes);
    else if (find_added_ones(result, x, &axes))
        call->outputs[0] = onnx_squeeze(call, x, axes);
    else
        call->outputs[0] = onnx_reshape(call, x, onnx_shape(result));
}

static void write_reshape_dynamic(export_call *call)
{
    onnx_value *shape = call->inputs[1];
    call->outputs[0] =
        onnx_reshape_to(call, call->inputs[0], onnx_cast(call, shape, shape->dtype, WK_INT64));
}

static void write_permute(export_call *call)
{
    const permute_attrs *attrs = call->attrs;
    call->outputs[0] = onnx_transpose(call, call->inputs[0], attrs->order);
}

static void write_expand(export_call *call)
{
    onnx_value *x = call->inputs[0];
    call->outputs[0] =
        keeps_fixed_shape(call) ? x : onnx_expand(call, x, x->dtype, onnx_shape(call->expected[0]));
}

static void write_select(export_call *call)
{
    const select_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    int64_t index =
        attrs->index + (attrs->index < 0 && call->opset < 11 ? x->sizes[attrs->dim] : 0);
    call->outputs[0] = emit(call, "Gather", VALUES(x, onnx_int_scalar(call, index)),
                            WITH(INT_ATTR("axis", attrs->dim)));
}

static onnx_value *slice_indices(export_call *call, slice_range range, int64_t step)
{
    onnx_value *steps = emit(
        call, "Mul", VALUES(onnx_range(call, range.length), onnx_int_scalar(call, step)), NULL);
    return emit(call, "Add", VALUES(steps, onnx_int_scalar(call, range.first)), NULL);
}

static onnx_value *slice_with_step(export_call *call, onnx_value *x, int axis,
                                   const slice_attrs *attrs)
{
    if (attrs->step == 1)
        return onnx_slice(call, x, axis, attrs->start, attrs->end);
    return onnx_slice_by(call, x, axis, onnx_ints(call, WK_DIMS(attrs->start)),
                         onnx_ints(call, WK_DIMS(attrs->end)),
                         onnx_ints(call, WK_DIMS(attrs->step)));
}

static void write_slice(export_call *call)
{
    const slice_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    if (attrs->step == 1 || call->opset >= 10) {
        call->outputs[0] = slice_with_step(call, x, attrs->dim, attrs);
        return;
    }
    onnx_value *indices =
        slice_indices(call, resolve_slice(attrs, x->sizes[attrs->dim]), attrs->step);
    call->outputs[0] = emit(call, "Gather", VALUES(x, indices), WITH(INT_ATTR("axis", attrs->dim)));
}

/* Where each position of the result lies in the input followed by the source. */
static onnx_value *scatter_positions(export_call *call, const slice_attrs *attrs,
                                     const onnx_value *x, const onnx_value *source)
{
    int64_t size = x->sizes[attrs->dim];
    slice_range range = resolve_slice(attrs, size);
    if (call->opset >= 11 &&
        (onnx_is_dynamic(x, attrs->dim) || onnx_is_dynamic(source, attrs->dim))) {
        onnx_value *own = onnx_range(call, size);
        onnx_value *appended = emit(
            call, "Add", VALUES(onnx_range(call, range.length), onnx_int_scalar(call, size)), NULL);
        return emit(call, "ScatterElements",
                    VALUES(own, slice_with_step(call, own, 0, attrs), appended), NULL);
    }
    wk_tensor *table = tensor_new(WK_INT64, WK_DIMS(size));
    for (int64_t i = 0; table && i < size; i++)
        ((int64_t *)table->data)[i] = i;
    for (int64_t i = 0; table && i < range.length; i++)
        ((int64_t *)table->data)[range.first + i * attrs->step] = size + i;
    return onnx_constant(call, table);
}

static void write_slice_scatter(export_call *call)
{
    const slice_attrs *attrs = call->attrs;
    onnx_value *both = onnx_concat(call, call->inputs, 2, attrs->dim);
    onnx_value *positions = scatter_positions(call, attrs, call->inputs[0], call->inputs[1]);
    call->outputs[0] =
        emit(call, "Gather", VALUES(both, positions), WITH(INT_ATTR("axis", attrs->dim)));
}

const symbolic view_symbolics[] = {
    {&detach_op, 7, .write = write_unchanged},
    {&shape_op, 7, write_same_operator, "Shape"},
    {&reshape_op, 7, .write = write_reshape},
    {&reshape_dynamic_op, 7, .write = write_reshape_dynamic},
    {&permute_op, 7, .write = write_permute},
    {&expand_op, 7, .write = write_expand},
    {&select_op, 7, .write = write_select},
    {&slice_op, 7, .write = write_slice},
    {&slice_scatter_op, 7, .write = write_slice_scatter},
    {0},
};
