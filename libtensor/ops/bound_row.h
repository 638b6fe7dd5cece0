/* An elementwise op that a plan has folded into another op, which runs its row on values that are
 * still in the cache. Only passes set one, and no trace prints or compares it. */
#ifndef LIBTENSOR_OPS_BOUND_ROW_H
#define LIBTENSOR_OPS_BOUND_ROW_H

#include "libtensor/dispatch/op.h"

typedef struct bound_row {
    /* The kernel's `row`, or NULL if there is no op. For the half types it takes float32. */
    void (*row)(void *output, const void *const *inputs, int64_t count, const void *attrs);
    const op_def *op; /* for a device, which has a function of its own */
    double attrs[3];  /* room for the op's own struct */
} bound_row;

/* An activation, which maps a result x to row(x). The gradient of one maps it to row(kept, x),
 * where `kept` has the result's shape. */
typedef struct fused_activation {
    bound_row function;
    bool is_gradient;
} fused_activation;

/* In place, on `count` dense values. `kept` is NULL unless it is a gradient. */
static inline void activate(const bound_row *function, void *x, const void *kept, int64_t count)
{
    function->row(x, WK_ARRAY(const void *, kept ? kept : x, x), count, function->attrs);
}

#endif
