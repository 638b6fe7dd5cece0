#ifndef AUTOGRAD_HOOK_H
#define AUTOGRAD_HOOK_H

#include "autograd/tape.h"

/* Runs hooks on the retained gradient in `grad`, which they may replace. */
void run_grad_hooks(const hook_list *hooks, wk_tensor **grad);

#endif
