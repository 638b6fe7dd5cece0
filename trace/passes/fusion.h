/* What the files fuse*.c share. */
#ifndef TRACE_PASSES_FUSION_H
#define TRACE_PASSES_FUSION_H

#include "libtensor/ops/bound_row.h"
#include "trace/passes/rewrite.h"

/* The convolution, or else the op `linear`, whose result goes to one node alone. All have their
 * inputs in the same order. */
const trace_node *sole_layer(const trace_value *value, const op_def *linear);
trace_value *residual_of(const trace_node *layer);

/* `node` becomes that layer, with this residual and these attributes. */
void take_layers_place(wk_trace *trace, trace_node *node, const trace_node *layer,
                       trace_value *residual, const void *attrs);

/* A layer takes the sum or the clamp that follows it. They come before it has an activation. */
rewrite_rule fuse_residual, fuse_clamp;

/* A floating elementwise node as a row, which is NULL if no one row computes the node. */
bound_row bind_row(const trace_node *node);

/* Whether a node is one of the fused ops that take (a kept value, a gradient of its shape). */
bool is_activation_gradient(const trace_node *node);

/* The gradient of an activation goes into the backward op of the norm before it, or before that of
 * a max pool after it. */
rewrite_rule fuse_norm_gradient, activate_pooled_gradient;

/* Writes the commonest powers as ops that have a row. */
rewrite_rule expand_power;

/* Joins elementwise ops into chains. It needs a pass of its own, after all others. */
rewrite_rule fuse_chain;

#endif
