/* Writing adapters as PEFT does. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/file.h>

#include "libtensor/base/options.h"
#include "libtensor/base/text.h"
#include "libtensor/os/folder.h"
#include "lora/peft.h"
#include "nn/names.h"

void wk_lora_file_opts_init(wk_lora_file_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_lora_file_opts, opts, size, .prefix = NULL);
}

typedef struct saving {
    const layer_list *layers;
    const char *prefix;
    const adapter_state *first; /* whose settings are the file's. The others' are exceptions */
    text_builder targets, excluded, ranks, alphas; /* the items of JSON's lists and objects */
    wk_named_tensor *tensors;
    int64_t count;
} saving;

/* NULL if the name lies outside the prefix. */
static const char *name_in_peft(const saving *self, const char *name)
{
    size_t length = self->prefix ? strlen(self->prefix) : 0;
    if (length == 0)
        return name;
    return strncmp(name, self->prefix, length) == 0 && name[length] == '.' ? name + length + 1
                                                                           : NULL;
}

static void append_name(text_builder *list, const char *name)
{
    text_append(list, "%s", list->count ? ", " : "");
    text_append_json(list, name ? name : "");
}

/* A key is a regular expression, which is to match this name alone. */
static void append_exception(text_builder *list, const char *name, double value)
{
    text_builder key = {0};
    text_append(&key, "^");
    for (; *name; name++)
        text_append(&key, "%s%c", strchr(".^$*+?{}[]\\|()", *name) ? "\\" : "", *name);
    append_name(list, text_finish(&key));
    text_append(list, ": ");
    text_append_number(list, value, 17);
}

static void add_settings(saving *self, const char *name, const adapter_state *adapter)
{
    self->first = self->first ? self->first : adapter;
    append_name(&self->targets, name);
    if (adapter->down->sizes[0] != self->first->down->sizes[0])
        append_exception(&self->ranks, name, (double)adapter->down->sizes[0]);
    if (adapter->alpha != self->first->alpha)
        append_exception(&self->alphas, name, adapter->alpha);
}

/* PEFT gives an attention layer's `out_proj` an adapter with that layer's settings. */
static bool is_wrapped(const found_layer *layer)
{
    const adapter_state *own = adapter_of(layer);
    const adapter_state *outer = layer->attention ? adapter_of(layer->attention) : NULL;
    if (outer && (own->alpha != outer->alpha || own->down->sizes[0] != outer->down->sizes[0]))
        record_error(WK_ERROR_UNSUPPORTED,
                     "PEFT needs the same rank and alpha for \"%s\" as for its attention layer",
                     layer->name);
    return outer;
}

static void add_adapter(saving *self, const found_layer *layer, const char *name)
{
    const adapter_state *adapter = adapter_of(layer);
    if (!name) {
        record_error(WK_ERROR_ARGUMENT, "the layer \"%s\" does not start with the prefix \"%s\"",
                     layer->name, self->prefix);
        return;
    }
    if (is_wrapped(layer))
        name = scope_format("%.*s" PEFT_WRAPPED "out_proj",
                            (int)(strlen(name) - strlen("out_proj")), name);
    else
        add_settings(self, name, adapter);
    for (int i = 0; name && i < 2; i++)
        self->tensors[self->count++] = (wk_named_tensor){
            scope_format(PEFT_ROOT "%s%slora_%c.weight", name, *name ? "." : "", "AB"[i]),
            i == 0 ? adapter->down : adapter->up};
}

/* Whether PEFT would take a layer for one of the targets, since its name ends with that one's. */
static bool is_like_target(const saving *self, const char *name)
{
    for (int64_t i = 0; i < self->layers->count; i++) {
        const found_layer *target = &self->layers->items[i];
        const char *ending = adapter_of(target) ? name_in_peft(self, target->name) : NULL;
        if (ending && ends_with_path(name, ending))
            return true;
    }
    return false;
}

static void append_list(text_builder *text, const char *key, const char *brackets,
                        text_builder *items)
{
    const char *list = text_finish(items);
    text_append(text, ",\n  \"%s\": %c%s%c", key, brackets[0], list ? list : "", brackets[1]);
}

static const char *finish_config(saving *self)
{
    text_builder text = {0};
    if (self->first) {
        text_append(&text,
                    "{\n  \"peft_type\": \"LORA\",\n  \"r\": %" PRId64 ",\n  \"lora_alpha\": ",
                    self->first->down->sizes[0]);
        text_append_number(&text, self->first->alpha, 17);
        text_append(&text, ",\n  \"lora_dropout\": ");
        text_append_number(&text, self->first->dropout, 15);
    }
    append_list(&text, "target_modules", "[]", &self->targets);
    append_list(&text, "exclude_modules", "[]", &self->excluded);
    append_list(&text, "rank_pattern", "{}", &self->ranks);
    append_list(&text, "alpha_pattern", "{}", &self->alphas);
    text_append(&text, ",\n  \"peft_version\": \"" PEFT_VERSION "\"\n}\n");
    return text_finish(&text);
}

/* PEFT loads any tensor of the model by its name, in which each adapted layer is wrapped. */
static void add_whole_tensor(saving *self, const char *name, wk_tensor *x)
{
    const char *start = name ? name_in_peft(self, name) : NULL;
    if (!start) {
        if (!failed())
            record_error(WK_ERROR_ARGUMENT,
                         "\"%s\" changes in training, but does not start with the prefix \"%s\"",
                         name, self->prefix);
        return;
    }
    text_builder key = {0};
    text_append(&key, PEFT_ROOT);
    for (const char *dot; (dot = strchr(start, '.')); start = dot + 1) {
        const found_layer *layer =
            names_find_start(&self->layers->by_name, name, (size_t)(dot - name));
        text_append(&key, "%.*s.%s", (int)(dot - start), start,
                    layer && adapter_of(layer) ? PEFT_WRAPPED : "");
    }
    text_append(&key, "%s", start);
    self->tensors[self->count++] = (wk_named_tensor){text_finish(&key), x};
}

/* An exporter drops the name of a weight that it transposes. */
static void add_parameter(saving *self, wk_named_tensors state, wk_named_tensor own)
{
    if (is_shared(self->layers, state, own.tensor)) {
        record_error(WK_ERROR_UNSUPPORTED,
                     "\"%s\" trains and is shared between layers, which PEFT's folder cannot "
                     "hold; save the whole model, or wk_freeze it to save the adapters alone",
                     own.name);
        return;
    }
    int64_t before = self->count;
    for (int64_t i = 0; !strstr(own.name, "weight") && i < self->layers->count; i++) {
        const found_layer *layer = &self->layers->items[i];
        if (layer->first_call == layer && layer->facts.weight &&
            layer->facts.weight->value == own.tensor)
            add_whole_tensor(self, join_paths(layer->name, "weight"), weight_as_in_pytorch(layer));
    }
    if (self->count == before)
        add_whole_tensor(self, own.name, own.tensor);
}

static bool have_moved(const layer_list *layers, wk_tensors statistics)
{
    uint64_t now = hash_of_tensors(statistics);
    for (int64_t i = 0; i < layers->count; i++) {
        const adapter_state *adapter = adapter_of(&layers->items[i]);
        if (adapter && adapter->first_statistics != now)
            return true;
    }
    return false;
}

/* Training also changes the parameters that are not frozen, and the statistics of norms. */
static void add_changed_tensors(saving *self, wk_module *model, wk_named_tensors state)
{
    wk_tensors base = base_parameters(model, self->layers);
    wk_tensors statistics = running_statistics_of(model);
    bool moved = have_moved(self->layers, statistics);
    for (int64_t i = 0; i < state.count && !failed(); i++) {
        wk_named_tensor own = state.items[i];
        if (wk_requires_grad(own.tensor) && is_among_tensors(own.tensor, base))
            add_parameter(self, state, own);
        else if (moved && is_among_tensors(own.tensor, statistics))
            add_whole_tensor(self, own.name, own.tensor);
    }
}

/* Fills in the tensors, and returns the text of the configuration. */
static const char *describe_adapters(saving *self, wk_module *model)
{
    wk_named_tensors state = wk_state_dict(model);
    self->tensors =
        scope_allocate((size_t)(3 * self->layers->count + state.count), sizeof *self->tensors);
    for (int64_t i = 0; i < self->layers->count && !failed(); i++) {
        const found_layer *layer = &self->layers->items[i];
        const char *name = name_in_peft(self, layer->name);
        if (layer->first_call != layer)
            continue;
        if (adapter_of(layer))
            add_adapter(self, layer, name);
        else if (name && is_like_target(self, name))
            append_name(&self->excluded, name);
    }
    if (!self->first && !failed())
        record_error(WK_ERROR_ARGUMENT, "the model has no adapter to save");
    if (!failed())
        add_changed_tensors(self, model, state);
    return finish_config(self);
}

/* The small file is written ahead, so that little can fail between the two replacements. */
static void write_files(const saving *self, const char *folder, const char *config)
{
    wk_metadata metadata = {&(wk_metadata_entry){"format", "pt"}, 1};
    wk_scope *scope = wk_scope_open();
    wk_file *file = wk_file_create(scope_format("%s/" PEFT_CONFIG, folder));
    wk_file_write(file, config, strlen(config));
    wk_save_safetensors((wk_named_tensors){self->tensors, self->count},
                        scope_format("%s/" PEFT_WEIGHTS, folder),
                        WK_OPTS(wk_save_opts, .metadata = metadata));
    wk_file_commit(file);
    wk_scope_close(scope);
}

wk_status wk_lora_save(wk_module *module, const char *folder, const wk_lora_file_opts *opts)
{
    API_CALL;
    saving self = {.prefix = READ_OPTS(wk_lora_file_opts, opts).prefix};
    wk_scope *scope = wk_scope_open();
    self.layers = READY(module, folder) ? list_linear_layers(module) : NULL;
    const char *config = self.layers ? describe_adapters(&self, module) : NULL;
    if (config && !failed()) {
        bool is_new = folder_make(folder);
        write_files(&self, folder, config);
        if (is_new && failed())
            folder_remove(folder);
    }
    wk_scope_close(scope);
    return wk_error();
}
