/* Tracing a model safely, once or many times: in the chosen mode, on copies of the inputs, and with
 * state that it carries between calls found and refused. */
#ifndef TRACE_SESSION_H
#define TRACE_SESSION_H

#include "trace/recorder.h"

/* A module as a subject. It is in `mode` until the current scope closes. */
trace_subject subject_of_module(wk_module *module, wk_trace_mode mode, bool allow_host_reads);

/* The graph of one call on copies of `inputs`. */
wk_trace *trace_subject_on(const trace_subject *subject, wk_tensors inputs);

#endif
