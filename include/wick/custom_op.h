/* Ops of your own, from a forward and a backward function: PyTorch's autograd.Function. */
#ifndef WICK_CUSTOM_OP_H
#define WICK_CUSTOM_OP_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_custom_op wk_custom_op;

/* What the two functions of one call share. It is valid while one of them runs. */
typedef struct wk_op_context wk_op_context;

/* The forward function gets the inputs, which it must not change, and runs with gradients off. The
 * backward function gets a gradient for each output, zeros for one that was not used, and returns
 * one for each input, or NULL where there is none. If it is written in wick's ops, it can be
 * differentiated again. Either fails by recording an error. */
typedef wk_tensors (*wk_op_function)(wk_op_context *context, wk_tensors tensors, void *user);

/* A new op. `name` appears in errors and traces. */
wk_custom_op *wk_custom_op_new(const char *name, wk_op_function forward, wk_op_function backward,
                               void *user, wk_destructor destroy);

/* Calls the op. An input may be NULL. A trace holds the ops that its forward function calls, unless
 * it has a symbolic (onnx_symbolic.h). */
wk_tensors wk_custom_op_call(wk_custom_op *op, wk_tensors inputs);

/* In the forward function: keeps these for the backward one, in place of any kept before. */
wk_status wk_save_for_backward(wk_op_context *context, wk_tensors tensors);

/* In the backward function: those tensors. */
wk_tensors wk_saved_tensors(wk_op_context *context);

/* In either: whether a gradient is wanted for that input. */
bool wk_needs_input_grad(const wk_op_context *context, int64_t index);

WK_END_API

#endif
