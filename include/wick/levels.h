/* Between real values and levels, the small integers that stand for them in a quantized model:
 *
 *     level = clamp(round(value / scale) + zero_point)      value = (level - zero_point) * scale
 *
 * Ties round to even. `scale` is floating and positive. It has no dimensions, or is a vector with a
 * number for each index of dimension `dim`. `zero_point` has its shape, and the dtype of the
 * levels: int8, uint8, int16 or uint16. If it is NULL, it is an int8 0.
 *
 * In float32 with levels of 8 bits they export as QuantizeLinear and DequantizeLinear, from opset
 * 10 or, with a vector, 13. To quantize a whole model, see quantize.h. */
#ifndef WICK_LEVELS_H
#define WICK_LEVELS_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The levels of floating `x`, as torch.quantize_per_tensor and quantize_per_channel store them. NaN
 * gets the lowest. */
wk_tensor *wk_quantize_linear(wk_tensor *x, wk_tensor *scale, wk_tensor *zero_point, int dim);

/* The values of integer `levels`, in the dtype of `scale`. */
wk_tensor *wk_dequantize_linear(wk_tensor *levels, wk_tensor *scale, wk_tensor *zero_point,
                                int dim);

/* Both steps, in the dtype of `x`. The gradient passes straight through the rounding, and is 0
 * where a value is out of range. A scale that requires a gradient gets that of PyTorch's learnable
 * form. */
wk_tensor *wk_fake_quantize(wk_tensor *x, wk_tensor *scale, wk_tensor *zero_point, int dim);

WK_END_API

#endif
