#ifndef AUTOGRAD_CUSTOM_OP_H
#define AUTOGRAD_CUSTOM_OP_H

#include <wick/custom_op.h>

#include "libtensor/dispatch/op.h"

/* The op's definition, whose `symbolics` is NULL or an object that the op releases. */
op_def *custom_op_definition(wk_custom_op *op);

#endif
