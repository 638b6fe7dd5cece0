/* What the rules of several families share. */
#ifndef AUTOGRAD_RULES_SHARED_H
#define AUTOGRAD_RULES_SHARED_H

#include "autograd/rule.h"
#include "libtensor/ops/creation.h"

/* Zeros in the shape and dtype of an input, as a view of one element. */
static inline wk_tensor *zeros_for(const backward_input *x)
{
    return expanded_full(x->shape, x->dtype, 0);
}

/* The rule of an op that only converts or broadcasts its input, which the pass itself undoes. */
static inline void pass_gradient(backward_call *call)
{
    call->inputs[0].grad = call->grad;
}

/* scan.c: for each element, the product of those before it along `dim`. */
wk_tensor *products_before(wk_tensor *x, int dim);

#endif
