/* The anomaly mode, which finds where a NaN first appears. */
#ifndef AUTOGRAD_ANOMALY_H
#define AUTOGRAD_ANOMALY_H

#include "autograd/rule.h"

extern _Thread_local bool detects_anomalies;

/* Each records an error if what the step gave holds a NaN, and what it was given does not. */
void check_forward_for_nan(const op_call *call);
void check_backward_for_nan(const op_def *op, const backward_call *call);

#endif
