/* The tensors that the optimizer steps. A small step would round away in a half-precision weight,
 * so each such weight has a master in float32. Any other is its own master. */
#ifndef CLI_TRAIN_MASTERS_H
#define CLI_TRAIN_MASTERS_H

#include "cli/words.h"

typedef struct weight_set {
    wk_named_tensors parameters;
    wk_tensors masters; /* one for each */
    bool has_halves;
} weight_set;

static inline bool is_half(const wk_tensor *x)
{
    return wk_dtype_of(x) == WK_FLOAT16 || wk_dtype_of(x) == WK_BFLOAT16;
}

weight_set make_masters(wk_named_tensors parameters);

/* Adds the gradient of `loss` to the masters. */
void add_gradients(const weight_set *weights, wk_tensor *loss);

/* Gives the parameters the values of their masters. */
void round_masters(const weight_set *weights);

/* The masters that are tensors of their own, for a checkpoint. */
wk_named_tensors wide_masters(const weight_set *weights);

/* Sets those from what was `saved`, or if that is nothing, from the parameters. */
void restore_masters(const weight_set *weights, wk_named_tensors saved);

#endif
