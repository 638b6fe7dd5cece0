#ifndef LIBTENSOR_CPU_JOIN_H
#define LIBTENSOR_CPU_JOIN_H

#include "libtensor/dispatch/op.h"

/* Copies a call's inputs into its output, one after another along `dim`. */
void join_inputs(const op_call *call, int dim);

#endif
