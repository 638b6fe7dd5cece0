/* A traced graph: ops in the order in which they ran, over values that never change. */
#ifndef TRACE_TRACE_GRAPH_H
#define TRACE_TRACE_GRAPH_H

#include <wick/trace.h>

#include "libtensor/base/memory.h"
#include "libtensor/dispatch/op.h"
#include "libtensor/tensor/formula.h"

typedef struct trace_value {
    struct trace_node *producer; /* NULL for an input, or a tensor from outside the trace */
    struct trace_body *body;     /* the one that it belongs to, or NULL */
    wk_tensor *constant;         /* the tensor from outside, or what folding found */
    const char *name;            /* in the state dict, or NULL */
    wk_dtype dtype;
    wk_dims shape;   /* in the call that was traced */
    extents sizes;   /* in every call */
    int index;       /* its place in the graph's values, or -1 once it is pruned */
    uint64_t serial; /* of the tensor that it stood for */

    bool from_input;    /* its elements depend on those of an input, or on chance */
    size_causes causes; /* the dynamic sizes that its shape or its elements depend on */
    bool is_state;      /* it is from outside, and the model wrote to it or had stored it */
    bool is_used;       /* after pruning: by a node, by a formula or as an output */
    bool gives_size;    /* after pruning: by a formula */

    /* If only a stand-in may take it, since it is no tensor or its rank or dtype may not be the
     * example's: what its maker knows of it. */
    const void *opaque;

    /* For a tensor from outside: see varying.h. */
    int ordinal;
    const struct varying_place *varying;

    /* For the passes of rewrite.h. */
    int uses;                        /* as an input of a node or an output of the graph */
    struct trace_value *replacement; /* an earlier value, which later nodes get in its place */
} trace_value;

/* A branch, or the body of a loop. Its nodes may use the values around it. */
typedef struct trace_body {
    const struct trace_body *outer; /* the one that it lies in, or NULL */
    struct trace_node **nodes;
    trace_value **inputs, **outputs;
    int node_count, input_count, output_count;
} trace_body;

/* A real attribute that the model computed from sizes, and the float64 value that holds it. */
typedef struct varying_attr {
    size_t offset;
    trace_value *value;
    struct varying_attr *next;
} varying_attr;

typedef struct trace_node {
    const op_def *op;
    const void *attrs;
    trace_value **inputs, **outputs; /* an absent one is NULL */
    int input_count, output_count;
    const char *module_path; /* "" at the top */

    trace_body *bodies[2]; /* of the ops of control/constructs.h; the others' are NULL */
    bool without_gradient; /* gradients were off */

    const struct trace_node *last_in_chain; /* of a chain_op: what this node was before */

    /* See stand_in.h. */
    bool is_superseded;
    trace_value **stands_for; /* of a stand-in: the results of the ops, if they were traced */

    /* See varying.h. */
    int ordinal;
    size_t moment;
    varying_attr *varying_attrs;
} trace_node;

struct wk_trace {
    arena *memory;
    formula_table formulas;
    LIST_OF(trace_node *) nodes;
    LIST_OF(trace_value *) values; /* the inputs, then the others in the order of their first use */
    LIST_OF(trace_value *) outputs;
    int input_count;
    wk_device device;          /* the first other than the CPU that a tensor was on, or the CPU */
    map by_serial;             /* every value that was recorded, pruned or not */
    LIST_OF(trace_node *) log; /* every node, in bodies too */
    bool kept_handles; /* the model called wk_keep or wk_set, so it may have stored a tensor */

    LIST_OF(trace_value *) read_weights; /* named tensors that the host read values of */
    uint64_t read_axes;                  /* those whose sizes it read as plain integers */
    trace_value **varying_values;        /* by the index of their places; NULL if one was not met */

    struct training_trace *training; /* of a training step, which `memory` retains; else NULL */
};

static inline bool is_variable(const trace_value *value)
{
    return value->from_input || has_causes(value->causes);
}

/* Whether two values have one shape in every call. */
static inline bool same_sizes(const trace_value *a, const trace_value *b)
{
    return extents_same(a->sizes, b->sizes);
}

/* An empty graph, as a handle of the current scope. */
wk_trace *trace_new(void);

/* A copy of a pruned graph, whose values have the same indices and no constants. */
wk_trace *trace_copy_structure(const wk_trace *trace);

/* Replaces the constants that lie on a device by copies on the host. Passes and exports need that,
 * and so give the same bits wherever the model is. */
bool trace_fetch_constants(wk_trace *trace);

/* Drops the nodes that no output and no required size depends on, and lists and numbers the values
 * that are left. */
bool trace_prune(wk_trace *trace);

/* Stores the addresses of the extents among an op's attributes, and returns their number. */
enum {
    MOST_ATTR_EXTENTS = 6 * WK_MAX_DIMS
};
int find_attr_extents(const op_def *op, const void *attrs, extent **found);

/* Whether a node's results depend on the elements of that input, and not only on its shape. */
bool node_reads_input(const trace_node *node, int index);

/* Whether the extents of a node's attributes and results are all fixed. */
bool node_has_fixed_sizes(const trace_node *node);

/* That an op can take the value, which may be NULL. */
bool check_not_opaque(const trace_value *value);

/* Checks that a node's result, computed again from other weights, has the shape that was traced. */
bool check_traced_shape(const trace_value *value, const wk_tensor *x);

/* `relu (in "encoder.2")`, for a message, in the current scope. It is never NULL. */
const char *describe_in_module(const char *name, const char *module_path);
const char *node_description(const trace_node *node);

/* Whether two tensors have the same dtype, shape and bits. */
bool tensors_identical(const wk_tensor *a, const wk_tensor *b);

/* Sets `constant` in every value that is not variable. No node is removed. Results of more than
 * `largest` elements are left alone, unless an input is as large, and so are those of the op
 * `kept`, which may be NULL. */
bool trace_fold_constants(wk_trace *trace, int64_t largest, const op_def *kept);

#endif
