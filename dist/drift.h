/* Notices ranks whose parameters have moved apart, whatever the cause, from a few elements of each.
 * Other processors and thread counts round differently, so small differences must pass. */
#ifndef DIST_DRIFT_H
#define DIST_DRIFT_H

#include "dist/agreement.h"

typedef struct drift_probe {
    wk_tensors parameters;
    double *bounds; /* each sample and its negative, so that a maximum finds both extremes */
} drift_probe;

/* It lives in the current scope. Its size is added to `call`. */
drift_probe probe_parameters(wk_optimizer *optimizer, call_summary *call);

/* Once the ranks have agreed on that call: true on all, or false with an error on all. */
bool check_no_drift(const wk_process_group *group, drift_probe probe);

#endif
