/* A traced graph: ops in the order in which they ran, over values that never change. */
#ifndef TRACE_TRACE_GRAPH_H
#define TRACE_TRACE_GRAPH_H

#include <wick/trace.h>

#include "libtensor/base/arena.h"
#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"
#include "libtensor/dispatch/op.h"

typedef struct trace_value {
    struct trace_node *producer; /* NULL for an input, or a tensor from outside the trace */
    wk_tensor *constant;         /* the tensor from outside, or what folding found */
    const char *name;            /* in the state dict, or NULL */
    wk_dtype dtype;
    wk_dims shape;
    int index;       /* its place in the graph's values, or -1 once it is pruned */
    uint64_t serial; /* of the tensor that it stood for */

    bool from_input;      /* its elements depend on those of an input, or on chance */
    bool shape_from_data; /* so may its shape */
    bool is_state;        /* it is from outside, and the model wrote to it or had stored it */

    /* Set by trace_mark_differences. */
    unsigned dynamic_dims; /* bits for the sizes that differ in another trace */
    bool varies;           /* its shape, its constant or its op's attributes do */

    /* For the passes of rewrite.h. */
    int uses;                        /* as an input of a node or an output of the graph */
    struct trace_value *replacement; /* an earlier value, which later nodes get in its place */
} trace_value;

typedef struct trace_node {
    const op_def *op;
    const void *attrs;
    trace_value **inputs, **outputs; /* an absent one is NULL */
    int input_count, output_count;
    const char *module_path; /* "" at the top */
} trace_node;

struct wk_trace {
    arena *memory;
    LIST_OF(trace_node *) nodes;
    LIST_OF(trace_value *) values; /* the inputs, then the others in the order of their first use */
    LIST_OF(trace_value *) outputs;
    int input_count;
    map by_serial;      /* every value that was recorded, pruned or not */
    bool kept_handles;  /* the model called wk_keep or wk_set, so it may have stored a tensor */
    bool read_constant; /* the host read a value that does not depend on the inputs */
};

/* An empty graph, as a handle of the current scope. */
wk_trace *trace_new(void);

/* A copy of a pruned graph, whose values have the same indices and no constants. */
wk_trace *trace_copy_structure(const wk_trace *trace);

/* Drops the nodes that no output depends on, except those whose shapes come from data, and lists
 * and numbers the values that are left. */
bool trace_prune(wk_trace *trace);

/* Whether a node's results depend on the elements of that input, and not only on its shape. */
bool node_reads_input(const trace_node *node, int index);

/* Whether a node's inputs decide its results' shapes by values that are known only when it runs. */
bool node_shape_is_from_data(const trace_node *node);

/* Checks that a node's result, computed again from other weights, has the shape that was traced. */
bool check_traced_shape(const trace_value *value, const wk_tensor *x);

/* `relu (in "encoder.2")`, for a message, in the current scope. It is never NULL. */
const char *describe_in_module(const char *name, const char *module_path);
const char *node_description(const trace_node *node);

/* Whether two nodes of one trace plainly compute the same. False means only that it is not plain.
 */
bool trace_nodes_equivalent(const trace_node *a, const trace_node *b);

/* Whether two tensors have the same dtype, shape and bits. */
bool tensors_identical(const wk_tensor *a, const wk_tensor *b);

/* Checks that `other`, a trace of the same model, has the same ops on the same values, and notes in
 * `trace` which sizes, constants and attributes differ. `where` names it in an error. */
bool trace_mark_differences(wk_trace *trace, const wk_trace *other, const char *where);

/* Sets `constant` in every value that neither depends on the inputs nor varies. No node is removed.
 * Results of more than `largest` elements are left alone, unless an input is as large. */
bool trace_fold_constants(wk_trace *trace, int64_t largest);

#endif
