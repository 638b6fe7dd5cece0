#include "plan/streaming.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "plan/signature.h"
#include "trace/session.h"

static bool check_stream_options(const axis_set *axes, const wk_plan_opts *options)
{
    const char *name = options->stream_axis;
    if (axes && axes->count == 1 && strcmp(axes->items[0].name, name) != 0)
        return fail_for_axis(name, axes->items, 1);
    if (!axes || axes->count != 1)
        return fail(WK_ERROR_ARGUMENT,
                    "stream_axis = \"%s\" must name the only dynamic axis, as in "
                    ".inputs = \"audio[1, 1, %s=1..512]\"",
                    name, name);
    if (axes->items[0].low == 0)
        return fail(WK_ERROR_ARGUMENT,
                    "a block cannot be empty, so the range of \"%s\" must start above 0", name);
    return (options->state_count == 0 && !options->state) ||
           fail(WK_ERROR_ARGUMENT, "a plan with a stream_axis finds its own state, so it takes "
                                   "neither state nor state_count");
}

/* A survey of the range would say nothing of signals that are longer than a block. */
wk_trace *trace_whole_signal(const trace_subject *subject, wk_tensors examples,
                             const wk_plan_opts *options)
{
    wk_trace *trace =
        check_stream_options(subject->axes, options) ? trace_subject_on(subject, examples) : NULL;
    if (trace && trace->read_axes)
        return fail_null(WK_ERROR_TRACE,
                         "the model reads a size that follows \"%s\" as a plain integer, so it "
                         "cannot be streamed; use wk_size_of, or slice from the end",
                         options->stream_axis);
    return trace;
}

bool request_stream(wk_trace *trace, program_request *request)
{
    int own_inputs = trace->input_count, own_outputs = (int)trace->outputs.count;
    wk_tensors firsts = trace_stream(trace, &request->axes->items[0]);
    plan_state *states = scope_allocate((size_t)firsts.count, sizeof *states);
    const char **names = scope_allocate((size_t)trace->input_count, sizeof *names);
    if (failed())
        return false;
    for (int i = 0; i < trace->input_count; i++)
        names[i] = i < own_inputs ? request->names[i] : scope_format("stream.%d", i - own_inputs);
    for (int i = 0; i < firsts.count; i++)
        states[i] = (plan_state){own_inputs + i, own_outputs + i, firsts.items[i]};
    request->names = names;
    request->states = states;
    request->state_count = (int)firsts.count;
    return !failed();
}
