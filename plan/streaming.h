/* What a plan with a stream_axis does differently while it is made. It runs as any other. */
#ifndef PLAN_STREAMING_H
#define PLAN_STREAMING_H

#include <wick/plan.h>

#include "plan/program.h"
#include "trace/passes/stream.h"
#include "trace/recorder.h"

/* Checks the options, and gives a trace that holds for a signal of any length. */
wk_trace *trace_whole_signal(const trace_subject *subject, wk_tensors examples,
                             const wk_plan_opts *options);

/* Makes the graph stream, and gives the request its states, in the current scope. */
bool request_stream(wk_trace *trace, program_request *request);

#endif
