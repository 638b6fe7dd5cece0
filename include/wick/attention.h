/* Attention. */
#ifndef WICK_ATTENTION_H
#define WICK_ATTENTION_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_attention_opts {
    size_t struct_size;

    /* NULL. It broadcasts to the scores [..., queries, keys]. A bool mask is true where a query may
     * see a key. A floating one, in the query's dtype or float32, is added to the scaled scores. */
    wk_tensor *attn_mask;

    double dropout_p; /* 0: the chance that a weight is dropped, whatever mode a model is in */
    bool is_causal;   /* false: query i sees only the keys 0 to i. A mask applies as well */
    double scale;     /* NaN, which means 1 / sqrt(features): the factor of the scores */

    /* false: dimension -3 counts heads, and the query's may be a multiple of the key's and of the
     * value's. Each of those then serves that many consecutive query heads. */
    bool enable_gqa;
} wk_attention_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_attention_opts_init(wk_attention_opts *opts, size_t size);

/* softmax(scale * query key^T + mask) value. `query` is [..., queries, features], `key` is
 * [..., keys, features], `value` is [..., keys, width], and the result is [..., queries, width].
 * They have one floating dtype, and their leading dimensions broadcast. A query that sees no key
 * gives 0.
 *
 * Memory grows with the number of keys, not with queries times keys, except with dropout, for the
 * gradient of a mask, and in a backward pass that is itself recorded or traced. The result keeps
 * the order of the query's strides, so heads that were split by a transpose merge again with no
 * copy. */
wk_tensor *wk_scaled_dot_product_attention(wk_tensor *query, wk_tensor *key, wk_tensor *value,
                                           const wk_attention_opts *opts);

WK_END_API

#endif
