/* A product of floats with a dequantized matrix keeps that packed, which is how ONNX's own
 * operators state weights in blocks. */
#include "trace/passes/quantized.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/reduce.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/blocks.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/view.h"

enum {
    LARGEST_CHOSEN_BLOCK = 128,
    FEWEST_PACKED_WEIGHTS = 4096 /* below that, floats take little room and are faster */
};

/* An input of a dequantize, with a number for each weight, as [filters, depth]. */
static wk_tensor *for_each_weight(const trace_node *dequantize, int input, bool is_transposed)
{
    wk_tensor *x = dequantize->inputs[input]->constant;
    if (x->rank == 1 && ((const levels_attrs *)dequantize->attrs)->dim == 0)
        x = wk_unsqueeze(x, 1);
    x = wk_expand(x, dequantize->inputs[LEVELS_INPUT]->shape);
    return is_transposed ? wk_t(x) : x;
}

static wk_tensor *block_starts(wk_tensor *x, int64_t size)
{
    return wk_slice(x, 1, 0, WK_END, size);
}

static bool is_even_in_blocks(wk_tensor *x, int64_t size)
{
    for (int64_t half = size / 2; half > 0 && x->strides[1] != 0; half /= 2) {
        wk_tensor *later = wk_slice(x, 1, half, WK_END, 2 * half);
        wk_tensor *earlier = wk_narrow(block_starts(x, 2 * half), 1, 0, wk_size(later, 1));
        if (!wk_item_int(wk_all(wk_eq(earlier, later), WK_NO_DIMS, false)))
            return false;
    }
    return true;
}

/* Levels from 0 to 2^bits, as wk_block_linear takes them. */
static wk_tensor *packed_blocks(wk_tensor *levels, int bits, int64_t size)
{
    int64_t spare = -wk_size(levels, 1) & (size - 1);
    levels = pad_dim(levels, 1, fixed_extent(0), fixed_extent(spare), 0);
    levels = wk_reshape(levels, WK_DIMS(wk_size(levels, 0), -1, size));
    if (bits == 4)
        levels = wk_add(wk_slice(levels, 2, 0, WK_END, 2),
                        wk_mul(wk_slice(levels, 2, 1, WK_END, 2), wk_scalar(16)));
    return wk_contiguous(wk_to(levels, WK_UINT8));
}

static bool is_stored_matrix(const trace_node *dequantize)
{
    for (int i = 0; dequantize && i <= LEVELS_ZERO; i++) {
        if (!dequantize->inputs[i]->constant)
            return false;
    }
    const wk_tensor *levels = dequantize ? dequantize->inputs[LEVELS_INPUT]->constant : NULL;
    return levels && levels->rank == 2 && holds_bytes(levels->dtype) &&
           levels->numel >= FEWEST_PACKED_WEIGHTS && dequantize->outputs[0]->dtype == WK_FLOAT32;
}

static void become_product(wk_trace *trace, trace_node *node, trace_value *const *weight,
                           const blocks_attrs *attrs)
{
    trace_value *bias = node->op == &linear_op ? node->inputs[CONV_BIAS] : NULL;
    trace_node *product =
        bias ? trace_add_node(trace, node, WK_FLOAT32, node->outputs[0]->sizes) : node;
    if (!product)
        return;
    node_become(trace, product, &block_linear_op,
                TRACE_VALUES(node->inputs[0], weight[0], weight[1], weight[2]), attrs);
    if (bias)
        node_become(trace, node, &add_op, TRACE_VALUES(product->outputs[0], bias), NULL);
}

void keep_weight_packed(wk_trace *trace, trace_node *node)
{
    if (node->op != &matmul_op && node->op != &linear_op)
        return;
    const trace_node *turn = made_by(node->inputs[1], &permute_op);
    const trace_node *dequantize =
        made_by(turn ? turn->inputs[0] : node->inputs[1], &dequantize_op);
    bool is_turned = turn && ((const permute_attrs *)turn->attrs)->order.items[0] == 1;
    bool is_transposed = (node->op == &matmul_op) != is_turned;
    if (!is_stored_matrix(dequantize))
        return;
    wk_tensor *scales = for_each_weight(dequantize, LEVELS_SCALE, is_transposed);
    wk_tensor *zeros = for_each_weight(dequantize, LEVELS_ZERO, is_transposed);
    int64_t size = LARGEST_CHOSEN_BLOCK;
    while (!failed() && size >= SMALLEST_BLOCK &&
           !(is_even_in_blocks(scales, size) && is_even_in_blocks(zeros, size)))
        size /= 2;
    if (failed() || size < SMALLEST_BLOCK)
        return;
    wk_tensor *levels = wk_to(for_each_weight(dequantize, LEVELS_INPUT, is_transposed), WK_FLOAT32);
    wk_tensor *lowest = wk_min(levels);
    levels = wk_sub(levels, lowest);
    blocks_attrs attrs = {wk_item(wk_max(levels)) < 16 ? 4 : 8, .depth = wk_size(levels, 1)};
    wk_tensor *parts[] = {packed_blocks(levels, attrs.bits, size),
                          wk_to(block_starts(scales, size), WK_FLOAT32),
                          wk_sub(block_starts(zeros, size), lowest)};
    trace_value *weight[COUNT_OF(parts)];
    for (int i = 0; i < COUNT_OF(parts); i++)
        weight[i] = trace_new_constant(trace, wk_contiguous(parts[i]), NULL);
    become_product(trace, node, weight, &attrs);
}
