/* Ops that look back along time. One with windows keeps its kernel, and taps_op feeds it. One that
 * carries a sum or a hidden state gets that as the plan's state. */
#include <math.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/reduce.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/pool.h"
#include "libtensor/ops/recurrent.h"
#include "libtensor/ops/scan.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "trace/passes/timeline.h"

enum {
    FEW_TAPS = 4 /* copying the input this often costs less than a convolution's overhead */
};

/* The line of the first input, if no other input and no result but the first runs along time. */
static const timeline *sole_line(const streamer *self, const trace_node *node)
{
    for (int i = 1; i < node->input_count; i++) {
        if (timeline_of(self, node->inputs[i]))
            return NULL;
    }
    for (int i = 1; i < node->output_count; i++) {
        if (node->outputs[i] && node->outputs[i]->uses > 0)
            return NULL;
    }
    return timeline_of(self, node->outputs[0]) ? timeline_of(self, node->inputs[0]) : NULL;
}

static timeline padded_line(const timeline *from, int64_t before, double value)
{
    timeline line = *from;
    line.lead += before;
    line.settled += before;
    line.excess += before;
    if (line.prefix)
        line.prefix = pad_dim(line.prefix, line.dim, fixed_extent(before), fixed_extent(0), value);
    return line;
}

/* ---- Windows ---- */

typedef struct window {
    int64_t taps, dilation, stride;
    bool gathers; /* the op gets each window's taps side by side, and else all that they span */
} window;

/* How many windows end before that instant. It is negative if the first ends far beyond. */
static int64_t windows_before(int64_t instant, window w)
{
    return extent_ceil_div(fixed_extent(instant - (w.taps - 1) * w.dilation),
                           fixed_extent(w.stride))
        .concrete;
}

/* The node has no padding along time any more, since `from` has it. */
static void feed_windows(streamer *self, trace_node *node, const timeline *from, window w)
{
    timeline *line = timeline_of(self, node->outputs[0]);
    line->lead = windows_before(from->lead, w);
    settle(line, windows_before(from->settled, w), from);
    if (!check_rate(self, node, line->rate * w.stride == from->rate) ||
        !check_lead(node, line->lead))
        return;
    wk_tensor *prefix = line->lead > 0 ? evaluate_on(node, from->prefix)
                                       : empty_prefix(node->outputs[0], line->dim);
    line->prefix = prefix ? wk_narrow(prefix, line->dim, 0, line->lead) : NULL;

    taps_attrs taps = {.history = from->lead - line->lead * w.stride,
                       .taps = w.gathers ? w.taps : 1,
                       .dilation = w.dilation,
                       .stride = w.gathers ? w.stride : 1,
                       .extra = w.gathers ? 0 : (w.taps - 1) * w.dilation + 1 - w.stride};
    if (taps.history != 0 || w.taps != w.stride || (w.taps > 1 && w.dilation > 1))
        node->inputs[0] = add_taps(self, node, node->inputs[0], from, taps);
}

/* Where the attributes of a convolution or a pool have their numbers for the axis of time. */
typedef struct window_fields {
    int64_t *stride, *dilation, *padding, *padding_end;
} window_fields;

#define FIELDS_OF(attrs, axis)                                                     \
    ((window_fields){&(attrs)->stride.items[axis], &(attrs)->dilation.items[axis], \
                     &(attrs)->padding.items[axis], &(attrs)->padding_end.items[axis]})

static void stream_windows(streamer *self, trace_node *node, window_fields fields, int64_t taps,
                           double padding_value)
{
    const trace_value *x = node->inputs[0];
    timeline from = padded_line(timeline_of(self, x), *fields.padding, padding_value);
    window w = {taps, *fields.dilation, *fields.stride,
                .gathers = *fields.dilation > 1 || (x->shape.count == 3 && taps <= FEW_TAPS)};
    *fields.padding = *fields.padding_end = 0;
    feed_windows(self, node, &from, w);
    if (w.gathers) {
        *fields.stride = taps;
        *fields.dilation = 1;
    }
}

void stream_conv(streamer *self, trace_node *node)
{
    conv_attrs *attrs = (conv_attrs *)node->attrs;
    const timeline *from = sole_line(self, node);
    if (!from || from->dim < 2) {
        stream_each_instant(self, node);
        return;
    }
    attrs->padding_rule = PADDING_AS_GIVEN;
    stream_windows(self, node, FIELDS_OF(attrs, from->dim - 2),
                   node->inputs[CONV_WEIGHT]->shape.items[from->dim], 0);
}

void stream_pool(streamer *self, trace_node *node)
{
    pool_attrs *attrs = (pool_attrs *)node->attrs;
    const timeline *from = sole_line(self, node);
    if (!from || from->dim < 2 || is_adaptive(attrs) || !is_floating_value(node->inputs[0])) {
        stream_each_instant(self, node);
        return;
    }
    int axis = from->dim - 2;
    bool averages = node->op == &avg_pool_op;
    if (averages && attrs->padding.items[axis] > 0 && !attrs->count_include_pad &&
        !attrs->divisor_override) {
        refuse_to_stream(node, "its divisor changes at the signal's start; set count_include_pad");
        return;
    }
    for (int i = 1; i < node->output_count; i++)
        node->outputs[i] = NULL;
    attrs->padding_rule = PADDING_AS_GIVEN;
    stream_windows(self, node, FIELDS_OF(attrs, axis), attrs->kernel.items[axis],
                   averages ? 0 : -INFINITY);
}

void stream_unfold(streamer *self, trace_node *node)
{
    const unfold_attrs *attrs = node->attrs;
    const timeline *from = sole_line(self, node);
    if (!from || from->dim != attrs->dim)
        stream_each_instant(self, node);
    else
        feed_windows(self, node, from,
                     (window){attrs->size.concrete, 1, attrs->step.concrete, .gathers = false});
}

void stream_decimation(streamer *self, trace_node *node, int64_t first, int64_t step)
{
    timeline from = *timeline_of(self, node->inputs[0]);
    int64_t skipped = min_int64(first, from.lead);
    if (from.prefix)
        from.prefix = wk_narrow(from.prefix, from.dim, skipped, from.lead - skipped);
    from.lead -= first;
    from.settled -= first;
    from.excess -= first;
    *(slice_attrs *)node->attrs = (slice_attrs){from.dim, fixed_extent(0), fixed_extent(WK_END),
                                                fixed_extent(step), .has_length = false};
    feed_windows(self, node, &from, (window){1, 1, step, .gathers = false});
}

/* An input instant adds to results from its own place on. So the op gets the earlier ones that
 * reach into the block, and its padding crops what lies before and after that. */
void stream_conv_transpose(streamer *self, trace_node *node)
{
    conv_attrs *attrs = (conv_attrs *)node->attrs;
    const timeline *own = sole_line(self, node);
    if (!own || own->dim < 2) {
        stream_each_instant(self, node);
        return;
    }
    timeline *line = timeline_of(self, node->outputs[0]);
    window_fields fields = FIELDS_OF(attrs, own->dim - 2);
    int64_t stride = *fields.stride, cropped = *fields.padding;
    int64_t reach = (node->inputs[CONV_WEIGHT]->shape.items[own->dim] - 1) * *fields.dilation;
    int64_t history = reach / stride;
    line->lead = own->lead * stride - cropped;
    settle(line, own->settled * stride - cropped, own);
    if (!check_lead(node, line->lead))
        return;
    attrs->padding_rule = PADDING_AS_GIVEN;
    *fields.padding = history * stride;
    *fields.padding_end = max_int64(reach + 1 - stride, 0);
    attrs->output_padding.items[own->dim - 2] = max_int64(stride - reach - 1, 0);
    timeline from = padded_line(own, history, 0);
    wk_tensor *prefix = line->lead > 0 ? evaluate_on(node, from.prefix) : NULL;
    if (line->lead == 0)
        line->prefix = empty_prefix(node->outputs[0], line->dim);
    else if (prefix)
        line->prefix = wk_narrow(prefix, line->dim, cropped, line->lead);
    if (history > 0)
        node->inputs[0] = add_taps(
            self, node, node->inputs[0], &from,
            (taps_attrs){
                .history = history, .taps = 1, .dilation = 1, .stride = 1, .extra = history});
}

/* ---- Carried values ---- */

static bool check_start_is_known(const trace_node *node, bool is_known)
{
    return is_known || refuse_to_stream(node, "the state that it starts from depends on an input");
}

static timeline *result_in_step(const streamer *self, const trace_node *node, const timeline *from)
{
    timeline *line = timeline_of(self, node->outputs[0]);
    line->lead = from->lead;
    settle(line, from->settled, from);
    return line;
}

/* The first three results of a recurrent layer, at the end of its prefix. */
static bool run_recurrent_prefix(const trace_node *node, const timeline *from, wk_tensor **results)
{
    if (from->lead > 0) {
        wk_tensor *inputs[RECURRENT_INPUT_COUNT] = {from->prefix};
        wk_tensor **computed = from->prefix ? evaluate_node(node, inputs) : NULL;
        for (int i = 0; computed && i < RECURRENT_RECORDS; i++)
            results[i] = computed[i];
        return computed;
    }
    results[RECURRENT_Y] = empty_prefix(node->outputs[RECURRENT_Y], 0);
    for (int i = RECURRENT_H; i <= RECURRENT_C && node->outputs[i]; i++) {
        const trace_value *first = node->inputs[RECURRENT_H0 + i - RECURRENT_H];
        const trace_value *last = node->outputs[i];
        results[i] = first ? known_tensor(first)
                           : wk_zeros(last->shape, WK_OPTS(wk_tensor_opts, .dtype = last->dtype));
        if (!results[i])
            return false;
    }
    return true;
}

void stream_recurrent(streamer *self, trace_node *node)
{
    const timeline *from = sole_line(self, node);
    if (((const recurrent_attrs *)node->attrs)->direction != WK_FORWARD)
        refuse_to_stream(node, "it runs backwards, from the signal's end");
    else if (!from || from->dim != 0 || node->inputs[RECURRENT_LENGTHS])
        refuse_to_stream(node,
                         "it must step along \"%s\", without lengths, and nothing may use "
                         "its last state",
                         self->axis->name);
    wk_tensor *results[RECURRENT_RECORDS] = {0};
    if (!from || failed() || !check_start_is_known(node, run_recurrent_prefix(node, from, results)))
        return;
    result_in_step(self, node, from)->prefix = results[RECURRENT_Y];
    for (int i = RECURRENT_H; i <= RECURRENT_C && node->outputs[i]; i++) {
        node->inputs[RECURRENT_H0 + i - RECURRENT_H] = add_state(self, results[i]);
        set_next_state(self, node->outputs[i]);
    }
}

/* The total is carried in float64, or small blocks would add up their rounding errors. */
void stream_scan(streamer *self, trace_node *node)
{
    const scan_attrs *attrs = node->attrs;
    const timeline *from = sole_line(self, node);
    if (!from || from->dim != attrs->dim || attrs->reverse) {
        stream_each_instant(self, node);
        return;
    }
    if (!check_start_is_known(node, from->prefix))
        return;
    result_in_step(self, node, from)->prefix = evaluate_on(node, from->prefix);
    wk_trace *trace = self->trace;
    bool adds = node->op == &cumsum_op;
    wk_dtype dtype = node->outputs[0]->dtype, wide = is_floating(dtype) ? WK_FLOAT64 : WK_INT64;
    trace_value *total = add_state(
        self, (adds ? wk_sum : wk_prod)(wk_to(from->prefix, wide), WK_DIMS(from->dim), true));
    if (!total)
        return;
    extents sizes = node->inputs[0]->sizes;
    trace_value *x =
        add_before(trace, node, &convert_op, node->inputs, 1, &(convert_attrs){wide}, wide, sizes);
    x = add_before(trace, node, node->op, &x, 1, attrs, wide, sizes);
    x = add_before(trace, node, adds ? &add_op : &mul_op, TRACE_VALUES(x, total), NULL, wide,
                   sizes);
    slice_attrs last = {from->dim, fixed_extent(-1), fixed_extent(WK_END), .step = fixed_extent(1)};
    set_next_state(self, add_before(trace, node, &slice_op, &x, 1, &last, wide, total->sizes));
    node_become(trace, node, &convert_op, &x, 1, &(convert_attrs){dtype});
}
