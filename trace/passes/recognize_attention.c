/* Finds attention that is written out, and leaves its keys and values as they lie in their cache:
 * not scaled, not transposed, and not repeated for each head of a group. */
#include <math.h>

#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/attention.h"
#include "libtensor/ops/compare.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/softmax.h"
#include "libtensor/ops/view.h"
#include "trace/passes/rewrite.h"

static bool swaps_last_two(const trace_node *permute)
{
    wk_dims order = ((const permute_attrs *)permute->attrs)->order;
    for (int d = 0; d < order.count; d++) {
        if (order.items[d] != (d < order.count - 2 ? d : 2 * order.count - 3 - d))
            return false;
    }
    return true;
}

/* The input of a reshape that changes only the dimensions before the last two, or else `x`. */
static trace_value *before_regrouping(trace_value *x)
{
    const trace_node *reshape = made_by(x, &reshape_op);
    extents to = x->sizes, from = reshape ? reshape->inputs[0]->sizes : NO_EXTENTS;
    bool keeps_matrices = from.count >= 2 && to.count >= 2 &&
                          extents_same(extents_part(from, from.count - 2, from.count),
                                       extents_part(to, to.count - 2, to.count));
    return keeps_matrices ? reshape->inputs[0] : x;
}

/* `x` with its last two dimensions swapped, if need be by a new node before `next`. */
static trace_value *transposed(wk_trace *trace, trace_value *x, const trace_node *next)
{
    const trace_node *earlier = made_by(x, &permute_op);
    if (earlier && swaps_last_two(earlier))
        return earlier->inputs[0];
    earlier = made_by(before_regrouping(x), &permute_op);
    trace_value *source =
        earlier && swaps_last_two(earlier) ? before_regrouping(earlier->inputs[0]) : NULL;
    if (source && extents_same(extents_part(source->sizes, 0, source->sizes.count - 2),
                               extents_part(x->sizes, 0, x->sizes.count - 2)))
        return source;
    int rank = x->shape.count;
    permute_attrs attrs = {{.count = rank}};
    extents shape = x->sizes;
    for (int d = 0; d < rank; d++) {
        attrs.order.items[d] = d < rank - 2 ? d : 2 * rank - 3 - d;
        shape.items[d] = x->sizes.items[attrs.order.items[d]];
    }
    trace_node *node = trace_add_node(trace, next, x->dtype, shape);
    if (node)
        node_become(trace, node, &permute_op, TRACE_VALUES(x), &attrs);
    return node ? node->outputs[0] : NULL;
}

/* Whether a mask leaves the scores' shape as it is. A file often gives the two dynamic sizes that
 * are not known to be equal, and the op then checks that they are. */
static bool keeps_shape(const trace_value *scores, const trace_value *masked)
{
    for (int d = 0; d < scores->sizes.count && d < masked->sizes.count; d++) {
        if (is_fixed_at(scores->sizes.items[d], 1) && !is_fixed(masked->sizes.items[d]))
            return false;
    }
    return dims_equal(scores->shape, masked->shape);
}

/* Moves a positive factor of `x` into `scale`. */
static trace_value *without_factor(trace_value *x, double *scale)
{
    with_number scaled = split_factor(x);
    double product = *scale * scaled.number;
    if (!scaled.value || scaled.number <= 0 || !isnormal((float)product) ||
        scaled.value->dtype != x->dtype)
        return x;
    *scale = product;
    return scaled.value;
}

/* `node` multiplies the values by the softmax of `scores` plus `mask`. */
static void try_attention(wk_trace *trace, trace_node *node, trace_value *scores, trace_value *mask)
{
    attention_attrs attrs = {.scale = 1};
    const trace_node *product = made_only_for(without_factor(scores, &attrs.scale), &matmul_op);
    if (!product || scores->uses != 1 || !keeps_shape(scores, node->inputs[0]))
        return;
    trace_value *query = without_factor(product->inputs[0], &attrs.scale);
    trace_value *key = transposed(trace, without_factor(product->inputs[1], &attrs.scale), node);
    if (key)
        key = without_factor(key, &attrs.scale);
    node_become(trace, node, with_attention_kernels(&attention_op),
                TRACE_VALUES(query, key, node->inputs[1], mask), &attrs);
}

/* PyTorch's files give 0 for a query that sees no key, as the op does, by replacing each NaN. */
static const trace_node *softmax_giving(const trace_value *weights)
{
    const trace_node *guard = made_only_for(weights, &where_op);
    const trace_node *test = guard ? made_only_for(guard->inputs[2], &isnan_op) : NULL;
    if (!test)
        return made_only_for(weights, &softmax_op);
    const trace_value *tested = test->inputs[0];
    bool is_guard = guard->inputs[1] == tested && tested->uses == 2 &&
                    fixed_number(guard->inputs[0]) == 0 && same_sizes(tested, weights);
    return is_guard ? made_by(tested, &softmax_op) : NULL;
}

void recognize_attention(wk_trace *trace, trace_node *node)
{
    const trace_node *softmax = node->op == &matmul_op ? softmax_giving(node->inputs[0]) : NULL;
    if (!softmax || !is_floating_value(node->outputs[0]))
        return;
    trace_value *logits = softmax->inputs[0];
    if (((const softmax_attrs *)softmax->attrs)->dim != logits->shape.count - 1)
        return;
    const trace_node *sum = made_only_for(logits, &add_op);
    if (!sum)
        try_attention(trace, node, logits, NULL);
    for (int i = 0; sum && i < 2 && node->op == &matmul_op; i++)
        try_attention(trace, node, sum->inputs[i], sum->inputs[1 - i]);
}

/* The heads [..., groups, length, width] that `x` has several times each, or NULL. */
static trace_value *repeated_heads(const trace_value *x)
{
    const trace_node *merge = made_by(x, &reshape_op);
    const trace_node *expand = merge ? made_by(merge->inputs[0], &expand_op) : NULL;
    const trace_node *insert = expand ? made_by(expand->inputs[0], &reshape_op) : NULL;
    int dim = x->sizes.count - 3;
    if (!insert || dim < 0 || insert->inputs[0]->sizes.count != x->sizes.count ||
        merge->inputs[0]->sizes.count != dim + 4)
        return NULL;
    extents own = insert->inputs[0]->sizes, merged = own;
    extent copies = merge->inputs[0]->sizes.items[dim + 1];
    merged.items[dim] = extent_mul(own.items[dim], copies);
    bool fits =
        is_fixed(merged.items[dim]) && merged.items[dim].concrete > 0 &&
        extents_same(insert->outputs[0]->sizes, extents_with(own, dim + 1, fixed_extent(1))) &&
        extents_same(expand->outputs[0]->sizes, extents_with(own, dim + 1, copies)) &&
        extents_same(x->sizes, merged);
    return fits ? insert->inputs[0] : NULL;
}

void recognize_grouped_heads(wk_trace *trace, trace_node *node)
{
    if (node->op != &attention_op)
        return;
    trace_value *const *own = node->inputs;
    trace_value *key = repeated_heads(own[ATTENTION_KEY]),
                *value = repeated_heads(own[ATTENTION_VALUE]);
    extents query = own[ATTENTION_QUERY]->sizes, keys = own[ATTENTION_KEY]->sizes,
            values = own[ATTENTION_VALUE]->sizes;
    if (!key || !value || query.count < 3 || query.count == WK_MAX_DIMS ||
        !extent_same(query.items[query.count - 3], keys.items[keys.count - 3]) ||
        !extent_same(query.items[query.count - 3], values.items[values.count - 3]))
        return;
    attention_attrs attrs = *(const attention_attrs *)node->attrs;
    attrs.grouped = true;
    node_become(trace, node, node->op,
                TRACE_VALUES(own[ATTENTION_QUERY], key, value, own[ATTENTION_MASK]), &attrs);
}
