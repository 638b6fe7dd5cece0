/* The tensors of a model that are no adapter's. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "autograd/tape.h"
#include "libtensor/dispatch/transfer.h"
#include "lora/layers.h"

static bool is_statistic(const member *buffer)
{
    return strcmp(buffer->owner->type_name, "BatchNormalization") == 0 ||
           strstr(buffer->name, "running_") || strstr(buffer->name, "num_batches_tracked");
}

wk_tensors running_statistics_of(wk_module *model)
{
    wk_named_modules all = failed() ? (wk_named_modules){0} : modules_by_tensor_path(model);
    size_t most = 0;
    for (int64_t i = 0; i < all.count; i++)
        most += all.items[i].module->members[MEMBER_BUFFER].count;
    wk_tensor **items = scope_allocate(most, sizeof *items);
    int64_t count = 0;
    for (int64_t i = 0; items && i < all.count; i++) {
        const wk_module *module = all.items[i].module;
        for (size_t j = 0; j < module->members[MEMBER_BUFFER].count; j++) {
            const member *buffer = module->members[MEMBER_BUFFER].items[j];
            if (buffer->value && is_statistic(buffer))
                items[count++] = buffer->value;
        }
    }
    return (wk_tensors){items, count};
}

uint64_t hash_of_tensors(wk_tensors tensors)
{
    uint64_t hash = 0;
    for (int64_t i = 0; i < tensors.count; i++) {
        const wk_tensor *x = wk_contiguous(on_host(tensors.items[i]));
        if (x && x->numel > 0)
            hash = hash_bytes(hash, x->data, (size_t)(x->numel * element_size(x)));
    }
    return hash;
}

bool is_among_tensors(const wk_tensor *x, wk_tensors tensors)
{
    for (int64_t i = 0; i < tensors.count; i++) {
        if (tensors.items[i] == x)
            return true;
    }
    return false;
}

bool is_shared(const layer_list *layers, wk_named_tensors state, const wk_tensor *x)
{
    int users = 0;
    for (int64_t i = 0; i < state.count; i++)
        users += state.items[i].tensor == x;
    for (int64_t i = 0; i < layers->count; i++) {
        const linear_facts *facts = &layers->items[i].facts;
        users += facts->is_tied && facts->weight && facts->weight->value == x;
    }
    return users > 1;
}

wk_tensor *weight_as_in_pytorch(const found_layer *layer)
{
    wk_tensor *weight = block_of(wk_detach(layer->facts.weight->value), &layer->facts.block);
    return layer->facts.block.is_transposed ? wk_t(weight) : weight;
}

wk_tensors base_parameters(wk_module *model, const layer_list *layers)
{
    map adapters = {0};
    for (int64_t i = 0; i < layers->count && !failed(); i++) {
        adapter_state *s = adapter_of(&layers->items[i]);
        if (s && map_put(&adapters, (uintptr_t)s->down, s))
            map_put(&adapters, (uintptr_t)s->up, s);
    }
    wk_tensors all = wk_parameters(model);
    int64_t count = 0;
    for (int64_t i = 0; i < all.count; i++) {
        if (!map_get(&adapters, (uintptr_t)all.items[i]))
            ((wk_tensor **)all.items)[count++] = all.items[i];
    }
    map_free(&adapters);
    return (wk_tensors){all.items, count};
}

void stop_training(wk_tensors parameters)
{
    for (int64_t i = 0; i < parameters.count; i++) {
        if (wk_is_leaf(parameters.items[i]))
            unwatch_leaf(parameters.items[i]);
        wk_clear_grad(parameters.items[i]);
    }
}
