/* The checksum of an external tensor, in that tensor's metadata.
 *
 * Other tools keep metadata when they change a tensor. So it is "<place>:<elements>", two hashes,
 * and holds only while the location, offset and length are those that wick wrote. */
#ifndef ONNX_FORMAT_DATA_CHECKSUM_H
#define ONNX_FORMAT_DATA_CHECKSUM_H

#include "onnx_format/reader.h"

#define DATA_CHECKSUM_KEY "wick.checksum"

/* Its external_data must be complete. */
void add_data_checksum(arena *memory, WkOnnx__Tensor *tensor, const void *bytes, size_t size);

/* Fails if `stored` has a checksum that holds, and these bytes from `file` do not match it. */
bool check_data_checksum(const WkOnnx__Tensor *stored, const void *bytes, size_t size,
                         const file_reader *file, const char *name);

#endif
