/* IDX, the format of MNIST and its relatives. */
#ifndef WICK_DATA_IDX_H
#define WICK_DATA_IDX_H

#include <wick/tensor.h>

WK_BEGIN_API

/* The array in an IDX file, gzipped or not, in the file's shape and dtype: uint8 [count, 28, 28]
 * for MNIST's images. If `path` does not exist, that with ".gz" appended is read. */
wk_tensor *wk_read_idx(const char *path);

WK_END_API

#endif
