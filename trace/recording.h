/* What the parts of the recorder share. */
#ifndef TRACE_RECORDING_H
#define TRACE_RECORDING_H

#include "libtensor/dispatch/observer.h"
#include "trace/recorder.h"

enum {
    MOST_ELEMENTS = 2 * WK_MAX_DIMS /* of an integer tensor whose elements have extents */
};

enum {
    SMALLEST_LARGE_RESULT = 257 /* smaller ones may be sizes, so they are computed even so */
};

typedef enum layout_kind {
    LAYOUT_FIXED,     /* its strides are the same in every call */
    LAYOUT_ROW_MAJOR, /* it is contiguous at every size */
    LAYOUT_UNKNOWN,
} layout_kind;

/* A value, with what only the recorder needs to know. */
typedef struct recorded_value {
    trace_value value;

    /* The state of its tensor's memory when that was last known to hold it. */
    const storage *storage; /* compared, never followed */
    uint64_t version;
    struct recorded_value *next_on_storage;

    extent *elements; /* or NULL */
    bool was_read;    /* the host read it, or a value that depends on it */

    /* See aliasing.c. */
    layout_kind layout;
    struct possible_alias *possible_aliases;
    const trace_node *doubted_by;
} recorded_value;

static inline recorded_value *as_recorded(trace_value *value)
{
    return (recorded_value *)value;
}

typedef struct recorder {
    observer callbacks; /* first, so that this_thread.tracer leads here */
    const trace_subject *subject;
    wk_trace *trace;
    uint64_t first_serial; /* tensors made during the trace have this or a later one */
    map names;             /* by serial */
    const char *last_path;
    struct open_body *body;     /* the innermost that is being recorded, or NULL */
    layout_kind written_layout; /* of the tensor that is being written to, which keeps it */
    bool is_trying;             /* the ops of a stand-in are running, so no read is allowed */

    /* See outside.c. */
    map sharing_constants; /* by storage: the constants that still lie in it */
    map written;           /* by storage: the tensor from outside that it was written through */
    struct undo_entry *undo;
    LIST_OF(struct replaced_slot) replaced;

    /* See varying.c. */
    map call_counts; /* by op */
    int constant_count;
} recorder;

/* What a slot held before the model replaced it. Both handles are retained. */
typedef struct replaced_slot {
    void *owner;
    wk_tensor **slot, *old;
} replaced_slot;

static inline recorder *current_recorder(void)
{
    return (recorder *)this_thread.tracer;
}

/* recorder.c: values and nodes ---------------------------------------------------------------- */

/* The value that a tensor stands for, or NULL if the trace has not met it. */
recorded_value *find_value(const recorder *self, const wk_tensor *x);

/* The same for a tensor that is being used. One that is new becomes a constant. */
trace_value *value_of(recorder *self, const wk_tensor *x);

/* Makes a tensor stand for a new value, which has fixed sizes and belongs to the open body. */
recorded_value *add_value(recorder *self, const wk_tensor *x);

/* The two steps of recording a call. The first gives a node with inputs and attributes. The second
 * gives it outputs with these extents, of which unknown ones get leaves that have `causes`. */
trace_node *start_node(recorder *self, const op_call *call);
void finish_node(recorder *self, trace_node *node, const op_call *call, const extents *sizes,
                 size_causes causes);

/* outside.c: tensors from outside the trace, and undoing what the model does to them ----------- */

recorded_value *capture_constant(recorder *self, const wk_tensor *x);
bool check_unchanged_alias(recorder *self, const wk_tensor *x);
void preserve_old_values(recorder *self, wk_tensor *base);
void preserve_slot(void *owner, wk_tensor **slot);
void undo_changes(recorder *self);

/* extents.c: the sizes of values, and what the host reads -------------------------------------- */

/* Gives the trace's inputs the extents of their axes. */
void add_axes(recorder *self);

/* The extents of a call's outputs by its op's rule, and the causes of those that it leaves unknown.
 */
const extents *apply_size_rule(recorder *self, const trace_node *node, const op_call *call,
                               size_causes *causes);

/* A new leaf for a dimension of a value. */
extent new_dimension(trace_value *value, int dim, size_causes causes);

size_causes causes_of_all(extents sizes);
size_causes causes_of_attrs(const trace_node *node);

/* The observer's callbacks of those names. */
const extents *find_extents(const wk_tensor *x);
extent find_element(const wk_tensor *x, int index, int64_t concrete);
void before_size_read(extent size, const char *cure, bool counts_ops);
void before_layout_read(const wk_tensor *x);

/* The graph gets numbers that come from a value. So a plan cannot follow a change of the tensors
 * from outside that it is made of. */
void note_read_weights(recorder *self, trace_value *read);

/* The host is about to read the elements of a value. */
void note_host_read(recorder *self, trace_value *value);

/* elements.c: extents for the elements of small integer tensors -------------------------------- */

/* `x` is the value's tensor. NULL if it is not such a tensor, or has neither values nor causes. */
const extent *elements_of(recorder *self, trace_value *value, const wk_tensor *x);

/* Finds those of a node's result. A node whose result follows from sizes alone becomes a sizes_op.
 */
void follow_elements(recorder *self, trace_node *node, const op_call *call);

/* aliasing.c: results that are views at some sizes and copies at others ------------------------ */

/* Before the kernel: makes such a result a copy, and returns whether it is one. */
bool settle_view_or_copy(const trace_node *node, op_call *call, const extents *sizes);

void note_possible_alias(recorder *self, const trace_node *node, const op_call *call);
layout_kind layout_of_result(const trace_node *node, const trace_value *value, const wk_tensor *x);
void doubt_possible_aliases(recorded_value *written);
bool check_undoubted(const recorder *self, const wk_tensor *x);

/* training_trace.c: see training_trace.h ------------------------------------------------------- */

void observe_training(recorder *self);
void note_outside_tensor(recorder *self, const wk_tensor *x, trace_value *value);
void note_outside_write(recorder *self, wk_tensor *base);

/* varying.c: see varying.h --------------------------------------------------------------------- */

void vary_attrs(recorder *self, trace_node *node);
void vary_constant(recorder *self, trace_value *constant);

/* control/body.c: see body.h ------------------------------------------------------------------- */

/* The open body as the graph has it, or NULL. */
trace_body *current_body(const recorder *self);

bool add_to_body(struct open_body *body, trace_node *node);

/* A body uses `x`, which stands for `value`, or the top of the graph uses a body's value. */
bool note_use_in_body(recorder *self, trace_value *value, const wk_tensor *x);

/* A view from outside that a body brings up to date is replayed again once the body ends. */
void note_replay_in_body(wk_tensor *view);

/* The open body, if there is one, has no gradient because it does this. */
void forbid_body_gradient(const recorder *self, const char *reason);

bool check_body_may_write(const recorder *self, const wk_tensor *base);

#endif
