/* The options `freeze` and `unfreeze`. A pattern selects tensors by their names, and by the names
 * of the nodes, children and modules that read them. */
#include <string.h>

#include "onnx_format/axis_string.h"
#include "onnx_import/analyse/linear.h"
#include "onnx_import/analyse/weights.h"

bool matches_name(const char *pattern, const char *name)
{
    const char *star = NULL, *resume = NULL;
    if (!name || !*name)
        return false;
    for (name += *name == '/' && *pattern != '/';;) {
        if (!*pattern && (!*name || *name == '.' || *name == '/'))
            return true;
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*name && *pattern == *name) {
            pattern++;
            name++;
        } else if (star && *resume) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
}

bool scope_of_node(const char *node_name, char path[SCOPE_PATH_SIZE])
{
    size_t length = 0, last = 0; /* where the last part begins in the path */
    if (!node_name || *node_name != '/' || strlen(node_name) >= SCOPE_PATH_SIZE)
        return false;
    for (const char *part = node_name + 1, *end; (end = strchr(part, '/')); part = end + 1) {
        size_t repeated = length > last ? length - last - 1 : 0;
        bool extends = repeated > 0 && strncmp(part, path + last, repeated + 1) == 0;
        last = extends ? last : length;
        memcpy(path + last, part, (size_t)(end - part));
        length = last + (size_t)(end - part);
        path[length++] = '.';
    }
    path[length > 0 ? length - 1 : 0] = '\0';
    return true;
}

bool matches_scope(const char *pattern, const char *node_name)
{
    char path[SCOPE_PATH_SIZE];
    return scope_of_node(node_name, path) && matches_name(pattern, path);
}

static bool names_node(const loader *self, const char *pattern, const import_node *node)
{
    return (node->owner && matches_name(pattern, node->owner->child->name)) ||
           matches_name(pattern, node->module_path) ||
           (!self->options.by_use_alone &&
            (matches_name(pattern, node->name) || matches_scope(pattern, node->name)));
}

/* Going backwards, the mark passes through the nodes that only prepare a weight. Returns whether
 * the pattern names a child or a module. */
static bool mark_what_nodes_read(const loader *self, const char *pattern, int mark)
{
    bool found = false;
    for (size_t i = self->nodes.count; i-- > 0;) {
        const import_node *node = self->nodes.items[i];
        bool is_named = names_node(self, pattern, node);
        found |= is_named && (node->owner || node->module_path);
        for (int j = 0; !node->varies && !self->options.by_use_alone && j < node->outputs.count;
             j++) {
            const import_value *output = node->outputs.items[j];
            is_named |= output && (output->visit == mark || matches_name(pattern, output->name));
        }
        for (int j = 0; is_named && j < node->inputs.count; j++) {
            import_value *input = node->inputs.items[j];
            if (input && (!self->options.by_use_alone || input->owner == node->owner))
                input->visit = mark;
        }
    }
    return found;
}

static bool is_selected(const import_value *value, const char *pattern, int mark)
{
    return value->visit == mark || matches_name(pattern, value->name) ||
           matches_name(pattern, value->source_name);
}

typedef void selection_action(import_value *value);

static void freeze(import_value *value)
{
    value->is_frozen = value->is_parameter;
}

/* A quantized layer has no parameter to show that it is frozen. */
static bool freeze_layers(const loader *self, const char *pattern, int mark)
{
    bool found = false;
    for (size_t i = 0; i < self->nodes.count; i++) {
        import_linear *layer = self->nodes.items[i]->linear;
        if (layer && !layer->is_plain &&
            (is_selected(layer->source, pattern, mark) || matches_name(pattern, layer->name)))
            found = layer->is_frozen = true;
    }
    return found;
}

/* A lone number is no weight, unless the pattern spells out its name. */
static bool apply_pattern(loader *self, const char *pattern, selection_action *act)
{
    int mark = ++self->visit;
    bool found = mark_what_nodes_read(self, pattern, mark);
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        if (!is_floating_constant(value) || value->role == ROLE_STATISTIC)
            continue;
        if (strcmp(pattern, value->name) == 0 ||
            (is_selected(value, pattern, mark) && (value->is_parameter || value->held_because))) {
            act(value);
            found = true;
        }
    }
    return (act == freeze && freeze_layers(self, pattern, mark)) || found;
}

/* Each pattern must select something. */
static bool apply_patterns(loader *self, const char *list, selection_action *act, const char *verb)
{
    int count;
    const tensor_spec *patterns = parse_name_list(self->memory, list, "parameter", &count);
    for (int i = 0; patterns && i < count; i++) {
        if (!apply_pattern(self, patterns[i].name, act))
            return fail(WK_ERROR_ARGUMENT,
                        "cannot %s \"%s\": no floating weight, child or module has such a name",
                        verb, patterns[i].name);
    }
    return patterns;
}

/* An item of `unfreeze` must not be in vain because all that it selects is quantized. */
static bool check_not_just_quantized(loader *self, const char *pattern)
{
    int mark = ++self->visit;
    mark_what_nodes_read(self, pattern, mark);
    const import_value *example = NULL;
    for (size_t i = 0; i < self->constants.count; i++) {
        const import_value *value = self->constants.items[i];
        if (!is_selected(value, pattern, mark))
            continue;
        if (value->is_parameter)
            return true;
        if (value->is_quantized && !example)
            example = value;
    }
    return !example ||
           fail(WK_ERROR_ARGUMENT,
                "cannot unfreeze \"%s\": quantized weights, scales and zero points, such "
                "as \"%s\", never train; train the float model, then quantize it again",
                pattern, example->name);
}

static void thaw(import_value *value)
{
    value->is_frozen = false;
}

static void make_parameter(import_value *value)
{
    if (value->is_quantized)
        return;
    value->is_parameter = true;
    value->held_because = NULL;
}

bool release_held_tensors(loader *self)
{
    int count;
    const tensor_spec *patterns =
        parse_name_list(self->memory, self->options.unfreeze, "parameter", &count);
    for (int i = 0; patterns && i < count && !failed(); i++) {
        apply_pattern(self, patterns[i].name, make_parameter);
        check_not_just_quantized(self, patterns[i].name);
    }
    return patterns && !failed();
}

bool freeze_parameters(loader *self)
{
    return apply_patterns(self, self->options.freeze, freeze, "freeze") &&
           apply_patterns(self, self->options.unfreeze, thaw, "unfreeze");
}
