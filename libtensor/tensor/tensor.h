/* What a tensor is, and how one is laid out in its storage. */
#ifndef LIBTENSOR_TENSOR_TENSOR_H
#define LIBTENSOR_TENSOR_TENSOR_H

#include <wick/tensor.h>

#include "libtensor/tensor/dtype.h"
#include "libtensor/tensor/storage.h"

struct wk_tensor {
    void *data; /* the first element, or NULL if the storage is hollow; on a device, see storage */
    wk_dtype dtype;
    int rank;
    int64_t numel;
    bool contiguous;
    bool is_number; /* it promotes as Python's numbers do */
    bool requires_grad;
    bool is_lent;     /* a training plan has a reference too, and leaves it alone while others do */
    bool is_marked;   /* for a moment, by a walk that must meet each tensor once */
    bool is_unplaced; /* wick made it on the CPU from sizes and numbers, so any device takes it */
    uint8_t device;
    storage *storage;
    int64_t offset;             /* of the first element in the storage, in elements */
    uint64_t serial;            /* names its present value, since addresses get reused */
    struct view_origin *origin; /* NULL unless it is a view */
    void *record;               /* the tape's object for it, or NULL */
    int64_t sizes[WK_MAX_DIMS];
    int64_t strides[WK_MAX_DIMS]; /* in elements, and never negative */
};

/* A contiguous tensor of the current scope that has no storage yet. It checks dtype and shape. */
wk_tensor *tensor_describe(wk_dtype dtype, const int64_t *sizes, int rank);

/* The same in the caller's struct, which is no handle and holds no reference. */
wk_tensor *tensor_describe_in(wk_tensor *room, wk_dtype dtype, const int64_t *sizes, int rank);

/* Gives such a tensor dense storage of its own, on its device. */
bool tensor_allocate(wk_tensor *x, bool hollow);

/* Both steps: a contiguous tensor whose values are not set. No observer sees it being made. */
wk_tensor *tensor_new(wk_dtype dtype, wk_dims shape);
wk_tensor *tensor_new_on(wk_device device, wk_dtype dtype, wk_dims shape);

/* Places such a tensor in `memory`, which it retains, at the given strides. */
void tensor_attach(wk_tensor *x, storage *memory, int64_t offset, const int64_t *strides);

/* The same with no reference, for a tensor that is no handle. */
void tensor_place(wk_tensor *x, storage *memory, int64_t offset, const int64_t *strides);

/* The same value under another handle, with no view origin and no record. */
wk_tensor *tensor_alias(const wk_tensor *x);

/* Changes the strides of a described tensor to dense ones. `order` lists its dimensions from the
 * outermost in memory to the innermost. */
void tensor_order_as(wk_tensor *x, const int *order);
void tensor_order_like(wk_tensor *x, const wk_tensor *model);
void tensor_order_channels_last(wk_tensor *x);

/* Stores the dimensions of `x` from the outermost in memory to the innermost. */
void tensor_memory_order(const wk_tensor *x, int *order);

/* Whether `x` is dense, with dimension 1 innermost and the others in order. */
bool is_channels_last(const wk_tensor *x);

/* Whether `x` fills a span of memory with no gap or overlap, in whatever order. */
bool is_dense(const wk_tensor *x);

/* Whether `x` is dense, and only the holder of its one reference can see its memory. */
bool is_unshared(const wk_tensor *x);

bool same_shape(const wk_tensor *a, const wk_tensor *b);

/* Whether the shapes are equal, and the strides too where they matter. */
bool same_layout(const wk_tensor *a, const wk_tensor *b);

/* How many elements lie from the first of `x` to its last, with both. */
int64_t span_of(const wk_tensor *x);

/* Whether the spans of memory that `a` and `b` lie in meet. */
bool may_overlap(const wk_tensor *a, const wk_tensor *b);

static inline bool is_hollow(const wk_tensor *x)
{
    return !x->data;
}

static inline int64_t element_size(const wk_tensor *x)
{
    return dtypes[x->dtype].size;
}

wk_dims shape_of(const wk_tensor *x);

/* Checks a list that a caller gave, whose items have a role such as "input". */
bool check_tensor_list(wk_tensors list, const char *role, bool may_hold_null);

#endif
