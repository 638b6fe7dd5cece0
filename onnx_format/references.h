/* Which data files a file refers to, if it is a model. */
#ifndef ONNX_FORMAT_REFERENCES_H
#define ONNX_FORMAT_REFERENCES_H

#include "libtensor/os/file_data.h"

/* It reads the start of any other file, and none of a model's weights. */
reference_search keep_external_data;

/* wk_onnx_has_data_in. */
bool has_data_in(const char *model, const char *path);

#endif
