#include "libtensor/cpu/indexed.h"

#include <string.h>

#include "libtensor/ops/index.h"

wk_tensor placed_in(const wk_tensor *x, wk_dims shape, int first)
{
    wk_tensor placed = {.data = x->data,
                        .dtype = x->dtype,
                        .rank = shape.count,
                        .numel = dims_product(shape, 0, shape.count)};
    memcpy(placed.sizes, shape.items, sizeof placed.sizes);
    for (int d = 0; d < x->rank; d++)
        placed.strides[first + d] = x->sizes[d] == 1 ? 0 : x->strides[d];
    return placed;
}

unsigned place_indexed_operands(const op_call *call, const wk_tensor *table,
                                const wk_tensor *values, wk_tensor *operands)
{
    const wk_tensor *index = call->inputs[1];
    bool by_element = call->op == &gather_op || call->op == &scatter_op;
    int dim = ((const index_attrs *)call->attrs)->dim, span = by_element ? 1 : index->rank;
    wk_dims shape =
        by_element ? shape_of(index) : selected_shape(shape_of(table), dim, shape_of(index));
    operands[INDEXED_VALUES] = placed_in(values, shape, shape.count - values->rank);
    operands[INDEXED_INDEX] = placed_in(index, shape, by_element ? 0 : dim);
    operands[INDEXED_TABLE] =
        placed_in(&(wk_tensor){.data = table->data, .dtype = table->dtype}, shape, 0);
#pragma GCC unroll 1
    for (int d = 0; d < table->rank; d++) {
        if (d != dim)
            operands[INDEXED_TABLE].strides[d < dim ? d : d + span - 1] = table->strides[d];
    }
    return ((1U << span) - 1) << dim;
}
