#ifndef ONNX_EXPORT_VARYING_SIZES_H
#define ONNX_EXPORT_VARYING_SIZES_H

#include "onnx_export/lowering.h"

/* Replaces each constant that differs between the probes with nodes that compute it from the sizes
 * of earlier values, and names the dimensions that follow an axis. `rounded` is set if some size or
 * formula rounds: only a run of consecutive sizes tells one way of rounding from another. */
bool make_sizes_dynamic(lowering *graph, const probe_set *probes, bool *rounded);

#endif
