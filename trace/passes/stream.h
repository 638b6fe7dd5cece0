/* The passes of a streaming plan. timeline.h explains how they work. */
#ifndef TRACE_PASSES_STREAM_H
#define TRACE_PASSES_STREAM_H

#include "trace/axes.h"
#include "trace/trace_graph.h"

/* Rewrites a causal graph over a whole signal into one over a block of it, or refuses it. `axis` is
 * its only dynamic one. Each state that it needs becomes one more input and one more output, and
 * the result has their first values, which belong to the graph. */
wk_tensors trace_stream(wk_trace *trace, const dynamic_axis *axis);

/* After all fusion: cuts the cost of a run on few instants. */
bool trace_lighten_stream(wk_trace *trace);

#endif
