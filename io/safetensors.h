/* The safetensors format: the length of a JSON header as 8 bytes, that header, and the elements. */
#ifndef IO_SAFETENSORS_H
#define IO_SAFETENSORS_H

#include <wick/save.h>

#include "libtensor/tensor/dtype.h"

#define SAFETENSORS_METADATA "__metadata__"

enum {
    SAFETENSORS_PREFIX_SIZE = 8,
    SAFETENSORS_HEADER_LIMIT = 100000000 /* the reference implementation's */
};

extern const char *const safetensors_dtype_names[DTYPE_COUNT];

typedef struct safetensors_contents {
    wk_named_tensors tensors;
    wk_metadata metadata;
} safetensors_contents;

/* Both parts from one opening of the file, so that they agree even if it is being replaced. */
safetensors_contents safetensors_load(const char *path);

#endif
