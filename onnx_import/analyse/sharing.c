/* Which uses share a tensor. To save room, exporters store tensors once that merely happen to be
 * equal, such as those of fresh norms. And they store a tied weight twice if one use transposes it.
 * Training needs them as the model had them. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/analyse/weights.h"

static import_value *copy_constant(loader *self, const import_value *original, const char *name)
{
    const wk_tensor *x = original->constant;
    return charge_bytes(&self->reader, x->numel, element_size(x))
               ? new_constant_like(self, original, name, wk_clone(original->constant))
               : NULL;
}

bool is_later_call(const char *later, const char *first)
{
    bool differs = false;
    while (*later) {
        size_t digits = *later == '_' ? strspn(later + 1, "0123456789") : 0;
        bool ends_part = digits > 0 && (later[digits + 1] == '/' || later[digits + 1] == '\0');
        if (ends_part && (*first == '/' || *first == '\0')) {
            later += digits + 1;
            differs = true;
        } else if (*later++ != *first++) {
            return false;
        }
    }
    return differs && !*first;
}

/* It also folds a weight's transpose anew for each call, into a value that it gives no name. */
static bool is_for_another_call(const import_value *copy, const import_value *original)
{
    const import_node *a = copy->first_reader, *b = original->first_reader;
    return a && a->name && b->name && strncmp(copy->name, "onnx::", 6) == 0 &&
           (is_later_call(a->name, b->name) || is_later_call(b->name, a->name));
}

/* That exporter keeps the first of equal weights, and derives the others from it by Identity nodes.
 * Named weights that are really tied have no such node. */
static void separate_identity(loader *self, const import_node *node, int output_mark)
{
    const import_value *original = is_type(node, "Identity") ? node->inputs.items[0] : NULL;
    import_value *result = node->outputs.count == 1 ? node->outputs.items[0] : NULL;
    if (!is_floating_constant(original) || !original->is_initializer || original->is_settled ||
        !original->first_reader || !result || result->visit == output_mark ||
        (!self->options.by_use_alone && is_for_another_call(result, original)))
        return;
    const import_value *copy = copy_constant(self, original, result->name);
    if (copy)
        *result = *copy;
}

static bool lies_in_module(const char *name, const char *path)
{
    size_t length = strlen(path);
    return length == 0 || (strncmp(name, path, length) == 0 && name[length] == '.');
}

/* What a use of a uniform tensor is to read instead. The name is NULL if it is the tensor's own. */
static import_value meant_tensor(loader *self, const torch_signature *signature,
                                 const import_node *node, int index)
{
    const import_value *stored = node->inputs.items[index];
    const char *own = stored->source_name ? stored->source_name : stored->name;
    const torch_tensor *meant = torch_argument(signature, node, index);
    if (meant
            ? strcmp(meant->name, own) == 0
            : stored->use_count < 2 || !node->module_path || lies_in_module(own, node->module_path))
        return (import_value){0};
    if (!meant)
        return (import_value){.name =
                                  arena_format(self->memory, "%s/%.1000s", node->module_path, own)};
    bool is_folded = folded_from(stored);
    return (import_value){.name = is_folded ? arena_format(self->memory, "%s/folded", meant->name)
                                            : meant->name,
                          .source_name = is_folded ? meant->name : NULL,
                          .record = meant->is_parameter ? RECORD_PARAMETER : RECORD_BUFFER};
}

static void separate_use(loader *self, const torch_signature *signature, map *copies,
                         const import_node *node, int index)
{
    const import_value *stored = node->inputs.items[index];
    import_value meant = meant_tensor(self, signature, node, index);
    if (!meant.name)
        return;
    uint64_t key = hash_bytes((uintptr_t)stored, meant.name, strlen(meant.name));
    import_value *copy = map_get(copies, key);
    if (!copy) {
        copy = copy_constant(self, stored, meant.name);
        if (!copy || !map_put(copies, key, copy))
            return;
        copy->source_name = meant.source_name;
        copy->record = meant.record;
    }
    node->inputs.items[index] = copy;
}

/* The default exporter writes tied and equal weights alike. Only those whose elements are all equal
 * are likely to be equal by chance. */
static void separate_uniform_tensors(loader *self, const torch_signature *signature)
{
    int uniform = ++self->visit;
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        if (value->record != RECORD_NONE && value->record != RECORD_COMPUTED &&
            !value->is_settled && is_floating_constant(value) && is_uniform(value->constant))
            value->visit = uniform;
    }
    map copies = {0};
    for (size_t i = 0; i < self->nodes.count; i++) {
        const import_node *node = self->nodes.items[i];
        for (int j = 0; j < node->inputs.count && !failed(); j++) {
            if (node->inputs.items[j] && node->inputs.items[j]->visit == uniform)
                separate_use(self, signature, &copies, node, j);
        }
    }
    map_free(&copies);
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

void note_direct_reads(const loader *self)
{
    for (int i = 0; i < self->graph->node_count; i++) {
        const import_node *node = self->graph->nodes[i];
        for (int j = 0; !is_type(node, "Identity") && j < node->inputs.count; j++) {
            if (node->inputs.items[j] && !node->inputs.items[j]->first_reader)
                node->inputs.items[j]->first_reader = node;
        }
    }
}

bool separate_tensors(loader *self, const torch_signature *signature)
{
    separate_uniform_tensors(self, signature);
    int output_mark = ++self->visit;
    for (int i = 0; i < self->graph->outputs.count; i++)
        self->graph->outputs.items[i]->visit = output_mark;
    for (size_t i = 0; i < self->nodes.count && !failed(); i++)
        separate_identity(self, self->nodes.items[i], output_mark);
    if (failed() || !arrange_graphs(self))
        return false;
    for (size_t i = 0; i < self->nodes.count; i++)
        separate_statistics(self, self->nodes.items[i]);
    return !failed() && arrange_graphs(self);
}

/* A hash of a matrix's sizes and the starts of its first and last rows, or those of its transpose.
 */
static uint64_t hash_of_edge(const wk_tensor *x, bool transposed)
{
    const int64_t most = 64, sizes[] = {x->sizes[transposed], x->sizes[!transposed]};
    int64_t step = (transposed ? x->sizes[1] : 1) * element_size(x);
    uint64_t hash = hash_bytes((uint64_t)x->dtype, sizes, sizeof sizes);
    for (int64_t row = 0; row < sizes[0]; row += max_int64(sizes[0] - 1, 1)) {
        const char *start =
            (const char *)x->data + row * (transposed ? 1 : x->sizes[1]) * element_size(x);
        for (int64_t i = 0; i < min_int64(sizes[1], most); i++)
            hash = hash_bytes(hash, start + i * step, (size_t)element_size(x));
    }
    return hash;
}

static bool is_transpose_of(wk_tensor *a, wk_tensor *b)
{
    wk_scope *scope = wk_scope_open();
    bool equal = a->dtype == b->dtype && a->sizes[0] == b->sizes[1] && a->sizes[1] == b->sizes[0] &&
                 wk_item(wk_any(wk_ne(wk_transpose(a, 0, 1), b), WK_NO_DIMS, false)) == 0;
    wk_scope_close(scope);
    return equal;
}

/* The name of the parameter that the file says a constant is, or was made from, or NULL. */
static const char *recorded_name(const import_value *value)
{
    return value->record == RECORD_PARAMETER ? value->name : value->source_name;
}

/* Equal values prove nothing where they are as plain as a constant or a symmetric matrix. */
static bool may_be_tied(const loader *self, const import_value *value)
{
    const wk_tensor *x = value->constant;
    return is_floating_constant(value) && value->is_initializer && value->graph == self->graph &&
           !value->is_settled && (value->record == RECORD_NONE || recorded_name(value)) &&
           x->rank == 2 && x->sizes[0] > 1 && x->sizes[1] > 1 && !is_uniform(x) &&
           hash_of_edge(x, false) != hash_of_edge(x, true);
}

static void tie_if_transposed(loader *self, import_value *earlier, import_value *later)
{
    const char *first = recorded_name(earlier), *second = recorded_name(later);
    if ((first && second && strcmp(first, second) != 0) ||
        !is_transpose_of(earlier->constant, later->constant) || is_mask(later->constant))
        return;
    bool keeps_later = later->record == RECORD_PARAMETER;
    import_value *copy = keeps_later ? earlier : later;
    wk_tensor *elements = copy->constant;
    if (compute_instead(self, copy, "Transpose", keeps_later ? later : earlier, NULL))
        wk_drop(elements);
}

bool tie_transposes(loader *self)
{
    map matrices = {0};
    for (size_t i = 0; can_add_node(self, "Transpose") && i < self->constants.count && !failed();
         i++) {
        import_value *value = self->constants.items[i];
        if (!may_be_tied(self, value))
            continue;
        import_value *earlier = map_get(&matrices, hash_of_edge(value->constant, true));
        if (earlier && earlier->constant)
            tie_if_transposed(self, earlier, value);
        if (value->constant)
            map_put(&matrices, hash_of_edge(value->constant, false), value);
    }
    map_free(&matrices);
    return !failed() && add_new_nodes(self) && arrange_graphs(self);
}
