/* Copying what an imported module computes: all of it, or the node that is running. */
#ifndef ONNX_IMPORT_WRITE_COPY_GRAPH_H
#define ONNX_IMPORT_WRITE_COPY_GRAPH_H

#include "onnx_export/source.h"
#include "onnx_import/run/run.h"

extern const onnx_source imported_source;

typedef struct node_copy {
    arena *memory;
    const wk_export_opts *options;

    /* Says what an input is in every call, or refuses it. */
    bool (*describe)(onnx_value *placeholder, wk_tensor *x);

    /* The results. The graph has an input for each tensor that the node or its subgraphs read. */
    onnx_graph *graph;
    wk_tensors inputs;   /* of the current scope */
    const char *refusal; /* why there is no graph */
} node_copy;

bool copy_running_node(node_copy *copy, const import_call *call, const import_state *state,
                       import_mode mode);

#endif
