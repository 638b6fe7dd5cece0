/* From the messages of onnx.proto to a graph. */
#ifndef ONNX_FORMAT_DECODE_H
#define ONNX_FORMAT_DECODE_H

#include "onnx_format/reader.h"

typedef struct model_decoder {
    model_reader *reader;
    arena *memory;
    int64_t max_nodes;
    const char *outputs; /* NULL, or a list of names that replace the main graph's outputs */

    /* Whether a node stays as it is even if the file defines its operator as a function. */
    bool (*is_built_in)(const onnx_node *node);
} model_decoder;

/* The main graph, with its names resolved and its calls of functions written out. No tensor is
 * read. A node's `index` counts through the whole model. */
onnx_graph *decode_model(const model_decoder *decoder, const WkOnnx__Model *model);

/* The version of the default domain, or 0 if the model states none. */
int model_opset(const WkOnnx__Model *model);

/* A decoded node's name, or one that is made from its type and index. */
const char *node_label(arena *memory, const onnx_node *node);

onnx_notes decode_notes(arena *memory, const char *doc, WkOnnx__Entry *const *entries,
                        size_t count);

#endif
