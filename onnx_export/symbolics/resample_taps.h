/* The windows of a resize along a dynamic axis, which the file computes as resize_window does. The
 * call has resize_attrs, and `size` is that of what is resized. */
#ifndef ONNX_EXPORT_SYMBOLICS_RESAMPLE_TAPS_H
#define ONNX_EXPORT_SYMBOLICS_RESAMPLE_TAPS_H

#include "onnx_export/symbolics/spatial_nodes.h"

/* The vector of the elements that a nearest resize reads. */
term nearest_elements(export_call *call, int axis, extent size);

/* The table of any resize, with weights of `dtype`. */
tap_table resize_tap_table(export_call *call, int axis, extent size, wk_dtype dtype);

#endif
