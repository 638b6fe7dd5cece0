/* The observer that builds a trace. */
#ifndef TRACE_RECORDER_H
#define TRACE_RECORDER_H

#include "trace/axes.h"
#include "trace/trace_graph.h"

/* What is traced, and how. */
typedef struct trace_subject {
    wk_function function;
    void *user;
    wk_named_tensors state; /* gives names to the tensors from outside */
    bool allow_host_reads;
    bool is_for_plan; /* which unrolls the loops that nothing decides */

    const axis_set *axes;                 /* NULL if all sizes of the inputs are fixed */
    const struct varying_places *varying; /* or NULL */
    bool skips_large_results;             /* the call is made for its graph alone */

    const struct wk_export_opts *stand_ins_for; /* see stand_in.h; NULL for none */

    /* See training_trace.h. */
    bool is_training_step;
    wk_tensor *loss_gradient;
} trace_subject;

/* Calls the function once on `inputs`, which it may change, and returns the pruned graph. Whatever
 * it wrote to tensors from outside is undone, also on failure. */
wk_trace *record_call(const trace_subject *subject, wk_tensors inputs);

#endif
