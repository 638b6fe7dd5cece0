#ifndef ONNX_FORMAT_FIND_AXES_H
#define ONNX_FORMAT_FIND_AXES_H

#include <wick/tensor.h>

#include "onnx_format/axis_string.h"
#include "trace/axes.h"

/* Gathers the axes that `specs` name, and checks them against the example inputs. What it points to
 * lies in `memory`. */
bool find_axes(arena *memory, axis_set *axes, const tensor_spec *specs, wk_tensors examples);

#endif
