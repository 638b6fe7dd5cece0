/* What the attention operators share. Heads are [batch, heads, length, features]. */
#ifndef ONNX_IMPORT_OPERATORS_HEADS_H
#define ONNX_IMPORT_OPERATORS_HEADS_H

#include "onnx_import/operators/tensors.h"

/* From [batch, length, heads * features]. `name` is that of the attribute that counts the heads. */
wk_tensor *split_heads(wk_tensor *x, int64_t heads, const char *name);

wk_tensor *merge_heads(wk_tensor *x);

/* That each head of the keys or values `x` serves as many of the query's. */
bool check_head_groups(const wk_tensor *query, const wk_tensor *x);

/* The factor for the scores that is usual: one over the root of a head's features. If their number
 * is dynamic, it scales the query instead, and gives 1. */
double usual_scale(wk_tensor **query);

/* Keys or values after the past ones, which may be NULL. */
wk_tensor *after_past(wk_tensor *past, wk_tensor *x);

/* A bool or additive mask, or NULL, that also hides what is not `visible`. */
wk_tensor *restricted(wk_tensor *mask, wk_tensor *visible);

typedef struct attention_operands {
    wk_tensor *query, *key, *value;
} attention_operands;

/* How the scores become the weights of the values. */
enum {
    STEP_PRODUCT,
    STEP_CAPPED,
    STEP_MASKED,
    STEP_WEIGHTS,
    STEP_COUNT
};

/* wk_scaled_dot_product_attention, for the scale and the mask in `options`, that stores its steps.
 * A positive `softcap` bounds the scores. `sinks` is NULL, or has for each head the score of one
 * more key, whose value is 0. */
wk_tensor *attend_in_steps(attention_operands all, const wk_attention_opts *options, double softcap,
                           wk_tensor *sinks, wk_tensor *steps[STEP_COUNT]);

typedef struct rotation {
    wk_tensor *cosines, *sines; /* [batch, length, pairs] */
    extent features;            /* how many of each head's are rotated; a fixed 0 means all */
    bool interleaved;           /* a pair is two neighbours, and not one from each half */
} rotation;

wk_tensor *rotate_heads(wk_tensor *x, rotation by);

#endif
