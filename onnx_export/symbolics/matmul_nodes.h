#ifndef ONNX_EXPORT_SYMBOLICS_MATMUL_NODES_H
#define ONNX_EXPORT_SYMBOLICS_MATMUL_NODES_H

#include "onnx_export/term.h"

/* A batch of matrices. */
typedef struct matrices {
    term values;
    extents shape;
} matrices;

/* MatMul, with what ONNX Runtime needs for empty operands. */
matrices matrix_product(matrices a, matrices b);

#endif
