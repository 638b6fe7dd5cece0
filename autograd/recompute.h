/* Activation checkpoints. The function's ops are recorded as usual, but each value that they would
 * save gets only a number. Running the function again gives the values in the same order. */
#ifndef AUTOGRAD_RECOMPUTE_H
#define AUTOGRAD_RECOMPUTE_H

#include "autograd/tape.h"

/* Whether one runs, and can compute a value again. In a graph, a random op gives other numbers each
 * time that it stands there, so a trace keeps what comes after the first. */
bool defers_values(void);

/* What save_value does if so. */
void defer_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten);

/* A deferred value, whose tensor belongs to the current scope, or is NULL on failure. */
saved_value take_recomputed(const tape_value *value);

#endif
