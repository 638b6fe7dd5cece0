/* The checksum of a checkpoint. How it is computed is part of that format. */
#ifndef IO_CHECKSUM_H
#define IO_CHECKSUM_H

#include "io/safetensors.h"

#define CHECKSUM_KEY "wick_checksum"

/* Sixteen hexadecimal digits in the current scope, or NULL on failure. They stand for each tensor's
 * name, dtype, shape and elements, and for the metadata other than CHECKSUM_KEY, in any order. */
const char *checksum_of(safetensors_contents contents);

#endif
