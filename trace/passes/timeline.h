/* What the streaming pass knows of a value that runs along time, and what its rules share.
 *
 * A tick is the multiple that the axis declares. For a long signal of n ticks, such a value has
 * `rate` * n + `excess` instants. Its first `lead` instants come from padding alone. They are
 * computed once, as its prefix, and fill the first history of the ops that look back. After the
 * pass, the value is the next `rate` instants for each tick of the block, whether or not the model
 * goes on to cut them off. So padding and slicing cost nothing, and where two values with different
 * leads meet, the one that is ahead is delayed. */
#ifndef TRACE_PASSES_TIMELINE_H
#define TRACE_PASSES_TIMELINE_H

#include "libtensor/ops/taps.h"
#include "trace/passes/rewrite.h"
#include "trace/passes/stream.h"

typedef struct timeline {
    int dim;
    int64_t rate; /* 0 if the value does not run along time */
    int64_t excess, lead;
    const trace_node *origin; /* for messages: the node as it was before the pass */

    /* The instants from `rate` * n + `settled` on would change if the signal went on. */
    int64_t settled;
    const trace_node *unsettled_by;

    wk_tensor *prefix; /* NULL if it depends on an input */
} timeline;

typedef struct stream_state {
    trace_value *present, *next;
    wk_tensor *first;
} stream_state;

typedef struct streamer {
    substitution to_long_signal; /* first, since its callback casts it */
    wk_trace *trace;
    const dynamic_axis *axis;
    extent long_ticks; /* a leaf: those of a long signal, beyond LONG_SIGNAL */
    extent block_ticks;
    timeline *timelines; /* by the index of their values */
    trace_value *clock;  /* made when it is first needed */
    LIST_OF(stream_state) states;
} streamer;

/* It may change the node's attributes, and add nodes before it. The timelines of the outputs have
 * their dimension, rate and excess, and it sets the rest, with prefixes of the current scope. */
typedef void stream_rule(streamer *self, trace_node *node);

/* stream_instants.c: an op that treats each instant alone. It refuses all others. */
stream_rule stream_each_instant;

/* stream_shapes.c, beforehand: nearest upsampling by a whole factor becomes an expansion. */
rewrite_rule repeat_instants;

/* stream_shapes.c: ops that move the instants of their input along time. */
stream_rule stream_pad, stream_cat, stream_slice, stream_reshape, stream_expand, stream_repeat;

/* stream_memory.c: ops that look back along time. */
stream_rule stream_conv, stream_conv_transpose, stream_pool, stream_unfold, stream_recurrent,
    stream_scan;

/* For a slice along time that has a step. */
void stream_decimation(streamer *self, trace_node *node, int64_t first, int64_t step);

/* timeline.c --------------------------------------------------------------------------------- */

/* That of a value which the graph had before the pass. NULL if it is NULL, or has no time. */
timeline *timeline_of(const streamer *self, const trace_value *value);

/* Records why the node cannot be streamed, and is false. */
bool refuse_to_stream(const trace_node *node, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* Refuses a node unless its result has the rate that the op gives a block. */
bool check_rate(const streamer *self, const trace_node *node, bool agrees);

/* Refuses a node whose result would need instants that have not yet come. */
bool check_lead(const trace_node *node, int64_t lead);

/* What a size is for all long signals, where minima and maxima have become plain. */
extent in_long_signal(streamer *self, extent size);

/* Whether that is `rate` times the signal's ticks and `excess`, which it then stores. */
bool measure_extent(streamer *self, extent size, int64_t *rate, int64_t *excess);

/* The sizes that a value has for one block. */
extents block_sizes(const streamer *self, const trace_value *value, const timeline *line);

/* Sets where the line is settled, and blames its origin if that is further from its end than in
 * `source`. */
void settle(timeline *line, int64_t settled, const timeline *source);

/* The tensor of a value that depends on no input, and else NULL. */
wk_tensor *known_tensor(const trace_value *value);

/* Runs the node with `inputs` for its own, or with known_tensor where they are NULL. It is NULL,
 * with no error, if an input is not known. Else the list has the results. */
wk_tensor **evaluate_node(const trace_node *node, wk_tensor *const *inputs);

/* The node's first result, with `x`, which may be NULL, as its first input. */
wk_tensor *evaluate_on(const trace_node *node, wk_tensor *x);

/* A prefix of no instants. */
wk_tensor *empty_prefix(const trace_value *value, int dim);

/* The result of a new node before `node`, or NULL on failure. */
trace_value *add_before(wk_trace *trace, const trace_node *node, const op_def *op,
                        trace_value *const *inputs, int input_count, const void *attrs,
                        wk_dtype dtype, extents sizes);
trace_value *add_permutation(wk_trace *trace, const trace_node *node, trace_value *x,
                             wk_dims order);

/* The value that a new state has at the start of a run, or NULL on failure. It is its own next
 * value, unless set_next_state gives the latest state another. */
trace_value *add_state(streamer *self, wk_tensor *first);
void set_next_state(streamer *self, trace_value *next);

/* taps_op on `x`, for `node`. The line's prefix ends with the first history. The attributes need
 * no dimension and no rate. */
trace_value *add_taps(streamer *self, const trace_node *node, trace_value *x, const timeline *line,
                      taps_attrs attrs);

/* `x` with a lead that is not larger, for `node`. It updates the line. */
trace_value *delay_to_lead(streamer *self, const trace_node *node, trace_value *x, timeline *line,
                           int64_t lead);

#endif
