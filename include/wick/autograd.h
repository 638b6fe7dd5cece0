/* Gradients. Ops on tensors that require a gradient are recorded, and a backward pass walks that
 * record from a result to the leaves. */
#ifndef WICK_AUTOGRAD_H
#define WICK_AUTOGRAD_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Turns recording on or off for this thread, until the current scope closes. Returns the old
 * setting. It starts on. */
bool wk_set_grad_enabled(bool enabled);

/* Whether this thread records ops. */
bool wk_is_grad_enabled(void);

/* Makes a floating leaf collect a gradient, or stop doing so, and returns `x`. */
wk_tensor *wk_requires_grad_(wk_tensor *x, bool requires_grad);

/* Whether gradients flow to `x`. */
bool wk_requires_grad(const wk_tensor *x);

/* Whether `x` is not the result of a recorded op. */
bool wk_is_leaf(const wk_tensor *x);

/* Makes a result that requires a gradient collect it, as a leaf does, and returns `x`. */
wk_tensor *wk_retain_grad(wk_tensor *x);

/* The gradient that `x` has collected, or NULL, with no error, if it has none. */
wk_tensor *wk_grad(const wk_tensor *x);

/* Replaces that gradient with a tensor of x's shape and dtype. Later passes add to it in place. */
wk_status wk_set_grad(wk_tensor *x, wk_tensor *grad);

/* Forgets that gradient. It works while an error is pending. */
void wk_clear_grad(wk_tensor *x);

/* Adds the gradient of `loss`, a tensor of one element, to every leaf that it depends on. Values
 * that were saved for the pass are freed as it goes, so a second pass fails. */
wk_status wk_backward(wk_tensor *loss);

typedef struct wk_backward_opts {
    size_t struct_size;
    wk_tensors grad_outputs; /* none: one for each output, where NULL stands for a single 1 */
    bool retain_graph;       /* false: keep the saved values for another pass */
    bool create_graph;       /* false: record the pass, and keep them, for higher derivatives */
    bool allow_unused;       /* false: wk_autograd_grad gives NULL for an input not depended on */
} wk_backward_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_backward_opts_init(wk_backward_opts *opts, size_t size);

/* wk_backward from any number of results of any shape. */
wk_status wk_autograd_backward(wk_tensors outputs, const wk_backward_opts *opts);

/* The gradients of `outputs` with respect to each of `inputs`. Nothing is added to any leaf. */
wk_tensors wk_autograd_grad(wk_tensors outputs, wk_tensors inputs, const wk_backward_opts *opts);

/* The derivatives of each element of `output` with respect to each of `input`, with the shape of
 * the one followed by that of the other. It takes one pass for each element of `output`, and keeps
 * the graph. With `create_graph` the result can be differentiated again. */
wk_tensor *wk_jacobian(wk_tensor *output, wk_tensor *input, bool create_graph);

/* Called with a tensor's whole gradient, which no other tensor shares. It returns one of the same
 * shape and dtype to use in its place, or NULL to keep it. */
typedef wk_tensor *(*wk_grad_hook)(wk_tensor *grad, void *user);

/* Adds a hook to a tensor that requires a gradient, after those that it has. The hook stays with
 * the graph, also when the handle is gone. Returns its id, or 0 on failure. */
int64_t wk_register_hook(wk_tensor *x, wk_grad_hook hook, void *user, wk_destructor destroy);

/* The same for a hook that is called once a pass has added to wk_grad(x), with that sum. */
int64_t wk_register_post_accumulate_grad_hook(wk_tensor *x, wk_grad_hook hook, void *user,
                                              wk_destructor destroy);

/* Removes a hook of either kind, also from within a hook. It works while an error is pending. */
void wk_remove_hook(wk_tensor *x, int64_t id);

/* Calls `function`, but keeps none of the values that its ops would save: the backward pass calls
 * it again, with the same random numbers. That trades time for memory, and gives the same
 * gradients, also for the parameters that it uses. `destroy` gets `user` when no pass can need it
 * any more. */
wk_tensors wk_activation_checkpoint(wk_function function, void *user, wk_destructor destroy,
                                    wk_tensors inputs);

/* While this is on for a thread, the first recorded op or derivative to make a NaN fails, by name.
 * It is slow. Returns the old setting. */
bool wk_set_detect_anomaly(bool enabled);

typedef struct wk_gradcheck_opts {
    size_t struct_size;
    double eps;  /* 1e-6: the step of the central differences */
    double atol; /* 1e-5 */
    double rtol; /* 1e-3 */
} wk_gradcheck_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_gradcheck_opts_init(wk_gradcheck_opts *opts, size_t size);

/* Compares every derivative of `function` with finite differences, for those inputs that require a
 * gradient, which must be float64. A mismatch is WK_ERROR_AUTOGRAD, and names the elements. */
wk_status wk_gradcheck(wk_function function, void *user, wk_tensors inputs,
                       const wk_gradcheck_opts *opts);

WK_END_API

#endif
