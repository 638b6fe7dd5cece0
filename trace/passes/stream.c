#include "trace/passes/stream.h"

#include <wick/autocast.h>

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/pool.h"
#include "libtensor/ops/recurrent.h"
#include "libtensor/ops/scan.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "trace/passes/timeline.h"

/* In ticks. No padding or slice of a model that could run is as long, and the numbers that
 * files use for "to the end" are larger. */
#define LONG_SIGNAL (INT64_C(1) << 28)

static const struct {
    const op_def *op;
    stream_rule *rule;
} rules[] = {
    {&pad_op, stream_pad},       {&cat_op, stream_cat},
    {&slice_op, stream_slice},   {&reshape_op, stream_reshape},
    {&expand_op, stream_expand}, {&repeat_op, stream_repeat},
    {&conv_op, stream_conv},     {&conv_transpose_op, stream_conv_transpose},
    {&max_pool_op, stream_pool}, {&avg_pool_op, stream_pool},
    {&unfold_op, stream_unfold}, {&recurrent_op, stream_recurrent},
    {&cumsum_op, stream_scan},   {&cumprod_op, stream_scan},
};

static stream_rule *rule_of(const op_def *op)
{
    for (int i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].op == op)
            return rules[i].rule;
    }
    return stream_each_instant;
}

/* The only leaf that has a meaning here is the axis. */
static extent replace_axis(substitution *base, const formula *leaf)
{
    const streamer *self = (streamer *)base;
    const trace_value *source = leaf->source;
    if (leaf->kind != FORMULA_DIMENSION || source->index < 0 ||
        source->index >= self->trace->input_count)
        return (extent){leaf->size.concrete, UNKNOWN_FORMULA};
    return extent_times(self->long_ticks, self->axis->multiple);
}

/* Starts the value's timeline, and makes its other sizes fixed. It is false where it cannot. */
static bool find_time(streamer *self, trace_value *value)
{
    timeline *line = &self->timelines[value->index];
    for (int d = 0; d < value->sizes.count; d++) {
        int64_t rate, excess;
        if (!measure_extent(self, value->sizes.items[d], &rate, &excess) ||
            (rate > 0 && line->rate > 0))
            return false;
        if (rate > 0) {
            *line = (timeline){d, rate, .excess = excess};
        } else {
            value->sizes.items[d] = fixed_extent(excess);
            value->shape.items[d] = excess;
        }
    }
    return true;
}

/* Gives the node attributes of its own, and says whether all their sizes are fixed. */
static bool fix_attributes(streamer *self, trace_node *node)
{
    node->attrs = arena_copy(self->trace->memory, node->attrs, 1, node->op->attrs_size);
    extent *sizes[MOST_ATTR_EXTENTS];
    bool fixed = !node->varying_attrs;
    for (int i = failed() ? 0 : find_attr_extents(node->op, node->attrs, sizes); i-- > 0;) {
        extent size = in_long_signal(self, *sizes[i]);
        fixed &= is_fixed(size);
        *sizes[i] = is_fixed(size) ? size : *sizes[i];
    }
    return fixed;
}

static bool touches_time(const streamer *self, const trace_node *node)
{
    bool touches = false;
    for (int i = 0; i < node->input_count; i++)
        touches |= timeline_of(self, node->inputs[i]) != NULL;
    for (int i = 0; i < node->output_count; i++)
        touches |= timeline_of(self, node->outputs[i]) != NULL;
    return touches;
}

static bool check_node(streamer *self, trace_node *node)
{
    const op_def *op = node->op;
    bool is_fixed_op = fix_attributes(self, node);
    if (op == &require_op)
        return is_fixed_at(((const require_attrs *)node->attrs)->excess, 0) ||
               refuse_to_stream(node, "the graph does not hold for a signal of every length");
    if (op->flags & OP_RANDOM)
        return refuse_to_stream(node, "its results are random");
    for (int i = 0; i < node->output_count; i++) {
        const trace_value *output = node->outputs[i];
        if (output && !find_time(self, node->outputs[i]))
            return refuse_to_stream(node,
                                    "no one dimension of its result grows evenly with \"%s\"; for "
                                    "a stride, declare a multiple, as in \"%s=4..512%%4\"",
                                    self->axis->name, self->axis->name);
        is_fixed_op &= !output || !node->bodies[0] || !output->causes.axes;
    }
    bool takes_length = op == &slice_op || op == &reshape_op || op == &expand_op ||
                        (op == &repeat_op && !timeline_of(self, node->inputs[0]));
    return is_fixed_op || (takes_length && touches_time(self, node)) ||
           refuse_to_stream(node, "its values depend on the length of the whole signal");
}

static void give_block_sizes(streamer *self, trace_value *value)
{
    const timeline *line = timeline_of(self, value);
    if (!line)
        return;
    value->sizes = block_sizes(self, value, line);
    value->shape = concrete_dims(value->sizes);
}

/* A deep stack has many long prefixes, so each goes after its last use. */
static void drop_use(streamer *self, trace_value *value)
{
    timeline *line = timeline_of(self, value);
    if (line && --value->uses == 0) {
        release(line->prefix);
        line->prefix = NULL;
    }
}

static void apply_rule(streamer *self, trace_node *node)
{
    const trace_node *origin = arena_copy(self->trace->memory, node, 1, sizeof *node);
    node->inputs = arena_copy(self->trace->memory, node->inputs, (size_t)node->input_count,
                              sizeof(trace_value *));
    if (!origin || failed())
        return;
    for (int i = 0; i < node->output_count; i++) {
        if (timeline_of(self, node->outputs[i]))
            timeline_of(self, node->outputs[i])->origin = origin;
    }
    rule_of(node->op)(self, node);
    for (int i = 0; i < node->output_count; i++) {
        timeline *line = timeline_of(self, node->outputs[i]);
        if (line)
            line->prefix = failed() ? NULL : retain(line->prefix);
        give_block_sizes(self, node->outputs[i]);
    }
    for (int i = 0; i < origin->input_count; i++)
        drop_use(self, origin->inputs[i]);
}

static void stream_nodes(streamer *self)
{
    wk_trace *trace = self->trace;
    trace_node **nodes = trace->nodes.items;
    size_t count = trace->nodes.count;
    trace->nodes.items = NULL; /* as in trace_rewrite */
    trace->nodes.count = trace->nodes.capacity = 0;
    for (size_t i = 0; i < count && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        wk_set_autocast(WK_FLOAT32); /* the graph has its casts */
        if (check_node(self, nodes[i]) && touches_time(self, nodes[i]))
            apply_rule(self, nodes[i]);
        wk_scope_close(scope);
        if (nodes[i]->op != &require_op)
            (void)LIST_PUSH(&trace->nodes, nodes[i]);
    }
    memory_free(nodes);
}

static void start_input(streamer *self, trace_value *input)
{
    if (!find_time(self, input))
        record_error(WK_ERROR_TRACE, "input %d has the axis \"%s\" twice, so it cannot be streamed",
                     input->index, self->axis->name);
    timeline *line = timeline_of(self, input);
    if (!line || failed())
        return;
    line->prefix = retain(empty_prefix(input, line->dim));
    self->block_ticks =
        extent_div(input->sizes.items[line->dim], fixed_extent(self->axis->multiple));
}

static trace_value *finish_output(streamer *self, trace_value *output, size_t index)
{
    const timeline *own = timeline_of(self, output);
    if (!own || !own->origin)
        return output;
    timeline line = *own;
    if (line.settled < line.excess)
        refuse_to_stream(line.unsettled_by,
                         "it pads the signal's end, and output %zu depends on that; pad only the "
                         "start, or cut off the end again",
                         index);
    else if (line.excess != 0)
        refuse_to_stream(
            output->producer, "it gives output %zu, which is %s than the signal by %" PRId64, index,
            line.excess > 0 ? "longer" : "shorter", line.excess > 0 ? line.excess : -line.excess);
    return failed() ? output : delay_to_lead(self, line.origin, output, &line, 0);
}

static void stream_graph(streamer *self)
{
    wk_trace *trace = self->trace;
    trace_count_uses(trace);
    for (int i = 0; i < trace->input_count && !failed(); i++)
        start_input(self, trace->values.items[i]);
    stream_nodes(self);
    for (size_t i = 0; i < trace->outputs.count && !failed(); i++)
        trace->outputs.items[i] = finish_output(self, trace->outputs.items[i], i);
}

/* The value that a new input displaces goes to the end, until pruning lists all anew. */
static wk_tensors add_state_ports(const streamer *self)
{
    wk_trace *trace = self->trace;
    wk_tensor **firsts = arena_allocate(trace->memory, self->states.count, sizeof(wk_tensor *));
    for (size_t i = 0; i < self->states.count && !failed(); i++) {
        stream_state state = self->states.items[i];
        firsts[i] = state.first;
        if (!LIST_PUSH(&trace->values, state.present) || !LIST_PUSH(&trace->outputs, state.next))
            break;
        trace->values.items[trace->values.count - 1] = trace->values.items[trace->input_count];
        trace->values.items[trace->input_count++] = state.present;
    }
    return (wk_tensors){firsts, (int64_t)self->states.count};
}

wk_tensors trace_stream(wk_trace *trace, const dynamic_axis *axis)
{
    static rewrite_rule *const upsampling[] = {repeat_instants, NULL};
    if (!trace_simplify(trace) || !trace_rewrite(trace, upsampling))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    formula_table *outer = use_formulas(&trace->formulas);
    size_t value_count = trace->values.count;
    formula beyond = {FORMULA_DIMENSION, .high = (double)LONG_SIGNAL};
    streamer self = {{.replace = replace_axis},
                     trace,
                     axis,
                     extent_plus(new_leaf(beyond, 0), LONG_SIGNAL),
                     .timelines = scope_allocate(value_count, sizeof(timeline))};
    if (!failed())
        stream_graph(&self);
    wk_tensors firsts = add_state_ports(&self);
    for (size_t i = 0; self.timelines && i < value_count; i++)
        release(self.timelines[i].prefix);
    memory_free(self.states.items);
    map_free(&self.to_long_signal.done);
    use_formulas(outer);
    wk_scope_close(scope);
    return !failed() && trace_prune(trace) ? firsts : (wk_tensors){0};
}
