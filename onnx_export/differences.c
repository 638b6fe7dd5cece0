#include "onnx_export/differences.h"

#include <string.h>

#include "libtensor/base/scope.h"

static bool attributes_equal(const onnx_attribute *a, const onnx_attribute *b)
{
    size_t count = (size_t)a->count;
    if (strcmp(a->name, b->name) != 0 || a->kind != b->kind || a->count != b->count)
        return false;
    switch (a->kind) {
    case ONNX_ATTR_GRAPH:
        return false;
    case ONNX_ATTR_FLOAT:
        return a->real == b->real || (a->real != a->real && b->real != b->real);
    case ONNX_ATTR_INT:
        return a->integer == b->integer;
    case ONNX_ATTR_STRING:
        return strcmp(a->string, b->string) == 0;
    case ONNX_ATTR_TENSOR:
        return tensors_identical(a->tensor, b->tensor);
    case ONNX_ATTR_FLOATS:
        return memcmp((const void *)a->reals, (const void *)b->reals, count * sizeof(float)) == 0;
    case ONNX_ATTR_INTS:
        return memcmp(a->integers, b->integers, count * sizeof(int64_t)) == 0;
    case ONNX_ATTR_STRINGS:
        break;
    }
    for (size_t i = 0; i < count; i++) {
        if (strcmp(a->strings[i], b->strings[i]) != 0)
            return false;
    }
    return true;
}

static bool same_values(onnx_value *const *a, onnx_value *const *b, int count)
{
    for (int i = 0; i < count; i++) {
        if (!a[i] != !b[i] || (a[i] && a[i]->index != b[i]->index))
            return false;
    }
    return true;
}

static bool same_connections(const onnx_node *a, const onnx_node *b)
{
    return strcmp(a->type, b->type) == 0 && a->input_count == b->input_count &&
           a->output_count == b->output_count && a->attribute_count == b->attribute_count &&
           same_values(a->inputs, b->inputs, a->input_count) &&
           same_values(a->outputs, b->outputs, a->output_count);
}

typedef struct comparison {
    const lowering *main;
    const probe_set *probes;
    int which;
    double **varying;
} comparison;

static void refuse_difference(const comparison *state, const onnx_node *node, const char *what)
{
    export_target *target = state->main->target;
    refuse_target(target, "%s cannot follow the dynamic sizes at opset %d: it needs another %s %s",
                  describe_in_module(node->type, node->module_path), target->opset, what,
                  state->probes->items[state->which].where);
}

static void store_elements(const comparison *state, double *table, const wk_tensor *constant,
                           int which)
{
    double elements[LARGEST_VARYING_CONSTANT];
    wk_to_array(constant, elements, WK_FLOAT64, constant->numel);
    for (int64_t i = 0; i < constant->numel; i++)
        table[i * state->probes->count + which] = elements[i];
}

static void compare_constants(const comparison *state, const onnx_node *node, const onnx_value *a,
                              const onnx_value *b)
{
    if (!is_initializer(a) || tensors_identical(a->constant, b->constant))
        return;
    const wk_tensor *own = a->constant;
    if (own->dtype != b->constant->dtype || !same_shape(own, b->constant) ||
        own->numel > LARGEST_VARYING_CONSTANT) {
        refuse_difference(state, node, "table of constants");
        return;
    }
    double **table = &state->varying[a->index];
    if (!*table) {
        *table = arena_allocate(state->main->memory, (size_t)(own->numel * state->probes->count),
                                sizeof(double));
        for (int which = 0; *table && which < state->probes->count; which++)
            store_elements(state, *table, own, which);
    }
    if (*table)
        store_elements(state, *table, b->constant, state->which);
}

static void compare_graphs(const comparison *state, const lowering *other)
{
    const lowering *main = state->main;
    for (size_t i = 0; i < main->nodes.count && !failed(); i++) {
        const onnx_node *node = main->nodes.items[i];
        const onnx_node *twin = i < other->nodes.count ? other->nodes.items[i] : NULL;
        bool is_last = i + 1 == main->nodes.count;
        if (!twin || !same_connections(node, twin) ||
            (is_last && (other->nodes.count != i + 1 ||
                         !same_values(main->outputs, other->outputs, main->output_count)))) {
            refuse_difference(state, node, "operator");
            return;
        }
        for (int j = 0; j < node->attribute_count; j++) {
            if (!attributes_equal(&node->attributes[j], &twin->attributes[j]))
                refuse_difference(state, node, node->attributes[j].name);
        }
        for (int j = 0; j < node->input_count && !failed(); j++)
            compare_constants(state, node, node->inputs[j], twin->inputs[j]);
    }
}

double **find_varying_constants(const lowering *main, const probe_set *probes)
{
    comparison state = {main, probes,
                        .varying = scope_allocate(main->values.count, sizeof(double *))};
    for (state.which = 1; state.which < probes->count && !failed(); state.which++) {
        wk_scope *scope = wk_scope_open();
        const lowering *other = lower_probe(probes, state.which, main->target);
        if (other)
            compare_graphs(&state, other);
        wk_scope_close(scope);
    }
    return failed() ? NULL : state.varying;
}
