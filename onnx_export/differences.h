/* Comparing the ONNX graphs of all probes. They may differ in small constants alone. */
#ifndef ONNX_EXPORT_DIFFERENCES_H
#define ONNX_EXPORT_DIFFERENCES_H

#include "onnx_export/lowering.h"

enum {
    LARGEST_VARYING_CONSTANT = 4 * WK_MAX_DIMS
};

/* For each value of `main`, by index: NULL, or if it is a constant that varies, each of its
 * elements in every probe, as [element][probe]. It is in the current scope. */
double **find_varying_constants(const lowering *main, const probe_set *probes);

#endif
