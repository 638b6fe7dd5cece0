#ifndef ONNX_FORMAT_WRITER_H
#define ONNX_FORMAT_WRITER_H

#include "onnx_format/encode.h"
#include "onnx_format/reader.h"

/* Writes a model whole or not at all, streaming its tensors. If asked, or if it would pass
 * protobuf's limit of 2 GB, the large tensors go to a second file beside it. */
bool write_model_file(arena *memory, WkOnnx__Model *model, const char *path, bool external_data);

/* The model's bytes, in the current scope. */
void *write_model_bytes(const WkOnnx__Model *model, size_t *size);

/* Takes the large tensors out of a model, and adds them to `loose`, whose list the caller frees. */
bool loosen_tensors(arena *memory, WkOnnx__Model *model, loose_tensors *loose);

#endif
