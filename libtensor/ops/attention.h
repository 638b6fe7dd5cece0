#ifndef LIBTENSOR_OPS_ATTENTION_H
#define LIBTENSOR_OPS_ATTENTION_H

#include <wick/attention.h>

#include "libtensor/dispatch/op.h"

typedef struct attention_attrs {
    double scale;
    bool causal, grouped;
} attention_attrs;

/* The inputs of both ops. */
enum {
    ATTENTION_QUERY,
    ATTENTION_KEY,
    ATTENTION_VALUE,
    ATTENTION_MASK, /* NULL, bool, or floating in the precision that the kernel computes in */
    ATTENTION_GRAD, /* of the backward op alone */
};

extern const op_def attention_op;

/* The gradients of query, key and value. Each has all the leading dimensions of the result, and is
 * still to be summed over groups and over what was broadcast. */
extern const op_def attention_backward_op;

/* For attention in plain ops: a key or value with each head repeated for its group of query heads,
 * in float32 if it has a half type. */
wk_tensor *attention_operand(wk_tensor *x, const wk_tensor *query, const attention_attrs *attrs);

/* The weights [..., queries, keys] in plain ops, from a key that went through attention_operand. */
wk_tensor *attention_weights(wk_tensor *query, wk_tensor *key, wk_tensor *mask,
                             const attention_attrs *attrs);

#endif
