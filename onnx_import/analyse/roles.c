/* Which constants are parameters. Each operator's row says what it makes of its inputs, and that is
 * followed backwards through the operators that merely pass a weight on. */
#include <math.h>
#include <string.h>

#include "onnx_import/load/loader.h"

/* The constant that `value` is, perhaps through Identity nodes, or NULL. */
static const import_value *constant_behind(const import_value *value)
{
    while (value && is_type(value->producer, "Identity"))
        value = value->producer->inputs.items[0];
    return value && value->constant ? value : NULL;
}

static import_value *copy_constant(loader *self, const import_value *original, const char *name)
{
    const wk_tensor *x = original->constant;
    return charge_bytes(&self->reader, x->numel, element_size(x))
               ? new_constant_like(self, original, name, wk_clone(original->constant))
               : NULL;
}

/* PyTorch's exporter stores weights that happen to be equal once, such as those of fresh norms, and
 * derives the others by Identity nodes. Weights that are really tied have no such node. */
static void separate_equal_weights(loader *self)
{
    if (!self->program->from_pytorch)
        return;
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        const import_node *node = self->nodes.items[i];
        const import_value *original = is_type(node, "Identity") ? node->inputs.items[0] : NULL;
        if (!original || !original->is_initializer || !original->constant ||
            original->use_count < 2 || !is_floating(original->constant->dtype) ||
            node->outputs.count != 1)
            continue;
        import_value *result = node->outputs.items[0];
        const import_value *copy = copy_constant(self, original, result->name);
        if (copy)
            *result = *copy;
    }
}

/* A running statistic is updated in place, so each needs a tensor of its own. */
static void separate_statistics(loader *self, const import_node *node)
{
    for (int i = 0; node->row && i < node->inputs.count && !failed(); i++) {
        const import_value *input = node->inputs.items[i];
        const import_value *original =
            is_in_set(node->row->statistics, i) ? constant_behind(input) : NULL;
        if (original && (original != input || original->use_count > 1))
            node->inputs.items[i] = copy_constant(
                self, original, original->use_count > 1 ? input->name : original->name);
    }
}

/* The bias of a layer with one output is a single number, and yet no scale factor. */
static bool is_bias_of_layer(const import_node *node, int index)
{
    const import_value *other =
        is_type(node, "Add") && index < 2 ? node->inputs.items[1 - index] : NULL;
    const import_value *bias = constant_behind(node->inputs.items[index]);
    return other && bias && bias->constant->rank == 1 && bias->constant->numel == 1 &&
           is_type(other->producer, "MatMul") && !other->producer->inputs.items[1]->varies;
}

static value_role role_of_input(const import_node *node, int index)
{
    const onnx_operator *row = node->row;
    if (is_in_set(row->statistics, index))
        return ROLE_STATISTIC;
    if (is_in_set(row->weights, index) || is_bias_of_layer(node, index))
        return ROLE_WEIGHT;
    /* Arithmetic among constants prepares whatever its result is used as. */
    bool is_operand = is_in_set(row->operands, index);
    if (is_operand && node->varies)
        return ROLE_OPERAND;
    value_role role = ROLE_NONE;
    for (int i = 0; (is_operand || is_in_set(row->passes_on, index)) && i < node->outputs.count;
         i++) {
        const import_value *output = node->outputs.items[i];
        value_role passed = output ? output->role : ROLE_NONE;
        /* What is joined to the data, or stretched to its size, is no layer's own weight. */
        if (passed == ROLE_WEIGHT && node->varies)
            passed = ROLE_OPERAND;
        role = passed > role ? passed : role;
    }
    return role;
}

/* A mask either mixes zeros and ones, or has values that make a softmax ignore their places. */
static bool is_mask(const wk_tensor *x)
{
    const double masking = 1e4;
    int64_t zeros = 0, ones = 0;
    for (int64_t i = 0; i < x->numel; i++) {
        double value = load_real(x->dtype, (const char *)x->data + i * element_size(x));
        if (value <= -masking || !isfinite(value))
            return true;
        zeros += value == 0;
        ones += value == 1;
    }
    return zeros > 0 && ones > 0 && zeros + ones == x->numel;
}

/* These multiply positions as a weight would. Only their customary name tells them from one. */
static bool holds_rotary_frequencies(const import_value *value)
{
    const char *dot = strrchr(value->name, '.');
    return strcmp(dot ? dot + 1 : value->name, "inv_freq") == 0;
}

static bool acts_as_weight(const import_value *value)
{
    const wk_tensor *x = value->constant;
    if (!x || !is_floating(x->dtype) || x->rank == 0 || x->numel == 0 ||
        holds_rotary_frequencies(value))
        return false;
    return value->role == ROLE_WEIGHT ||
           (value->role == ROLE_OPERAND && x->numel > 1 && !is_mask(x));
}

static bool mark_parameters(const loader *self, bool initializers)
{
    bool found = false;
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        if (value->is_initializer == initializers && acts_as_weight(value))
            found = value->is_parameter = value->carries_parameter = true;
    }
    return found;
}

bool find_parameters(loader *self)
{
    separate_equal_weights(self);
    if (failed() || !arrange_graphs(self))
        return false;
    for (size_t i = 0; i < self->nodes.count; i++)
        separate_statistics(self, self->nodes.items[i]);
    if (failed() || !arrange_graphs(self))
        return false;
    for (size_t i = self->nodes.count; i-- > 0;) {
        const import_node *node = self->nodes.items[i];
        for (int j = 0; node->row && j < node->inputs.count; j++) {
            import_value *input = node->inputs.items[j];
            value_role role = input ? role_of_input(node, j) : ROLE_NONE;
            if (input && role > input->role)
                input->role = role;
        }
    }
    /* Constant nodes hold the weights only in a file whose initializers do not. */
    if (!mark_parameters(self, true))
        mark_parameters(self, false);
    return true;
}
