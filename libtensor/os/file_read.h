/* Reading files whose contents cannot be trusted. Every failure is an error that names the file. */
#ifndef LIBTENSOR_OS_FILE_READ_H
#define LIBTENSOR_OS_FILE_READ_H

#include "libtensor/base/error.h"

typedef struct file_reader {
    const char *path; /* the caller's, which must outlive the reader */
    int64_t size;
    int descriptor;
    bool is_pipe;
    char *piped; /* all that a pipe held */
} file_reader;

/* Opens a regular file, or drains a pipe of up to 2 GiB, as a handle of the current scope. It
 * refuses a folder, a device, and a Git LFS pointer that stands in for the real file. */
file_reader *file_open(const char *path);

/* The same for bytes in memory, which must outlive the reader. `name` stands for the path. */
file_reader *file_over_memory(const char *name, const void *bytes, size_t size);

/* Whether `size` bytes from `offset` lie in the file; if not, an error that says it is cut short.
 * Check a size that came from the file before allocating that much. */
bool file_check_span(const file_reader *file, int64_t offset, int64_t size);

/* Reads such a span. */
bool file_read_at(const file_reader *file, int64_t offset, void *bytes, int64_t size);

/* The same into memory of the current scope, with a NUL after it. */
char *file_read_span(const file_reader *file, int64_t offset, int64_t size);

/* Records that the file is not `expected` ("an ONNX model"), and what it seems to be instead. */
void record_wrong_format(const file_reader *file, const char *expected);

#endif
