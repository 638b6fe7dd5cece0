/* Which constants are parameters. Each operator's row says what it makes of its inputs, and that is
 * followed backwards through the operators that merely pass a weight on. */
#include "onnx_import/analyse/master_weights.h"
#include "onnx_import/analyse/weights.h"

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

static void find_uses(const loader *self)
{
    for (size_t i = self->nodes.count; i-- > 0;) {
        const import_node *node = self->nodes.items[i];
        for (int j = 0; node->row && j < node->inputs.count; j++) {
            import_value *input = node->inputs.items[j];
            value_role role = input ? role_of_input(node, j) : ROLE_NONE;
            if (input && role > input->role)
                input->role = role;
        }
    }
}

static bool acts_as_weight(const import_value *value)
{
    const wk_tensor *x = value->constant;
    return is_floating_constant(value) && x->rank > 0 &&
           (value->role == ROLE_WEIGHT ||
            (value->role == ROLE_OPERAND && x->numel > 1 && !is_mask(x)));
}

/* Lone numbers and plain fills are held without a word, since nobody takes them for weights. */
static void hold_if_notable(import_value *value, const char *reason)
{
    bool is_made_up = value->record == RECORD_COMPUTED || !value->is_initializer;
    if (value->constant->numel > 1 &&
        !(is_made_up && (!value->role || is_uniform(value->constant))))
        hold(value, reason);
}

static void judge(import_value *value, bool initializers_are_weights)
{
    bool holds_levels = value->is_quantized && value->constant && value->constant->rank > 1 &&
                        !is_floating_constant(value);
    if (holds_levels || is_quantized_weight(value))
        hold(value, "it is quantized");
    if (!is_floating_constant(value) || value->role == ROLE_STATISTIC)
        return;
    if (value->is_quantized)
        hold_if_notable(value, "it is a scale or zero point of quantization");
    else if (value->record == RECORD_BUFFER)
        hold_if_notable(value, "the file marks it as a buffer");
    else if (value->record == RECORD_COMPUTED)
        hold_if_notable(value, "it was computed from no parameter");
    else if (value->record != RECORD_NONE)
        value->is_parameter = !value->held_because;
    else if (!acts_as_weight(value))
        hold_if_notable(value, value->role ? "it is a mask" : "it is not used as a weight");
    else if (!value->is_initializer && initializers_are_weights)
        hold_if_notable(value, "it is a Constant node, and the weights are initializers");
    else
        value->is_parameter = true;
}

static void judge_constants(const loader *self)
{
    bool initializers_are_weights = false;
    for (size_t i = 0; i < self->constants.count && !initializers_are_weights; i++)
        initializers_are_weights =
            self->constants.items[i]->is_initializer && acts_as_weight(self->constants.items[i]);
    for (size_t i = 0; i < self->constants.count; i++)
        judge(self->constants.items[i], initializers_are_weights);
}

static bool restore_sharing(loader *self)
{
    torch_signature signature = {0};
    bool ok = self->options.by_use_alone
                  ? separate_tensors(self, &signature)
                  : read_records(self, &signature) && separate_tensors(self, &signature) &&
                        tie_transposes(self) && settle_folded_copies(self, &signature);
    map_free(&signature.by_name);
    map_free(&signature.by_argument);
    return ok;
}

bool find_parameters(loader *self)
{
    if (!restore_sharing(self))
        return false;
    find_uses(self);
    if (self->options.master_weights) {
        if (!add_masters(self))
            return false;
        find_uses(self);
    }
    find_quantization(self);
    judge_constants(self);
    if (!self->options.by_use_alone)
        hold_doubtful_weights(self);
    if (failed() || !release_held_tensors(self))
        return false;
    for (size_t i = 0; i < self->constants.count; i++)
        self->constants.items[i]->carries_parameter = self->constants.items[i]->is_parameter;
    return true;
}
