/* A node that stands in for the ops of some function, which an export knows a better way to write.
 *
 * The ops are traced first, since they give the results their extents and gradients. Pruning drops
 * them again unless a gradient needs them. If a trace cannot follow them, they run unobserved. */
#ifndef TRACE_STAND_IN_H
#define TRACE_STAND_IN_H

#include "trace/recorder.h"

typedef struct stand_in {
    /* Its op has no infer. The inputs are all that `run` reads, and `run` sets the outputs. */
    op_call call;
    void (*run)(void *user);
    void *user;

    /* Set by run_stand_in. */
    bool was_traced;
    size_t first_in_log;
} stand_in;

/* The export that this thread's trace may record a stand-in for at present, or NULL. */
const struct wk_export_opts *stand_in_target(void);

/* What lives as long as that trace, and the value that a tensor has in it. */
arena *trace_memory(void);
const trace_value *traced_value(const wk_tensor *x);

/* The first step, after which the outputs have their values. */
bool run_stand_in(stand_in *self);

/* The second step puts new tensors in the outputs' places. It records nothing, and gives NULL, for
 * arithmetic on sizes, which the trace has formulas for. */
trace_node *record_stand_in(stand_in *self);

/* Gives `x` the history of `unobserved`, behind a step that fails any backward pass. */
void forbid_gradient(wk_tensor *x, wk_tensor *unobserved);

#endif
