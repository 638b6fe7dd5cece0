/* A tensor's elements in a file: row-major and little-endian, as both formats store them. */
#ifndef IO_ELEMENTS_H
#define IO_ELEMENTS_H

#include <wick/file.h>
#include <wick/save.h>

#include "libtensor/os/file_read.h"

/* The bytes in a tensor of that shape, whose sizes are not negative, or -1 if that overflows. */
int64_t stored_size(wk_dtype dtype, wk_dims shape);

/* `x`, or a copy in the current scope, whose memory holds what a file would. */
const wk_tensor *as_stored(const wk_tensor *x);

bool write_elements(wk_file *file, const wk_tensor *x);

/* A new tensor of the bytes from `offset` on. Any bool byte other than 0 becomes 1. */
wk_tensor *read_elements(const file_reader *file, int64_t offset, wk_dtype dtype, wk_dims shape);

/* The caller's options with the defaults filled in, and an error if they are invalid. */
wk_load_opts read_load_opts(const wk_load_opts *opts);

/* `x` in the dtype that the options ask for. */
wk_tensor *convert_loaded(wk_tensor *x, const wk_load_opts *options);

#endif
