/* What wk_module_to does to nodes that name a floating dtype, such as Cast.
 *
 * They follow it to a wider dtype, which holds all that they gave before. They do not follow it to
 * any other: a file does not say which of them count or compute sizes, and need the precision. */
#ifndef ONNX_IMPORT_RUN_CONVERSION_H
#define ONNX_IMPORT_RUN_CONVERSION_H

#include "onnx_import/run/run.h"

/* What wk_module_to last made of the module's tensors, or WK_INFER_DTYPE. */
wk_dtype converted_dtype(const import_state *state);

/* `converted` if it is wider than `named` and both are floating, and else `named`. */
wk_dtype widened_to(wk_dtype named, wk_dtype converted);

/* Whether the node's result has the dtype `converted` in place of the one that it names. */
bool is_widened(const import_node *node, wk_dtype converted);

/* Adds to the message of a muted error, if the module has a node that did not follow. */
void explain_conversion(const import_state *state);

#endif
