/* Values of a graph that are no tensors: sequences, and optionals that hold nothing. An optional
 * that holds something is that thing.
 *
 * Each travels as a tensor with no elements whose storage owns it, so that slots, subgraphs and
 * child modules need nothing of their own. An operator gets one only where its row allows that. */
#ifndef ONNX_IMPORT_RUN_CONTAINER_H
#define ONNX_IMPORT_RUN_CONTAINER_H

#include <wick/tensor.h>

/* `x` may be NULL. */
bool is_container(const wk_tensor *x);
bool is_empty_optional(const wk_tensor *x);

/* That `x` is a plain tensor. */
bool check_not_container(const wk_tensor *x);

/* These belong to the current scope. */
wk_tensor *new_empty_optional(void);
wk_tensor *new_sequence(wk_tensors items);

/* A sequence with one more item at its end. In a loop, that takes constant time. */
wk_tensor *sequence_with(const wk_tensor *sequence, wk_tensor *item);

/* The items, until the next sequence_with. A value that is no sequence is an error. */
wk_tensors sequence_items(const wk_tensor *sequence);

#endif
