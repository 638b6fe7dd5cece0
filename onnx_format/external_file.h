/* Which files a model may name as its external data. */
#ifndef ONNX_FORMAT_EXTERNAL_FILE_H
#define ONNX_FORMAT_EXTERNAL_FILE_H

#include "onnx_format/reader.h"

/* Opens the data of the tensor `name`, as a handle of the current scope. After links are followed,
 * it must lie in the data folder, or if the model is a link, beside its target or in its cache. */
file_reader *open_external(const model_reader *reader, const char *relative, const char *name);

#endif
