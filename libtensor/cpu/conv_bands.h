/* A convolution of halves in bands: a few samples, or some rows of one. Each band is a call of its
 * own on one thread, and so small that its widened operands stay in that thread's cache. */
#ifndef LIBTENSOR_CPU_CONV_BANDS_H
#define LIBTENSOR_CPU_CONV_BANDS_H

#include "libtensor/dispatch/kernel.h"

/* These two stand for prepare_widened and run_widened. They are false, and do nothing, for another
 * op or where bands would not pay. */
bool prepare_in_bands(op_call *call);
bool run_in_bands(const op_call *call);

#endif
