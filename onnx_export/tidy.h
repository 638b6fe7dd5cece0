/* The last steps for any graph that is exported, be it traced or copied. */
#ifndef ONNX_EXPORT_TIDY_H
#define ONNX_EXPORT_TIDY_H

#include <wick/onnx_export.h>

#include "onnx_format/onnx_graph.h"

/* Drops the nodes and initializers that the outputs do not need. */
void prune_graph(onnx_graph *graph);

/* What `allowed_operators` and `rewritten_operators` say of an operator, and of a copied graph. */
bool is_allowed(const char *type, const char *operators);
bool is_rewritten(const char *type, const wk_export_opts *options);
bool may_copy(const onnx_graph *graph, const wk_export_opts *options);

/* Gives each value and node a name that no other has. The inputs and outputs keep theirs, and then
 * the others do where they can. A node of a file that has no name gets none. */
bool name_parts(arena *memory, onnx_graph *graph);

#endif
