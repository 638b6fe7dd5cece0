/* Lowering: one trace becomes ONNX nodes, through the symbolic table. */
#ifndef ONNX_EXPORT_LOWERING_H
#define ONNX_EXPORT_LOWERING_H

#include "onnx_export/probe.h"
#include "onnx_export/symbolic.h"

/* What one attempt at an export is for, and why it failed if another opset might not. */
typedef struct export_target {
    int opset;
    const char *allowed_operators;
    bool may_be_empty; /* some tensor has no elements at some size */
    bool has_dynamic_axes;
    char refusal[ERROR_MESSAGE_SIZE / 2];
} export_target;

typedef struct lowering {
    arena *memory;
    export_target *target;
    const char *module_path; /* of the op being written */
    LIST_OF(onnx_node *) nodes;
    LIST_OF(onnx_value *) values; /* after lowering_prune: the inputs, and all that are used */
    onnx_value **of_trace_value;  /* by index; the inputs come first */
    onnx_value **outputs;
    int input_count, output_count;
    LIST_OF(onnx_value *) held; /* kept through pruning, since their sizes may yet be needed */
} lowering;

/* The row for an op at an opset, or NULL if it has none that old. */
const symbolic *find_symbolic(const op_def *op, int opset);

/* Lowers one probe's trace, and prunes the result, which is a handle of the current scope. */
lowering *lower_probe(const probe_set *probes, int which, export_target *target);

/* Drops the nodes that no output depends on, and numbers the nodes and values that are left. */
bool lowering_prune(lowering *graph);

/* A value of which nothing is known yet. */
onnx_value *new_onnx_value(lowering *graph);

/* Makes `attribute` point to copies in `memory` of all that it points to. */
void take_attribute(arena *memory, onnx_attribute *attribute);

/* Fails the export for a reason that another opset might not have. */
void refuse_target(export_target *target, const char *format, ...) WK_PRINTF_LIKE(2, 3);

static inline bool is_initializer(const onnx_value *value)
{
    return value && value->constant && !value->producer;
}

#endif
