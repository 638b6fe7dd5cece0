#include "lora/layers.h"

#include <string.h>
#include <wick/autograd.h>
#include <wick/creation.h>

#include "nn/module_device.h"
#include "nn/names.h"

const char *join_paths(const char *first, const char *second)
{
    first = first ? first : "";
    second = second ? second : "";
    return scope_format("%s%s%s", first, *first && *second ? "." : "", second);
}

bool ends_with_path(const char *name, const char *ending)
{
    size_t length = strlen(name), size = strlen(ending);
    return size <= length && strcmp(name + length - size, ending) == 0 &&
           (size == length || name[length - size - 1] == '.');
}

static void destroy_list(void *self)
{
    map_free(&((layer_list *)self)->by_name);
}

/* An import may have several children for a layer that was called more than once. */
static void add_layer(layer_list *layers, found_layer *layer)
{
    found_layer *namesake = names_find(&layers->by_name, layer->name);
    layer->first_call = namesake && layer->facts.calls > 1 ? namesake : layer;
    layer->first_call->calls++;
    if (!namesake)
        names_add(&layers->by_name, layer);
    layers->count++;
}

layer_list *list_linear_layers(wk_module *model)
{
    wk_named_modules all = failed() ? (wk_named_modules){0} : modules_by_tensor_path(model);
    layer_list *layers = failed() ? NULL : wk_handle_new(sizeof *layers, destroy_list);
    if (!layers || !(layers->items = scope_allocate((size_t)all.count, sizeof *layers->items)))
        return NULL;
    for (int64_t i = 0; i < all.count && !failed(); i++) {
        found_layer *layer = &layers->items[layers->count];
        layer->module = all.items[i].module;
        if (layer->module->linear &&
            layer->module->linear->describe(layer->module, &layer->facts) &&
            (layer->name = join_paths(all.items[i].name, layer->facts.name)))
            add_layer(layers, layer);
    }
    for (int64_t i = 0; i < layers->count; i++) {
        const char *name = layers->items[i].name, *dot = strrchr(name, '.');
        if (ends_with_path(name, "out_proj"))
            layers->items[i].attention =
                names_find_start(&layers->by_name, name, dot ? (size_t)(dot - name) : 0);
    }
    return failed() ? NULL : layers;
}

adapter_state *adapter_of(const found_layer *layer)
{
    const member *held = adapter_member(layer->module);
    return held ? state_of_adapter(held->value) : NULL;
}

void name_adapter(const found_layer *layer, wk_named_tensor *pair)
{
    const adapter_state *s = adapter_of(layer);
    pair[0] = (wk_named_tensor){join_paths(layer->name, "lora_A.weight"), wk_share(s->down)};
    pair[1] = (wk_named_tensor){join_paths(layer->name, "lora_B.weight"), wk_share(s->up)};
}

/* Adding adapters ----------------------------------------------------------------------------- */

/* A file that was written with side branches has the usual names already. */
static const char *free_suffix(const found_layer *layer, const map *taken)
{
    const char *suffix = "", *path;
    for (int number = 2;
         suffix && (path = scope_format("%s.lora_A%s.weight", layer->name, suffix)) &&
         names_find(taken, path);
         number++)
        suffix = scope_format("_%d", number);
    return failed() ? "" : suffix;
}

/* A quantized layer has no member that is its weight. */
static wk_device device_of_layer(const found_layer *layer, wk_device of_model)
{
    return layer->facts.weight ? ((const wk_tensor *)layer->facts.weight->value)->device : of_model;
}

static wk_module *make_adapter(const found_layer *layer, const map *taken, double dropout,
                               wk_device device)
{
    wk_module *adapter = adapter_new(layer->alpha, dropout);
    if (!adapter)
        return NULL;
    adapter_state *s = state_of_adapter(adapter);
    const weight_block *block = &layer->facts.block;
    wk_dims shapes[] = {WK_DIMS(layer->rank, in_width(block)),
                        WK_DIMS(out_width(block), layer->rank)};
    wk_dtype dtype = layer->facts.dtype == WK_FLOAT64 ? WK_FLOAT64 : WK_FLOAT32;
    const char *suffix = free_suffix(layer, taken);
    for (int i = 0; i < 2; i++) {
        const char *name =
            join_paths(layer->facts.name, scope_format("lora_%c%s.weight", "AB"[i], suffix));
        wk_register_parameter(
            adapter, name, i == 0 ? &s->down : &s->up,
            wk_zeros(shapes[i], WK_OPTS(wk_tensor_opts, .dtype = dtype, .device = device)));
    }
    adapter->training = layer->module->training;
    return adapter;
}

/* A later call holds the first one's adapter, whose tensors it lists under other paths. */
static void attach(found_layer *layer, const map *taken, double dropout, wk_device device,
                   int64_t index)
{
    if (adapter_of(layer)) {
        record_error(WK_ERROR_ARGUMENT,
                     "the layer \"%s\" has an adapter already; merge or remove that first",
                     layer->name);
        return;
    }
    member wanted = {"lora", MEMBER_CHILD, .unprefixed = layer->first_call == layer};
    wanted.name = wanted.unprefixed ? wanted.name : scope_format("lora_%" PRId64, index);
    wanted.value = wanted.unprefixed ? make_adapter(layer, taken, dropout, device)
                                     : layer->first_call->added->value;
    if (module_add_member(layer->module, wanted))
        layer->added = adapter_member(layer->module);
}

bool attach_adapters(wk_module *model, layer_list *layers, double dropout)
{
    if (this_thread.tracer)
        return fail(WK_ERROR_TRACE, "adapters cannot be added while a call is traced");
    wk_named_tensors state = wk_state_dict(model);
    map taken = {0};
    for (int64_t i = 0; i < state.count && !failed(); i++) {
        if (strstr(state.items[i].name, "lora_A"))
            names_add(&taken, &state.items[i]);
    }
    wk_device device = device_of_module(model);
    uint64_t statistics = hash_of_tensors(running_statistics_of(model));
    for (int64_t i = 0; i < layers->count && !failed(); i++) {
        found_layer *layer = &layers->items[i];
        if (layer->first_call->rank > 0)
            attach(layer, &taken, dropout, device_of_layer(layer, device), i);
        if (layer->added)
            adapter_of(layer)->first_statistics = statistics;
    }
    map_free(&taken);
    return !failed();
}

void undo_additions(const layer_list *layers)
{
    for (int64_t i = 0; layers && i < layers->count; i++) {
        if (layers->items[i].added)
            module_remove_member(layers->items[i].added);
    }
}

/* Listing ------------------------------------------------------------------------------------- */

wk_linear_layers wk_lora_layers(wk_module *module)
{
    API_CALL;
    const layer_list *layers = READY(module) ? list_linear_layers(module) : NULL;
    wk_linear_layer *items = layers ? scope_allocate((size_t)layers->count, sizeof *items) : NULL;
    int64_t count = 0;
    for (int64_t i = 0; items && i < layers->count; i++) {
        const found_layer *layer = &layers->items[i];
        const linear_facts *facts = &layer->facts;
        const adapter_state *adapter = adapter_of(layer);
        if (layer->first_call == layer)
            items[count++] = (wk_linear_layer){layer->name,
                                               layer->module,
                                               in_width(&facts->block),
                                               out_width(&facts->block),
                                               .rank = adapter ? adapter->down->sizes[0] : 0,
                                               .can_merge = facts->weight != NULL,
                                               .is_frozen = facts->is_frozen};
    }
    return (wk_linear_layers){items, count};
}

wk_named_tensors wk_lora_state_dict(wk_module *module)
{
    API_CALL;
    const layer_list *layers = READY(module) ? list_linear_layers(module) : NULL;
    wk_named_tensor *items =
        layers ? scope_allocate((size_t)layers->count, 2 * sizeof *items) : NULL;
    int64_t count = 0;
    for (int64_t i = 0; items && i < layers->count; i++) {
        const found_layer *layer = &layers->items[i];
        if (layer->first_call == layer && adapter_of(layer)) {
            name_adapter(layer, &items[count]);
            count += 2;
        }
    }
    return failed() ? (wk_named_tensors){0} : (wk_named_tensors){items, count};
}

wk_tensors wk_lora_parameters(wk_module *module)
{
    API_CALL;
    wk_named_tensors all = wk_lora_state_dict(module);
    wk_tensor **items = all.items ? scope_allocate((size_t)all.count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < all.count; i++)
        items[i] = all.items[i].tensor;
    return (wk_tensors){items, items ? all.count : 0};
}
