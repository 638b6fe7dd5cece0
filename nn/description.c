/* What a module says of itself for export: its signature and its metadata. */
#include <string.h>

#include "nn/module.h"
#include "nn/names.h"

typedef struct metadata_item {
    const char *key;
    char *value; /* NULL once it is removed */
} metadata_item;

void module_free_description(wk_module *module)
{
    for (size_t i = 0; i < module->metadata.count; i++) {
        memory_free(module->metadata.items[i]->value);
        memory_free(module->metadata.items[i]);
    }
    memory_free(module->metadata.items);
    map_free(&module->metadata_by_key);
    memory_free(module->inputs);
    memory_free(module->outputs);
}

static char *copy_or_null(const char *text)
{
    return text ? memory_copy_text(text) : NULL;
}

static const char *in_scope_or_null(const char *text)
{
    return text ? scope_format("%s", text) : NULL;
}

/* Stores `text`, unless an error is pending, and frees whichever text is not kept. */
static void commit_text(char **place, char *text)
{
    memory_free(failed() ? text : *place);
    if (!failed())
        *place = text;
}

wk_status wk_module_set_signature(wk_module *module, const char *inputs, const char *outputs)
{
    API_CALL;
    if (!READY(module))
        return wk_error();
    char *new_inputs = copy_or_null(inputs);
    char *new_outputs = copy_or_null(outputs);
    commit_text(&module->inputs, new_inputs);
    commit_text(&module->outputs, new_outputs);
    return wk_error();
}

const char *wk_module_inputs(const wk_module *module)
{
    API_CALL;
    return PRESENT(module) ? in_scope_or_null(module->inputs) : NULL;
}

const char *wk_module_outputs(const wk_module *module)
{
    API_CALL;
    return PRESENT(module) ? in_scope_or_null(module->outputs) : NULL;
}

static metadata_item *find_item(const wk_module *module, const char *key)
{
    return names_find(&module->metadata_by_key, key);
}

static metadata_item *add_item(wk_module *module, const char *key)
{
    size_t key_size = strlen(key) + 1;
    metadata_item *item = memory_allocate(sizeof *item + key_size);
    if (!item)
        return NULL;
    *item = (metadata_item){memcpy(item + 1, key, key_size), NULL};
    if (LIST_PUSH(&module->metadata, item))
        return names_add(&module->metadata_by_key, item) ? item : NULL;
    memory_free(item);
    return NULL;
}

wk_status wk_module_set_metadata(wk_module *module, const char *key, const char *value)
{
    API_CALL;
    if (!READY(module, key))
        return wk_error();
    metadata_item *item = find_item(module, key);
    if (!item)
        item = add_item(module, key);
    if (item)
        commit_text(&item->value, copy_or_null(value));
    return wk_error();
}

const char *wk_module_get_metadata(const wk_module *module, const char *key)
{
    API_CALL;
    const metadata_item *item = PRESENT(module, key) ? find_item(module, key) : NULL;
    return item ? in_scope_or_null(item->value) : NULL;
}

wk_metadata wk_module_metadata(const wk_module *module)
{
    API_CALL;
    wk_metadata_entry *entries =
        PRESENT(module) ? scope_allocate(module->metadata.count, sizeof *entries) : NULL;
    int64_t count = 0;
    for (size_t i = 0; entries && i < module->metadata.count; i++) {
        const metadata_item *item = module->metadata.items[i];
        if (!item->value)
            continue;
        wk_metadata_entry entry = {in_scope_or_null(item->key), in_scope_or_null(item->value)};
        if (!entry.key || !entry.value)
            return (wk_metadata){0};
        entries[count++] = entry;
    }
    return (wk_metadata){entries, count};
}
