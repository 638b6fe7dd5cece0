/* What the symbolics of reductions, scans, sorts and losses share. */
#ifndef ONNX_EXPORT_SYMBOLICS_REDUCE_H
#define ONNX_EXPORT_SYMBOLICS_REDUCE_H

#include "onnx_export/symbolic.h"

/* A dtype that holds the values of `dtype`, and that runtimes reduce at every opset. */
wk_dtype reducible_dtype(wk_dtype dtype);

/* The same for comparing values, which refuses the export where there is none. */
wk_dtype comparable_dtype(export_call *call, wk_dtype dtype);

/* Softmax or LogSoftmax along one axis alone. */
onnx_value *onnx_softmax(export_call *call, const char *type, onnx_value *x, int rank, int axis);

#endif
