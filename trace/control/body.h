/* Recording a body: its nodes go to a list of their own, and what they use from outside is noted.
 */
#ifndef TRACE_CONTROL_BODY_H
#define TRACE_CONTROL_BODY_H

#include "trace/control/constructs.h"
#include "trace/recording.h"

/* A value from outside a body, and a tensor that stands for it, with its gradient history. */
typedef struct capture {
    trace_value *value;
    wk_tensor *tensor;
} capture;

/* All of it belongs to the scope that it was recorded in, or to the trace. */
typedef struct recorded_body {
    trace_body *body;
    wk_tensors inputs, results;
    const capture *captures;
    int capture_count;
    const char *no_gradient; /* why running its ops again would not give its gradient, or NULL */
} recorded_body;

/* What a body is to be called with. */
typedef struct body_input {
    wk_tensor *example; /* whose sizes and values it gets, unless it is hollow */
    extents sizes;      /* an unknown one is dynamic, and the body's own */
} body_input;

/* Records body `which` of a construct. If the example would not reach it, it `speculates`. */
bool record_body(const construct *self, int which, const body_input *inputs, int input_count,
                 bool speculates, recorded_body *recorded);

/* Whether a size depends on what happens inside `body`, or inside a body within it. */
bool is_local_to(extent size, const trace_body *body);

/* gradient.c: puts a node on the tape, whose inputs and outputs are the call's. */
void record_on_tape(const trace_node *node, const op_call *call, const construct *self,
                    const char *no_gradient);

/* replay.c: runs a recorded body's ops again, as a wk_function whose user data is a `replay`. */
typedef struct replay {
    const trace_body *body;
    map *tensors; /* by value: those that the body captured, and room for its own */
} replay;

wk_tensors replay_body(wk_tensors inputs, void *user);

/* How many of a node's inputs are its op's own, and not captured. */
int own_input_count(const trace_node *node);

#endif
