/* The norm of many gradients together. A device is waited for once, and not once for each. */
#ifndef OPTIM_TOTAL_NORM_H
#define OPTIM_TOTAL_NORM_H

#include "optim/optimizer.h"

/* Start it with its order alone. */
typedef struct total_norm {
    double order, value;
    kept_tensors unread; /* norms on one device, which `value` does not count yet */
} total_norm;

void total_norm_add(total_norm *total, wk_tensor *grad);

/* Frees what it holds, also while an error is pending. */
double total_norm_finish(total_norm *total);

#endif
