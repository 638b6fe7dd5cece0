#include "libtensor/ops/shape.h"

#include <wick/view.h>

#include "libtensor/ops/creation.h"
#include "onnx_export/positions.h"

static void write_cat(export_call *call)
{
    const cat_attrs *attrs = call->attrs;
    call->outputs[0] = onnx_concat(call, call->inputs, call->input_count, attrs->dim);
}

static void write_split(export_call *call)
{
    const split_attrs *attrs = call->attrs;
    int64_t first = 0;
    for (int i = 0; i < call->output_count; i++) {
        bool is_last = i + 1 == call->output_count;
        int64_t end =
            is_last ? WK_END : first + attrs->sizes.items[min_int64(i, attrs->sizes.count - 1)];
        call->outputs[i] = onnx_slice(call, call->inputs[0], attrs->dim, first, end);
        first = end;
    }
}

static void write_repeat(export_call *call)
{
    const repeat_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    call->outputs[0] = attrs->counts.count == 0
                           ? x
                           : emit(call, "Tile", VALUES(x, onnx_extents(call, attrs->counts)), NULL);
}

/* The position for each place is the number of runs that end at or before it. */
static void write_repeat_positions(export_call *call)
{
    term counts = input_term(call, 0);
    term total = {call, onnx_reduce(call, "ReduceSum", counts.value, WK_DIMS(0), false), WK_INT64};
    term ends = term_binary("CumSum", counts, term_integer(call, 0));
    term passed =
        term_cast(term_at_most(ends, term_followed_by_ones(term_range(total), 1)), WK_INT64);
    call->outputs[0] = onnx_reduce(call, "ReduceSum", passed.value, WK_DIMS(1), false);
}

static void write_flip_by_gathering(export_call *call)
{
    const flip_attrs *attrs = call->attrs;
    onnx_value *input = call->inputs[0];
    term x = input_term(call, 0);
    for (int i = 0; i < attrs->dims.count; i++) {
        int dim = (int)attrs->dims.items[i];
        term last = term_plus(term_size(call, input, dim), -1);
        x = term_gather(
            x, dim,
            onnx_is_dynamic(input, dim)
                ? term_sub(last, term_positions(call, input, dim))
                : term_table(call, wk_flip(positions_below(input->shape.items[dim]), WK_DIMS(0))));
    }
    set_output(x);
}

static void write_flip(export_call *call)
{
    const flip_attrs *attrs = call->attrs;
    wk_dims minus_ones = attrs->dims, ends = attrs->dims;
    for (int i = 0; i < attrs->dims.count; i++) {
        minus_ones.items[i] = -1;
        ends.items[i] = -INT64_MAX;
    }
    onnx_value *x = call->inputs[0];
    call->outputs[0] = attrs->dims.count == 0
                           ? x
                           : emit(call, "Slice",
                                  VALUES(x, onnx_ints(call, minus_ones), onnx_ints(call, ends),
                                         onnx_ints(call, attrs->dims), onnx_ints(call, minus_ones)),
                                  NULL);
}

static void write_roll(export_call *call)
{
    const roll_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    int dim = attrs->dim;
    extent size = x->shape.items[dim];
    extent cut = extent_sub(size, extent_mod(attrs->shift, extent_max(size, fixed_extent(1))));
    call->outputs[0] = onnx_concat(call,
                                   VALUES(onnx_narrow(call, x, dim, cut, size),
                                          onnx_narrow(call, x, dim, fixed_extent(0), cut)),
                                   dim);
}

static void write_triangle_by_mask(export_call *call)
{
    const triangle_attrs *attrs = call->attrs;
    onnx_value *input = call->inputs[0];
    term rows = term_followed_by_ones(term_positions(call, input, input->rank - 2), 1);
    term edge = term_add(rows, term_extent(call, attrs->diagonal));
    term columns = term_positions(call, input, input->rank - 1);
    term outside = attrs->upper ? term_less(columns, edge) : term_less(edge, columns);
    term x = input_term(call, 0);
    set_output(term_where(outside, term_number(x, 0), x));
}

static void write_triangle(export_call *call)
{
    const triangle_attrs *attrs = call->attrs;
    term x = input_term(call, 0);
    if (x.dtype != WK_BOOL)
        x = is_floating(x.dtype) ? term_for_node(x) : term_cast(x, WK_INT64);
    x.value = emit(call, "Trilu", VALUES(x.value, onnx_extent(call, attrs->diagonal)),
                   WITH(INT_ATTR("upper", attrs->upper)));
    set_output(x);
}

/* Where the diagonal lies in a matrix that is flattened. */
static term diagonal_positions(export_call *call)
{
    const diagonal_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    extent rows = x->shape.items[attrs->dim1], columns = x->shape.items[attrs->dim2];
    if (is_fixed(rows) && is_fixed(columns))
        return term_table(call, diagonal_positions_in(rows, columns, attrs->offset));
    extent first =
        attrs->offset >= 0 ? fixed_extent(attrs->offset) : extent_times(columns, -attrs->offset);
    term steps = term_counting(call, diagonal_length(rows, columns, attrs->offset));
    return term_add(term_mul(steps, term_extent(call, extent_plus(columns, 1))),
                    term_extent(call, first));
}

static void write_diagonal(export_call *call)
{
    const diagonal_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0];
    extents flat = call->expected[0]->shape;
    flat.items[flat.count - 1] =
        extent_mul(x->shape.items[attrs->dim1], x->shape.items[attrs->dim2]);
    onnx_value *moved = onnx_transpose(call, x, diagonal_order(attrs, x->rank));
    term matrices = {call, onnx_reshape(call, moved, flat), x->dtype};
    set_output(term_gather(matrices, flat.count - 1, diagonal_positions(call)));
}

static term window_positions(export_call *call)
{
    const unfold_attrs *attrs = call->attrs;
    extent size = call->inputs[0]->shape.items[attrs->dim];
    if (are_fixed(EXTENTS(size, attrs->size, attrs->step)))
        return term_table(call, window_positions_in(size, attrs));
    term starts =
        term_mul(term_counting(call, window_count(attrs, size)), term_extent(call, attrs->step));
    return term_add(term_followed_by_ones(starts, 1), term_counting(call, attrs->size));
}

static void write_unfold(export_call *call)
{
    const unfold_attrs *attrs = call->attrs;
    int rank = call->inputs[0]->rank;
    term windows = term_gather(input_term(call, 0), attrs->dim, window_positions(call));
    wk_dims others = dims_without((wk_dims){{0, 1, 2, 3, 4, 5, 6, 7}, rank + 1}, attrs->dim + 1);
    call->outputs[0] = onnx_transpose(call, windows.value, dims_with(others, rank, attrs->dim + 1));
}

const symbolic shape_symbolics[] = {
    {&cat_op, 7, .write = write_cat},
    {&split_op, 7, .write = write_split},
    {&repeat_op, 7, .write = write_repeat},
    {&repeat_positions_op, 11, .write = write_repeat_positions},
    {&flip_op, 7, .write = write_flip_by_gathering},
    {&flip_op, 10, .write = write_flip},
    {&roll_op, 7, .write = write_roll},
    {&triangle_op, 7, .write = write_triangle_by_mask},
    {&triangle_op, 14, .write = write_triangle},
    {&diagonal_op, 7, .write = write_diagonal},
    {&unfold_op, 7, .write = write_unfold},
    {0},
};
