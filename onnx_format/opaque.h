/* Tensors that wick carries from one file to the next in a form that it does not compute on. */
#ifndef ONNX_FORMAT_OPAQUE_H
#define ONNX_FORMAT_OPAQUE_H

#include "onnx_format/reader.h"

/* A copy of a file's attribute, in `memory`, whose tensors hold their own elements and so can be
 * written as they are. `name` is for messages. */
const WkOnnx__Attribute *read_opaque(model_reader *reader, arena *memory,
                                     const WkOnnx__Attribute *stored, const char *name);

/* Such an attribute that holds `x`: as 4-bit elements of the type `code`, or as a sparse tensor. */
const WkOnnx__Attribute *pack_nibbles(arena *memory, wk_tensor *x, int code);
const WkOnnx__Attribute *pack_sparse(arena *memory, wk_tensor *x);

#endif
