/* What a training plan took for granted when it was traced, and checks before each step. */
#ifndef PLAN_TRAINING_WATCH_H
#define PLAN_TRAINING_WATCH_H

#include "trace/training_trace.h"

/* A handle, which keeps the step's modules and tensors alive. */
typedef struct training_watch training_watch;

/* It fails if the host read a tensor that each step changes. */
training_watch *watch_new(const training_trace *step);

/* Else an error that names what has changed. It allocates nothing until then. */
bool watch_check(training_watch *watch);

#endif
