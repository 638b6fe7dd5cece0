/* Sharing memory with the host and with other libraries, with no copy.
 *
 * A backward pass fails if the host has changed a value that it needs. To notice that, wick hashes
 * shared elements when an op saves them and when they are used. A bool element must be 0 or 1. */
#ifndef WICK_INTEROP_H
#define WICK_INTEROP_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_blob_opts {
    size_t struct_size;
    wk_dims strides;       /* WK_NO_DIMS: row-major. In elements, and none is negative */
    void *user;            /* NULL */
    wk_destructor destroy; /* NULL: called with `user` when no tensor needs the memory any more */
} wk_blob_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_blob_opts_init(wk_blob_opts *opts, size_t size);

/* A tensor over the host's memory, which must be aligned for `dtype` and must outlive the tensor,
 * its views, and any backward pass that needs it. */
wk_tensor *wk_from_blob(void *data, wk_dtype dtype, wk_dims shape, const wk_blob_opts *opts);

/* Defined in <dlpack/dlpack.h>, which a program that only passes one on does not need. */
struct DLManagedTensor;

/* A tensor over a DLPack tensor in the CPU's memory, with no negative stride. It takes `managed`
 * over: wick calls its deleter when the memory is no longer needed, or at once on failure. */
wk_tensor *wk_from_dlpack(struct DLManagedTensor *managed);

/* The elements of `x`, without its gradient history. They stay valid until the receiver calls the
 * deleter, which it must do once, on any thread. Like wk_data, this counts as a change in place. */
struct DLManagedTensor *wk_to_dlpack(wk_tensor *x);

WK_END_API

#endif
