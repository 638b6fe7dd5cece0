/* Passes that rewrite a graph. A rule looks at one node and those that lead to it, and may make the
 * node compute the same result in another way. What is then unused is pruned.
 *
 * Sizes may be dynamic, so a rule compares extents, and takes `shape` from constants alone. */
#ifndef TRACE_PASSES_REWRITE_H
#define TRACE_PASSES_REWRITE_H

#include "trace/trace_graph.h"

typedef void rewrite_rule(wk_trace *trace, trace_node *node);

/* Shows each node in turn, in bodies too, to each rule of a list that ends with NULL. */
bool trace_rewrite(wk_trace *trace, rewrite_rule *const *rules);

/* Sets each value's `uses`, as trace_rewrite does at its start. */
void trace_count_uses(wk_trace *trace);

/* The inputs of a node, as two arguments. */
#define TRACE_VALUES(...) \
    WK_ARRAY(trace_value *, __VA_ARGS__), WK_LENGTH(trace_value *, __VA_ARGS__)

/* Gives a node another op, and keeps its outputs. It copies the inputs and the attributes. */
void node_become(wk_trace *trace, trace_node *node, const op_def *op, trace_value *const *inputs,
                 int input_count, const void *attrs);

/* A value that is not yet used, which belongs to the trace. Both give NULL on failure. */
trace_value *trace_new_value(wk_trace *trace, wk_dtype dtype, extents sizes);
trace_value *trace_new_constant(wk_trace *trace, wk_tensor *x, const char *name);

/* A new node with one output, just before `node`, which is being rewritten. It still needs
 * node_become. It is NULL on failure. */
trace_node *trace_add_node(wk_trace *trace, const trace_node *node, wk_dtype dtype, extents sizes);

/* The node that gives `value` as its first output, if it has that op, and else NULL. */
trace_node *made_by(const trace_value *value, const op_def *op);

/* The same, if one node alone uses the value. */
trace_node *made_only_for(const trace_value *value, const op_def *op);

/* The tensor of a value that is the same in every call, and else NULL. */
wk_tensor *fixed_tensor(const trace_value *value);

/* The number in such a tensor of one element, and else NaN. */
double fixed_number(const trace_value *value);

/* A value, and a number that it is combined with. Without a value, nothing was found. */
typedef struct with_number {
    trace_value *value;
    double number;
} with_number;

/* Takes apart a product with a number, or a quotient by one. */
with_number split_factor(const trace_value *value);

/* It may be NULL. */
bool is_floating_value(const trace_value *value);

/* Whether a shape broadcasts to `shape` with one number for each index of `dim`. */
bool runs_along(extents own, extents shape, int dim);

/* Whether a node clamps its first input to fixed bounds, which it then stores. */
bool find_clamp(const trace_node *node, double *lowest, double *highest);

/* Once folded, a constant needs none of the nodes that made it. */
rewrite_rule cut_off_constant;

/* Folds a batch norm with fixed statistics into the convolution or linear layer before it. */
rewrite_rule fold_batch_norm;

/* These find ops that are written out in simpler ones, as they are in ONNX files. */
rewrite_rule recognize_norm, recognize_norm_affine, recognize_activation, recognize_attention,
    recognize_grouped_heads;

/* The first passes of those below: it folds constants, and drops ops that change nothing. */
bool trace_simplify(wk_trace *trace);

/* All the passes of an inference plan. Afterwards the graph can only be run: it has ops with no
 * derivative and no symbolic, and its constants have no producers. */
bool trace_fuse_for_inference(wk_trace *trace);

/* The last step before a graph is run: elementwise ops go into the norms and layers before them,
 * and into chains. No other pass knows the nodes that it leaves. */
bool trace_fuse_elementwise(wk_trace *trace);

/* All the fusions, that one too, of a graph with fused backward ops and weights that change. */
bool trace_fuse_for_training(wk_trace *trace);

#endif
