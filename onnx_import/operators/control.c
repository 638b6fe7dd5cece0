/* The operators that run subgraphs, as the constructs of trace/control/. */
#include <stdio.h>

#include "libtensor/ops/pad.h"
#include "libtensor/tensor/formula.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/operators/tensors.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/run.h"
#include "trace/control/constructs.h"

typedef struct subgraph {
    const import_call *call;
    const import_graph *graph;
    const construct *owner;
    int first_stacked; /* among its outputs */
} subgraph;

/* A trace cannot see what a sequence holds, so none may pass through a node. */
static wk_tensors results_of(const subgraph *self, wk_tensors inputs)
{
    int count = self->graph->outputs.count;
    wk_tensor **outputs = failed() ? NULL : scope_allocate((size_t)count, sizeof(wk_tensor *));
    if (!outputs || !run_subgraph(self->call, self->graph, inputs.items, outputs))
        return (wk_tensors){0};
    for (int i = 0; i < count; i++) {
        if (i >= self->first_stacked)
            check_not_container(outputs[i]);
        else if (!self->owner->stays_on_host && is_container(outputs[i]))
            record_error(WK_ERROR_TRACE, "a sequence or an optional cannot pass through a branch "
                                         "or a loop that the inputs decide");
    }
    return (wk_tensors){outputs, count};
}

static bool has_containers(wk_tensors list)
{
    for (int64_t i = 0; i < list.count; i++) {
        if (is_container(list.items[i]))
            return true;
    }
    return false;
}

static bool is_branch_on_sizes(const construct *self)
{
    extent flag;
    return self->op == &cond_op &&
           extent_in(wk_to(self->inputs.items[0], WK_INT64), "the condition", &flag) &&
           !causes_of(flag).data;
}

/* If a trace refuses that too, the error is why it is no node, unless fixed axes would cure it. */
static wk_tensors run_unrolled_instead(construct *self)
{
    wk_status status = wk_error();
    char reason[ERROR_MESSAGE_SIZE];
    snprintf(reason, sizeof reason, "%s", wk_error_message());
    wk_clear_error();
    bool has_cure = is_branch_on_sizes(self);
    self->stays_on_host = true;
    self->stacks = false;
    wk_tensors results = run_construct(self);
    if (wk_error() == WK_ERROR_TRACE && !has_cure) {
        this_thread.error = status;
        snprintf(this_thread.error_message, sizeof reason, "%s", reason);
    }
    return results;
}

/* ONNX allows more than a node of a trace does: sequences, ranks that change, and a branch that
 * suits only the inputs that take it. Such a construct is unrolled, if a trace allows that. */
static wk_tensors run_as_node_or_unrolled(construct *self)
{
    self->is_pure = true;
    self->stays_on_host = failed() || !becomes_node(self) || has_containers(self->inputs);
    if (self->stays_on_host)
        return run_construct(self);
    self->stacks = true;
    errors_mute();
    wk_tensors results = run_construct(self);
    if (failed() && wk_error() != WK_ERROR_MEMORY)
        results = run_unrolled_instead(self);
    errors_unmute(false);
    return results;
}

/* With no trips, only the body's declaration says what the items would have been. */
static wk_tensor *stack_of_nothing(const import_value *output)
{
    wk_onnx_value_info declared = describe_declared(output);
    wk_dims shape = declared.shape.count >= 0 ? declared.shape : WK_NO_DIMS;
    for (int d = 0; d < shape.count; d++)
        shape.items[d] = max_int64(shape.items[d], 0);
    if (!check_rank_limit(shape.count + 1))
        return NULL;
    return unplaced(
        wk_zeros(dims_with(shape, 0, 0), WK_OPTS(wk_tensor_opts, .dtype = declared.dtype)));
}

/* The result that output `index` of the body leads to. After no trips there is only the state. */
static wk_tensor *result_at(wk_tensors results, const import_graph *body, int index)
{
    if (failed())
        return NULL;
    return index < results.count ? results.items[index]
                                 : stack_of_nothing(body->outputs.items[index]);
}

static wk_tensor *condition_from(wk_tensor *x, const import_call *call)
{
    return as_condition(wk_to(x, WK_BOOL), call->node->type);
}

/* ---- If ---- */

static wk_tensors take_branch(wk_tensors none, void *branch)
{
    return results_of(branch, none);
}

static void import_if(import_call *call)
{
    wk_tensor *condition = condition_from(call->inputs[0], call);
    construct cond = {&cond_op, "If", .inputs = {&condition, 1},
                      .bodies = {take_branch, take_branch}};
    subgraph branches[2];
    for (int i = 0; i < 2; i++) {
        const import_graph *graph = graph_attribute(call, i == 0 ? "then_branch" : "else_branch");
        if (!check_subgraph(graph, 0, call->output_count))
            return;
        branches[i] = (subgraph){call, graph, &cond, call->output_count};
        cond.users[i] = &branches[i];
    }
    wk_tensors results = run_as_node_or_unrolled(&cond);
    for (int i = 0; i < results.count; i++)
        call->outputs[i] = results.items[i];
}

/* ---- Loop ---- */

/* The state starts with the number of the trip, which so takes the place of the body's condition
 * among the results. A node that has no condition ignores the body's. */
static wk_tensors take_loop_step(wk_tensors state, void *body)
{
    const subgraph *self = body;
    wk_tensor *trip = state.items[0], *given = self->call->inputs[1];
    wk_tensor *holds = given ? given : typed_scalar(1, WK_BOOL);
    take_loop_trip(self->call);
    wk_tensors results = results_of(
        self, joined_tensors(WK_TENSORS(trip, holds), tensors_from(state, 1, state.count - 1)));
    if (failed())
        return (wk_tensors){0};
    wk_tensor *goes_on = given ? condition_from(results.items[0], self->call) : holds;
    wk_tensor *next[] = {goes_on, wk_add(trip, wk_scalar_int(1))};
    return joined_tensors((wk_tensors){next, 2}, tensors_from(results, 1, results.count - 1));
}

static void import_loop(import_call *call)
{
    const import_graph *graph = graph_attribute(call, "body");
    wk_tensors state = {call->inputs + 2, call->input_count > 2 ? call->input_count - 2 : 0};
    if (!check_subgraph(graph, state.count + 2, max_int64(call->output_count, state.count) + 1))
        return;
    for (int i = 0; i < state.count; i++) {
        if (!state.items[i])
            record_error(WK_ERROR_FORMAT, "an initial value is omitted");
    }
    wk_tensor *first[] = {call->inputs[1] ? condition_from(call->inputs[1], call)
                                          : typed_scalar(1, WK_BOOL),
                          typed_scalar(0, WK_INT64)};
    loop_attrs attrs = {(int)state.count + 1,
                        .most_trips = extent_input(call, 0, fixed_extent(INT64_MAX))};
    construct loop = {&loop_op, "Loop", attrs, joined_tensors((wk_tensors){first, 2}, state),
                      .bodies = {take_loop_step}};
    subgraph body = {call, graph, &loop, attrs.state_count};
    loop.users[0] = &body;
    wk_tensors results = run_as_node_or_unrolled(&loop);
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = result_at(results, graph, i + 1);
}

/* ---- Scan ---- */

static int64_t item_or_zero(int_list list, int index)
{
    return index < list.count ? list.items[index] : 0;
}

typedef struct scan_layout {
    const import_call *call;
    const import_graph *body;
    int state_count, scanned_count;
    int_list input_axes, input_directions, output_axes, output_directions;
} scan_layout;

/* `first` is the place of the first initial state among the node's inputs. */
static bool read_scan_layout(const import_call *call, int first, scan_layout *layout)
{
    int count = call->input_count - first;
    int64_t scanned_count = int_attribute(call, "num_scan_inputs", 0);
    if (scanned_count < 1 || scanned_count > count)
        return fail(WK_ERROR_FORMAT, "num_scan_inputs is %" PRId64 ", but there are %d inputs",
                    scanned_count, count);
    *layout = (scan_layout){call,
                            graph_attribute(call, "body"),
                            count - (int)scanned_count,
                            (int)scanned_count,
                            ints_attribute(call, "scan_input_axes"),
                            ints_attribute(call, first ? "directions" : "scan_input_directions"),
                            ints_attribute(call, "scan_output_axes"),
                            ints_attribute(call, "scan_output_directions")};
    return check_tensor_list((wk_tensors){call->inputs + first, count}, "input", false) &&
           check_subgraph(layout->body, count, max_int64(call->output_count, layout->state_count));
}

static wk_tensors take_scan_step(wk_tensors inputs, void *body)
{
    take_loop_trip(((const subgraph *)body)->call);
    return results_of(body, inputs);
}

/* The order that moves dimension `axis` to the front. */
static wk_dims order_from(int64_t axis, int rank)
{
    int dim = checked_axis(axis, rank);
    wk_dims order = {{0, 1, 2, 3, 4, 5, 6, 7}, rank};
    return failed() ? order : dims_with(dims_without(order, dim), 0, dim);
}

static wk_tensor *as_scanned(const scan_layout *layout, wk_tensor *x, int index)
{
    x = wk_permute(x, order_from(item_or_zero(layout->input_axes, index), wk_dim(x)));
    return item_or_zero(layout->input_directions, index) ? wk_flip(x, WK_DIMS(0)) : x;
}

static wk_tensor *as_stacked(const scan_layout *layout, wk_tensor *x, int index)
{
    x = item_or_zero(layout->output_directions, index) ? wk_flip(x, WK_DIMS(0)) : x;
    wk_dims order = order_from(item_or_zero(layout->output_axes, index), wk_dim(x));
    return failed() ? NULL : wk_permute(x, inverse_order(order));
}

static bool are_empty(wk_tensors sequences)
{
    for (int64_t i = 0; i < sequences.count; i++) {
        if (!is_fixed_at(extent_along(sequences.items[i], 0), 0))
            return false;
    }
    return true;
}

static void scan(const scan_layout *layout, wk_tensors given, wk_tensor **outputs)
{
    int count = layout->state_count;
    construct node = {&scan_op,
                      "Scan",
                      {count, .sequence_count = layout->scanned_count},
                      joined_tensors(given, (wk_tensors){0}),
                      .bodies = {take_scan_step}};
    subgraph body = {layout->call, layout->body, &node, count};
    node.users[0] = &body;
    for (int i = count; i < node.inputs.count; i++)
        ((wk_tensor **)node.inputs.items)[i] = as_scanned(layout, given.items[i], i - count);
    if (failed())
        return;
    wk_tensors results = are_empty(tensors_from(node.inputs, count, layout->scanned_count))
                             ? tensors_from(given, 0, count)
                             : run_as_node_or_unrolled(&node);
    for (int i = 0; i < layout->call->output_count; i++) {
        wk_tensor *result = result_at(results, layout->body, i);
        outputs[i] = i < count ? result : as_stacked(layout, result, i - count);
    }
}

static void import_scan(import_call *call)
{
    scan_layout layout;
    if (read_scan_layout(call, 0, &layout))
        scan(&layout, (wk_tensors){call->inputs, call->input_count}, call->outputs);
}

/* `sample` has an item of each of the node's inputs: first its length, if the node has those. */
static wk_tensors scan_sample(wk_tensors sample, void *user)
{
    const scan_layout *layout = user;
    int first = layout->call->inputs[0] != NULL, count = layout->call->output_count;
    extent longest = extent_along(sample.items[sample.count - 1], 0), length = longest;
    wk_tensors inputs =
        joined_tensors(tensors_from(sample, first, sample.count - first), (wk_tensors){0});
    wk_tensor **outputs = scope_allocate((size_t)count, sizeof(wk_tensor *));
    if (!outputs || (first && !extent_in(sample.items[0], "a sequence's length", &length)))
        return (wk_tensors){0};
    for (int i = layout->state_count; first && i < inputs.count; i++)
        ((wk_tensor **)inputs.items)[i] = narrow_to(inputs.items[i], 0, fixed_extent(0), length);
    scan(layout, inputs, outputs);
    for (int i = layout->state_count; first && i < count; i++)
        outputs[i] = pad_dim(outputs[i], 0, fixed_extent(0), extent_sub(longest, length), 0);
    return (wk_tensors){outputs, count};
}

/* At opset 8 all inputs have a batch axis, and each of its sequences may have its own length. */
static void import_batched_scan(import_call *call)
{
    scan_layout layout;
    if (!read_scan_layout(call, 1, &layout))
        return;
    int first = !call->inputs[0];
    wk_tensors batches = {call->inputs + first, call->input_count - first};
    wk_tensors results = wk_scan(scan_sample, &layout, (wk_tensors){0}, batches, NULL);
    for (int i = 0; i < results.count; i++)
        call->outputs[i] = results.items[i];
}

const onnx_operator control_operators[] = {
    {"If", 1, import_if, .required_inputs = 1},
    {"Loop", 1, import_loop, .containers = ALL_INPUTS & ~(INPUT(0) | INPUT(1))},
    {"Scan", 8, import_batched_scan, .required_inputs = 0},
    {"Scan", 9, import_scan, .required_inputs = VARIADIC},
    {0},
};
