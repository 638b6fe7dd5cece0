/* What the child for a linear layer tells its adapter. */
#include <string.h>

#include "onnx_import/analyse/linear.h"
#include "onnx_import/run/run.h"

static member *member_in_slot(const wk_module *module, int index)
{
    const import_state *state = state_if_imported(module);
    for (size_t i = 0; i < module->members[MEMBER_PARAMETER].count; i++) {
        member *held = module->members[MEMBER_PARAMETER].items[i];
        if (held->field == &state->members[index])
            return held;
    }
    return NULL;
}

/* A shared weight belongs to the model. It is NULL for a child that was taken out of that. */
static member *source_member(const wk_module *child, const import_linear *layer)
{
    const import_program *program = state_if_imported(child)->program;
    for (const wk_module *at = child; at; at = ancestry_parent(at)) {
        const import_state *state = state_if_imported(at);
        if (!state || state->program != program)
            break;
        if (layer->source->owner || !state->unit->is_child)
            return member_in_slot(at, layer->source->member);
    }
    return NULL;
}

/* A matrix that the layer uses whole may have been replaced by one of other sizes. */
static void describe_weight(linear_facts *facts, member *weight, const int64_t *old_sizes)
{
    const wk_tensor *x = weight ? weight->value : NULL;
    if (!x || x->rank != 2 || !is_floating(x->dtype))
        return;
    for (int d = 0; d < 2; d++) {
        if (facts->block.sizes[d] == old_sizes[d])
            facts->block.sizes[d] = x->sizes[d];
    }
    facts->weight = weight;
    facts->is_frozen = !wk_requires_grad(x);
}

static bool describe_child(wk_module *child, linear_facts *facts)
{
    const import_linear *layer = state_if_imported(child)->unit->linear;
    *facts = (linear_facts){.name = layer->child->prefixes_members ? NULL : layer->name,
                            .block = layer->block,
                            .dtype = child->converted_to == WK_INFER_DTYPE ? layer->dtype
                                                                           : child->converted_to,
                            .gain = layer->gain,
                            .calls = layer->first_call->calls,
                            .is_tied = layer->first_call->is_tied,
                            .is_frozen = layer->is_frozen};
    member *own = layer->own_member >= 0 ? member_in_slot(child, layer->own_member) : NULL;
    if (own) {
        facts->block = (weight_block){.is_transposed = !layer->takes_rows};
        facts->is_tied = false;
        facts->is_own = true;
        describe_weight(facts, own, facts->block.sizes);
    } else if (layer->is_plain) {
        describe_weight(facts, source_member(child, layer), layer->source_sizes);
        facts->is_own = layer->source->owner;
    } else if (layer->source->is_parameter) {
        const member *master = source_member(child, layer);
        facts->is_frozen = master ? !wk_requires_grad(master->value) : facts->is_frozen;
    }
    return true;
}

static member *untie_child(wk_module *child, const linear_facts *facts)
{
    import_state *state = (import_state *)child->state;
    const import_linear *layer = state->unit->linear;
    wk_tensor *block = block_of(facts->weight->value, &facts->block);
    block = facts->block.is_transposed == layer->takes_rows ? wk_t(block) : block;
    wk_tensor *own =
        wk_requires_grad_(wk_clone(wk_contiguous(wk_to(block, facts->dtype))), !facts->is_frozen);
    const char *name = layer->own_name + (facts->name ? 0 : strlen(layer->name) + 1);
    module_add_member(child, (member){name, MEMBER_PARAMETER, true, .value = own,
                                      .field = (void *)&state->members[layer->own_member]});
    return failed() ? NULL : member_in_slot(child, layer->own_member);
}

const linear_hook imported_linear_hook = {describe_child, untie_child};

wk_tensor *own_weight(const import_state *state, const import_value *value)
{
    const import_linear *layer = state->unit->linear;
    bool has_slot = layer && layer->own_member >= 0 && value == layer->product->inputs.items[1];
    return has_slot ? state->members[layer->own_member] : NULL;
}
