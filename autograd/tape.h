/* The tape: a graph of nodes, one for each recorded op, whose edges point towards the leaves.
 *
 * A tensor owns its record, a record its node, and a node the nodes before it. A node points to a
 * record only weakly, and saves values under handles of its own that have no record. So no cycle
 * forms, even when a leaf's gradient has a graph of its own. */
#ifndef AUTOGRAD_TAPE_H
#define AUTOGRAD_TAPE_H

#include "autograd/rule.h"
#include "libtensor/base/hooks.h"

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

/* Replaces the stored gradient, in a way that a trace can undo. NULL clears it. */
void store_grad(grad_record *record, wk_tensor *grad);

/* A value that is kept for the backward pass, or is left to be computed again then. */
typedef struct saved_value {
    wk_tensor *tensor;
    struct recomputation *recomputed_by;
    union {
        uint64_t version; /* of the tensor's storage when it was saved */
        size_t slot;      /* among the values of the recomputation */
    };
} saved_value;

static inline bool is_saved(const saved_value *value)
{
    return value->tensor || value->recomputed_by;
}

/* An input or output of a node. */
typedef struct tape_value {
    tape_edge source;                    /* for an input */
    grad_record *collector;              /* for an output: where its gradient is stored, or NULL */
    hook_list hooks, accumulation_hooks; /* for an output */
    saved_value saved;
    wk_dtype dtype;
    wk_device device;
    extents shape;
} tape_value;

/* A leaf is a node with no rule, no inputs and one output. */
struct tape_node {
    const rule *rule;
    const void *attrs;
    void *context; /* an object that the node retains, for an op that the user defined */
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

/* Undoes that, if it was done. It cannot fail. */
void unwatch_leaf(wk_tensor *x);

/* A node for a call, with its inputs' edges. It comes with one reference, which is the caller's. */
tape_node *new_tape_node(const rule *derivative, const op_call *call);

/* Makes each floating output of the call lead to the node. */
void connect_outputs(tape_node *node, const op_call *call);

#endif
