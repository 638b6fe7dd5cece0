/* What a file records about the model that it came from. wick lists its parameters and buffers in
 * the model's metadata. PyTorch's default exporter leaves notes on the graph, values and nodes. */
#include <string.h>

#include "nn/names.h"
#include "onnx_format/role_keys.h"
#include "onnx_import/analyse/weights.h"

/* Longer names are passed over, since each use of one takes time and memory. */
enum {
    LONGEST_NAME = 1000
};

static const char *value_note(const import_value *value, const char *key)
{
    return value->original ? onnx_find_note(&value->original->notes, key) : NULL;
}

static const char *node_note(const import_node *node, const char *key)
{
    return node->original ? onnx_find_note(&node->original->notes, key) : NULL;
}

const char *folded_from(const import_value *value)
{
    return value_note(value, "pkg.onnxscript.optimizer.folded_from");
}

bool next_quoted(const char **list, word *item)
{
    const char *open = *list ? strchr(*list, '\'') : NULL;
    const char *close = open ? strchr(open + 1, '\'') : NULL;
    if (!close)
        return false;
    *item = (word){open + 1, (size_t)(close - open - 1)};
    *list = close + 1;
    return true;
}

static const char *copy_word(arena *memory, word text)
{
    return arena_format(memory, "%.*s", (int)text.length, text.start);
}

static const char *next_line(loader *self, const char **text)
{
    word line = {*text, strcspn(*text, "\n")};
    *text += line.length + (line.start[line.length] != '\0');
    return copy_word(self->memory, line);
}

/* The scopes are the paths of the modules, from the model inwards, and then the op's own name. */
const char *recorded_module_path(arena *memory, const onnx_node *node)
{
    const char *scopes = node ? onnx_find_note(&node->notes, "pkg.torch.onnx.name_scopes") : NULL;
    word module = {0}, last = {0};
    for (word next; next_quoted(&scopes, &next); last = next)
        module = last;
    return module.start && module.length <= LONGEST_NAME ? copy_word(memory, module) : NULL;
}

static void index_tensor(loader *self, map *index, torch_tensor tensor)
{
    const torch_tensor *kept = arena_copy(self->memory, &tensor, 1, sizeof tensor);
    if (!failed() && !names_find(index, tensor.key))
        names_add(index, kept);
}

/* Each tensor has a line such as "p_fc_weight: PARAMETER target='fc.weight'". */
static void read_signature(loader *self, torch_signature *signature)
{
    const char *text = onnx_find_note(&self->graph->original->notes,
                                      "pkg.torch.export.ExportedProgram.graph_signature");
    while (text && *text && !failed()) {
        const char *line = next_line(self, &text);
        const char *colon = line ? strstr(line, ": ") : NULL;
        const char *target = colon ? strstr(colon, " target='") : NULL;
        word name;
        if (!next_quoted(&target, &name) || name.length > LONGEST_NAME)
            continue;
        torch_tensor tensor = {.name = copy_word(self->memory, name),
                               .is_parameter = strstr(colon, ": PARAMETER ") == colon};
        tensor.key = tensor.name;
        index_tensor(self, &signature->by_name, tensor);
        tensor.key = copy_word(self->memory, (word){line, (size_t)(colon - line)});
        index_tensor(self, &signature->by_argument, tensor);
    }
}

/* A note quotes the call that the node is part of: "... (args = (%x, %p_fc_weight), ...)". */
static const char *arguments_of(const import_node *node, int index)
{
    const char *call = index < OPERATOR_SLOTS ? node_note(node, "pkg.torch.onnx.fx_node") : NULL;
    return call ? strstr(call, "args = (") : NULL;
}

/* Takes the next parameter or buffer off the arguments, or is NULL. */
static const torch_tensor *next_argument(const torch_signature *signature, const char **at)
{
    const torch_tensor *found = NULL;
    while (!found && *at && (*at = strchr(*at, '%'))) {
        ++*at;
        found = names_find_start(&signature->by_argument, *at, strcspn(*at, ",)]} %"));
    }
    return found;
}

/* Layers take the data and then their tensors in ONNX's order. An Add within one adds the bias. */
const torch_tensor *torch_argument(const torch_signature *signature, const import_node *node,
                                   int index)
{
    const char *at = arguments_of(node, index);
    const torch_tensor *wanted = NULL, *last = NULL;
    int count = 0;
    for (const torch_tensor *next; (next = next_argument(signature, &at)); last = next)
        wanted = ++count == index ? next : wanted;
    return count == 1 || is_type(node, "Add") ? last : wanted;
}

bool was_given_source(const torch_signature *signature, const import_node *node, int index)
{
    const char *at = arguments_of(node, index);
    for (const torch_tensor *next; (next = next_argument(signature, &at));) {
        if (strcmp(next->name, node->inputs.items[index]->source_name) == 0)
            return true;
    }
    return false;
}

/* The first parameter among those that a constant was folded from, or NULL. */
static const char *folded_parameter(const torch_signature *signature, const char *sources)
{
    for (word source; next_quoted(&sources, &source);) {
        const torch_tensor *found =
            names_find_start(&signature->by_name, source.start, source.length);
        if (found && found->is_parameter)
            return found->name;
    }
    return NULL;
}

static void read_torch_record(const torch_signature *signature, import_value *value)
{
    const char *kind = value_note(value, "pkg.torch.export.graph_signature.InputSpec.kind");
    if (kind) {
        value->record = strcmp(kind, "PARAMETER") == 0 ? RECORD_PARAMETER : RECORD_BUFFER;
    } else if (folded_from(value) && signature->by_name.count > 0) {
        value->source_name = folded_parameter(signature, folded_from(value));
        value->record = value->source_name ? RECORD_COPY : RECORD_COMPUTED;
    }
}

static void read_own_list(loader *self, const char *key, value_record record)
{
    const char *list = NULL;
    for (size_t i = 0; i < self->model->n_metadata; i++) {
        if (strcmp(text_or_empty(self->model->metadata[i]->key), key) == 0)
            list = self->model->metadata[i]->value;
    }
    map listed = {0};
    while (list && *list && !failed()) {
        const char *name = next_line(self, &list);
        const void *item = arena_copy(self->memory, (const void *)&name, 1, sizeof name);
        if (!failed() && !names_find(&listed, name))
            names_add(&listed, item);
    }
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        if (names_find(&listed, value->name)) {
            value->record = record;
            value->is_settled = true;
        }
    }
    map_free(&listed);
}

bool read_records(loader *self, torch_signature *signature)
{
    read_signature(self, signature);
    for (size_t i = 0; i < self->nodes.count; i++)
        self->nodes.items[i]->module_path =
            recorded_module_path(self->memory, self->nodes.items[i]->original);
    for (size_t i = 0; i < self->constants.count; i++)
        read_torch_record(signature, self->constants.items[i]);
    read_own_list(self, PARAMETERS_KEY, RECORD_PARAMETER);
    read_own_list(self, BUFFERS_KEY, RECORD_BUFFER);
    return !failed();
}
