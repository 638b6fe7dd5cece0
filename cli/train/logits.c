/* Cross-entropy takes logits. Where a model gives probabilities, it is trained on the value that
 * they are made from, or if that cannot be had, on their logarithms. */
#include "cli/train/objective.h"

/* They keep the elements of their first input in their places, and in their order of size. */
#define MONOTONE_OPERATORS RESHAPING_OPERATORS "|Cast|CastLike|Clip|Dropout|Log"

/* They make probabilities of probabilities, or at least keep them proportional. */
#define MIXING_OPERATORS                                                                   \
    "Transpose|Slice|Split|Gather|Concat|Expand|Resize|Upsample|Add|Sum|Mean|Mul|Div|Pow|" \
    "ReduceMean|ReduceSum|ReduceMax|GlobalAveragePool|AveragePool"

static const wk_onnx_node_info *source_of(const wk_onnx_info *info, const wk_onnx_node_info *node,
                                          int input)
{
    return node && input < node->inputs.count ? producer_of(info, node->inputs.items[input]) : NULL;
}

static bool is_one_number(const wk_onnx_info *info, const char *name)
{
    int64_t index = find_value(info->constants, name);
    if (index < 0 || info->constants.items[index].is_parameter)
        return false;
    wk_dims shape = info->constants.items[index].shape;
    for (int axis = 0; axis < shape.count; axis++)
        if (shape.items[axis] != 1)
            return false;
    return true;
}

/* The input whose elements a node keeps in their places, or -1. */
static int kept_input(const wk_onnx_info *info, const wk_onnx_node_info *node)
{
    if (node_is(node, MONOTONE_OPERATORS))
        return 0;
    if (node_is(node, "Mul|Add|Div") && is_one_number(info, node->inputs.items[1]))
        return 0;
    return node_is(node, "Mul|Add") && is_one_number(info, node->inputs.items[0]) ? 1 : -1;
}

/* Whether input 1 of `node` is a reduction of its input 0, which is the same for all classes. */
static bool uses_own_reduction(const wk_onnx_info *info, const wk_onnx_node_info *node)
{
    const wk_onnx_node_info *other = source_of(info, node, 1);
    while (node_is(other, RESHAPING_OPERATORS "|Expand|Reciprocal"))
        other = source_of(info, other, 0);
    return node && other && node_is(other, "ReduceSum|ReduceMax|ReduceLogSumExp") &&
           same_text(other->inputs.items[0], node->inputs.items[0]);
}

/* The exponential of a softmax that is written out and ends in `node`, or NULL. */
static const wk_onnx_node_info *exponential_in(const wk_onnx_info *info,
                                               const wk_onnx_node_info *node)
{
    if (node_is(node, "Div|Mul") && uses_own_reduction(info, node))
        node = source_of(info, node, 0);
    return node_is(node, "Exp") ? node : NULL;
}

static bool makes_probabilities(const wk_onnx_info *info, const wk_onnx_node_info *node)
{
    return node_is(node, "Softmax|Sigmoid") || exponential_in(info, node);
}

static bool leads_back_to_probabilities(const wk_onnx_info *info, const wk_onnx_node_info *node)
{
    while (node && !node_is(node, "Log") &&
           node_is(node, MONOTONE_OPERATORS "|" MIXING_OPERATORS) &&
           !makes_probabilities(info, node))
        node = source_of(info, node, find_value(info->constants, node->inputs.items[0]) >= 0);
    return makes_probabilities(info, node);
}

static void leave_out_softmax(objective *goal, const wk_onnx_info *info,
                              const wk_onnx_node_info *node)
{
    const wk_onnx_node_info *exponential = exponential_in(info, node);
    if (exponential) {
        goal->value = exponential->inputs.items[0];
        node = producer_of(info, goal->value);
    }
    if (!node)
        return;
    if (exponential ? node_is(node, "Sub") && uses_own_reduction(info, node)
                    : node_is(node, "Sigmoid"))
        goal->value = node->inputs.items[0];
    if (!node_is(node, exponential ? "LogSoftmax" : "Softmax|LogSoftmax"))
        return;
    goal->value = node->inputs.items[0];
    goal->has_softmax = true;
    goal->softmax_flattens = info->opset < 13;
    goal->softmax_axis = node->axis != INT64_MIN  ? (int)node->axis
                         : goal->softmax_flattens ? 1
                                                  : -1;
}

objective find_objective(const wk_onnx_info *info, const dataset *data)
{
    objective goal = {.value = info->outputs.items[0].name,
                      .is_time_major = data->fields[data->input_count].batch_axis == 1,
                      .data = data};
    if (!is_classifying())
        return goal;
    const wk_onnx_node_info *node = producer_of(info, goal.value);
    for (int input; (input = kept_input(info, node)) >= 0;)
        node = source_of(info, node, input);
    leave_out_softmax(&goal, info, node);
    goal.follows_softmax = leads_back_to_probabilities(info, producer_of(info, goal.value));
    return goal;
}

static bool sums_to_one(wk_tensor *x)
{
    const double tolerance = 1e-2;
    for (int axis = 0; axis < wk_dim(x); axis++) {
        wk_tensor *error = wk_abs(wk_sub(wk_sum(x, WK_DIMS(axis), false), wk_scalar(1)));
        if (wk_size(x, axis) > 1 &&
            wk_item(wk_all(wk_lt(error, wk_scalar(tolerance)), WK_NO_DIMS, false)) > 0)
            return true;
    }
    return false;
}

/* What a layer with weights gives may sum to one by chance, and would not go on doing so. */
static bool ends_in_layer(const wk_onnx_info *info)
{
    const wk_onnx_node_info *node = producer_of(info, info->outputs.items[0].name);
    while (node_is(node, RESHAPING_OPERATORS))
        node = source_of(info, node, 0);
    return node && *node->child;
}

void look_for_probabilities(objective *goal, wk_module *model, wk_tensors inputs)
{
    if (!is_classifying() || wk_eval(model) != WK_OK)
        return;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_tensor *output = wk_to(wk_tensor_at(wk_forward_multi(model, inputs), 0), WK_FLOAT64);
    const wk_onnx_info *info = wk_onnx_info_of(model);
    goal->takes_logarithm =
        info && wk_item(wk_all(wk_ge(output, wk_scalar(0)), WK_NO_DIMS, false)) > 0 &&
        (goal->follows_softmax || (!ends_in_layer(info) && sums_to_one(output)));
    wk_scope_close(scope);
}
