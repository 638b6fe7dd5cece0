#ifndef LIBTENSOR_OPS_VIEW_H
#define LIBTENSOR_OPS_VIEW_H

#include <wick/view.h>

#include "libtensor/dispatch/op.h"

typedef struct expand_attrs {
    extents shape; /* with no -1 */
} expand_attrs;

typedef struct reshape_attrs {
    extents shape; /* one size may be -1 */
    bool is_view;  /* it fails where it would have to copy */
} reshape_attrs;

/* (x). A reshape is a view where it can be, and else a copy. */
extern const op_def reshape_op, expand_op;

typedef struct permute_attrs {
    wk_dims order; /* none is negative */
} permute_attrs;

extern const op_def permute_op;

/* The ends are as the caller gave them, so that "from the end" holds at other sizes too. */
typedef struct slice_attrs {
    int dim;
    extent start, end, step;
    bool has_length; /* as from wk_narrow: the ends lie within the dimension, this far apart */
    extent length;
    bool is_wrapped; /* the start already counts from the front, so a negative one lies outside */
} slice_attrs;

typedef struct select_attrs {
    int dim;
    extent index; /* may be negative */
} select_attrs;

/* (x), and for the scatters (x, source) */
extern const op_def slice_op, select_op, slice_scatter_op;

extern const op_def detach_op;

/* The first index and the length of a slice of a dimension of `size`. */
typedef struct slice_range {
    int64_t first, length;
} slice_range;

slice_range resolve_slice(const slice_attrs *attrs, int64_t size);

/* The same at every size. */
extent slice_first(const slice_attrs *attrs, extent size);
extent slice_length(const slice_attrs *attrs, extent size);

/* The slice through which scatter_item writes to a dimension of `size`. */
slice_attrs slice_of_item(int dim, extent index, extent size);

/* The public functions of these names, with extents. */
wk_tensor *reshape_to(wk_tensor *x, extents shape);
wk_tensor *expand_to(wk_tensor *x, extents shape);
wk_tensor *slice_between(wk_tensor *x, int dim, extent start, extent end);
wk_tensor *narrow_to(wk_tensor *x, int dim, extent start, extent length);
wk_tensor *select_item(wk_tensor *x, int dim, extent index);
wk_tensor *scatter_item(wk_tensor *x, wk_tensor *source, int dim, extent index);

/* `x` without the dimensions whose bits are set, which must have size 1. Unlike wk_squeeze, it
 * reads no size. */
wk_tensor *drop_dims(wk_tensor *x, unsigned dims);

/* `shape` for a tensor of `count` elements, with the size that is -1 filled in. A dynamic size that
 * may be -1 can be left unknown. */
extents completed_extents(extents shape, extent count);

/* Whether each dimension of `from` becomes one or more of `to`, so that a reshape is a view at any
 * strides. */
bool only_splits(extents from, extents to);

/* The order that undoes a permutation. */
wk_dims inverse_order(wk_dims order);

/* The write_back of a view that is all of its parent, as it is. */
wk_tensor *write_back_unchanged(const op_call *call, wk_tensor *value);

/* wrap_dim for an op that needs its input to have a dimension. */
bool wrap_existing_dim(const wk_tensor *x, int *dim);

#endif
