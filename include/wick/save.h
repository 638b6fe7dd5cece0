/* Saving and loading tensors as safetensors and .npy files.
 *
 * A save replaces its file whole or not at all (file.h), and writes the elements in row-major order
 * whatever their strides. A load trusts nothing in its file, and gives contiguous tensors that need
 * no gradient. A file that cannot be read is a WK_ERROR_IO, and one that is cut short, inconsistent
 * or of another format is a WK_ERROR_FORMAT.
 */
#ifndef WICK_SAVE_H
#define WICK_SAVE_H

#include <wick/module.h>

WK_BEGIN_API

typedef struct wk_save_opts {
    size_t struct_size;
    wk_metadata metadata; /* none: UTF-8 texts with distinct keys, stored in the header */
} wk_save_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_save_opts_init(wk_save_opts *opts, size_t size);

/* Writes a state dict, or any tensors with distinct UTF-8 names other than "__metadata__". Tensors
 * that share memory are each written in full. */
wk_status wk_save_safetensors(wk_named_tensors tensors, const char *path, const wk_save_opts *opts);

typedef struct wk_load_opts {
    size_t struct_size;
    wk_dtype floating_dtype; /* WK_INFER_DTYPE: as stored. Else floating tensors are converted */
} wk_load_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_load_opts_init(wk_load_opts *opts, size_t size);

/* The tensors of a safetensors file, in the order of its header. A dtype that wick lacks, such as
 * an 8-bit float, is a WK_ERROR_UNSUPPORTED. */
wk_named_tensors wk_load_safetensors(const char *path, const wk_load_opts *opts);

/* The metadata of a safetensors file. It reads the header alone. */
wk_metadata wk_safetensors_metadata(const char *path);

/* Writes one tensor as numpy.save does. NumPy has no bfloat16, so that is an error. */
wk_status wk_save_npy(wk_tensor *x, const char *path);

/* Reads a .npy file of any version, byte order and memory order. Complex numbers, texts, records
 * and pickled objects are a WK_ERROR_UNSUPPORTED. */
wk_tensor *wk_load_npy(const char *path, const wk_load_opts *opts);

WK_END_API

#endif
