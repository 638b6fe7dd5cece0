#ifndef AUTOGRAD_HOOK_H
#define AUTOGRAD_HOOK_H

#include "autograd/tape.h"

/* For a gradient that the user gives for `x`. */
bool check_gradient_device(const wk_tensor *grad, const wk_tensor *x);

/* Runs hooks on the retained gradient in `grad`, which they may replace. */
void run_grad_hooks(const hook_list *hooks, wk_tensor **grad);

/* Gives the leaf `to`, which has none, the hooks of `from`. It cannot fail. */
void move_grad_hooks(wk_tensor *to, wk_tensor *from);

#endif
