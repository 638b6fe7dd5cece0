#include "onnx_import/run/run.h"

#include <stdio.h>
#include <wick/autocast.h>
#include <wick/copy.h>

#include "libtensor/base/object.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/conversion.h"
#include "onnx_import/run/straight_through.h"
#include "onnx_import/write/keep_node.h"
#include "trace/stand_in.h"

enum {
    PATH_SIZE = 400
};

/* Errors and traces name the node that is running, after the path of the module. */
typedef struct node_location {
    location place;
    location *outer;
    const import_node *node;
    char path[PATH_SIZE];
} node_location;

typedef struct graph_run {
    const import_state *state;
    import_mode mode;
    wk_tensor **slots; /* references */
    node_location *location;
    int64_t *loop_trips;
} graph_run;

static _Thread_local node_watcher *current_watcher;

node_watcher *watch_nodes(node_watcher *watcher)
{
    node_watcher *before = current_watcher;
    current_watcher = watcher;
    return before;
}

static const char *node_path(location *place)
{
    node_location *self = (node_location *)place;
    const char *outer = self->outer ? self->outer->path(self->outer) : "";
    snprintf(self->path, PATH_SIZE, "%s%s%s", outer, *outer ? "." : "", self->node->name);
    return self->path;
}

static wk_tensor *fetch(const graph_run *run, const import_value *value)
{
    wk_tensor *own = run->state->unit->linear ? own_weight(run->state, value) : NULL;
    if (own)
        return own;
    if (value->member >= 0)
        return run->state->members[value->member];
    return value->constant ? value->constant : run->slots[value->slot];
}

static void store(const graph_run *run, const import_value *value, wk_tensor *x)
{
    wk_tensor *old = run->slots[value->slot];
    run->slots[value->slot] = retain(x);
    release(old);
}

static void clear(const graph_run *run, value_list values, const import_graph *graph)
{
    for (int i = 0; i < values.count; i++) {
        if (values.items[i]->graph == graph && !values.items[i]->source)
            store(run, values.items[i], NULL);
    }
}

/* A hook or a replacement may give more outputs than the graph uses. */
/* A graph's operators rely on the types that its file gives. So under autocast, a product or a
 * module of the user's hands on its result in the type that its input had. */
static wk_tensor *undo_autocast(wk_tensor *y, const wk_tensor *x)
{
    bool was_cast = this_thread.autocast && y && x && y->dtype == this_thread.autocast &&
                    widened_dtype(x->dtype) == WK_FLOAT32;
    return was_cast ? wk_to(y, x->dtype) : y;
}

static void call_child(const graph_run *run, const import_node *node, wk_tensor **inputs,
                       wk_tensor **outputs)
{
    wk_module *child = run->state->members[node->child_index];
    wk_tensors results = wk_forward_multi(child, (wk_tensors){inputs, node->inputs.count});
    for (int i = 0; i < node->outputs.count && i < results.count; i++)
        outputs[i] = state_if_imported(child) ? results.items[i]
                                              : undo_autocast(results.items[i], inputs[0]);
}

static bool check_containers(const import_call *call)
{
    for (int i = 0; i < call->input_count; i++) {
        if (is_container(call->inputs[i]) && !is_in_set(call->row->containers, i))
            return fail(WK_ERROR_FORMAT,
                        "input %d is a sequence or an empty optional, but must be a tensor", i);
    }
    return true;
}

wk_tensor *value_in_run(const import_call *call, const import_value *value)
{
    return fetch(call->run, value);
}

wk_dtype named_result_dtype(const import_call *call, wk_dtype named)
{
    return call->run ? widened_to(named, converted_dtype(call->run->state)) : named;
}

static void run_operator(void *context)
{
    import_call *call = context;
    bool casts =
        this_thread.autocast && is_among(call->node, "Conv ConvTranspose Einsum Gemm MatMul");
    if (this_thread.autocast && !casts && !is_among(call->node, "If Loop Scan"))
        wk_set_autocast(WK_FLOAT32); /* until the node's scope closes */
    call->row->run(call);
    if (casts)
        call->outputs[0] = undo_autocast(call->outputs[0], call->inputs[0]);
    carry_twins(call);
}

static void call_operator(const graph_run *run, const import_node *node, wk_tensor **inputs,
                          wk_tensor **outputs)
{
    import_call call = {.row = node->row,
                        .node = node,
                        .run = run,
                        .opset = node->opset,
                        .mode = node->held_in_eval ? MODE_EVAL : run->mode,
                        .inputs = inputs,
                        .outputs = outputs,
                        .input_count = node->inputs.count,
                        .output_count = node->outputs.count};
    const char *api_name = this_thread.api_name;
    location *outer = this_thread.location;
    const import_node *outer_node = run->location->node;
    this_thread.api_name = node->type;
    run->location->node = node;
    if (!run->state->unit->is_child || run->state->unit->is_group)
        this_thread.location = &run->location->place;

    node_watcher *watcher = current_watcher;
    if (watcher && watcher->before)
        watcher->before(watcher, node, inputs);
    if (!failed() && check_containers(&call)) {
        if (stand_in_target())
            keep_node(&call, run->state, run->mode, run_operator);
        else
            run_operator(&call);
    }
    if (watcher && watcher->after && !failed())
        watcher->after(watcher, node, inputs, outputs);

    this_thread.api_name = api_name;
    this_thread.location = outer;
    run->location->node = outer_node;
}

static wk_tensor **room_for(int count, wk_tensor **few)
{
    return count <= OPERATOR_SLOTS ? few : scope_allocate((size_t)count, sizeof(wk_tensor *));
}

/* A view that repeats elements takes no memory, so no allocator bounds the work of reading it. */
static bool check_repeats(const graph_run *run, const import_node *node, const wk_tensor *x)
{
    int64_t limit = run->state->program->max_bytes, bytes = x->numel * element_size(x);
    return bytes <= limit || is_hollow(x) || (size_t)bytes <= x->storage->size ||
           fail(WK_ERROR_UNSUPPORTED,
                "the %s node \"%s\" expands a value to %s, which is more than the limit of %" PRId64
                " bytes; see max_bytes",
                node->type, node->name, SHAPE_TEXT(x), limit);
}

static void run_node(const graph_run *run, const import_node *node)
{
    wk_tensor *few_inputs[OPERATOR_SLOTS] = {0}, *few_outputs[OPERATOR_SLOTS] = {0};
    wk_tensor **inputs = room_for(node->inputs.count, few_inputs),
              **outputs = room_for(node->outputs.count, few_outputs);
    if (!inputs || !outputs || failed())
        return;
    for (int i = 0; i < node->inputs.count; i++)
        inputs[i] = node->inputs.items[i] ? fetch(run, node->inputs.items[i]) : NULL;
    if (node->child_index >= 0)
        call_child(run, node, inputs, outputs);
    else
        call_operator(run, node, inputs, outputs);
    for (int i = 0; i < node->outputs.count; i++) {
        const import_value *output = node->outputs.items[i];
        if (output && !outputs[i])
            record_error(WK_ERROR_FORMAT, "the %s node \"%s\" gives no output %d for \"%s\"",
                         node->type, node->name, i, output->name);
        else if (output && check_repeats(run, node, outputs[i]))
            store(run, output, outputs[i]);
    }
}

static bool run_graph(const graph_run *run, const import_graph *graph, wk_tensor *const *inputs,
                      wk_tensor **outputs)
{
    if (failed())
        return false;
    for (int i = 0; i < graph->inputs.count; i++)
        store(run, graph->inputs.items[i], inputs[i]);
    for (int i = 0; i < graph->node_count && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        run_node(run, graph->nodes[i]);
        wk_scope_close(scope);
        clear(run, graph->nodes[i]->dying, graph);
    }
    for (int i = 0; i < graph->outputs.count && !failed(); i++)
        outputs[i] = wk_share(fetch(run, graph->outputs.items[i]));
    clear(run, graph->inputs, graph);
    clear(run, graph->outputs, graph);
    return !failed();
}

bool check_subgraph(const import_graph *graph, int64_t inputs, int64_t outputs)
{
    return graph && ((graph->inputs.count == inputs && graph->outputs.count == outputs) ||
                     fail(WK_ERROR_FORMAT,
                          "the subgraph has %d inputs and %d outputs, but the node needs %" PRId64
                          " and %" PRId64,
                          graph->inputs.count, graph->outputs.count, inputs, outputs));
}

bool run_subgraph(const import_call *call, const import_graph *graph, wk_tensor *const *inputs,
                  wk_tensor **outputs)
{
    /* Its children are called from the module, not from this node. */
    location *inside = this_thread.location;
    this_thread.location = call->run->location->outer;
    bool ok = run_graph(call->run, graph, inputs, outputs);
    this_thread.location = inside;
    return ok;
}

bool take_loop_trip(const import_call *call)
{
    int64_t limit = call->run->state->program->max_loop_trips;
    return ++*call->run->loop_trips <= limit ||
           fail(WK_ERROR_UNSUPPORTED,
                "the model's loops take more than %" PRId64 " trips; see max_loop_trips", limit);
}

wk_tensors run_unit(const import_state *state, import_mode mode, wk_tensor *const *inputs)
{
    const import_unit *unit = state->unit;
    size_t output_count = (size_t)unit->graph->outputs.count;
    wk_tensor **outputs =
        scope_allocate(output_count + (size_t)unit->slot_count, sizeof(wk_tensor *));
    if (!outputs)
        return (wk_tensors){0};
    node_location here;
    here.place.path = node_path;
    here.outer = this_thread.location;
    here.node = NULL;
    int64_t loop_trips = 0;
    graph_run run = {state, mode, outputs + output_count, &here, &loop_trips};
    enter_twins();
    bool ok = run_graph(&run, unit->graph, inputs, outputs);
    leave_twins();
    for (int i = 0; i < unit->slot_count; i++)
        release(run.slots[i]); /* what a graph that failed has left */
    return ok ? (wk_tensors){outputs, (int64_t)output_count} : (wk_tensors){0};
}
