/* The values that the tape keeps for the backward pass. */
#ifndef AUTOGRAD_SAVED_H
#define AUTOGRAD_SAVED_H

#include "autograd/tape.h"

/* Keeps `x`, which may be NULL, under a handle that has no record. If it shares its memory with
 * `overwritten`, which is about to be written to, a copy is kept. */
void keep_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten);

/* The same, unless an activation checkpoint is running and takes the value over. */
void save_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten);

bool was_changed(const saved_value *value);

/* A value that `node` saved, in the current scope, with its history if gradients are enabled. It
 * fails if the value was changed since. */
wk_tensor *unpack_saved(tape_node *node, const tape_value *value);

void free_saved_values(tape_node *node);

#endif
