/* Pooling over the last one, two or three dimensions.
 *
 * The input is [batch, channels, sizes...] or [channels, sizes...], and only the batch may be
 * empty. Each list below has one number for every pooled dimension, or one for all of them. A
 * pooled size becomes
 *
 *     (size + padding + padding_end - dilation * (kernel_size - 1) - 1) / stride + 1
 *
 * and it is an error if that is not positive, or if some window holds nothing but padding.
 */
#ifndef WICK_POOL_H
#define WICK_POOL_H

#include <wick/reduce.h>

WK_BEGIN_API

typedef struct wk_max_pool_opts {
    size_t struct_size;
    wk_dims stride;      /* none: the kernel size */
    wk_dims padding;     /* none: 0. Without `padding_end`, it is at most half the kernel size */
    wk_dims padding_end; /* none: the same as `padding`. Else `padding` is for the start alone */
    wk_dims dilation;    /* none: 1. The distance between the elements of a window */
    bool ceil_mode;      /* false: keep a last, partial window, unless it starts in the padding */
} wk_max_pool_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_max_pool_opts_init(wk_max_pool_opts *opts, size_t size);

typedef struct wk_avg_pool_opts {
    size_t struct_size;
    wk_dims stride, padding, padding_end, dilation; /* as in wk_max_pool_opts */
    bool ceil_mode;                                 /* false: the same */
    bool count_include_pad;   /* true: the padding counts as zeros in the average */
    int64_t divisor_override; /* 0: unless it is 0, each window's sum is divided by this */
} wk_avg_pool_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_avg_pool_opts_init(wk_avg_pool_opts *opts, size_t size);

/* The maximum of each window, for floating and integer dtypes. A NaN is the maximum of its window.
 * Of equal maxima the first counts, and gets the gradient. One channel of one sample may have up to
 * 2^31 - 1 elements. */
wk_tensor *wk_max_pool1d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts);
wk_tensor *wk_max_pool2d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts);
wk_tensor *wk_max_pool3d(wk_tensor *x, wk_dims kernel_size, const wk_max_pool_opts *opts);

/* The same with the positions of the maxima, in row-major order within the pooled dimensions. */
wk_values_indices wk_max_pool1d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts);
wk_values_indices wk_max_pool2d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts);
wk_values_indices wk_max_pool3d_with_indices(wk_tensor *x, wk_dims kernel_size,
                                             const wk_max_pool_opts *opts);

/* The average of each window, for floating dtypes. */
wk_tensor *wk_avg_pool1d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts);
wk_tensor *wk_avg_pool2d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts);
wk_tensor *wk_avg_pool3d(wk_tensor *x, wk_dims kernel_size, const wk_avg_pool_opts *opts);

/* Averages down (or up) to `output_size`, in which -1 keeps the input's size. Window i of n covers
 * the elements from floor(i * size / n) up to ceil((i + 1) * size / n). */
wk_tensor *wk_adaptive_avg_pool1d(wk_tensor *x, wk_dims output_size);
wk_tensor *wk_adaptive_avg_pool2d(wk_tensor *x, wk_dims output_size);
wk_tensor *wk_adaptive_avg_pool3d(wk_tensor *x, wk_dims output_size);

/* The maxima of the same windows. */
wk_tensor *wk_adaptive_max_pool1d(wk_tensor *x, wk_dims output_size);
wk_tensor *wk_adaptive_max_pool2d(wk_tensor *x, wk_dims output_size);
wk_tensor *wk_adaptive_max_pool3d(wk_tensor *x, wk_dims output_size);

/* The same with the positions of the maxima, in row-major order within the pooled dimensions. */
wk_values_indices wk_adaptive_max_pool1d_with_indices(wk_tensor *x, wk_dims output_size);
wk_values_indices wk_adaptive_max_pool2d_with_indices(wk_tensor *x, wk_dims output_size);
wk_values_indices wk_adaptive_max_pool3d_with_indices(wk_tensor *x, wk_dims output_size);

/* The adaptive pools with an integer vector for the output size (see dynamic.h). */
wk_tensor *wk_adaptive_avg_pool1d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_tensor *wk_adaptive_avg_pool2d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_tensor *wk_adaptive_avg_pool3d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_tensor *wk_adaptive_max_pool1d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_tensor *wk_adaptive_max_pool2d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_tensor *wk_adaptive_max_pool3d_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_values_indices wk_adaptive_max_pool1d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_values_indices wk_adaptive_max_pool2d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size);
wk_values_indices wk_adaptive_max_pool3d_with_indices_dynamic(wk_tensor *x, wk_tensor *output_size);

WK_END_API

#endif
