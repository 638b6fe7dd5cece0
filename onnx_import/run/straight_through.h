/* Gradients through quantization. Integers have no gradient, so while one is recorded a quantized
 * value has a twin: a floating tensor with the same elements. The twin follows the value through
 * nodes that rearrange it, and the node that dequantizes it computes with the twin instead. */
#ifndef ONNX_IMPORT_RUN_STRAIGHT_THROUGH_H
#define ONNX_IMPORT_RUN_STRAIGHT_THROUGH_H

#include "onnx_import/run/operator.h"

/* Input `index`, or its twin if it has one. */
wk_tensor *integer_input(const import_call *call, int index);

/* Sets an output to whole `values` in an integer dtype. If they have a gradient, they are its twin.
 */
void give_integers(import_call *call, int index, wk_tensor *values, wk_dtype dtype);

/* Floating `values`, through which gradients pass to `source` unchanged. `source` is finite. */
wk_tensor *with_gradient_of(wk_tensor *values, wk_tensor *source);

/* For a run: passes twins through an operator that has just run, if it merely rearranges them. */
void carry_twins(import_call *call);

/* NULL if it has none. */
wk_tensor *twin_of(const wk_tensor *x);

/* An output that is an input as it came keeps the twin that it has. */
void set_output_twin(const import_call *call, int index, wk_tensor *twin);

/* Around a run. Twins last until the outermost one ends, so they reach into child modules. */
void enter_twins(void);
void leave_twins(void);

#endif
