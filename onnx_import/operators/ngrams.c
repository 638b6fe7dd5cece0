/* TfIdfVectorizer on integer tokens. Each window of the input is compared with the whole pool. */
#include "onnx_import/operators/tensors.h"

enum {
    MOST_SKIPPED_TOKENS = 1024
};

/* Adds to `counts` [..., k] how often each of `grams` [k, n] occurs in `tokens` [..., length, 1],
 * with its items `distance` apart. */
static wk_tensor *add_occurrences(wk_tensor *counts, wk_tensor *tokens, wk_tensor *grams,
                                  int64_t distance)
{
    wk_scope *scope = wk_scope_open();
    int64_t n = wk_size(grams, 1);
    wk_tensor *matches = NULL;
    for (int64_t i = 0; i < n && !failed(); i++) {
        int64_t end = i == n - 1 ? WK_END : (i + 1 - n) * distance;
        wk_tensor *equal =
            wk_eq(wk_slice(tokens, -2, i * distance, end, 1), wk_select(grams, 1, i));
        matches = matches ? wk_logical_and(matches, equal) : equal;
    }
    wk_tensor *found = wk_sum(matches, WK_DIMS(-2), false);
    return wk_scope_return(scope, counts ? wk_add(counts, found) : found);
}

/* How often each n-gram in a part of the pool occurs, at any allowed distance. */
static wk_tensor *count_grams(const import_call *call, wk_tensor *tokens, int_list pool, int64_t n)
{
    int64_t skips = n > 1 ? int_attribute(call, "max_skip_count", 0) : 0;
    if (skips < 0 || skips > MOST_SKIPPED_TOKENS)
        refuse_node(call, "max_skip_count is %" PRId64 ", outside 0 to %d", skips,
                    MOST_SKIPPED_TOKENS);
    wk_tensor *grams = wk_reshape(int_vector(pool), WK_DIMS(-1, n)), *counts = NULL;
    for (int64_t skip = 0; skip <= skips && !failed(); skip++)
        counts = add_occurrences(counts, tokens, grams, skip + 1);
    return counts;
}

/* Adds the counts to `totals`, at the places that the n-grams of the pool have in `places`. */
static wk_tensor *add_counts(const import_call *call, wk_tensor *totals, wk_tensor *places)
{
    int_list pool = ints_attribute(call, "pool_int64s"),
             starts = ints_attribute(call, "ngram_counts");
    wk_tensor *tokens = widened_integers(call->inputs[0], "the input");
    tokens = unsqueeze_axes(tokens, 1U << call->inputs[0]->rank);
    int64_t first = 0;
    for (int64_t n = 1; n <= starts.count && !failed(); n++) {
        int64_t begin = starts.items[n - 1], end = n < starts.count ? starts.items[n] : pool.count;
        if (begin < 0 || end < begin || end > pool.count || (end - begin) % n != 0)
            return fail_null(WK_ERROR_ARGUMENT,
                             "ngram_counts does not suit the pool's %" PRId64 "-grams", n);
        int64_t count = (end - begin) / n;
        if (count > 0 && n >= int_attribute(call, "min_gram_length", 1) &&
            n <= int_attribute(call, "max_gram_length", 1)) {
            wk_tensor *counts =
                count_grams(call, tokens, (int_list){pool.items + begin, end - begin}, n);
            totals = wk_index_add(totals, -1, wk_narrow(places, 0, first, count),
                                  wk_to(counts, WK_FLOAT32));
        }
        first += count;
    }
    return totals;
}

/* As in ONNX Runtime and onnx's reference, a weight belongs to a place of the output. */
static void import_tf_idf(import_call *call)
{
    enum {
        TF,
        IDF,
        TFIDF
    };
    wk_tensor *x = call->inputs[0];
    if (has_attribute(call, "pool_strings"))
        refuse_node(call, "the pool holds strings");
    if (!require_attribute(call, "ngram_indexes") || !check_rank(x, 1, 2, "the input"))
        return;
    wk_tensor *places = int_vector(ints_attribute(call, "ngram_indexes"));
    int64_t width = wk_item_int(wk_add(wk_max(places), wk_scalar_int(1)));
    extents shape = extents_of(x);
    shape.items[x->rank - 1] = fixed_extent(width);
    wk_tensor *totals = add_counts(call, full_of(shape, WK_FLOAT32, 0), places);

    int mode = choice_attribute(call, "mode", CHOICES("TF", "IDF", "TFIDF"));
    real_list weights = reals_attribute(call, "weights");
    if (mode == IDF)
        totals = wk_sign(totals);
    if (mode != TF && weights.count > 0)
        totals = wk_mul(totals, wk_narrow(real_vector(weights), 0, 0, width));
    call->outputs[0] = totals;
}

const onnx_operator ngram_operators[] = {
    {"TfIdfVectorizer", 9, import_tf_idf, .required_inputs = 1},
    {0},
};
