/* Convolutions.
 *
 * The input is [batch, channels, spatial sizes...], or the same without the batch, which the result
 * then lacks too. The input, the weight and the bias have one floating dtype; the bias may be NULL.
 * The batch may be empty, and no other dimension may. Operands can have any strides. Results are
 * channels-last in memory, which is also the layout that is read fastest.
 *
 * Large 3x3 convolutions use Winograd's algorithm, whose rounding error in float32 is about 1e-5 of
 * the largest values near an output, where that of a plain sum is about 1e-6. */
#ifndef WICK_CONV_H
#define WICK_CONV_H

#include <wick/pad.h>

WK_BEGIN_API

/* Each list has one item for every spatial dimension, or a single item for all of them. An empty
 * list means the default. No item may be negative, or above INT32_MAX. */
typedef struct wk_conv_opts {
    size_t struct_size;
    wk_dims stride;      /* 1: the step from one window to the next */
    wk_dims padding;     /* 0: zeros around the input; a transpose crops its result by as much */
    wk_dims padding_end; /* as `padding`: the amount after the end, where that differs */
    wk_dims dilation;    /* 1: the step from one element of a window to the next */
    int64_t groups;      /* 1: the channels are split into this many separate convolutions */

    /* 0: for a transpose alone, positions added at the end of the result. Each is below the stride
     * or the dilation. */
    wk_dims output_padding;

    /* false: PyTorch's padding="same", which keeps the input's sizes and puts an odd zero at the
     * end. It is an error with a stride, with other padding, and for a transpose. */
    bool same_padding;

    /* WK_PAD_CONSTANT, for zeros, which is the only one for a transpose. Others pad as wk_pad. */
    wk_pad_mode padding_mode;

    bool bias; /* true: a module has a "bias". The functions go by their argument */
} wk_conv_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_conv_opts_init(wk_conv_opts *opts, size_t size);

/* The cross-correlation of x [N, C, L] with a weight [K, C / groups, k], plus a bias [K]. The
 * result is [N, K, (L + padding + padding_end - dilation * (k - 1) - 1) / stride + 1]. A window
 * that is larger than the padded input is an error. */
wk_tensor *wk_conv1d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts);

/* The same for x [N, C, H, W] and a weight [K, C / groups, kH, kW]. */
wk_tensor *wk_conv2d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts);

/* The same for x [N, C, D, H, W] and a weight [K, C / groups, kD, kH, kW]. */
wk_tensor *wk_conv3d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, const wk_conv_opts *opts);

/* The gradient of wk_conv1d for its input, as a layer: x is [N, C, L], the weight [C, K / groups,
 * k] and the bias [K]. The result has K channels and the length, which must be positive, (L - 1) *
 * stride - padding - padding_end + dilation * (k - 1) + output_padding + 1. */
wk_tensor *wk_conv_transpose1d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts);

/* The same for x [N, C, H, W] and a weight [C, K / groups, kH, kW]. */
wk_tensor *wk_conv_transpose2d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts);

/* The same for x [N, C, D, H, W] and a weight [C, K / groups, kD, kH, kW]. */
wk_tensor *wk_conv_transpose3d(wk_tensor *x, wk_tensor *weight, wk_tensor *bias,
                               const wk_conv_opts *opts);

/* wk_conv1d with time first: x is [T, N, C], the weight [k, C, K] and the bias [K]. The result is
 * [T + 2 * pad - k + 1, N, K]. */
wk_tensor *wk_conv_tbc(wk_tensor *x, wk_tensor *weight, wk_tensor *bias, int64_t pad);

WK_END_API

#endif
