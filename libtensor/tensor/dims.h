/* Checking and combining shapes and dimensions. A function that returns false records why. */
#ifndef LIBTENSOR_TENSOR_DIMS_H
#define LIBTENSOR_TENSOR_DIMS_H

#include <inttypes.h>

#include "libtensor/base/error.h"
#include "libtensor/tensor/tensor.h"

static inline int64_t min_int64(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int64(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* a / b rounded up, for a >= 0 and b > 0. */
static inline int64_t ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* "[2, 3]", for a message. The text lasts until the end of the enclosing block. */
enum {
    DIMS_TEXT_SIZE = 23 * WK_MAX_DIMS
};
#define DIMS_TEXT(dims) dims_text(dims, (char[DIMS_TEXT_SIZE]){0})
#define SHAPE_TEXT(x) DIMS_TEXT(shape_of(x))
const char *dims_text(wk_dims dims, char *text);

wk_dims dims_from(const int64_t *items, int count);
bool dims_equal(wk_dims a, wk_dims b);
int64_t dims_product(wk_dims dims, int begin, int end);
wk_dims dims_without(wk_dims dims, int index);

/* `dims` must have room for one more. */
wk_dims dims_with(wk_dims dims, int index, int64_t item);

/* The values of an integer vector. */
bool dims_from_tensor(const wk_tensor *vector, wk_dims *dims);

static inline bool check_rank_limit(int rank)
{
    return (rank >= 0 && rank <= WK_MAX_DIMS) ||
           fail(WK_ERROR_SHAPE, "%d dimensions are outside the limits of 0 and %d", rank,
                WK_MAX_DIMS);
}

/* Turns a dimension that may be negative into an index. As in PyTorch, a tensor with no dimensions
 * takes 0 and -1, so the result is not always below `rank`. */
bool wrap_dim(int *dim, int rank);

/* The same for a list, which becomes a set of bits. Naming a dimension twice is an error. */
bool wrap_dim_set(wk_dims dims, int rank, unsigned *set);

/* The shape that all of `tensors` broadcast to. NULL ones are left out. */
bool broadcast_shapes(wk_tensor *const *tensors, int count, wk_dims *shape);

/* Whether `from` broadcasts to exactly `to`. It records no error. */
bool broadcasts_to(wk_dims from, wk_dims to);

#endif
