#ifndef LIBTENSOR_OPS_PAD_H
#define LIBTENSOR_OPS_PAD_H

#include <wick/pad.h>

#include "libtensor/dispatch/op.h"

typedef struct pad_attrs {
    wk_pad_mode mode;
    double value;
    extents before, after; /* an amount for each dimension of x */
    bool turns_once;       /* wk_pad has checked that no element is repeated twice at one end */
} pad_attrs;

/* (x) */
extern const op_def pad_op;

/* Attributes that leave a tensor of `rank` dimensions as it is. */
static inline pad_attrs no_padding(int rank, wk_pad_mode mode, double value)
{
    return (pad_attrs){mode, value, {.count = rank}, {.count = rank}, false};
}

/* `x` with `value` before and after one dimension. */
wk_tensor *pad_dim(wk_tensor *x, int dim, extent before, extent after, double value);

/* `x` with zeros after the end of each dimension, up to `shape`. */
wk_tensor *pad_to_shape(wk_tensor *x, extents shape);

/* Where each place along dimension `dim` of the result comes from, if that had `size` items. The
 * mode is not WK_PAD_CONSTANT. */
wk_tensor *padded_positions_in(extent size, const pad_attrs *attrs, int dim);

#endif
