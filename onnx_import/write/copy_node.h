/* Copying one imported node to a graph of some opset, without running it.
 *
 * The node is repeated where that opset defines it alike for its attributes and types. Else it is
 * adapted, where a few nodes are sure to compute the same. Else it is refused, which is no error:
 * it then has to be exported through wick's ops. */
#ifndef ONNX_IMPORT_WRITE_COPY_NODE_H
#define ONNX_IMPORT_WRITE_COPY_NODE_H

#include "libtensor/base/memory.h"
#include "onnx_import/import_graph.h"

typedef LIST_OF(onnx_node *) onnx_node_list;

typedef struct node_copier {
    arena *memory; /* of the new graph, which also points into the import's program */
    int opset;
    bool retyped; /* values may have other dtypes than in the file, so each must be known to fit */
    wk_dtype converted_to; /* the converted_dtype of the module whose node is being copied */

    /* A copy of a subgraph, or NULL to refuse. Without the function such nodes are refused. */
    onnx_graph *(*copy_subgraph)(struct node_copier *self, const import_graph *graph);
} node_copier;

/* Appends to `nodes` what computes `outputs` from `inputs`, as `node` does in `mode`. Both lists
 * are as long as the node's, with NULL for what is omitted. An output may get a node of its own
 * that is not needed if nothing reads it.
 *
 * Each value is taken to be what facts.h says. An input with a `constant` that is not `is_updated`
 * may become an attribute. New inner values have no names, and those with no producer are constants
 * that the caller must add to its graph. If it is false, for an error or not, `nodes` is as it was.
 */
bool copy_node(node_copier *copier, const import_node *node, import_mode mode,
               onnx_value *const *inputs, onnx_value *const *outputs, onnx_node_list *nodes);

#endif
