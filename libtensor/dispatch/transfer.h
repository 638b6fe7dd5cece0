/* Reaching the elements of a tensor, wherever they are. No observer sees any of this, and it works
 * while an error is pending. Reading a device's elements waits for it. */
#ifndef LIBTENSOR_DISPATCH_TRANSFER_H
#define LIBTENSOR_DISPATCH_TRANSFER_H

#include "libtensor/tensor/tensor.h"

/* copy_elements between any devices. It can fail only if one is not the CPU. */
bool transfer_elements(const wk_tensor *to, const wk_tensor *from);

/* The same as a write in place, which a device leaves out while it has an error to report. */
bool overwrite_elements(const wk_tensor *to, const wk_tensor *from);

/* `x` if it is on `device`, and else a copy there, in the current scope, with x's serial and
 * strides. That of a hollow tensor is hollow. It is NULL on failure, or if `x` is. */
wk_tensor *twin_on(wk_device device, const wk_tensor *x);

static inline wk_tensor *on_host(const wk_tensor *x)
{
    return twin_on(WK_CPU, x);
}

/* The element `offset` elements after the first, or NaN or -1 on failure. */
double read_real(const wk_tensor *x, int64_t offset);
int64_t read_integer(const wk_tensor *x, int64_t offset);

#endif
