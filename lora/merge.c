/* Taking adapters away, with or without their changes. A merge first computes all new weights, and
 * then puts them in place, which cannot fail. */
#include <wick/arithmetic.h>
#include <wick/autocast.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/matmul.h>
#include <wick/view.h>

#include "libtensor/tensor/dims.h"
#include "lora/layers.h"

static bool can_merge(const found_layer *layer)
{
    return layer->facts.weight && adapter_of(layer);
}

/* A shared weight may change only if all who read it are calls of the layer, and get the change. */
static bool shares_change(const layer_list *layers, const found_layer *layer)
{
    const linear_facts *facts = &layer->facts;
    int calls = 0;
    for (int64_t i = 0; !facts->is_tied && i < layers->count; i++) {
        const found_layer *other = &layers->items[i];
        calls += other->first_call == layer->first_call && other->facts.weight == facts->weight &&
                 adapter_of(other) == adapter_of(layer);
    }
    return calls == facts->calls;
}

static void untie_layers(const layer_list *layers)
{
    for (int64_t i = 0; i < layers->count && !failed(); i++) {
        found_layer *layer = &layers->items[i];
        if (!can_merge(layer) || layer->facts.is_own || shares_change(layers, layer))
            continue;
        layer->added = layer->module->linear->untie(layer->module, &layer->facts);
        layer->module->linear->describe(layer->module, &layer->facts);
    }
}

static void add_change(wk_tensor *weight, const found_layer *layer)
{
    wk_scope *scope = wk_scope_open();
    const adapter_state *s = adapter_of(layer);
    const linear_facts *facts = &layer->facts;
    wk_tensor *up = wk_mul(s->up, wk_scalar(adapter_scale(s) / facts->gain));
    wk_tensor *change =
        facts->block.is_transposed ? wk_matmul(wk_t(s->down), wk_t(up)) : wk_matmul(up, s->down);
    wk_tensor *block = block_of(weight, &facts->block);
    wk_copy_(block, wk_add(block, change));
    wk_scope_close(scope);
}

/* `merged` gets the new tensor for each member. Several layers may be blocks of one. */
static void compute_weights(const layer_list *layers, map *merged)
{
    for (int64_t i = 0; i < layers->count && !failed(); i++) {
        const found_layer *layer = &layers->items[i];
        if (!can_merge(layer) || !(layer->facts.is_own || layer->first_call == layer))
            continue;
        wk_tensor *old = layer->facts.weight->value;
        wk_tensor *weight = map_get(merged, (uintptr_t)layer->facts.weight);
        weight = weight ? weight : wk_requires_grad_(wk_clone(old), wk_requires_grad(old));
        if (weight && map_put(merged, (uintptr_t)layer->facts.weight, weight))
            add_change(weight, layer);
    }
}

static layer_list *layers_to_change(wk_module *module)
{
    if (this_thread.tracer)
        record_error(WK_ERROR_TRACE, "adapters cannot be taken away while a call is traced");
    return READY(module) ? list_linear_layers(module) : NULL;
}

wk_status wk_lora_merge(wk_module *module)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    const layer_list *layers = layers_to_change(module);
    map merged = {0};
    if (layers) {
        wk_set_grad_enabled(false);
        wk_set_autocast(WK_FLOAT32);
        untie_layers(layers);
        compute_weights(layers, &merged);
    }
    if (failed())
        undo_additions(layers);
    for (int64_t i = 0; layers && !failed() && i < layers->count; i++) {
        const found_layer *layer = &layers->items[i];
        if (!can_merge(layer))
            continue;
        module_set_member(layer->facts.weight, map_get(&merged, (uintptr_t)layer->facts.weight));
        module_remove_member(adapter_member(layer->module));
    }
    map_free(&merged);
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_lora_remove(wk_module *module)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    const layer_list *layers = layers_to_change(module);
    for (int64_t i = 0; layers && i < layers->count; i++) {
        if (adapter_of(&layers->items[i]))
            module_remove_member(adapter_member(layers->items[i].module));
    }
    wk_scope_close(scope);
    return wk_error();
}
