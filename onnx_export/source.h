/* A module that came from an ONNX file can hand an export its graph, so that nothing is traced. */
#ifndef ONNX_EXPORT_SOURCE_H
#define ONNX_EXPORT_SOURCE_H

#include <wick/onnx_export.h>

#include "onnx_format/onnx_graph.h"

/* What a model's quantized layers ask of an export. Each is 0 if they ask nothing. */
typedef struct opset_needs {
    int preferred; /* a default below this one is raised */
    int lowest;    /* a choice below this one is an error */
} opset_needs;

typedef struct onnx_source {
    /* The graph with the module's present weights and modes, named and ready to encode, in
     * `memory`. It is NULL, with no error, if the module has to be traced. The options have the
     * module's signature where the caller gave none, and there may be no `examples`. */
    onnx_graph *(*copy)(wk_module *module, const wk_export_opts *options, wk_tensors examples,
                        arena *memory);

    /* Inputs to trace on, for a caller who gave none. */
    wk_tensors (*make_examples)(wk_module *module);

    /* The file, whose description any export keeps. */
    const WkOnnx__Model *(*origin)(wk_module *module);

    opset_needs (*opsets)(wk_module *module);
} onnx_source;

#endif
