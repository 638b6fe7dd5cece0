/* Resizing to the nearest element only moves elements, and its gradient only adds them. */
#ifndef LIBTENSOR_CPU_NEAREST_H
#define LIBTENSOR_CPU_NEAREST_H

#include "libtensor/dispatch/kernel.h"

/* Whether a call of resize_op or resize_backward_op is one for these two. */
bool takes_nearest(const op_call *call);

void prepare_nearest(op_call *call);
void run_nearest(const op_call *call);

#endif
