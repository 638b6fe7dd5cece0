/* The safetensors format: the length of a JSON header as 8 bytes, that header, and the elements. */
#ifndef IO_SAFETENSORS_H
#define IO_SAFETENSORS_H

#include <jansson.h>
#include <wick/save.h>

#include "libtensor/tensor/dtype.h"

#define SAFETENSORS_METADATA "__metadata__"

enum {
    SAFETENSORS_PREFIX_SIZE = 8,
    SAFETENSORS_HEADER_LIMIT = 100000000 /* the reference implementation's */
};

extern const char *const safetensors_dtype_names[DTYPE_COUNT];

/* Hands a reference to the current scope, and returns the value. NULL is a lack of memory. */
json_t *scope_adopt_json(json_t *value);

typedef struct safetensors_contents {
    wk_named_tensors tensors;
    wk_metadata metadata;
} safetensors_contents;

/* Both parts from one opening of the file, so that they agree even if it is being replaced. */
safetensors_contents safetensors_load(const char *path);

#endif
