#ifndef LIBTENSOR_OPS_SORT_H
#define LIBTENSOR_OPS_SORT_H

#include <wick/sort.h>

#include "libtensor/dispatch/op.h"

typedef struct topk_attrs {
    extent k;
    int dim;
    bool largest;
} topk_attrs;

/* (x) gives (values, indices). A sort is this op with the size of the dimension as k. */
extern const op_def topk_op;

#endif
