/* Adding to the ends of dimensions, and cutting from them. */
#ifndef WICK_PAD_H
#define WICK_PAD_H

#include <wick/tensor.h>

WK_BEGIN_API

/* What [1 2 3] becomes with two more elements at each end. */
typedef enum wk_pad_mode {
    WK_PAD_CONSTANT = 0,  /* v v 1 2 3 v v */
    WK_PAD_REFLECT = 1,   /* 3 2 1 2 3 2 1 */
    WK_PAD_REPLICATE = 2, /* 1 1 1 2 3 3 3 */
    WK_PAD_CIRCULAR = 3,  /* 2 3 1 2 3 1 2 */
} wk_pad_mode;

typedef struct wk_pad_opts {
    size_t struct_size;
    wk_pad_mode mode; /* WK_PAD_CONSTANT */
    double value;     /* 0: the constant, which must be 0 in the other modes */
} wk_pad_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_pad_opts_init(wk_pad_opts *opts, size_t size);

/* A padded copy of `x`. `pad` holds a pair of amounts, before and after, for the last dimension,
 * then one for the dimension before it, and so on. A negative amount cuts. A reflection must be
 * shorter than its dimension, and a circular amount no longer than what is left after cutting. */
wk_tensor *wk_pad(wk_tensor *x, wk_dims pad, const wk_pad_opts *opts);

/* wk_pad with the amounts in an integer vector, which may have a pair for every dimension. Here
 * reflections and circular amounts may have any length. */
wk_tensor *wk_pad_dynamic(wk_tensor *x, wk_tensor *pad, const wk_pad_opts *opts);

WK_END_API

#endif
