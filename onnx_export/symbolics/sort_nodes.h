#ifndef ONNX_EXPORT_SYMBOLICS_SORT_NODES_H
#define ONNX_EXPORT_SYMBOLICS_SORT_NODES_H

#include "libtensor/ops/sort.h"
#include "onnx_export/term.h"

/* TopK of `x`, which has that shape. It stores the values and the indices. Before opset 11 it finds
 * only the largest, and only of floating values. */
void emit_topk(term x, extents shape, const topk_attrs *attrs, onnx_value **outputs);

#endif
