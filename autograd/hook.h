#ifndef AUTOGRAD_HOOK_H
#define AUTOGRAD_HOOK_H

#include "autograd/tape.h"

/* Runs an output's hooks of one kind on the retained gradient in `grad`, which they may replace. */
void run_grad_hooks(const tape_value *output, wk_tensor **grad, bool after_accumulation);

#endif
