/* Inference plans: a model made ready for inputs of fixed or bounded sizes. Constants and batch
 * norms are folded, ops are fused, weights are packed, and all buffers lie in one block.
 * docs/inference.md is the guide.
 *
 * The plan of a model on a device runs there. Its kernels are recorded once for the present sizes,
 * and replayed. What is said below of allocations, locks and system calls holds on the CPU. */
#ifndef WICK_PLAN_H
#define WICK_PLAN_H

#include <wick/module.h>

WK_BEGIN_API

/* A handle. A call that runs or changes it while another thread is in one is an error;
 * wk_plan_replicate gives each thread its own. */
typedef struct wk_plan wk_plan;

typedef struct wk_plan_opts {
    size_t struct_size;

    /* 0: wk_num_threads() when the plan is made. With 1, a run makes no allocation, takes no lock
     * and makes no system call. */
    int num_threads;

    /* 0: how many of the model's last inputs are state, fed by its last outputs in their order. */
    int state_count;

    bool allow_host_reads; /* false: see wk_trace_module */

    /* NULL, for the module's signature: the names of the inputs and their dynamic axes, as in
     * wk_export_opts. Each axis needs a range, as in "tokens[batch=1..8, time=1..512], scale". */
    const char *inputs;

    const char *outputs; /* NULL, likewise: the names of the outputs */

    /* NULL: ranges by the names of axes, as in "batch=1..8, time=1..512". An axis of the module's
     * signature that gets none here is fixed at the example's size. */
    const char *bounds;

    /* NULL: the inputs that are state, each with the output that feeds it from one run to the next,
     * as in "h=next_h, c=next_c". A `*` stands for the same text on both sides, as in
     * "past_key_values.*=present.*". State starts with the example's values. The plan keeps it to
     * itself, so it does not count among the plan's inputs and outputs. */
    const char *state;

    /* 0: the largest that a size can be which the inputs' values decide, such as the trips of a
     * loop whose state grows. It is needed only where nothing in the model bounds that size. */
    int64_t max_data_size;

    /* NULL: the name of the only dynamic axis, if that is time. Each run then takes the next block
     * of a signal, and gives what one call on the whole signal would give there. A model that is
     * not causal is WK_ERROR_TRACE. The plan has state of its own for this, named "stream.0" and so
     * on, and can have no other. docs/streaming.md is the guide. */
    const char *stream_axis;
} wk_plan_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_plan_opts_init(wk_plan_opts *opts, size_t size);

/* A snapshot of `module` in eval mode, for inputs like `inputs`: with their dtypes, and their sizes
 * but for the dynamic axes. It is traced with gradients off. Later changes to the module do not
 * reach it. It fails with WK_ERROR_TRACE where an export's trace does, for an op that has no
 * kernel, and for a size that has no bound, which it names. */
wk_plan *wk_plan_module(wk_module *module, wk_tensors inputs, const wk_plan_opts *opts);

/* The same for a function, which is called with `user`. Modules that it calls keep their modes, and
 * their weights cannot be refreshed. */
wk_plan *wk_plan_function(wk_function function, void *user, wk_tensors inputs,
                          const wk_plan_opts *opts);

/* A plan for another thread, with the same weights and a block of its own. Its state is reset. */
wk_plan *wk_plan_replicate(const wk_plan *plan);

/* The size that a dynamic axis has in the buffers of wk_plan_run from now on. It starts as the
 * example's. A size outside the axis's range is WK_ERROR_SHAPE. It allocates nothing. */
wk_status wk_plan_set_size(wk_plan *plan, const char *axis, int64_t size);

/* Runs the plan on the caller's buffers, one for each of its inputs and outputs. Each is row-major
 * at its present sizes and aligned for its dtype, and a bool is 0 or 1. No output may overlap
 * another buffer. A bad value or size, such as an index out of range or a state that is full, is an
 * error that names the op and its module; the state is then unchanged, and the outputs are not set
 * to anything in particular. The buffers are the host's: a plan on a device uploads the inputs,
 * waits, and downloads the outputs. */
wk_status wk_plan_run(wk_plan *plan, const void *const *inputs, void *const *outputs);

/* The shape that an output had in the last run, which must have succeeded. It allocates nothing. */
wk_dims wk_plan_output_shape(wk_plan *plan, int index);

/* A run on tensors, which bring their own sizes, and whose dtypes and shapes it checks. It
 * allocates the outputs, which have no gradient history. It cannot be traced.
 *
 * A plan on a device takes tensors there or on the CPU, and gives its outputs there. It waits only
 * where a value decides a size or a branch, or a step falls back on the CPU. So a bad value may be
 * the error of a later call, and from that run until then, no run changes the state. */
wk_tensors wk_plan_forward(wk_plan *plan, wk_tensors inputs);

/* Gives the state its first values again. Like a run, it allocates nothing. */
wk_status wk_plan_reset(wk_plan *plan);

/* Copies of the state, under the names of its inputs. They belong to the current scope, and lie on
 * the plan's device. */
wk_named_tensors wk_plan_state(wk_plan *plan);

/* Copies tensors into the states of their names, and leaves the others. Each needs its state's
 * dtype, and a shape within its bounds. On failure the state is as it was. It allocates nothing. */
wk_status wk_plan_set_state(wk_plan *plan, wk_named_tensors state);

/* Takes new weights, as wk_state_dict lists them, without calling the module again. Each that the
 * plan uses must be there with its dtype and shape, on any device. The state stays, and so do the
 * weights of other plans that shared this one's. It fails if the model read numbers on the host
 * from a weight that has changed. On failure the plan is as it was. */
wk_status wk_plan_refresh(wk_plan *plan, wk_named_tensors weights);

typedef struct wk_plan_buffer {
    wk_dtype dtype;
    wk_dims shape; /* with the largest of each dynamic size */
    size_t bytes;  /* the most that any run uses */
    const char *name;
} wk_plan_buffer;

typedef struct wk_plan_buffers {
    const wk_plan_buffer *items;
    int64_t count;
} wk_plan_buffers;

/* What wk_plan_run takes. The lists belong to the current scope. */
wk_plan_buffers wk_plan_inputs(const wk_plan *plan);
wk_plan_buffers wk_plan_outputs(const wk_plan *plan);

/* The bytes of the plan's own block, which holds its buffers, scratch memory and state. On a
 * device, the scratch memory lies outside it. */
size_t wk_plan_block_size(const wk_plan *plan);

/* The ops that a run computes, one a line, as text of the current scope. */
const char *wk_plan_to_string(const wk_plan *plan);

WK_END_API

#endif
