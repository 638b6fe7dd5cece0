#include "libtensor/ops/index.h"

#include "onnx_export/positions.h"
#include "onnx_export/symbolics/pad_nodes.h"

static void write_index_select(export_call *call)
{
    const index_attrs *attrs = call->attrs;
    set_output(term_gather(input_term(call, 0), attrs->dim, input_term(call, 1)));
}

static void write_wrap_index(export_call *call)
{
    const wrap_index_attrs *attrs = call->attrs;
    term index = input_term(call, 0);
    set_output(
        term_where(term_below(index, 0), term_add(index, term_extent(call, attrs->size)), index));
}

static void write_gather_from_flat(export_call *call)
{
    const index_attrs *attrs = call->attrs;
    onnx_value *x = call->inputs[0], *index = call->inputs[1];
    term flat = {0};
    for (int d = 0; d < x->rank; d++) {
        term place = d == attrs->dim
                         ? input_term(call, 1)
                         : term_followed_by_ones(term_positions(call, index, d), x->rank - 1 - d);
        flat = d == 0 ? place : term_add(term_mul(flat, term_size(call, x, d)), place);
    }
    set_output(term_gather((term){call, onnx_reshape(call, x, EXTENTS(fixed_extent(-1))), x->dtype},
                           0, flat));
}

static void write_gather(export_call *call)
{
    const index_attrs *attrs = call->attrs;
    call->outputs[0] =
        emit(call, "GatherElements", call->inputs, 2, WITH(INT_ATTR("axis", attrs->dim)));
}

/* What each place along the dimension receives, found by comparing it with every index. */
static term sums_by_comparing(term index, term source)
{
    export_call *call = index.call;
    int dim = ((const index_attrs *)call->attrs)->dim;
    onnx_value *x = call->inputs[0];
    term places = term_followed_by_ones(term_positions(call, x, dim), x->rank - 1 - dim);
    index.value = onnx_unsqueeze(call, index.value, WK_DIMS(dim + 1));
    source.value = onnx_unsqueeze(call, source.value, WK_DIMS(dim + 1));
    term received = term_where(term_equal(index, places), source, term_number(source, 0));
    received.value = onnx_reduce(call, "ReduceSum", received.value, WK_DIMS(dim), false);
    return received;
}

static bool may_differ(const onnx_value *a, const onnx_value *b, int dim)
{
    return !extent_same(a->shape.items[dim], b->shape.items[dim]);
}

/* Adds zeros where scatter's index is smaller than its input. */
static term padded_to_input(term sums)
{
    const export_call *call = sums.call;
    const onnx_value *x = call->inputs[0], *index = call->inputs[1];
    pad_attrs amounts = no_padding(x->rank, WK_PAD_CONSTANT, 0);
    bool needed = false;
    for (int d = 0; call->op == &scatter_op && d < x->rank; d++) {
        if (d != ((const index_attrs *)call->attrs)->dim && may_differ(x, index, d)) {
            amounts.after.items[d] = extent_sub(x->shape.items[d], index->shape.items[d]);
            needed = true;
        }
    }
    return needed ? term_cast(term_pad(sums, &amounts), sums.dtype) : sums;
}

/* Scatters into the op's first input. The index and the source have one shape. */
static void scatter_elements(term index, term source)
{
    export_call *call = index.call;
    const index_attrs *attrs = call->attrs;
    term x = input_term(call, 0);
    if (!attrs->accumulate) {
        if (call->opset < 9)
            refuse(call, "it needs Scatter");
        call->outputs[0] =
            emit(call, call->opset >= 11 ? "ScatterElements" : "Scatter",
                 VALUES(x.value, index.value, source.value), WITH(INT_ATTR("axis", attrs->dim)));
        return;
    }
    x = x.dtype == WK_UINT64 ? term_cast(x, WK_INT64) : term_widened(x);
    source = term_cast(source, x.dtype);
    if (call->opset >= 16)
        x.value = emit(call, "ScatterElements", VALUES(x.value, index.value, source.value),
                       WITH(INT_ATTR("axis", attrs->dim), STRING_ATTR("reduction", "add")));
    else
        x = term_add(x, padded_to_input(sums_by_comparing(index, source)));
    set_output(x);
}

static void write_scatter(export_call *call)
{
    const onnx_value *index = call->inputs[1];
    term source = input_term(call, 2);
    for (int d = 0; d < index->rank; d++) {
        if (may_differ(index, call->inputs[2], d))
            source.value =
                onnx_narrow(call, source.value, d, fixed_extent(0), index->shape.items[d]);
    }
    scatter_elements(input_term(call, 1), source);
}

/* The index becomes a vector, and is repeated along the other dimensions. */
static void write_index_write(export_call *call)
{
    int dim = ((const index_attrs *)call->attrs)->dim;
    const onnx_value *x = call->inputs[0];
    extents index_shape = call->inputs[1]->shape, shape = x->shape;
    shape.items[dim] = extents_product(index_shape, 0, index_shape.count);
    term index = input_term(call, 1), source = input_term(call, 2);
    source.value =
        onnx_expand(call, source.value, source.dtype, selected_extents(shape, dim, index_shape));
    if (index_shape.count != 1) {
        index.value = onnx_reshape(call, index.value, EXTENTS(fixed_extent(-1)));
        source.value = onnx_reshape(call, source.value, shape);
    }
    index.value =
        onnx_expand(call, term_followed_by_ones(index, x->rank - 1 - dim).value, WK_INT64, shape);
    scatter_elements(index, source);
}

static void write_nonzero(export_call *call)
{
    bool is_scalar = call->inputs[0]->rank == 0;
    onnx_value *mask = term_cast(input_term(call, 0), WK_BOOL).value;
    mask = is_scalar ? onnx_unsqueeze(call, mask, WK_DIMS(0)) : mask;
    onnx_value *positions =
        onnx_transpose(call, emit(call, "NonZero", VALUES(mask), NULL), WK_DIMS(1, 0));
    call->outputs[0] = is_scalar ? onnx_slice(call, positions, 1, 0, 0) : positions;
}

const symbolic index_symbolics[] = {
    {&index_select_op, 7, .write = write_index_select},
    {&embedding_op, 7, .write = write_index_select},
    {&wrap_index_op, 7, .write = write_wrap_index},
    {&gather_op, 7, .write = write_gather_from_flat},
    {&gather_op, 11, .write = write_gather},
    {&scatter_op, 7, .write = write_scatter},
    {&index_write_op, 7, .write = write_index_write},
    {&nonzero_op, 9, .write = write_nonzero},
    {0},
};
