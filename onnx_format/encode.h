/* From a graph to the messages of onnx.proto. */
#ifndef ONNX_FORMAT_ENCODE_H
#define ONNX_FORMAT_ENCODE_H

#include "onnx.pb-c.h"
#include "onnx_format/onnx_graph.h"

/* A model in which every value and node has its name. The message lives in `memory`, and points to
 * the names and to the elements of contiguous tensors without copying them. */
WkOnnx__Model *encode_model(arena *memory, const onnx_graph *graph, int opset);

/* The type of a tensor with a value's dtype and, if its rank is known, its sizes. */
WkOnnx__Type *encode_type(arena *memory, const onnx_value *value);

/* Gives a model the description, domain and version of the file that it came from. */
void keep_description(WkOnnx__Model *model, const WkOnnx__Model *origin);

/* Adds a key and a value to a list of entries, or replaces that key's value. */
bool set_entry(arena *memory, WkOnnx__Entry ***entries, size_t *count, const char *key,
               const char *value);

#endif
