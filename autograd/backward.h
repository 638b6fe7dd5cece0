/* The backward pass in two halves, so that a plan can trace the first and run the second. */
#ifndef AUTOGRAD_BACKWARD_H
#define AUTOGRAD_BACKWARD_H

#include "autograd/pass_order.h"

/* wk_backward, but each leaf's gradient goes into `found`, with no hook of the leaf called. The
 * caller releases each record and gradient. `seed` is the gradient of the loss, or NULL for 1. */
bool find_leaf_gradients(wk_tensor *loss, wk_tensor *seed, leaf_gradients *found);

/* Shows a gradient to the leaf's hooks, and stores it or adds it to the one that is stored.
 * It is retained in `grad`, where a hook may replace it. Gradients must be off. */
void give_to_leaf(grad_record *leaf, wk_tensor **grad);

#endif
