/* Moves a dequantize later, and a quantize earlier, past ops that compute no new value. */
#include "trace/passes/quantized.h"

#include "libtensor/base/scope.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"

/* The result has each value of the first input once, or the largest of some. */
static bool rearranges_or_pools(const trace_node *node)
{
    return node->op == &reshape_op || node->op == &permute_op ||
           (node->op == &max_pool_op && !((const pool_attrs *)node->attrs)->with_positions);
}

static bool picks(const trace_node *node)
{
    return node->op == &slice_op || node->op == &select_op || node->op == &index_select_op ||
           node->op == &embedding_op;
}

/* `node` is done on the levels of its first input, with `attrs`, and then dequantizes those. */
static void swap_with_dequantize(wk_trace *trace, trace_node *node, const void *attrs, int dim)
{
    const trace_node *dequantize = node->inputs[0]->producer;
    trace_value *const *in = dequantize->inputs;
    trace_value *inputs[] = {in[LEVELS_INPUT], node->inputs[node->input_count - 1]};
    const op_def *op = node->op == &embedding_op ? &index_select_op : node->op;
    trace_node *moved =
        trace_add_node(trace, node, in[LEVELS_INPUT]->dtype, node->outputs[0]->sizes);
    levels_attrs grid = *(const levels_attrs *)dequantize->attrs;
    grid.dim = dim;
    if (!moved)
        return;
    node_become(trace, moved, op, inputs, node->input_count, attrs);
    node_become(trace, node, &dequantize_op,
                TRACE_VALUES(moved->outputs[0], in[LEVELS_SCALE], in[LEVELS_ZERO]), &grid);
}

/* Factors along a dimension follow it. */
static void sink_past_permute(wk_trace *trace, trace_node *node)
{
    const trace_node *dequantize = made_by(node->inputs[0], &dequantize_op);
    if (!dequantize || dequantize->inputs[LEVELS_SCALE]->shape.count > 1 ||
        dequantize->inputs[LEVELS_ZERO]->shape.count > 1)
        return;
    wk_dims order = ((const permute_attrs *)node->attrs)->order;
    int dim = 0;
    while (dim + 1 < order.count &&
           order.items[dim] != ((const levels_attrs *)dequantize->attrs)->dim)
        dim++;
    swap_with_dequantize(trace, node, node->attrs, dim);
}

void sink_dequantize(wk_trace *trace, trace_node *node)
{
    if (node->input_count == 0 || node->output_count == 0 || !node->outputs[0])
        return;
    fixed_grid grid = dequantized_from(node->inputs[0]);
    if (node->op == &permute_op) {
        sink_past_permute(trace, node);
    } else if (grid.levels && (rearranges_or_pools(node) || picks(node))) {
        swap_with_dequantize(trace, node, node->attrs, 0);
    } else if (grid.levels && node->op == &pad_op) {
        pad_attrs attrs = *(const pad_attrs *)node->attrs;
        bool adds_zeros = attrs.value == 0;
        attrs.value = grid.zero_point;
        if (adds_zeros)
            swap_with_dequantize(trace, node, &attrs, 0);
    }
}

void hoist_quantize(wk_trace *trace, trace_node *node)
{
    fixed_grid grid = quantized_by(node);
    const trace_value *x = grid.levels ? node->inputs[LEVELS_INPUT] : NULL;
    const trace_node *move = x && x->uses == 1 ? x->producer : NULL;
    if (!move || move->varying_attrs || !(rearranges_or_pools(move) || move->op == &cat_op))
        return;
    trace_value **parts = scope_allocate((size_t)move->input_count, sizeof(trace_value *));
    for (int i = 0; parts && i < move->input_count; i++) {
        trace_node *own = trace_add_node(trace, node, grid.levels->dtype, move->inputs[i]->sizes);
        if (!own)
            return;
        node_become(
            trace, own, &quantize_op,
            TRACE_VALUES(move->inputs[i], node->inputs[LEVELS_SCALE], node->inputs[LEVELS_ZERO]),
            node->attrs);
        parts[i] = own->outputs[0];
    }
    node->module_path = move->module_path;
    if (parts)
        node_become(trace, node, move->op, parts, move->input_count, move->attrs);
}
