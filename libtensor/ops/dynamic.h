/* Extents as tensors. extent_in and extents_in lead back. */
#ifndef LIBTENSOR_OPS_DYNAMIC_H
#define LIBTENSOR_OPS_DYNAMIC_H

#include <wick/dynamic.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/size_check.h"

typedef struct sizes_attrs {
    extents sizes;
    bool is_scalar; /* there is one, and the result has no dimensions */
} sizes_attrs;

/* (): the sizes as int64. */
extern const op_def sizes_op;

/* A number, as from wk_scalar_int, for arithmetic on values: a count to divide by, say. */
wk_tensor *extent_tensor(extent size);

/* An int64 vector. */
wk_tensor *extents_tensor(extents sizes);

typedef struct require_attrs {
    extent excess;
    const char *demand; /* lasts as long as the trace; traces ignore it */

    /* Or else, in a plan's trace: a check and its arguments, with `demand` as the role. */
    size_check *check;
    extents a, b;
} require_attrs;

/* (), with no output. Only a trace ever holds it. */
extern const op_def require_op;

/* Gives the thread's trace, if there is one, such a node. */
void record_requirement(const require_attrs *attrs);

/* Makes an exported file fail where `excess`, which is never negative, is not 0. It is for sizes at
 * which the model works but its trace does not hold. `demand` says what must be so, as in
 * "wk_chunk gives all its chunks", and names the node that fails. */
void require_none(extent excess, const char *demand);

#endif
