#include "trace/passes/timeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/view.h"

timeline *timeline_of(const streamer *self, const trace_value *value)
{
    timeline *line = value && value->index >= 0 ? &self->timelines[value->index] : NULL;
    return line && line->rate > 0 ? line : NULL;
}

bool refuse_to_stream(const trace_node *node, const char *format, ...)
{
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return fail(WK_ERROR_TRACE, "%s cannot be streamed: %s", node_description(node), reason);
}

bool check_rate(const streamer *self, const trace_node *node, bool agrees)
{
    return agrees ||
           refuse_to_stream(node, "its result does not keep step with \"%s\"", self->axis->name);
}

bool check_lead(const trace_node *node, int64_t lead)
{
    return lead >= 0 || refuse_to_stream(node,
                                         "its result looks ahead in time by %" PRId64
                                         "; pad the signal's start before it",
                                         -lead);
}

/* ---- Sizes ---- */

extent in_long_signal(streamer *self, extent size)
{
    return substitute(&self->to_long_signal, size);
}

bool measure_extent(streamer *self, extent size, int64_t *rate, int64_t *excess)
{
    size = in_long_signal(self, size);
    if (size.formula == UNKNOWN_FORMULA || failed())
        return false;
    polynomial sum = polynomial_of(size);
    *rate = sum.count > 0 && sum.items[0].degree > 0 ? sum.items[0].factor : 0;
    extent rest = extent_sub(size, extent_times(self->long_ticks, *rate));
    *excess = rest.concrete;
    return is_fixed(rest) && *rate >= 0;
}

extents block_sizes(const streamer *self, const trace_value *value, const timeline *line)
{
    extents sizes = value->sizes;
    sizes.items[line->dim] = extent_times(self->block_ticks, line->rate);
    return sizes;
}

void settle(timeline *line, int64_t settled, const timeline *source)
{
    line->settled = min_int64(settled, line->excess);
    bool was_settled = !source || source->settled == source->excess;
    line->unsettled_by = was_settled ? line->origin : source->unsettled_by;
}

/* ---- Prefixes ---- */

/* Folding leaves quantized weights as they are. */
wk_tensor *known_tensor(const trace_value *value) // NOLINT(misc-no-recursion)
{
    const trace_node *node = value->producer;
    if (value->constant || is_variable(value) || !node || node->outputs[0] != value)
        return value->constant;
    wk_tensor **outputs = evaluate_node(node, NULL);
    return outputs ? outputs[0] : NULL;
}

wk_tensor **evaluate_node(const trace_node *node, // NOLINT(misc-no-recursion)
                          wk_tensor *const *inputs)
{
    wk_tensor **tensors =
        scope_allocate((size_t)node->input_count + (size_t)node->output_count, sizeof(wk_tensor *));
    for (int i = 0; tensors && i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        tensors[i] = inputs && inputs[i] ? inputs[i] : known_tensor(node->inputs[i]);
        if (!tensors[i])
            return NULL;
    }
    return tensors && node->op->infer &&
                   apply_multi(node->op, tensors, node->input_count, node->attrs,
                               tensors + node->input_count, node->output_count)
               ? tensors + node->input_count
               : NULL;
}

wk_tensor *evaluate_on(const trace_node *node, wk_tensor *x)
{
    wk_tensor **inputs = x ? scope_allocate((size_t)node->input_count, sizeof(wk_tensor *)) : NULL;
    if (!inputs)
        return NULL;
    inputs[0] = x;
    wk_tensor **outputs = evaluate_node(node, inputs);
    return outputs ? outputs[0] : NULL;
}

wk_tensor *empty_prefix(const trace_value *value, int dim)
{
    wk_dims shape = value->shape;
    shape.items[dim] = 0;
    return tensor_new(value->dtype, shape);
}

/* ---- New nodes ---- */

trace_value *add_before(wk_trace *trace, const trace_node *node, const op_def *op,
                        trace_value *const *inputs, int input_count, const void *attrs,
                        wk_dtype dtype, extents sizes)
{
    trace_node *added = failed() ? NULL : trace_add_node(trace, node, dtype, sizes);
    if (!added)
        return NULL;
    node_become(trace, added, op, inputs, input_count, attrs);
    added->outputs[0]->from_input = true;
    return failed() ? NULL : added->outputs[0];
}

trace_value *add_permutation(wk_trace *trace, const trace_node *node, trace_value *x, wk_dims order)
{
    if (!x)
        return NULL;
    extents sizes = x->sizes;
    for (int d = 0; d < order.count; d++)
        sizes.items[d] = x->sizes.items[order.items[d]];
    return add_before(trace, node, &permute_op, &x, 1, &(permute_attrs){order}, x->dtype, sizes);
}

trace_value *add_state(streamer *self, wk_tensor *first)
{
    trace_value *value =
        first ? trace_new_value(self->trace, first->dtype, fixed_extents(shape_of(first))) : NULL;
    if (!value)
        return NULL;
    value->from_input = true;
    stream_state state = {value, value, arena_retain(self->trace->memory, first)};
    return LIST_PUSH(&self->states, state) ? value : NULL;
}

void set_next_state(streamer *self, trace_value *next)
{
    if (!failed())
        self->states.items[self->states.count - 1].next = next;
}

/* It is ordinary state, so a run that fails leaves it, and with it the stream, as it was. */
static trace_value *stream_clock(streamer *self, const trace_node *node)
{
    if (self->clock)
        return self->clock;
    wk_trace *trace = self->trace;
    self->clock = add_state(self, wk_zeros(WK_NO_DIMS, WK_OPTS(wk_tensor_opts, .dtype = WK_INT64)));
    trace_value *ticks =
        add_before(trace, node, &sizes_op, NULL, 0,
                   &(sizes_attrs){EXTENTS(self->block_ticks), true}, WK_INT64, NO_EXTENTS);
    set_next_state(self, add_before(trace, node, &add_op, TRACE_VALUES(self->clock, ticks), NULL,
                                    WK_INT64, NO_EXTENTS));
    return self->clock;
}

/* The order in which convolutions and pools take their input without a copy. */
static wk_dims order_in_ring(int rank, int time)
{
    wk_dims order = {.count = rank};
    for (int d = 0; d < rank; d++)
        order.items[d] = time < 2 || d == 0 ? d : d < rank - 1 ? d + 1 : 1;
    return order;
}

static wk_tensor *first_ring(const streamer *self, const trace_value *x, const timeline *line,
                             int64_t history)
{
    wk_tensor *past = history > 0 ? wk_narrow(line->prefix, line->dim, -history, history)
                                  : empty_prefix(x, line->dim);
    extent room = extent_times(fixed_extent(self->axis->high / self->axis->multiple), line->rate);
    return past ? pad_dim(past, line->dim, room, fixed_extent(0), 0) : NULL;
}

trace_value *add_taps(streamer *self, const trace_node *node, trace_value *x, const timeline *line,
                      taps_attrs attrs)
{
    if (attrs.history > 0 && !line->prefix)
        refuse_to_stream(node, "what it reads from before the signal's start depends on an input; "
                               "pad with constants, just before this op");
    if (failed())
        return NULL;
    wk_dims order = order_in_ring(x->shape.count, line->dim), back = inverse_order(order);
    attrs.dim = (int)back.items[line->dim];
    attrs.rate = line->rate;
    trace_value *ring =
        add_state(self, wk_contiguous(wk_permute(first_ring(self, x, line, attrs.history), order)));
    trace_value *clock = stream_clock(self, node);
    trace_value *block = add_permutation(self->trace, node, x, order);
    if (!block)
        return NULL;
    extents sizes = block->sizes;
    sizes.items[attrs.dim] = taps_length(&attrs, sizes.items[attrs.dim]);
    return add_permutation(self->trace, node,
                           add_before(self->trace, node, &taps_op, TRACE_VALUES(block, ring, clock),
                                      &attrs, x->dtype, sizes),
                           back);
}

trace_value *delay_to_lead(streamer *self, const trace_node *node, trace_value *x, timeline *line,
                           int64_t lead)
{
    if (line->lead == lead)
        return x;
    x = add_taps(self, node, x, line,
                 (taps_attrs){.history = line->lead - lead, .taps = 1, .dilation = 1, .stride = 1});
    line->lead = lead;
    line->prefix = wk_narrow(line->prefix, line->dim, 0, lead);
    return x;
}
