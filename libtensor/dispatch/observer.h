/* The two observers of ops: the tape, and a thread's tracer. libtensor knows only this of them. */
#ifndef LIBTENSOR_DISPATCH_OBSERVER_H
#define LIBTENSOR_DISPATCH_OBSERVER_H

#include "libtensor/dispatch/op.h"

/* Each callback reports a failure by recording an error. */
typedef struct observer {
    /* An op has run. */
    void (*after_op)(const op_call *call);

    /* The elements of `x` are about to be changed by ops that it has observed. */
    void (*before_write)(wk_tensor *x);

    /* From now on `x` stands for `value`: it was written to, or its base was. */
    void (*after_write)(wk_tensor *x, wk_tensor *value);

    /* The tape alone: `x` is to be a leaf that requires a gradient. */
    void (*watch)(wk_tensor *x);

    /* The tracer alone: the host is about to read the elements of `x`, and maybe to change them
     * unobserved. */
    void (*before_host_access)(const wk_tensor *x, bool writes);

    /* The tracer alone: an op has described its outputs. The tracer may change how they are laid
     * out, give the call attributes with other formulas, and set `skips_kernel`. */
    void (*before_kernel)(op_call *call);

    /* The tracer alone: the extents of `x`, or NULL if it has not met it, and so all are fixed. */
    const extents *(*find_extents)(const wk_tensor *x);

    /* The tracer alone: the extent for an element of a small integer tensor. */
    extent (*find_element)(const wk_tensor *x, int index, int64_t concrete);

    /* The tracer alone: a stale view has been made again from its base. */
    void (*after_replay)(wk_tensor *view);

    /* The tracer alone: see read_extent and read_op_count. */
    void (*before_size_read)(extent size, const char *cure, bool counts_ops);

    /* The tracer alone: the host asks whether `x` is contiguous, which its sizes may decide. */
    void (*before_layout_read)(const wk_tensor *x);

    /* The tracer alone: the tensor that the object `owner` retains in `slot`, such as a stored
     * gradient, is about to be replaced. */
    void (*before_replace)(void *owner, wk_tensor **slot);

    /* The tracer of a training step alone, which has `runs_fused_ops` set. The model uses a module;
     * gains or loses a lasting reference to a handle; or does what no graph can repeat. */
    void (*before_module_use)(const void *module);
    bool (*before_keep)(const void *handle, int change);
    void (*before_side_effect)(const char *description);

    /* The graph is never differentiated or exported, so it may hold OP_UNOBSERVED ops. */
    bool runs_fused_ops;

    bool keeps_size_checks; /* the graph is a plan's: see ops/size_check.h */
} observer;

static inline bool is_tracing_training(void)
{
    return this_thread.tracer && this_thread.tracer->runs_fused_ops;
}

/* These call the callbacks above, if a training step is being traced. */
static inline void note_module_use(const void *module)
{
    if (is_tracing_training())
        this_thread.tracer->before_module_use(module);
}

static inline bool note_keep(const void *handle, int change)
{
    return !is_tracing_training() || this_thread.tracer->before_keep(handle, change);
}

static inline void note_side_effect(const char *description)
{
    if (is_tracing_training())
        this_thread.tracer->before_side_effect(description);
}

/* Whether a trace is being made that holds only ops with a derivative and a symbolic. */
static inline bool is_tracing_plain_ops(void)
{
    return this_thread.tracer && !this_thread.tracer->runs_fused_ops;
}

/* It sees an op if gradients are enabled and an input has `requires_grad`. It is set when the
 * library loads. The tracer is this_thread.tracer, and sees every op. */
extern const observer *tape_observer;

/* To be called before a tensor's values reach the host, or are changed where no observer can see
 * how. False, with an error, if that cannot be allowed. */
bool begin_host_read(const wk_tensor *x);
bool begin_host_write(wk_tensor *x);

/* Records the error for a hollow tensor whose values are needed, and notes that a call with values
 * might succeed. It is false. */
bool fail_for_lack_of_values(void);

#endif
