/* A file that refers to a data file beside it, as a large ONNX model does.
 *
 * The data is named "<file>.<hash>.data" after its contents, so it never replaces other data, and
 * the old pair stays whole until the new file takes its place. */
#ifndef LIBTENSOR_OS_FILE_DATA_H
#define LIBTENSOR_OS_FILE_DATA_H

#include <wick/file.h>

#include "libtensor/os/file_read.h"

/* Starts the data file of `file`, and stores its name, which belongs to the current scope. If the
 * same data is there and is less private, a copy's readers may need it, so it takes another name.
 */
wk_file *data_file_create(const wk_file *file, uint64_t hash, const char **name);

/* The data files of a path's earlier contents. */
typedef struct old_data old_data;

/* Keeps each of them whose name occurs from byte `start` to `end` of `file`. */
bool keep_data_named_in(old_data *old, const file_reader *file, int64_t start, int64_t end);

/* Calls that for each part of a file where the format may have such a name. It allocates nothing,
 * and returns false if it could not read the file. */
typedef bool reference_search(old_data *old, const file_reader *file);

/* Commits `data`, which may be NULL, and then `file`, while other writers in the folder wait. Then
 * it removes the old data that no file there refers to. In any doubt it removes nothing. */
bool commit_with_data(wk_file *file, wk_file *data, reference_search *search);

#endif
