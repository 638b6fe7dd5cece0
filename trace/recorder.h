/* The observer that builds a trace. */
#ifndef TRACE_RECORDER_H
#define TRACE_RECORDER_H

#include "trace/trace_graph.h"

/* What is traced. */
typedef struct trace_subject {
    wk_function function;
    void *user;
    wk_named_tensors state; /* gives names to the tensors from outside */
    bool allow_host_reads;
} trace_subject;

/* Calls the function once on `inputs`, which it may change, and returns the pruned graph. Whatever
 * it wrote to tensors from outside is undone, also on failure. */
wk_trace *record_call(const trace_subject *subject, wk_tensors inputs);

#endif
