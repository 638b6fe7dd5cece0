/* Exporting an imported module by copying its graph. */
#ifndef ONNX_IMPORT_WRITE_COPY_GRAPH_H
#define ONNX_IMPORT_WRITE_COPY_GRAPH_H

#include "onnx_export/source.h"

extern const onnx_source imported_source;

#endif
