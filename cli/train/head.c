#include "cli/train/head.h"

#include "cli/train/objective.h"
#include "cli/train/report.h"

#include <inttypes.h>
#include <math.h>

/* Operators that may follow the last layer, since they work for any number of classes. */
#define FOLLOWING_OPERATORS                                                             \
    RESHAPING_OPERATORS "|Softmax|LogSoftmax|Sigmoid|Tanh|Relu|Dropout|Cast|Transpose|" \
                        "GlobalAveragePool|AveragePool|ReduceMean"

typedef struct head {
    const wk_onnx_node_info *layer;
    const wk_onnx_value_info *weight, *bias; /* the bias may be NULL */
} head;

/* The parameter that a node's input is, directly or through a transpose, or NULL. */
static const wk_onnx_value_info *parameter_at(const wk_onnx_info *info,
                                              const wk_onnx_node_info *node, int input)
{
    if (input >= node->inputs.count)
        return NULL;
    const char *name = node->inputs.items[input];
    while (node_is(node = producer_of(info, name), "Identity|Transpose"))
        name = node->inputs.items[0];
    int64_t index = find_value(info->constants, name);
    return index >= 0 && info->constants.items[index].is_parameter ? &info->constants.items[index]
                                                                   : NULL;
}

static void check_unshared(const wk_onnx_info *info, const wk_onnx_value_info *parameter)
{
    int64_t uses = 0;
    for (int64_t n = 0; parameter && n < info->nodes.count; n++)
        for (int64_t i = 0; i < info->nodes.items[n].inputs.count; i++)
            uses += same_text(info->nodes.items[n].inputs.items[i], parameter->name);
    if (uses > 1)
        reject("--classes cannot replace \"%s\", which other layers use too", parameter->name);
}

static const char *cure_for_end(const wk_onnx_info *info, const wk_onnx_node_info *end)
{
    if (has_quantized_weights(info))
        return ", and its weights are quantized; " QUANTIZED_CURE;
    for (int64_t i = 0; node_is(end, "Gemm|MatMul|Conv") && i < info->held.count; i++) {
        const char *name = info->constants.items[info->held.items[i].constant].name;
        if (end->inputs.count > 1 && same_text(end->inputs.items[1], name))
            return format(", whose weight is held; add --unfreeze '%s'", name);
    }
    for (int64_t i = info->nodes.count; i-- > 0;) {
        const wk_onnx_node_info *node = &info->nodes.items[i];
        if (node_is(node, "Gemm|MatMul|Conv") && node->outputs.count && parameter_at(info, node, 1))
            return format("; `wick convert --select '%s'` cuts off what follows the last one",
                          node->outputs.items[0]);
    }
    return "; give it such a layer before you export it";
}

static head find_head(const wk_onnx_info *info)
{
    head found = {0};
    const wk_onnx_node_info *node = producer_of(info, info->outputs.items[0].name);
    while (node_is(node, FOLLOWING_OPERATORS) || (node_is(node, "Add") && !found.bias)) {
        int input = 0;
        if (node_is(node, "Add")) {
            input = parameter_at(info, node, 0) != NULL;
            if (!(found.bias = parameter_at(info, node, 1 - input)))
                break;
        }
        node = producer_of(info, node->inputs.items[input]);
    }
    if (node_is(node, "Gemm|MatMul|Conv"))
        found = (head){node, parameter_at(info, node, 1),
                       found.bias ? found.bias : parameter_at(info, node, 2)};
    if (!found.weight)
        reject("--classes needs a model that ends in a Gemm, MatMul or Conv with weights, but this "
               "ends in %s%s",
               node ? node->type : "no node", cure_for_end(info, node));
    check_unshared(info, found.weight);
    check_unshared(info, found.bias);
    return found;
}

/* As PyTorch initialises a linear layer. The new weights train even if the old ones were frozen. */
static void renew(wk_module *model, const wk_onnx_value_info *old, wk_dims shape, double fan_in)
{
    wk_tensor *values = wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = old->dtype));
    wk_set_parameter(model, old->name,
                     wk_uniform_(values, -1 / sqrt(fan_in), 1 / sqrt(fan_in), NULL));
    wk_requires_grad_(values, true);
}

static bool try_axis(wk_module *model, head old, int axis, int64_t classes, wk_tensors inputs)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_dims shape = old.weight->shape;
    int64_t old_classes = shape.items[axis];
    double fan_in = 1;
    for (int i = 0; i < shape.count; i++)
        fan_in *= i == axis ? 1 : (double)shape.items[i];
    shape.items[axis] = classes;
    renew(model, old.weight, shape, fan_in);
    if (old.bias) {
        shape = old.bias->shape;
        int last = shape.count - 1;
        while (last >= 0 && shape.items[last] != old_classes)
            last--;
        if (last >= 0)
            shape.items[last] = classes;
        renew(model, old.bias, shape, fan_in);
    }
    wk_dims output = wk_shape(wk_tensor_at(wk_forward_multi(model, inputs), 0));
    bool has_classes = classes == 1 && output.count == 1;
    for (int i = 1; i < output.count; i++)
        has_classes |= output.items[i] == classes;
    if (!has_classes)
        reject("the output is %s", dims_text(output));
    wk_scope_close(scope);
    return ok();
}

bool replace_head(wk_module *model, int64_t classes, wk_tensors inputs)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    head old = info ? find_head(info) : (head){0};
    if (!old.weight || wk_eval(model) != WK_OK)
        return false;
    /* A matrix may be used either way round. */
    if (!node_is(old.layer, "Conv") && old.weight->shape.count == 2) {
        if (try_axis(model, old, 1, classes, inputs))
            return true;
        wk_clear_error();
    }
    return try_axis(model, old, 0, classes, inputs) ||
           explain_failure(
               format("cannot give \"%s\" %" PRId64 " classes: ", old.weight->name, classes), "");
}
