/* Models written in Python. ctypes cannot return a struct from a callback, so these do it. */
#ifndef TESTS_SUPPORT_BRIDGE_H
#define TESTS_SUPPORT_BRIDGE_H

#include <wick/wick.h>

WK_BEGIN_API

typedef void (*python_forward)(wk_tensors inputs, wk_tensors *outputs);

/* The caller keeps the callbacks alive. */
wk_module *bridge_module(python_forward forward);

/* An op with no gradient. */
wk_custom_op *bridge_custom_op(const char *name, python_forward forward);

/* The context of the last call of such an op's function. */
wk_op_context *bridge_context(void);

/* wk_cond, wk_while and wk_scan. `goes_on` gives a list of one tensor. */
wk_tensors bridge_cond(wk_tensor *condition, python_forward if_true, python_forward if_false,
                       wk_tensors inputs);
wk_tensors bridge_while(python_forward goes_on, python_forward body, wk_tensors state,
                        const wk_while_opts *opts);
wk_tensors bridge_scan(python_forward body, wk_tensors state, wk_tensors sequences,
                       const wk_scan_opts *opts);

/* Callbacks that return the tensors which they get last, of the types that return a list. */
wk_tensors bridge_same_tensors(wk_tensors inputs, void *user);
wk_tensors bridge_summed_output(wk_tensors inputs, void *module);
wk_tensors bridge_same_inputs(void *owner, wk_tensors inputs, void *user);
wk_tensors bridge_same_outputs(wk_module *module, wk_tensors inputs, wk_tensors outputs,
                               void *user);

/* A sample that is its own index. */
wk_tensors bridge_sample(int64_t index, void *user);

WK_END_API

#endif
