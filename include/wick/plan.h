/* Inference plans: a model made ready for inputs of fixed shapes. Constants and batch norms are
 * folded, ops are fused, weights are packed, and all buffers lie in one block. docs/inference.md is
 * the guide. */
#ifndef WICK_PLAN_H
#define WICK_PLAN_H

#include <wick/module.h>

WK_BEGIN_API

/* A handle. A run, reset or refresh while another thread is in one is an error; wk_plan_replicate
 * gives each thread its own. */
typedef struct wk_plan wk_plan;

typedef struct wk_plan_opts {
    size_t struct_size;

    /* 0: wk_num_threads() when the plan is made. With 1, a run makes no allocation, takes no lock
     * and makes no system call. */
    int num_threads;

    /* 0: how many of the model's last inputs are fed by its last outputs, in their order, from one
     * run to the next. They start with the example's values. The plan keeps them to itself, so they
     * do not count among its inputs and outputs. */
    int state_count;

    bool allow_host_reads; /* false: see wk_trace_module */
} wk_plan_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_plan_opts_init(wk_plan_opts *opts, size_t size);

/* A snapshot of `module` in eval mode, for inputs with the dtypes and shapes of `inputs`. It is
 * traced with gradients off. Later changes to the module do not reach it. It fails with
 * WK_ERROR_TRACE where wk_trace_module does, and for an op whose shape depends on data or that has
 * no kernel, which it names. */
wk_plan *wk_plan_module(wk_module *module, wk_tensors inputs, const wk_plan_opts *opts);

/* The same for a function, which is called with `user`. Modules that it calls keep their modes, and
 * their weights cannot be refreshed. */
wk_plan *wk_plan_function(wk_function function, void *user, wk_tensors inputs,
                          const wk_plan_opts *opts);

/* A plan for another thread, with the same weights and a block of its own. Its state is reset. */
wk_plan *wk_plan_replicate(const wk_plan *plan);

/* Runs the plan on the caller's buffers, one for each of its inputs and outputs. Each is row-major
 * and aligned for its dtype, and a bool is 0 or 1. No output may overlap another buffer. A bad
 * value, such as an index out of range, is an error that names the op and its module; the state is
 * then unchanged, and the outputs are not set to anything in particular. */
wk_status wk_plan_run(wk_plan *plan, const void *const *inputs, void *const *outputs);

/* The same on tensors, whose dtypes and shapes it checks. It allocates the outputs, which have no
 * gradient history. It cannot be traced. */
wk_tensors wk_plan_forward(wk_plan *plan, wk_tensors inputs);

/* Gives the state its first values again. Like a run, it allocates nothing. */
wk_status wk_plan_reset(wk_plan *plan);

/* Takes new weights, as wk_state_dict lists them, without calling the module again. Each that the
 * plan uses must be there with its dtype and shape. The state stays, and so do the weights of other
 * plans that shared this one's. It fails if the model read numbers on the host from a weight that
 * has changed. On failure the plan is as it was. */
wk_status wk_plan_refresh(wk_plan *plan, wk_named_tensors weights);

typedef struct wk_plan_buffer {
    wk_dtype dtype;
    wk_dims shape;
    size_t bytes;
} wk_plan_buffer;

typedef struct wk_plan_buffers {
    const wk_plan_buffer *items;
    int64_t count;
} wk_plan_buffers;

/* What wk_plan_run takes. The lists belong to the current scope. */
wk_plan_buffers wk_plan_inputs(const wk_plan *plan);
wk_plan_buffers wk_plan_outputs(const wk_plan *plan);

/* The bytes of the plan's own block, which holds its buffers, scratch memory and state. */
size_t wk_plan_block_size(const wk_plan *plan);

/* The ops that a run computes, one a line, as text of the current scope. */
const char *wk_plan_to_string(const wk_plan *plan);

WK_END_API

#endif
