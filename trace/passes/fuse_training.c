/* The passes of a training plan. Its weights change, so a linear layer becomes a fused one only
 * where there is something to fuse. */
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/view.h"
#include "trace/passes/fusion.h"

enum {
    FEWEST_FUSED = 16 /* rows and features; for fewer, a plain product has better methods */
};

static bool suits_the_tile(const trace_value *result)
{
    extents sizes = result->sizes;
    return !is_half(result->dtype) && sizes.count > 1 &&
           surely_at_least(sizes.items[sizes.count - 1], FEWEST_FUSED) &&
           surely_at_least(extents_product(sizes, 0, sizes.count - 1), FEWEST_FUSED);
}

static void prepare_linear(wk_trace *trace, trace_node *node)
{
    bool may_fuse = node->op == &add_op || (node->input_count == 1 && bind_row(node).row);
    for (int i = 0; may_fuse && i < node->input_count; i++) {
        trace_node *layer = made_only_for(node->inputs[i], &linear_op);
        if (!layer || !suits_the_tile(layer->outputs[0]))
            continue;
        trace_value *x = layer->inputs[0], *weight = layer->inputs[1], *bias = layer->inputs[2];
        if (!bias || extent_same(bias->sizes.items[0], weight->sizes.items[0]))
            node_become(trace, layer, &fused_linear_op, TRACE_VALUES(x, weight, bias, NULL),
                        &(fused_linear_attrs){0});
    }
}

/* linear_backward_op takes matrices. This is its gradient with the leading sizes of `model`. */
static trace_value *unflattened_gradient(const trace_node *backward, const trace_value *model)
{
    trace_value *grad = backward->inputs[0];
    const trace_node *flattening = made_by(grad, &reshape_op);
    if (model->sizes.count != 2)
        grad = flattening ? flattening->inputs[0] : NULL;
    int last = model->sizes.count - 1;
    bool fits =
        grad && grad->sizes.count == last + 1 &&
        extents_same(extents_part(grad->sizes, 0, last), extents_part(model->sizes, 0, last));
    return fits ? grad : NULL;
}

/* The gradient of a linear layer's input is a layer too, which can take an activation's gradient.
 */
static void split_input_gradient(wk_trace *trace, trace_node *node)
{
    if (!is_activation_gradient(node) || !suits_the_tile(node->inputs[1]))
        return;
    trace_value *result = node->inputs[1];
    const trace_node *reshape = made_only_for(result, &reshape_op);
    trace_node *backward =
        made_only_for(reshape ? reshape->inputs[0] : result, &linear_backward_op);
    trace_value *grad = backward ? unflattened_gradient(backward, result) : NULL;
    if (!grad)
        return;
    trace_value *weight = backward->inputs[2];
    trace_node *transpose = trace_add_node(trace, node, weight->dtype,
                                           EXTENTS(weight->sizes.items[1], weight->sizes.items[0]));
    trace_node *layer = trace_add_node(trace, node, result->dtype, result->sizes);
    if (!transpose || !layer)
        return;
    node_become(trace, transpose, &permute_op, TRACE_VALUES(weight),
                &(permute_attrs){WK_DIMS(1, 0)});
    node_become(trace, layer, &fused_linear_op,
                TRACE_VALUES(grad, transpose->outputs[0], NULL, NULL), &(fused_linear_attrs){0});
    node->inputs[1] = layer->outputs[0];

    linear_backward_attrs attrs = *(const linear_backward_attrs *)backward->attrs;
    attrs.wants_x = false;
    backward->outputs[0] = NULL;
    node_become(trace, backward, backward->op, backward->inputs, backward->input_count, &attrs);
}

/* A norm's gradient goes first. It then no longer needs the value between norm and activation. */
bool trace_fuse_for_training(wk_trace *trace)
{
    static rewrite_rule *const gradients[] = {fuse_norm_gradient, activate_pooled_gradient,
                                              split_input_gradient, NULL};
    static rewrite_rule *const layers[] = {prepare_linear, fuse_residual, fuse_clamp, NULL};
    static rewrite_rule *const without_rows[] = {fuse_norm_gradient, activate_pooled_gradient,
                                                 NULL};
    return trace_rewrite(trace, trace->device ? without_rows : gradients) &&
           trace_rewrite(trace, layers) && trace_fuse_elementwise(trace);
}
