/* The three constructs of control flow, beneath the public functions. Each runs on the host, or
 * under a trace becomes one node with bodies.
 *
 * A node's inputs are those named below, and then whatever its bodies use from outside. */
#ifndef TRACE_CONTROL_CONSTRUCTS_H
#define TRACE_CONTROL_CONSTRUCTS_H

#include <wick/control.h>

#include "libtensor/dispatch/op.h"

/* (condition). Its two bodies take nothing, and give its outputs. */
extern const op_def cond_op;

typedef struct loop_attrs {
    int state_count;
    int sequence_count;    /* of a scan */
    bool reverse;          /* likewise */
    extent most_trips;     /* of a loop */
    int64_t example_trips; /* for plans. Traces ignore it */
} loop_attrs;

/* (condition, state...) gives (state..., stacked...). Its body takes the state, and gives the next
 * condition, the next state, and the items to stack. It stops quietly after `most_trips`. */
extern const op_def loop_op;

/* (state..., sequences...) gives (state..., stacked...), all along dimension 0, which is not empty.
 * Its body takes the state and an item of each sequence. */
extern const op_def scan_op;

/* One use of a construct. */
typedef struct construct {
    const op_def *op;
    const char *name; /* for messages, such as "wk_while" */
    loop_attrs attrs;
    wk_tensors inputs; /* as its op takes them. A condition is bool, with no dimensions */

    /* A branch is called with no inputs. */
    wk_function bodies[2];
    void *users[2];

    bool stacks; /* a loop that takes no trip still gives what it would have stacked, empty */
    bool stays_on_host; /* it is unrolled even under a trace */

    /* Its bodies write to no tensor, and its results may share memory. On the host nothing is then
     * copied, and the state may change its dtypes and ranks. */
    bool is_pure;
} construct;

/* A tensor as a condition, or NULL with an error that names the construct. */
wk_tensor *as_condition(wk_tensor *x, const char *name);

/* Whether a trace would record it with its bodies. */
bool becomes_node(const construct *self);

/* Gives the op's outputs in the current scope. Unlike the op, it takes empty sequences. */
wk_tensors run_construct(const construct *self);

/* For the files of this folder ------------------------------------------------------------- */

/* host.c: runs it with no node. */
wk_tensors run_on_host(const construct *self);

/* host.c: calls a body, and checks that it gives a list of tensors. */
wk_tensors call_body(const construct *self, int which, wk_tensors inputs);

/* host.c: checks the results of a loop's or scan's body against the state that it took. */
bool check_next_state(const construct *self, wk_tensors state, wk_tensors results);

/* host.c: `role` is, say, "state". `before` says where `old` came from. */
bool check_same_kind(const construct *self, const char *role, int64_t index, const wk_tensor *x,
                     const wk_tensor *old, const char *before);

/* record.c: runs it as a node of the trace. */
wk_tensors run_as_node(const construct *self);

/* Where the state begins among the op's inputs, and among its body's results. */
static inline int first_state_of(const op_def *op)
{
    return op == &loop_op;
}

static inline wk_tensors tensors_from(wk_tensors list, int64_t first, int64_t count)
{
    return list.items ? (wk_tensors){list.items + first, count} : (wk_tensors){0};
}

/* One list after another, in the current scope. */
wk_tensors joined_tensors(wk_tensors a, wk_tensors b);

#endif
