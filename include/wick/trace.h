/* Tracing: running a model once, and keeping the ops that it called as a graph. Export and
 * inference plans start from a trace. */
#ifndef WICK_TRACE_H
#define WICK_TRACE_H

#include <wick/module.h>

WK_BEGIN_API

typedef struct wk_trace wk_trace;

/* The mode that modules are traced in. Their own modes are restored afterwards. */
typedef enum wk_trace_mode {
    WK_TRACE_EVAL = 0,
    WK_TRACE_TRAINING = 1,
    WK_TRACE_AS_IS = 2, /* each module in its own */
} wk_trace_mode;

typedef struct wk_trace_opts {
    size_t struct_size;
    wk_trace_mode mode;    /* WK_TRACE_EVAL */
    bool allow_host_reads; /* false: see below */
} wk_trace_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_trace_opts_init(wk_trace_opts *opts, size_t size);

/* Calls `module` on copies of `inputs`, and records the ops that lead to its outputs. Parameters,
 * buffers, modes and the default generator are left as they were.
 *
 * It fails with WK_ERROR_TRACE where the graph would be right for these inputs alone:
 * - the model read a value that depends on its inputs, as with wk_item in a branch. With
 *   allow_host_reads, what it did with the value is frozen into the graph;
 * - the model read a size that depends on their values as a plain integer. Use wk_size_of;
 * - the model stored a value for its next call. Pass such state in and out instead. */
wk_trace *wk_trace_module(wk_module *module, wk_tensors inputs, const wk_trace_opts *opts);

/* The same for a function, which is called with `user`. The mode does not apply. */
wk_trace *wk_trace_function(wk_function function, void *user, wk_tensors inputs,
                            const wk_trace_opts *opts);

/* The graph as text of the current scope, one op a line. A size that is not fixed is followed by
 * "?". */
const char *wk_trace_to_string(const wk_trace *trace);

WK_END_API

#endif
