#ifndef ONNX_EXPORT_NAMING_H
#define ONNX_EXPORT_NAMING_H

#include "onnx_export/lowering.h"
#include "onnx_format/axis_string.h"

/* Merges equal constants, gives every value and node a name that no other has, and stores the
 * finished graph in `named`. */
bool name_graph(lowering *graph, const tensor_spec *inputs, const tensor_spec *outputs,
                onnx_graph *named);

#endif
