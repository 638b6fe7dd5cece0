#ifndef ONNX_IMPORT_OPERATORS_MICROSOFT_QUANTIZED_MATMUL_H
#define ONNX_IMPORT_OPERATORS_MICROSOFT_QUANTIZED_MATMUL_H

#include "onnx_import/operators/quantize.h"

/* The matrix product of what `a` and `b` stand for, plus `bias` or NULL, in float32. The scale and
 * the zero point of `b` may have a number for each column. */
wk_tensor *dequantized_product(quantization a, quantization b, wk_tensor *bias);

#endif
