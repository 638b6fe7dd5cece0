/* ONNX nodes that were made during a trace, and that one node of the trace stands for. */
#ifndef ONNX_EXPORT_FRAGMENT_H
#define ONNX_EXPORT_FRAGMENT_H

#include "libtensor/dispatch/op.h"
#include "onnx_format/onnx_graph.h"

typedef struct fragment_attrs {
    int64_t identity; /* equal in two traces only if the nodes are */
    int opset;

    /* Its inputs are placeholders for those of the trace's node. One that is `stored` or
     * `is_updated` says how the initializer is written. An export changes the graph. */
    onnx_graph *graph;
} fragment_attrs;

extern const op_def fragment_op;

#endif
