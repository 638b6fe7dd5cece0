/* PyTorch's default exporter computes ahead what depends on small parameters alone. The result may
 * train in its source's place only if each of its elements is another element of that source, and
 * no other tensor in the file stands for it too.
 *
 * The record of such a copy lists the steps that made it, each as its op's name and a number. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/analyse/weights.h"

/* What the steps may have done to the elements. */
enum {
    SPLITS = 1 << 0, /* into parts that do not overlap */
    REPEATS = 1 << 1,
    LOOKS_UP = 1 << 2,
    CHANGES = 1 << 3,
};

static unsigned effect_of_step(word step)
{
    size_t length = step.length;
    while (length > 0 && strchr("0123456789_", step.start[length - 1]))
        length--;
    /* "val" is a part of one op's translation, such as the transpose within a linear layer. */
    if (is_listed(step.start, length,
                  "val t numpy_t transpose permute view _unsafe_view reshape flatten unflatten "
                  "squeeze unsqueeze contiguous clone alias to _to_copy type_as slice select "
                  "narrow getitem cat stack"))
        return 0;
    if (is_listed(step.start, length, "split split_with_sizes chunk unbind"))
        return SPLITS;
    if (is_listed(step.start, length, "expand expand_as repeat"))
        return REPEATS;
    return is_listed(step.start, length, "embedding index index_select") ? LOOKS_UP : CHANGES;
}

/* The steps before a lookup compute its indices. After one, repeated rows can no longer be seen. */
static unsigned effects_on(const torch_signature *signature, const import_value *copy)
{
    if (copy->record == RECORD_LAYOUT)
        return 0;
    unsigned effects = effect_of_step((word){copy->name, strlen(copy->name)});
    if (effects == LOOKS_UP)
        return REPEATS;
    const char *steps = folded_from(copy);
    for (word step; next_quoted(&steps, &step);) {
        const torch_tensor *tensor = names_find_start(&signature->by_name, step.start, step.length);
        effects |= !tensor ? effect_of_step(step) : tensor->is_parameter ? 0 : CHANGES;
    }
    return effects & LOOKS_UP ? CHANGES : effects;
}

/* Where all elements are equal, as in a fresh class token, only a batch can be known to repeat. */
static wk_tensor *without_repeats(wk_tensor *x)
{
    int end = is_uniform(x) && x->rank > 1 ? 1 : x->rank - 1;
    wk_tensor *part = x;
    for (int d = 0; d < end; d++) {
        if (x->sizes[d] > 1 && repeats_along(x, d))
            part = wk_narrow(part, d, 0, 1);
    }
    return part == x ? x : wk_clone(wk_contiguous(part));
}

/* The parameter keeps the copy's name, and a new node expands it. */
static void undo_repeats(loader *self, import_value *copy)
{
    wk_tensor *whole = copy->constant, *part = without_repeats(whole);
    if (!part || has_equal_rows(part) ||
        (part != whole && (copy->graph != self->graph || !can_add_node(self, "Expand")))) {
        hold(copy, "it repeats parts of a parameter that the file lacks");
        return;
    }
    import_value *parameter =
        part != whole ? new_constant_like(self, copy, copy->name, part) : NULL;
    if (!parameter)
        return;
    parameter->record = RECORD_COPY;
    parameter->source_name = copy->source_name;
    import_value *shape = new_size_constant(
        self, arena_format(self->memory, "%s/shape", copy->name), shape_of(whole));
    copy->name = arena_format(self->memory, "%s/expanded", copy->name);
    if (!failed())
        compute_instead(self, copy, "Expand", parameter, shape);
}

static uint64_t key_of(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool is_open_copy(const import_value *value)
{
    return is_floating_constant(value) &&
           (value->record == RECORD_COPY || value->record == RECORD_LAYOUT);
}

/* The steps of these say little, since they include all whose sizes the translation read. */
static void find_layouts(const loader *self, const torch_signature *signature)
{
    for (size_t i = 0; i < self->nodes.count; i++) {
        const import_node *node = self->nodes.items[i];
        for (int j = 0; j < node->inputs.count; j++) {
            if (is_open_copy(node->inputs.items[j]) && was_given_source(signature, node, j))
                node->inputs.items[j]->record = RECORD_LAYOUT;
        }
    }
}

/* For each parameter, what stands for it best: itself, or else its largest faithful copy. */
static void choose_stand_ins(const loader *self, const torch_signature *signature, map *chosen)
{
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        import_value *value = self->constants.items[i];
        if (value->record == RECORD_PARAMETER)
            map_put(chosen, key_of(value->name), value);
        if (!is_open_copy(value) || effects_on(signature, value) & CHANGES)
            continue;
        const import_value *rival = map_get(chosen, key_of(value->source_name));
        if (!rival || (is_open_copy(rival) && rival->constant->numel < value->constant->numel))
            map_put(chosen, key_of(value->source_name), value);
    }
}

bool settle_folded_copies(loader *self, const torch_signature *signature)
{
    map chosen = {0};
    find_layouts(self, signature);
    choose_stand_ins(self, signature, &chosen);
    for (size_t i = 0; i < self->constants.count && !failed(); i++) {
        import_value *copy = self->constants.items[i];
        if (!is_open_copy(copy))
            continue;
        unsigned effects = effects_on(signature, copy);
        const import_value *stand_in = map_get(&chosen, key_of(copy->source_name));
        if (effects & CHANGES)
            hold(copy, arena_format(self->memory, "the exporter computed it from \"%s\"",
                                    copy->source_name));
        else if (stand_in != copy && !(effects & SPLITS && stand_in->record == RECORD_COPY))
            hold(copy,
                 arena_format(self->memory, "it is a copy from \"%s\", which trains elsewhere",
                              copy->source_name));
        else if (effects & REPEATS)
            undo_repeats(self, copy);
    }
    map_free(&chosen);
    return !failed() && add_new_nodes(self) && arrange_graphs(self);
}
