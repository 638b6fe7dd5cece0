/* The two halves of an export, for a caller that changes the graph between them. */
#ifndef ONNX_EXPORT_EXPORT_H
#define ONNX_EXPORT_EXPORT_H

#include <wick/onnx_export.h>

#include "onnx_format/onnx_graph.h"

enum {
    DEFAULT_OPSET = 17
};

/* The named graph that wk_export_onnx would write. It belongs to the current scope, shares the
 * module's tensors, and is the caller's to change. The options' mode holds until the scope ends. */
onnx_graph *export_graph(wk_module *module, wk_tensors examples, const wk_export_opts *options);

/* The model for such a graph, with the description and metadata of `module`, which may be NULL. */
WkOnnx__Model *encode_export(arena *memory, const onnx_graph *graph, wk_module *module,
                             const wk_export_opts *options);

#endif
