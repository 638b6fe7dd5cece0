/* Training plans: the forward pass, the backward pass and the optimizer's state in one block, whose
 * size is known beforehand. docs/training-plans.md is the guide.
 *
 * A plan copies no weight. Each step reads the parameters, and all other tensors that the loss
 * function did not make, where they lie. Its gradients are the parameters' ordinary ones, and its
 * update is wk_step. So loading, saving, schedules, hooks and MPI work as in a plain loop.
 *
 * The plan of a model on a device runs there: its passes are recorded once, and replayed. Batches
 * and results are as in wk_plan_forward and wk_plan_run. All that requires a gradient must be
 * there. */
#ifndef WICK_TRAINING_PLAN_H
#define WICK_TRAINING_PLAN_H

#include <wick/module.h>
#include <wick/optim.h>

WK_BEGIN_API

/* A handle, for one thread at a time. It keeps its optimizer, modules and tensors alive. */
typedef struct wk_training_plan wk_training_plan;

typedef struct wk_training_plan_opts {
    size_t struct_size;

    /* NULL: the names of the batch's tensors and their dynamic axes, as in wk_plan_opts, such as
     * "images[batch=1..64, _, _, _], labels[batch]". */
    const char *inputs;

    int64_t max_data_size; /* 0: as in wk_plan_opts */

    /* NULL, for a block from wick's allocator: the caller's memory, at any address, and its size.
     * It must last until the plan is released. The gradients and the optimizer's state then move
     * to memory of their own, though views of them do not. If that fails with WK_ERROR_MEMORY, the
     * block must outlast the model and the optimizer. A plan on a device takes none. */
    void *block;
    size_t block_size;

    /* false: has room for each gradient twice, so that adding up the gradients of several batches
     * allocates nothing either. */
    bool accumulates;
} wk_training_plan_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_training_plan_opts_init(wk_training_plan_opts *opts, size_t size);

/* A plan for batches like `batch`: with its dtypes, and its sizes but for the dynamic axes.
 *
 * `loss` gets a batch and `user`. It returns the loss, which has one element, and then any other
 * results. It is traced now and never called again, with gradients on, with the present autocast
 * and number of threads, and with its modules in their present modes. What it writes in place to
 * tensors from outside, such as running statistics, is undone now and repeated at each step. If the
 * optimizer has a scaler, the plan scales the loss, so the function must not.
 *
 * It fails with WK_ERROR_TRACE where wk_plan_function does, and if the function reads a parameter
 * on the host, stores a new tensor or a gradient, or sets a generator or draws from another than
 * the default one. A block that is too small is WK_ERROR_MEMORY. On failure the model and the
 * optimizer are as they were. */
wk_training_plan *wk_training_plan_new(wk_function loss, void *user, wk_tensors batch,
                                       wk_optimizer *optimizer, const wk_training_plan_opts *opts);

/* The bytes of the block that wk_training_plan_new needs for the same arguments, or 0 on failure.
 * It makes no block, and ignores one in `opts`. */
size_t wk_training_plan_measure(wk_function loss, void *user, wk_tensors batch,
                                wk_optimizer *optimizer, const wk_training_plan_opts *opts);

/* One whole step: wk_zero_grad, wk_training_plan_backward and wk_step. It returns the function's
 * results, which are new tensors with no gradient history. L-BFGS is refused: call
 * wk_training_plan_backward in its closure. */
wk_tensors wk_training_plan_step(wk_training_plan *plan, wk_tensors batch);

/* The forward and backward passes alone. As wk_backward does, it adds to the gradient of each leaf
 * that the loss depends on, and calls the leaf's hooks. The batch gets no gradient.
 *
 * A bad value or size, such as a label out of range, is an error that names the op and its module.
 * So is a module or tensor that has been replaced, converted, frozen, unfrozen or given another
 * mode since the plan was made. Gradients, statistics and the generator are then as they were.
 * On a device, a bad value may be the error of a later call. Until then no weight or statistic
 * changes, but the gradients are worthless, and the generator moves on. */
wk_tensors wk_training_plan_backward(wk_training_plan *plan, wk_tensors batch);

/* The same two on the caller's buffers, as in wk_plan_run: one for each tensor of the batch, and
 * one for each result. With SGD, Adam, AdamW, RMSprop or Adagrad they allocate nothing, unless a
 * gradient from an earlier step is still held. */
wk_status wk_training_plan_run(wk_training_plan *plan, const void *const *batch,
                               void *const *results);
wk_status wk_training_plan_run_backward(wk_training_plan *plan, const void *const *batch,
                                        void *const *results);

/* The size that a dynamic axis has in those buffers from now on, as in wk_plan_set_size. */
wk_status wk_training_plan_set_size(wk_training_plan *plan, const char *axis, int64_t size);

/* The bytes of the plan's block: activations, scratch memory, gradients and the optimizer's state.
 */
size_t wk_training_plan_block_size(const wk_training_plan *plan);

/* The ops of both passes, one a line, as text of the current scope. */
const char *wk_training_plan_to_string(const wk_training_plan *plan);

WK_END_API

#endif
