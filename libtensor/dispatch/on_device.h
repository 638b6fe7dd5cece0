/* An op whose tensors are on a device: which one computes it, and how. */
#ifndef LIBTENSOR_DISPATCH_ON_DEVICE_H
#define LIBTENSOR_DISPATCH_ON_DEVICE_H

#include "libtensor/dispatch/kernel.h"

/* Sets call->device, unless `has_device` is set, and checks that the inputs can be used there. */
bool choose_device(op_call *call);

/* The kernel of every call on a device. It gives the device the inputs that are on the host, and
 * queues the device's own kernels, or else has the CPU compute the call. It may allocate. */
extern const kernel device_kernel;

/* Why the CPU computes a call on a device, or NULL. */
const char *reason_for_fallback(const op_call *call);

#endif
