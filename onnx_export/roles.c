#include "onnx_export/roles.h"

#include <string.h>

#include "libtensor/base/text.h"
#include "nn/names.h"
#include "onnx_format/encode.h"
#include "onnx_format/role_keys.h"

/* An initializer that is no member of the module, such as a folded bias, is in neither list. */
static void list_initializers(arena *memory, WkOnnx__Model *model, const char *key,
                              wk_named_tensors members)
{
    map by_name = {0};
    for (int64_t i = 0; i < members.count && !failed(); i++) {
        if (is_floating(members.items[i].tensor->dtype) &&
            !names_find(&by_name, members.items[i].name))
            names_add(&by_name, &members.items[i]);
    }
    text_builder lines = {0};
    for (size_t i = 0; i < model->graph->n_initializers; i++) {
        const char *name = model->graph->initializers[i]->name;
        if (names_find(&by_name, name) && !strchr(name, '\n'))
            text_append(&lines, "%s%s", lines.count > 0 ? "\n" : "", name);
    }
    map_free(&by_name);
    bool is_empty = lines.count == 0;
    const char *text = text_finish(&lines);
    if (text && !is_empty)
        set_entry(memory, &model->metadata, &model->n_metadata, key, text);
}

void record_roles(arena *memory, WkOnnx__Model *model, wk_module *module)
{
    for (size_t i = 0; i < model->n_metadata; i++) {
        if (strcmp(model->metadata[i]->key, PARAMETERS_KEY) == 0)
            return;
    }
    if (!module || failed())
        return;
    list_initializers(memory, model, PARAMETERS_KEY, wk_named_parameters(module));
    list_initializers(memory, model, BUFFERS_KEY, wk_named_buffers(module));
}
