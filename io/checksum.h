/* The checksums in files. How they are computed is part of the formats. */
#ifndef IO_CHECKSUM_H
#define IO_CHECKSUM_H

#include "io/safetensors.h"

#define CHECKSUM_KEY "wick_checksum"

/* XXH64, where each hash is the seed of the next. */
uint64_t checksum_bytes(uint64_t hash, const void *bytes, size_t size);

/* Sixteen hexadecimal digits in the current scope, or NULL on failure. They stand for each tensor's
 * name, dtype, shape and elements, and for the metadata other than CHECKSUM_KEY, in any order. */
const char *checksum_of(safetensors_contents contents);

#endif
