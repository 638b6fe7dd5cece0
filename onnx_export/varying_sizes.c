#include "onnx_export/varying_sizes.h"

#include <string.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "onnx_export/differences.h"
#include "onnx_export/formula.h"

typedef struct rewriter {
    export_call call;
    const probe_set *probes;
    double **varying;
    onnx_value **replacements; /* by the constant's index */
    LIST_OF(size_source) sources;
    map source_names; /* by the hash of a source's sizes: its axis's name, or "" */
    map computed;     /* by the hash of a number in every probe: the value that gives it */
    map deciders;     /* by the hash of sizes that come from data: the first value to have them */
    const trace_node
        *lookalikes[2]; /* unrelated ops whose data gave the same sizes in all probes */
    int available;      /* how many sources come before the node at hand */
    double *scratch;
    bool rounded;
} rewriter;

static uint64_t hash_of_series(const rewriter *state, const double *series, wk_dtype dtype)
{
    return hash_bytes((uint64_t)dtype, series, (size_t)state->probes->count * sizeof *series);
}

static int position_of(const onnx_value *value)
{
    return value->producer ? value->producer->index : -1;
}

static void note_lookalikes(rewriter *state, const trace_value *traced, uint64_t key)
{
    if (!traced->producer || !node_shape_is_from_data(traced->producer))
        return;
    const trace_value *first = map_get(&state->deciders, key);
    if (!first) {
        map_put(&state->deciders, key, (void *)traced);
    } else if (!trace_nodes_equivalent(first->producer, traced->producer)) {
        state->lookalikes[0] = first->producer;
        state->lookalikes[1] = traced->producer;
    }
}

/* Of dimensions with the same sizes in every probe, the earliest becomes the source. */
static void add_source(rewriter *state, onnx_value *value, int trace_index, int dim)
{
    const probe_set *probes = state->probes;
    for (int which = 0; which < probes->count; which++)
        state->scratch[which] = (double)probed_size(probes, which, trace_index, dim);
    uint64_t key = hash_of_series(state, state->scratch, WK_INT64);
    const trace_value *traced = probes->main->values.items[trace_index];
    note_lookalikes(state, traced, key);
    const char *name = map_get(&state->source_names, key);
    int axis = trace_index < probes->main->input_count ? axis_at(&probes->axes, trace_index, dim)
                                                       : FIXED_AXIS;
    const char *own_name = axis == FIXED_AXIS ? name : probes->axes.items[axis].name;
    if (own_name && *own_name && !value->axis_names[dim])
        value->axis_names[dim] = own_name;
    if (name)
        return;
    const double *sizes = arena_copy(state->call.lowering->memory, state->scratch,
                                     (size_t)probes->count, sizeof(double));
    if (sizes &&
        LIST_PUSH(&state->sources, (size_source){value, dim, sizes, traced->shape_from_data, NULL}))
        map_put(&state->source_names, key, (void *)(own_name ? own_name : ""));
}

static void add_sources_of(rewriter *state, onnx_value *value, const trace_value *traced)
{
    for (int d = 0; value && value->index >= 0 && d < traced->shape.count && !failed(); d++) {
        bool is_axis = traced->index < state->probes->main->input_count &&
                       axis_at(&state->probes->axes, traced->index, d) != FIXED_AXIS;
        if (is_axis || traced->dynamic_dims >> d & 1)
            add_source(state, value, traced->index, d);
    }
}

static void find_sources(rewriter *state)
{
    const lowering *graph = state->call.lowering;
    const wk_trace *trace = state->probes->main;
    for (size_t i = 0; i < trace->values.count; i++)
        add_sources_of(state, graph->of_trace_value[i], trace->values.items[i]);
    for (int i = 0; i < graph->output_count; i++)
        add_sources_of(state, graph->outputs[i], trace->outputs.items[i]);
}

/* Whether some size, as after a stride, is no plain sum or product of the axes. */
static bool some_size_rounds(const rewriter *state)
{
    formula_search search = {state->sources.items, .probe_count = state->probes->count,
                             .terms = state->scratch};
    for (size_t i = 0; i < state->sources.count; i++) {
        const size_source *source = &state->sources.items[i];
        size_formula formula;
        search.wanted = source->sizes;
        if (!source->value->producer)
            search.source_count++;
        else if (!source->from_data && (!find_formula(&search, &formula) || formula.divisor > 1))
            return true;
    }
    return false;
}

static bool check_sources_are_certain(const rewriter *state, const size_term *term)
{
    if (!state->lookalikes[0] || state->probes->subject->allow_host_reads)
        return true;
    for (int i = 0; i < term->count; i++) {
        if (term->sources[i]->from_data)
            return fail(
                WK_ERROR_TRACE,
                "%s and %s give the same size for all the values tried, so a later op could "
                "follow either; give more_examples in which they differ, or set "
                "allow_host_reads if they never do",
                node_description(state->lookalikes[0]), node_description(state->lookalikes[1]));
    }
    return true;
}

static double tolerance_of(wk_dtype dtype)
{
    static const double tolerances[DTYPE_COUNT] = {
        [WK_FLOAT16] = 2e-3, [WK_BFLOAT16] = 1e-2, [WK_FLOAT32] = 3e-7, [WK_FLOAT64] = 1e-14};
    return tolerances[dtype];
}

static onnx_value *compute_number(rewriter *state, const onnx_node *user, const double *series,
                                  wk_dtype dtype)
{
    uint64_t key = hash_of_series(state, series, dtype);
    onnx_value *value = map_get(&state->computed, key);
    if (value)
        return value;
    size_formula formula;
    formula_search search = {state->sources.items, state->available, state->probes->count, series,
                             tolerance_of(dtype),  state->scratch};
    if (!find_formula(&search, &formula)) {
        int other = 1;
        while (other + 1 < state->probes->count && series[other] == series[0])
            other++;
        refuse_target(
            state->call.lowering->target,
            "%s takes a number that is %.9g for the example and %.9g %s, which is no simple "
            "function of the graph's sizes; compute it with ops from wk_shape_tensor",
            describe_in_module(user->type, user->module_path), series[0], series[other],
            state->probes->items[other].where);
        return NULL;
    }
    if (!check_sources_are_certain(state, &formula.term))
        return NULL;
    state->rounded |= formula.divisor > 1;
    value = emit_formula(&state->call, &formula, dtype);
    return value && map_put(&state->computed, key, value) ? value : NULL;
}

static bool is_steady(const double *series, int count)
{
    for (int i = 1; i < count; i++) {
        if (series[i] != series[0])
            return false;
    }
    return true;
}

/* Reshape works out one size by itself, if no other is 0 or left to it already. */
static onnx_value *shape_with_one_inferred(rewriter *state, const onnx_value *shape)
{
    int probe_count = state->probes->count;
    wk_dims sizes;
    int inferred = 0;
    if (state->call.lowering->target->may_be_empty || !dims_from_tensor(shape->constant, &sizes))
        return NULL;
    for (int d = 0; d < sizes.count; d++) {
        if (!is_steady(state->varying[shape->index] + d * probe_count, probe_count))
            sizes.items[d] = -1;
        inferred += sizes.items[d] <= 0;
    }
    return inferred == 1 ? onnx_ints(&state->call, sizes) : NULL;
}

static onnx_value *compute_constant(rewriter *state, const onnx_node *user,
                                    const onnx_value *constant)
{
    export_call *call = &state->call;
    int probe_count = state->probes->count;
    const double *table = state->varying[constant->index];
    wk_tensor *flat = wk_flatten(constant->constant, 0, -1);
    onnx_value *parts[LARGEST_VARYING_CONSTANT];
    int count = 0;
    for (int64_t first = 0, end; flat && first < flat->numel; first = end) {
        for (end = first; end < flat->numel && is_steady(table + end * probe_count, probe_count);)
            end++;
        if (end > first)
            parts[count++] = onnx_constant(call, wk_slice(flat, 0, first, end, 1));
        else
            parts[count++] = compute_number(state, user, table + end++ * probe_count, flat->dtype);
    }
    onnx_value *vector = failed() ? NULL : onnx_concat(call, parts, count, 0);
    if (constant->rank == 0)
        return onnx_squeeze(call, vector, WK_DIMS(0));
    return constant->rank == 1 ? vector : onnx_reshape(call, vector, onnx_shape(constant));
}

static void rewrite_inputs(rewriter *state, onnx_node *node)
{
    while ((size_t)state->available < state->sources.count &&
           position_of(state->sources.items[state->available].value) < node->index)
        state->available++;
    state->call.lowering->module_path = node->module_path;
    for (int i = 0; i < node->input_count && !failed(); i++) {
        const onnx_value *input = node->inputs[i];
        if (!input || !state->varying[input->index])
            continue;
        wk_scope *scope = wk_scope_open();
        onnx_value **shared = &state->replacements[input->index];
        node->inputs[i] = i == 1 && strcmp(node->type, "Reshape") == 0
                              ? shape_with_one_inferred(state, input)
                              : NULL;
        if (!node->inputs[i])
            node->inputs[i] = *shared = *shared ? *shared : compute_constant(state, node, input);
        wk_scope_close(scope);
    }
}

bool make_sizes_dynamic(lowering *graph, const probe_set *probes, bool *rounded)
{
    size_t node_count = graph->nodes.count;
    rewriter state = {.call = {.lowering = graph, .opset = graph->target->opset},
                      .probes = probes,
                      .varying = find_varying_constants(graph, probes),
                      .replacements = scope_allocate(graph->values.count, sizeof(onnx_value *)),
                      .scratch = scope_allocate((size_t)probes->count, sizeof(double))};
    onnx_node **nodes =
        arena_copy(graph->memory, graph->nodes.items, node_count, sizeof(onnx_node *));
    if (failed())
        return false;
    find_sources(&state);
    state.rounded = some_size_rounds(&state);

    /* The list is built again, with the new nodes just before the first that needs them. */
    graph->nodes.count = 0;
    for (size_t i = 0; i < node_count && !failed(); i++) {
        rewrite_inputs(&state, nodes[i]);
        (void)LIST_PUSH(&graph->nodes, nodes[i]);
    }
    memory_free(state.sources.items);
    map_free(&state.source_names);
    map_free(&state.computed);
    map_free(&state.deciders);
    *rounded = state.rounded;
    graph->held.count = 0;
    return !failed() && lowering_prune(graph);
}
