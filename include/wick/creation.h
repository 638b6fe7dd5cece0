/* Making tensors. */
#ifndef WICK_CREATION_H
#define WICK_CREATION_H

#include <wick/tensor.h>

WK_BEGIN_API

/* A source of random numbers: see random.h. */
typedef struct wk_generator wk_generator;

/* The options of every function that makes a tensor from nothing. */
typedef struct wk_tensor_opts {
    size_t struct_size;
    wk_dtype dtype;          /* WK_INFER_DTYPE: float32, unless the function says otherwise */
    bool requires_grad;      /* false */
    wk_generator *generator; /* NULL: what a random function draws from */
    wk_device device;        /* WK_INFER_DEVICE: the CPU, or for a `_like` function that of `x` */
} wk_tensor_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_tensor_opts_init(wk_tensor_opts *opts, size_t size);

/* A number. It has no dimensions, and promotes as a Python float does: a float32 tensor times a
 * number is float32, and an integer tensor times it is float32 too. */
wk_tensor *wk_scalar(double value);

/* A number that promotes as a Python int does: an int8 tensor plus it is int8. */
wk_tensor *wk_scalar_int(int64_t value);

/* A contiguous tensor whose values are not set. */
wk_tensor *wk_empty(wk_dims shape, const wk_tensor_opts *opts);

/* A tensor of zeros. */
wk_tensor *wk_zeros(wk_dims shape, const wk_tensor_opts *opts);

/* A tensor of ones. */
wk_tensor *wk_ones(wk_dims shape, const wk_tensor_opts *opts);

/* A tensor whose every element is `value`. */
wk_tensor *wk_full(wk_dims shape, double value, const wk_tensor_opts *opts);

/* wk_empty with the shape of `x`, the order of its strides, and by default its dtype. */
wk_tensor *wk_empty_like(wk_tensor *x, const wk_tensor_opts *opts);

/* The same, filled with zeros. */
wk_tensor *wk_zeros_like(wk_tensor *x, const wk_tensor_opts *opts);

/* The same, filled with ones. */
wk_tensor *wk_ones_like(wk_tensor *x, const wk_tensor_opts *opts);

/* The same, filled with `value`. */
wk_tensor *wk_full_like(wk_tensor *x, double value, const wk_tensor_opts *opts);

/* The vector start, start + step, ... that stops before `end`. By default it is int64 if all three
 * are whole numbers, and else float32. An integer dtype requires whole numbers. A step of 0, or one
 * that leads away from `end`, is an error. */
wk_tensor *wk_arange(double start, double end, double step, const wk_tensor_opts *opts);

/* A vector of `steps` evenly spaced values from `start` to `end`, both included. */
wk_tensor *wk_linspace(double start, double end, int64_t steps, const wk_tensor_opts *opts);

/* A matrix with ones on its diagonal and zeros elsewhere. */
wk_tensor *wk_eye(int64_t rows, int64_t columns, const wk_tensor_opts *opts);

/* For int64 `labels`, an int64 tensor with a new last dimension of `num_classes`, which is 1 at
 * each label and else 0. With -1 for `num_classes` it is the largest label plus one. A label out of
 * range is WK_ERROR_INDEX. */
wk_tensor *wk_one_hot(wk_tensor *labels, int64_t num_classes);

/* A copy of a row-major C array of `dtype`. The result has that dtype unless `opts` gives one. */
wk_tensor *wk_from_array(const void *array, wk_dtype dtype, wk_dims shape,
                         const wk_tensor_opts *opts);

WK_END_API

#endif
