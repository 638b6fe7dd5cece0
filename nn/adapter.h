/* How a module says that it is a linear layer, and the low-rank adapter that it may then hold. */
#ifndef NN_ADAPTER_H
#define NN_ADAPTER_H

#include "libtensor/tensor/dims.h"
#include "nn/module.h"

/* The part of a matrix that a layer multiplies by. */
typedef struct weight_block {
    int64_t first[2], sizes[2];
    bool is_transposed; /* it is [in, out] */
} weight_block;

typedef struct linear_facts {
    const char *name; /* what its name adds to the path of the module's tensors, or NULL */
    weight_block block;
    wk_dtype dtype;
    member *weight; /* that holds the matrix, or NULL if no change can be merged into it */
    double gain;    /* by which the layer multiplies its product */
    int calls;      /* how many modules stand for it, under one name */
    bool is_own;    /* no other module reads that member */
    bool is_tied;   /* one that does not stand for the layer reads the block through it */
    bool is_frozen;
} linear_facts;

typedef struct linear_hook {
    /* False if the module is no linear layer as it is now. */
    bool (*describe)(wk_module *layer, linear_facts *facts);

    /* Adds a parameter that the layer reads in place of its block, with the same values. Only a
     * layer whose weight may not be its own needs this. */
    member *(*untie)(wk_module *layer, const linear_facts *facts);
} linear_hook;

/* The hook of a layer whose weight [out, in] is its parameter "weight" or "in_proj_weight". */
extern const linear_hook plain_linear_hook;

static inline int64_t in_width(const weight_block *block)
{
    return block->sizes[!block->is_transposed];
}

static inline int64_t out_width(const weight_block *block)
{
    return block->sizes[block->is_transposed];
}

/* A view. */
wk_tensor *block_of(wk_tensor *matrix, const weight_block *block);

/* The state of an adapter. */
typedef struct adapter_state {
    wk_tensor *down, *up; /* A and B */
    double alpha, dropout;
    uint64_t first_statistics; /* a hash of the model's running statistics when it was added */
} adapter_state;

static inline adapter_state *state_of_adapter(wk_module *adapter)
{
    return (adapter_state *)adapter->state;
}

static inline double adapter_scale(const adapter_state *adapter)
{
    return adapter->alpha / (double)adapter->down->sizes[0];
}

/* An adapter whose two parameters are yet to be registered. */
wk_module *adapter_new(double alpha, double dropout);

/* The child of a layer that is its adapter, or NULL. */
member *adapter_member(const wk_module *layer);

/* The layer's result `y` for the input `x`, with the change of its adapter if it has one. */
wk_tensor *adapted(const wk_module *layer, wk_tensor *x, wk_tensor *y);

/* The same where `y` is only `count` of the layer's outputs, from the `first` on. */
wk_tensor *adapted_part(const wk_module *layer, wk_tensor *x, wk_tensor *y, int64_t first,
                        int64_t count);

#endif
