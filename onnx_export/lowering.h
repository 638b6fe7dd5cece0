/* Lowering: one trace becomes ONNX nodes, through the symbolic table. */
#ifndef ONNX_EXPORT_LOWERING_H
#define ONNX_EXPORT_LOWERING_H

#include "onnx_export/symbolic.h"
#include "onnx_format/axis_string.h"
#include "trace/axes.h"
#include "trace/trace_graph.h"

/* What one attempt at an export is for, and why it failed if another opset might not. */
typedef struct export_target {
    int opset;
    const char *allowed_operators;
    const axis_set *axes;
    char refusal[ERROR_MESSAGE_SIZE / 2];
} export_target;

/* The main graph or a subgraph, while nodes are added to it. */
typedef struct graph_scope {
    struct graph_scope *outer;
    int number;
    bool is_closed;      /* so its values are out of reach */
    size_t first_node;   /* where its nodes begin in the list of nodes */
    onnx_value *checked; /* an int64 0 that a runtime gets only if all the checks pass, or NULL */
} graph_scope;

typedef struct lowering {
    arena *memory;
    export_target *target;
    const wk_trace *trace;
    const char *module_path; /* of the op being written */
    graph_scope *scope;
    int scope_count;
    LIST_OF(onnx_node *) nodes;  /* of the open scopes, and in the end of the main graph */
    onnx_value **of_trace_value; /* by index; the inputs come first */
    int *use_counts;             /* likewise: as an input of a node */
    onnx_value **outputs;
    int input_count, output_count;
    map axis_names; /* by formula */
    map schemas;    /* by operator */
    map sizes;      /* see sizes.c */
} lowering;

/* The row for an op at an opset, or NULL if it has none that old. */
const symbolic *find_symbolic(const op_def *op, int opset);

/* Lowers a trace, whose formulas must be in use, into a handle of the
 * current scope. */
lowering *lower_trace(const wk_trace *trace, export_target *target);

/* The value that stands for one of the trace's, whose node has been lowered. */
onnx_value *lowered_value(lowering *graph, const trace_value *traced);

/* Notes that a value has its sizes, so that they can be read from it. */
void offer_sizes(lowering *graph, onnx_value *value);

/* The finished graph: pruned, with equal constants merged, and named. */
bool finish_graph(lowering *graph, const tensor_spec *inputs, const tensor_spec *outputs,
                  onnx_graph *finished);

/* A value of which nothing is known yet. */
onnx_value *new_onnx_value(lowering *graph);

/* Gives the outputs of a new standard node their dtypes, and refuses any that the opset forbids. */
void follow_dtypes(export_call *call, const onnx_node *node);

/* Makes `attribute` point to copies in `memory` of all that it points to. */
void take_attribute(arena *memory, onnx_attribute *attribute);

/* Fails the export for a reason that another opset might not have. */
void refuse_target(export_target *target, const char *format, ...) WK_PRINTF_LIKE(2, 3);

/* A tensor whose shape has a fixed size of 0. */
onnx_value *onnx_empty(export_call *call, wk_dtype dtype, extents shape);

#endif
