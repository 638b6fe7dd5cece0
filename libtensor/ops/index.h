/* In all these ops an index is int64 and not negative, and x has at least one dimension. */
#ifndef LIBTENSOR_OPS_INDEX_H
#define LIBTENSOR_OPS_INDEX_H

#include <wick/index.h>

#include "libtensor/dispatch/op.h"

typedef struct index_attrs {
    int dim;
    bool accumulate; /* for the ops that write */
} index_attrs;

/* (x, index): the dimensions of the index, however many, replace `dim`. */
extern const op_def index_select_op;

/* (x, index, source): its reverse. The source broadcasts to the shape that it would give. */
extern const op_def index_write_op;

/* (x, index) and (x, index, source), with a source that is nowhere smaller than the index */
extern const op_def gather_op, scatter_op;

typedef struct embedding_attrs {
    index_attrs index;   /* first, since it shares index_select's kernel and symbolic */
    int64_t padding_idx; /* -1 for none */
    bool scale_grad_by_freq;
} embedding_attrs;

/* (weight, index) */
extern const op_def embedding_op;

/* Checks the option `padding_idx`, and turns it into the attribute. */
bool wrap_padding_idx(int64_t *index, int64_t rows);

typedef struct wrap_index_attrs {
    int dim; /* for the message */
    extent size;
} wrap_index_attrs;

/* (index), which may be negative: checks it, and counts it from the start. */
extern const op_def wrap_index_op;

/* (x) */
extern const op_def nonzero_op;

/* The shape of index_select's result. The caller knows that it has not too many dimensions. */
wk_dims selected_shape(wk_dims x, int dim, wk_dims index);
extents selected_extents(extents x, int dim, extents index);

/* These two ops as they are. */
wk_tensor *select_at(wk_tensor *x, int dim, wk_tensor *index);
wk_tensor *write_at(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source, bool accumulate);

/* Runs index_write or scatter in place. */
wk_tensor *write_indexed_in_place(const op_def *op, wk_tensor *x, wk_tensor *index,
                                  wk_tensor *source, index_attrs attrs);

/* An int32 or int64 index as int64, or NULL with an error. */
wk_tensor *as_index(wk_tensor *index);

/* Visits `x` in row-major order, and returns how many elements are not 0. It stores their positions
 * unless `positions` is NULL. */
int64_t find_nonzero(const wk_tensor *x, int64_t *positions);

#endif
