#ifndef LIBTENSOR_OPS_SCAN_H
#define LIBTENSOR_OPS_SCAN_H

#include <wick/scan.h>

#include "libtensor/dispatch/op.h"

typedef struct scan_attrs {
    int dim;
    bool reverse; /* from the last element to the first; for cumsum_op alone */
} scan_attrs;

/* (x) */
extern const op_def cumsum_op, cumprod_op;

#endif
