/* The tape: a graph of nodes, one for each recorded op, whose edges point towards the leaves.
 *
 * A tensor owns its record, a record its node, and a node the nodes before it. A node points to a
 * record only weakly, and saves values under handles of its own that have no record. So no cycle
 * forms, even when a leaf's gradient has a graph of its own. */
#ifndef AUTOGRAD_TAPE_H
#define AUTOGRAD_TAPE_H

#include "autograd/rule.h"

typedef struct tape_node tape_node;

typedef struct tape_edge {
    tape_node *node; /* NULL where no gradient flows */
    int output;
} tape_edge;

/* What wk_tensor.record points to. */
typedef struct grad_record {
    tape_edge edge;
    wk_tensor *grad;
} grad_record;

/* An input or output of a node. */
typedef struct tape_value {
    tape_edge source;       /* for an input */
    grad_record *collector; /* for an output: where its gradient is stored, or NULL */
    wk_tensor *saved;
    uint64_t saved_version;
    wk_dtype dtype;
    wk_dims shape;
} tape_value;

/* A leaf is a node with no rule, no inputs and one output. */
struct tape_node {
    const rule *rule;
    const void *attrs;
    int input_count, output_count;
    bool lost_saved_values;
    tape_value *outputs;
    tape_value inputs[];
};

/* Where the gradient of `x` goes. */
tape_edge edge_of(const wk_tensor *x);

/* The record of `x`, which is made if it has none. */
grad_record *record_of(wk_tensor *x);

/* Makes `x` require a gradient, which goes to `edge`. */
bool connect_to(wk_tensor *x, tape_edge edge);

/* Makes `x` a leaf that collects its gradient. */
void watch_leaf(wk_tensor *x);

/* A value that `node` saved, in the current scope, with its history if gradients are enabled. It
 * fails if the value was changed or freed since. */
wk_tensor *unpack_saved(tape_node *node, const tape_value *value);

void free_saved_values(tape_node *node);

#endif
