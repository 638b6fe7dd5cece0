/* Once each window's taps lie side by side, a convolution along time alone is a linear layer on
 * them, which costs far less to set up. At one instant a call, that is most of the time. */
#include <wick/view.h>

#include "libtensor/ops/conv.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/view.h"
#include "trace/passes/timeline.h"

static bool has_separate_windows(const trace_node *node)
{
    const conv_attrs *attrs = node->attrs;
    const wk_tensor *weight = fixed_tensor(node->inputs[CONV_WEIGHT]);
    if (!weight || is_half(weight->dtype) || weight->rank != 3 || attrs->groups != 1 ||
        attrs->dilation.items[0] != 1 || attrs->stride.items[0] != weight->sizes[2] ||
        attrs->padding.items[0] != 0 || attrs->padding_end.items[0] != 0 ||
        attrs->padding_rule != PADDING_AS_GIVEN)
        return false;
    return extent_same(node->inputs[CONV_INPUT]->sizes.items[2],
                       extent_times(node->outputs[0]->sizes.items[2], weight->sizes[2]));
}

static void conv_to_linear(wk_trace *trace, trace_node *node)
{
    if (node->op != &conv_op || !has_separate_windows(node))
        return;
    const conv_attrs *attrs = node->attrs;
    wk_dims swap = WK_DIMS(0, 2, 1);
    wk_tensor *weight = wk_flatten(wk_permute(fixed_tensor(node->inputs[CONV_WEIGHT]), swap), 1, 2);
    trace_value *x = add_permutation(trace, node, node->inputs[CONV_INPUT], swap);
    if (failed())
        return;
    extents sizes = x->sizes;
    sizes.items[1] = node->outputs[0]->sizes.items[2];
    sizes.items[2] = fixed_extent(weight->sizes[1]);
    if (attrs->stride.items[0] > 1)
        x = add_before(trace, node, &reshape_op, &x, 1, &(reshape_attrs){sizes, false}, x->dtype,
                       sizes);
    trace_value *residual = node->input_count > CONV_RESIDUAL ? node->inputs[CONV_RESIDUAL] : NULL;
    residual = add_permutation(trace, node, residual, swap);
    sizes.items[2] = fixed_extent(weight->sizes[0]);
    trace_value *y = add_before(
        trace, node, &fused_linear_op,
        TRACE_VALUES(x, trace_new_constant(trace, weight, NULL), node->inputs[CONV_BIAS], residual),
        &(fused_linear_attrs){attrs->clamps, attrs->lowest, attrs->highest, attrs->activation},
        weight->dtype, sizes);
    node_become(trace, node, &permute_op, &y, 1, &(permute_attrs){swap});
}

/* Even a view is a step, and from one layer to the next these cancel. */
static void merge_permutations(wk_trace *trace, trace_node *node)
{
    if (node->op != &permute_op || !node->outputs[0])
        return;
    const trace_node *earlier = made_by(node->inputs[0], &permute_op);
    trace_value *x = earlier ? earlier->inputs[0] : node->inputs[0];
    permute_attrs attrs = *(const permute_attrs *)node->attrs;
    bool moves = false;
    for (int d = 0; d < attrs.order.count; d++) {
        int64_t *from = &attrs.order.items[d];
        *from = earlier ? ((const permute_attrs *)earlier->attrs)->order.items[*from] : *from;
        moves |= *from != d;
    }
    if (moves)
        node_become(trace, node, &permute_op, &x, 1, &attrs);
    else
        node->outputs[0]->replacement = x;
}

bool trace_lighten_stream(wk_trace *trace)
{
    static rewrite_rule *const layers[] = {conv_to_linear, NULL};
    static rewrite_rule *const views[] = {merge_permutations, NULL};
    return trace_rewrite(trace, layers) && trace_rewrite(trace, views);
}
