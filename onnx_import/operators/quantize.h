/* What the operators on quantized values share. A zero point may be NULL. */
#ifndef ONNX_IMPORT_OPERATORS_QUANTIZE_H
#define ONNX_IMPORT_OPERATORS_QUANTIZE_H

#include "libtensor/ops/levels.h"
#include "onnx_import/run/straight_through.h"

/* The `run` of QuantizeLinear and of DequantizeLinear. */
void import_quantize(import_call *call);
void import_dequantize(import_call *call);

/* Whether the ops of libtensor/ops/integer.h may be given these. */
bool suits_integer_kernels(const wk_tensor *x, const wk_tensor *zero_point);

/* The levels of `steps`: values over their scale. The zero point broadcasts to them. */
wk_tensor *quantized_levels(wk_tensor *steps, wk_tensor *zero_point, wk_dtype dtype);

/* Levels less their zero point, in a floating dtype. */
wk_tensor *centred(wk_tensor *x, wk_tensor *zero_point, wk_dtype dtype);

typedef struct quantization {
    wk_tensor *levels, *scale, *zero_point;
} quantization;

/* `x` in the levels of uint8, which span its values and 0. */
quantization quantize_to_fit(wk_tensor *x);

/* The exact product of centred levels. A zero point may have a number for each row of `a`, or for
 * each column of `b`. */
wk_tensor *integer_product(wk_tensor *a, wk_tensor *a_zero, wk_tensor *b, wk_tensor *b_zero);

/* The levels that a QLinearConv node gives if those of its first input are `x`. */
wk_tensor *quantized_convolution(const import_call *call, wk_tensor *x);

#endif
