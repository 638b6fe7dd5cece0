/* Copying elements between any dtypes and layouts. Nothing here allocates, or is observed. */
#ifndef LIBTENSOR_CPU_CONVERT_H
#define LIBTENSOR_CPU_CONVERT_H

#include "libtensor/cpu/convert_row.h"
#include "libtensor/tensor/tensor.h"

/* `from` broadcasts to the shape of `to`. They do not overlap, or else they are the same
 * elements, and then nothing is copied. */
void copy_elements(const wk_tensor *to, const wk_tensor *from);

/* Sets every element to `value`. */
void fill_elements(const wk_tensor *to, double value);

/* A contiguous tensor with the shape of `model`, over other memory. Like any struct copy of a
 * tensor whose fields a kernel edits, it is no handle, and serves for iterating alone. */
wk_tensor dense_tensor_over(void *memory, wk_dtype dtype, const wk_tensor *model);

/* Such a tensor for `length` items of one dimension of `x`, `step` apart, from `first` on. The
 * step may be 0 or negative in a tensor that is only read. */
wk_tensor part_of(const wk_tensor *x, int dim, int64_t first, int64_t length, int64_t step);

#endif
