/* Padding and slicing along time change a timeline, and leave each block as it is. */
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/resample.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/view.h"
#include "trace/passes/timeline.h"

/* The node's result is `from` with that many instants more at its start. */
static timeline *shifted_result(const streamer *self, const trace_node *node, const timeline *from,
                                int64_t added)
{
    timeline *line = timeline_of(self, node->outputs[0]);
    if (!check_rate(self, node, line && line->rate == from->rate) || !line)
        return NULL;
    line->lead = from->lead + added;
    settle(line, from->settled + added, from);
    return check_lead(node, line->lead) ? line : NULL;
}

/* A later pass drops the node. */
static void pass_on(streamer *self, trace_node *node, trace_value *x)
{
    node_become(self->trace, node, &detach_op, &x, 1, NULL);
}

static bool pads_nothing(const pad_attrs *attrs)
{
    bool nothing = true;
    for (int d = 0; d < attrs->before.count; d++)
        nothing &= is_fixed_at(attrs->before.items[d], 0) && is_fixed_at(attrs->after.items[d], 0);
    return nothing;
}

void stream_pad(streamer *self, trace_node *node)
{
    pad_attrs *attrs = (pad_attrs *)node->attrs;
    const timeline *from = timeline_of(self, node->inputs[0]);
    extent *before = &attrs->before.items[from->dim], *after = &attrs->after.items[from->dim];
    int64_t added = before->concrete;
    if (added > 0 && attrs->mode != WK_PAD_CONSTANT) {
        refuse_to_stream(node,
                         "it pads the signal's start with the signal's own values; use a constant");
        return;
    }
    timeline *line = shifted_result(self, node, from, added);
    if (!line)
        return;
    *before = *after = fixed_extent(0);
    wk_tensor *prefix = from->lead > 0 ? evaluate_on(node, from->prefix)
                                       : empty_prefix(node->outputs[0], line->dim);
    if (line->lead == 0)
        line->prefix = empty_prefix(node->outputs[0], line->dim);
    else if (prefix)
        line->prefix = pad_dim(prefix, line->dim, fixed_extent(added), *after, attrs->value);
    if (pads_nothing(attrs))
        pass_on(self, node, node->inputs[0]);
}

/* The parts up to the one that runs along time, with its prefix in its place. */
static wk_tensor *joined_prefix(const trace_node *node, int signal, const timeline *from)
{
    wk_tensor **parts = scope_allocate((size_t)signal + 1, sizeof(wk_tensor *));
    for (int i = 0; parts && i <= signal; i++) {
        parts[i] = i < signal ? known_tensor(node->inputs[i]) : from->prefix;
        if (!parts[i])
            return NULL;
    }
    return parts ? wk_cat((wk_tensors){parts, signal + 1}, from->dim) : NULL;
}

void stream_cat(streamer *self, trace_node *node)
{
    int dim = ((const cat_attrs *)node->attrs)->dim, signal = 0;
    int64_t added = 0;
    while (signal < node->input_count - 1 && !timeline_of(self, node->inputs[signal]))
        added += node->inputs[signal++]->shape.items[dim];
    const timeline *from = timeline_of(self, node->inputs[signal]);
    if (!from || from->dim != dim) {
        stream_each_instant(self, node);
        return;
    }
    timeline *line = shifted_result(self, node, from, added);
    if (!line)
        return;
    line->prefix = joined_prefix(node, signal, from);
    pass_on(self, node, node->inputs[signal]);
}

void stream_slice(streamer *self, trace_node *node)
{
    slice_attrs attrs = *(const slice_attrs *)node->attrs;
    const timeline *from = timeline_of(self, node->inputs[0]);
    if (!from || (from->dim != attrs.dim && !(is_fixed(attrs.start) && is_fixed(attrs.end)))) {
        refuse_to_stream(node, "its ends depend on the length of the whole signal");
        return;
    }
    if (from->dim != attrs.dim) {
        stream_each_instant(self, node);
        return;
    }
    attrs.start = in_long_signal(self, attrs.start);
    extent first =
        slice_first(&attrs, extent_plus(extent_times(self->long_ticks, from->rate), from->excess));
    if (!is_fixed(first) || !is_fixed(attrs.step) || !timeline_of(self, node->outputs[0])) {
        refuse_to_stream(node, "it takes a part of \"%s\" that does not grow with the signal",
                         self->axis->name);
        return;
    }
    if (attrs.step.concrete > 1) {
        stream_decimation(self, node, first.concrete, attrs.step.concrete);
        return;
    }
    timeline *line = shifted_result(self, node, from, -first.concrete);
    if (!line)
        return;
    if (line->lead == 0)
        line->prefix = empty_prefix(node->outputs[0], line->dim);
    else if (from->prefix)
        line->prefix = wk_narrow(from->prefix, line->dim, first.concrete, line->lead);
    pass_on(self, node, node->inputs[0]);
}

/* For a reshape or an expand, whose attributes start with the result's `shape`. */
static void take_shape_of_block(streamer *self, trace_node *node, timeline *line, wk_tensor *x)
{
    extents *shape = (extents *)node->attrs;
    *shape = node->outputs[0]->sizes;
    shape->items[line->dim] = fixed_extent(line->lead);
    line->prefix =
        line->lead > 0 ? evaluate_on(node, x) : empty_prefix(node->outputs[0], line->dim);
    *shape = block_sizes(self, node->outputs[0], line);
}

/* Time can take in, or give up, the dimensions after it. */
void stream_reshape(streamer *self, trace_node *node)
{
    const timeline *from = timeline_of(self, node->inputs[0]);
    timeline *line = timeline_of(self, node->outputs[0]);
    wk_dims before = node->inputs[0]->shape, after = node->outputs[0]->shape;
    int64_t old_size = from ? dims_product(before, from->dim + 1, before.count) : 0;
    int64_t new_size = line ? dims_product(after, line->dim + 1, after.count) : 0;
    if (old_size == 0 || new_size == 0 || from->lead * old_size % new_size != 0 ||
        dims_product(before, 0, from->dim) != dims_product(after, 0, line->dim)) {
        refuse_to_stream(node, "it mixes \"%s\" with a dimension before it, or with padding",
                         self->axis->name);
        return;
    }
    line->lead = from->lead * old_size / new_size;
    settle(line,
           extent_div(fixed_extent(from->settled * old_size), fixed_extent(new_size)).concrete,
           from);
    ((reshape_attrs *)node->attrs)->is_view = false;
    take_shape_of_block(self, node, line, from->prefix);
}

/* It can also start a timeline, of a value that is the same at each instant. */
void stream_expand(streamer *self, trace_node *node)
{
    const timeline *from = timeline_of(self, node->inputs[0]);
    timeline *line = timeline_of(self, node->outputs[0]);
    if (!line || (from && (from->rate != line->rate || from->excess != line->excess))) {
        stream_each_instant(self, node);
        return;
    }
    line->lead = from ? from->lead : max_int64(line->excess, 0);
    settle(line, from ? from->settled : line->excess, from);
    take_shape_of_block(self, node, line, from ? from->prefix : known_tensor(node->inputs[0]));
}

/* The same for one instant that is repeated, which is how ONNX's Tile expands. */
void stream_repeat(streamer *self, trace_node *node)
{
    timeline *line = timeline_of(self, node->outputs[0]);
    if (timeline_of(self, node->inputs[0]) || node->inputs[0]->shape.items[line->dim] != 1) {
        stream_each_instant(self, node);
        return;
    }
    extent *count = &((repeat_attrs *)node->attrs)->counts.items[line->dim];
    line->lead = max_int64(line->excess, 0);
    settle(line, line->excess, NULL);
    *count = fixed_extent(line->lead);
    line->prefix = line->lead > 0 ? evaluate_on(node, known_tensor(node->inputs[0]))
                                  : empty_prefix(node->outputs[0], line->dim);
    *count = extent_times(self->block_ticks, line->rate);
}

static bool repeats_each(const resize_attrs *attrs, int64_t length, int64_t factor)
{
    for (int64_t place = 0; place < length * factor; place++) {
        double weight;
        if (resize_window(attrs, 0, length, place, &weight).first != place / factor)
            return false;
    }
    return true;
}

void repeat_instants(wk_trace *trace, trace_node *node)
{
    const resize_attrs *attrs = node->attrs;
    if (node->op != &resize_op || attrs->filter != RESIZE_NEAREST ||
        attrs->output_size.count != 1 || attrs->coordinates == RESIZE_ALIGN_CORNERS ||
        attrs->coordinates == RESIZE_TF_CROP_AND_RESIZE)
        return;
    trace_value *x = node->inputs[0];
    extents sizes = node->outputs[0]->sizes;
    int64_t length = x->shape.items[2], factor = sizes.items[2].concrete / max_int64(length, 1);
    if (factor == 0 || !extent_same(sizes.items[2], extent_times(x->sizes.items[2], factor)) ||
        !repeats_each(attrs, length, factor))
        return;
    extents single = extents_with(x->sizes, 3, fixed_extent(1)),
            frames = extents_with(x->sizes, 3, fixed_extent(factor));
    trace_node *lifting = trace_add_node(trace, node, x->dtype, single);
    trace_node *expansion = trace_add_node(trace, node, x->dtype, frames);
    if (!lifting || !expansion)
        return;
    node_become(trace, lifting, &reshape_op, TRACE_VALUES(x), &(reshape_attrs){single, false});
    node_become(trace, expansion, &expand_op, TRACE_VALUES(lifting->outputs[0]),
                &(expand_attrs){frames});
    node_become(trace, node, &reshape_op, TRACE_VALUES(expansion->outputs[0]),
                &(reshape_attrs){sizes, false});
}
