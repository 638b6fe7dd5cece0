#include "libtensor/ops/view.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "onnx_export/positions.h"
#include "onnx_export/symbolic.h"

#include <wick/arithmetic.h>

static void write_unchanged(export_call *call)
{
    call->outputs[0] = call->inputs[0];
}

/* Whether `larger` is `smaller` with dimensions of size 1 added, and if so where. */
static bool find_added_ones(extents smaller, extents larger, wk_dims *axes)
{
    int matched = 0;
    *axes = WK_NO_DIMS;
    for (int d = 0; d < larger.count; d++) {
        if (matched < smaller.count && extent_same(larger.items[d], smaller.items[matched]))
            matched++;
        else if (is_fixed_at(larger.items[d], 1))
            axes->items[axes->count++] = d;
        else
            return false;
    }
    return matched == smaller.count;
}

static void write_reshape(export_call *call)
{
    onnx_value *x = call->inputs[0];
    extents given = ((const reshape_attrs *)call->attrs)->shape, result = call->expected[0]->shape;
    wk_dims axes;
    for (int d = 0; d < given.count; d++)
        given.items[d] = is_fixed(result.items[d]) ? result.items[d] : given.items[d];
    if (find_added_ones(x->shape, result, &axes))
        call->outputs[0] = onnx_unsqueeze(call, x, axes);
    else if (find_added_ones(result, x->shape, &axes))
        call->outputs[0] = onnx_squeeze(call, x, axes);
    else
        call->outputs[0] = onnx_reshape(call, x, given);
}

static void write_permute(export_call *call)
{
    const permute_attrs *attrs = call->attrs;
    call->outputs[0] = onnx_transpose(call, call->inputs[0], attrs->order);
}

static void write_expand(export_call *call)
{
    onnx_value *x = call->inputs[0];
    call->outputs[0] = onnx_expand(call, x, x->dtype, ((const expand_attrs *)call->attrs)->shape);
}

static void write_select(export_call *call)
{
    const select_attrs *attrs = call->attrs;
    extent index = attrs->index, size = call->inputs[0]->shape.items[attrs->dim];
    if (call->opset < 11)
        index = extent_add(index, extent_mul(extent_is_below(index, fixed_extent(0)), size));
    set_output(term_gather(input_term(call, 0), attrs->dim, term_extent(call, index)));
}

static bool takes_everything(const slice_attrs *attrs, extent size)
{
    return is_fixed_at(attrs->step, 1) && is_fixed_at(attrs->start, 0) &&
           surely_at_most(size, attrs->end);
}

/* The places that a slice takes of a dimension of `size`. */
static term slice_positions(export_call *call, const slice_attrs *attrs, extent size)
{
    term steps =
        term_mul(term_counting(call, slice_length(attrs, size)), term_extent(call, attrs->step));
    return term_add(steps, term_extent(call, slice_first(attrs, size)));
}

static void write_slice(export_call *call)
{
    const slice_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    extent size = x->shape.items[attrs->dim];
    bool has_step = !is_fixed_at(attrs->step, 1);
    if (takes_everything(attrs, size))
        call->outputs[0] = x;
    else if (!has_step && is_fixed(attrs->start) && is_fixed(attrs->end))
        call->outputs[0] = onnx_narrow(call, x, attrs->dim, attrs->start, attrs->end);
    else if (call->opset >= 10)
        call->outputs[0] =
            onnx_slice_by(call, x, attrs->dim, onnx_extents(call, EXTENTS(attrs->start)),
                          onnx_extents(call, EXTENTS(attrs->end)),
                          has_step ? onnx_extents(call, EXTENTS(attrs->step)) : NULL);
    else
        set_output(
            term_gather(input_term(call, 0), attrs->dim, slice_positions(call, attrs, size)));
}

/* Where each position of the result lies in the input followed by the source. */
static onnx_value *scatter_positions(export_call *call, const slice_attrs *attrs, extent size)
{
    extent length = slice_length(attrs, size);
    if (are_fixed(EXTENTS(size, attrs->start, attrs->end, attrs->step, length))) {
        slice_attrs along = *attrs;
        along.dim = 0;
        wk_tensor *appended = wk_add(positions_below(length), extent_tensor(size));
        return onnx_constant(
            call, apply(&slice_scatter_op, INPUTS(positions_below(size), appended), &along));
    }
    term appended = term_add(term_counting(call, length), term_extent(call, size));
    return emit(
        call, call->opset >= 11 ? "ScatterElements" : "Scatter",
        VALUES(onnx_range(call, size), slice_positions(call, attrs, size).value, appended.value),
        NULL);
}

static void write_slice_scatter(export_call *call)
{
    const slice_attrs *attrs = call->attrs;
    onnx_value *both = onnx_concat(call, call->inputs, 2, attrs->dim);
    onnx_value *positions =
        scatter_positions(call, attrs, call->inputs[0]->shape.items[attrs->dim]);
    call->outputs[0] =
        emit(call, "Gather", VALUES(both, positions), WITH(INT_ATTR("axis", attrs->dim)));
}

const symbolic view_symbolics[] = {
    {&detach_op, 7, .write = write_unchanged},
    {&reshape_op, 7, .write = write_reshape},
    {&permute_op, 7, .write = write_permute},
    {&expand_op, 7, .write = write_expand},
    {&select_op, 7, .write = write_select},
    {&slice_op, 7, .write = write_slice},
    {&slice_scatter_op, 7, .write = write_slice_scatter},
    {0},
};
