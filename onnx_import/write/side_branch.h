/* An adapter as nodes beside those that were copied for its layer. */
#ifndef ONNX_IMPORT_WRITE_SIDE_BRANCH_H
#define ONNX_IMPORT_WRITE_SIDE_BRANCH_H

#include "onnx_import/write/copy_node.h"

typedef struct side_branch {
    const char *name;     /* the layer's */
    onnx_value *x, *base; /* the layer's input, and its result without the adapter */
    onnx_value *down, *up, *scale;
    wk_dtype layer_dtype, dtype;
} side_branch;

/* Appends the nodes that compute `y`, which mean the same in every opset. */
bool add_side_branch(arena *memory, onnx_node_list *nodes, const side_branch *branch,
                     onnx_value *y);

#endif
