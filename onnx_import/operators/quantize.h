#ifndef ONNX_IMPORT_OPERATORS_QUANTIZE_H
#define ONNX_IMPORT_OPERATORS_QUANTIZE_H

#include "onnx_import/run/operator.h"

/* Whole floating values as the nearest values of an integer dtype of at most 32 bits. */
wk_tensor *saturated_integers(wk_tensor *x, wk_dtype dtype);

#endif
