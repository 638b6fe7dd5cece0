/* What the linear layers were called in PyTorch, which nodes are calls of one layer, and whose
 * weights have other users. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/analyse/weights.h"

enum {
    MOST_SIBLINGS = 16 /* layers with one source. Any more count as tied */
};

/* The "fc" in "fc.weight", "fc.weight_quantized", "fc.in_proj_bias" or "fc.MatMul.weight". */
static const char *layer_of_tensor(loader *self, const import_value *value)
{
    const char *name = !value ? "" : value->source_name ? value->source_name : value->name;
    const char *dot = strrchr(name, '.'), *type = strstr(name, ".MatMul.");
    if (!dot || dot == name || strpbrk(name, "/:") ||
        !(strstr(dot, "weight") || strstr(dot, "bias")))
        return NULL;
    return arena_format(self->memory, "%.*s", (int)((type && type > name ? type : dot) - name),
                        name);
}

static const char *layer_of_bias(loader *self, const import_linear *layer)
{
    const import_node *head = layer->last->owner;
    for (int i = 0; i < head->inputs.count; i++) {
        const import_value *value = constant_behind(head->inputs.items[i]);
        if (value && value->is_parameter && value != layer->source)
            return layer_of_tensor(self, value);
    }
    return NULL;
}

/* wick names a node "fc/Gemm", and so do other frameworks. */
static const char *layer_of_node(loader *self, const import_node *node)
{
    char path[SCOPE_PATH_SIZE];
    const char *slash = strrchr(node->name, '/');
    if (node->module_path && *node->module_path)
        return node->module_path;
    if (scope_of_node(node->name, path))
        return *path ? arena_format(self->memory, "%s", path) : NULL;
    return slash ? arena_format(self->memory, "%.*s", (int)(slash - node->name), node->name) : NULL;
}

/* A tensor's name is the more exact. But one that is shared, or was quantized from a shared one,
 * may be named after another layer. */
static const char *find_name(loader *self, const import_linear *layer)
{
    const char *of_weight = layer_of_tensor(self, layer->source);
    const char *name = of_weight && layer->source->owner ? of_weight : layer_of_bias(self, layer);
    const char *of_node = layer_of_node(self, layer->product);
    const char *dot = of_node ? strrchr(of_node, '.') : NULL;
    bool is_own = layer->is_plain && layer->source->owner;
    if (!name || (of_node && !is_own && !strstr(name, dot ? dot + 1 : of_node)))
        name = of_node ? of_node : of_weight;
    return name && *name ? name : layer->child->name;
}

static void mark_all(value_list values, int mark)
{
    for (int i = 0; i < values.count; i++)
        values.items[i]->visit = mark;
}

/* Going backwards, marks each value that reaches anything but the weight of a plain layer. */
static int mark_other_uses(loader *self)
{
    int mark = ++self->visit;
    mark_all(self->graph->outputs, mark);
    for (size_t n = self->nodes.count; n-- > 0;) {
        const import_node *node = self->nodes.items[n];
        int harmless = node->linear && node->linear->is_plain                  ? 1
                       : is_among(node, "Identity Cast Transpose Slice Split") ? 0
                                                                               : -1;
        for (int i = 0; harmless == 0 && i < node->outputs.count; i++)
            harmless -= node->outputs.items[i] && node->outputs.items[i]->visit == mark;
        for (int i = 0; i < node->inputs.count; i++) {
            if (i != harmless && node->inputs.items[i])
                node->inputs.items[i]->visit = mark;
        }
        for (int i = 0; i < node->attribute_count; i++) {
            if (subgraph_at(node, i))
                mark_all(subgraph_at(node, i)->outputs, mark);
        }
    }
    return mark;
}

static bool overlap(const weight_block *a, const weight_block *b)
{
    for (int d = 0; d < 2; d++) {
        if (a->first[d] >= b->first[d] + b->sizes[d] || b->first[d] >= a->first[d] + a->sizes[d])
            return false;
    }
    return true;
}

static const char *scope_of(loader *self, const import_linear *layer)
{
    const char *name = layer->product->name, *slash = strrchr(name, '/');
    const char *scope = slash ? arena_format(self->memory, "%.*s", (int)(slash - name), name) : "";
    return scope ? scope : "";
}

static bool is_scope_later(loader *self, const import_linear *a, const import_linear *b)
{
    return is_later_call(scope_of(self, a), scope_of(self, b));
}

/* A quantizer may convert some calls of a layer and not others. It renames and reorders nodes. */
static bool is_quantized_call_of(loader *self, const import_linear *layer,
                                 const import_linear *first)
{
    return !(layer->is_plain && first->is_plain) &&
           in_width(&layer->block) == in_width(&first->block) &&
           out_width(&layer->block) == out_width(&first->block) && layer->gain == first->gain &&
           (is_scope_later(self, layer, first) || is_scope_later(self, first, layer));
}

static bool is_call_of(const import_linear *layer, const import_linear *first)
{
    const weight_block *a = &layer->block, *b = &first->block;
    return layer->source == first->source && memcmp(a->first, b->first, sizeof a->first) == 0 &&
           memcmp(a->sizes, b->sizes, sizeof a->sizes) == 0 &&
           a->is_transposed == b->is_transposed && layer->gain == first->gain &&
           layer->is_plain == first->is_plain &&
           (strcmp(layer->name, first->name) == 0 ||
            is_later_call(layer->product->name, first->product->name));
}

/* It is the same for a weight and its quantized forms, whose names only add endings. */
static uint64_t key_of_source(const import_value *source)
{
    const char *name = source->name;
    size_t length = strlen(name);
    for (size_t i = length; i-- > 0;) {
        if (name[i] == '_' &&
            is_listed(name + i + 1, length - i - 1, "quantized transposed DQ Q2 Q4 Q8"))
            length = i;
    }
    return hash_bytes(0, name, length);
}

/* `latest` has the last of the first calls for each source. */
static void find_first_call(loader *self, import_linear *layer, map *latest, int other_use)
{
    uint64_t key = key_of_source(layer->source);
    import_linear *first = layer->sibling = map_get(latest, key);
    int count = 0;
    for (; first && count < MOST_SIBLINGS && !is_call_of(layer, first) &&
           !is_quantized_call_of(self, layer, first);
         count++)
        first = first->sibling;
    layer->first_call = first && count < MOST_SIBLINGS ? first : layer;
    layer->first_call->calls++;
    layer->first_call->is_mixed |= !layer->is_plain;
    if (layer->is_plain && !layer->first_call->is_plain)
        layer->source->visit = other_use;
    if (layer->first_call != layer) {
        if (is_scope_later(self, first, layer))
            first->name = layer->name;
        return;
    }
    map_put(latest, key, layer);
    for (first = layer->sibling; count-- > 0; first = first->sibling) {
        if (first->source == layer->source && overlap(&layer->block, &first->block))
            layer->is_tied = first->is_tied = true;
    }
    if (first)
        layer->source->visit = other_use;
}

/* Where several layers have one name, as the products of one module have, each adds its node's. So
 * no name passes to another layer if an import leaves some out. */
static void note_name(import_linear *layer, map *seen)
{
    import_linear *namesake = names_find(seen, layer->name);
    if (namesake)
        namesake->is_ambiguous = layer->is_ambiguous = true;
    else
        names_add(seen, layer);
}

static void make_unique(loader *self, import_linear *layer, map *taken)
{
    const char *node = layer->product->name, *slash = strrchr(node, '/');
    if (layer->is_ambiguous && strcmp(layer->name, layer->child->name) != 0)
        layer->name = arena_format(self->memory, "%s.%s", layer->name, slash ? slash + 1 : node);
    take_name(self, taken, &layer->name);
}

/* Its tensors' paths have to start with its name, or else with nothing. If the import tied its
 * weight, that can get its name from the file back. */
static void settle_names(loader *self, import_linear *layer, map *taken)
{
    import_child *child = layer->child;
    if (layer->first_call == layer)
        make_unique(self, layer, taken);
    layer->name = layer->first_call->name;
    if (failed())
        return;
    child->prefixes_members &= strcmp(child->name, layer->name) == 0;
    if (!layer->is_plain || layer->source->owner)
        return;
    const import_value *weight = layer->product->inputs.items[1];
    bool was_stored = weight->producer && !weight->producer->original && !child->prefixes_members;
    layer->own_name = was_stored ? weight->name
                                 : arena_format(self->memory, "%s.weight%s", layer->name,
                                                layer->takes_rows ? "" : "_transposed");
    take_name(self, &self->taken_names, &layer->own_name);
}

static import_linear *layer_ending_at(const loader *self, size_t index)
{
    const import_node *node = self->nodes.items[index];
    return node->linear && node->linear->last == node ? node->linear : NULL;
}

bool name_linear_layers(loader *self)
{
    int other_use = mark_other_uses(self);
    map latest = {0}, seen = {0}, taken = {0};
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        import_linear *layer = layer_ending_at(self, i);
        if (!layer)
            continue;
        layer->child = layer->last->owner->child;
        layer->child->unit.linear = layer;
        layer->child->type = layer->product->type;
        layer->name = find_name(self, layer);
        find_first_call(self, layer, &latest, other_use);
        if (layer->first_call == layer)
            note_name(layer, &seen);
    }
    for (size_t i = 0; i < self->nodes.count && !failed(); i++) {
        import_linear *layer = layer_ending_at(self, i);
        if (!layer)
            continue;
        layer->is_plain &= !layer->first_call->is_mixed;
        layer->is_tied |= layer->source->visit == other_use;
        settle_names(self, layer, &taken);
    }
    map_free(&latest);
    map_free(&seen);
    map_free(&taken);
    return !failed();
}
