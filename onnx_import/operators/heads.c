#include "onnx_import/operators/heads.h"

#include <math.h>

wk_tensor *split_heads(wk_tensor *x, int64_t heads, const char *name)
{
    if (!READY(x) || !check_rank(x, 3, 3, "an input") ||
        !check_multiple_of(heads, extent_of(x, 2), name))
        return NULL;
    extent count = fixed_extent(heads), features = extent_div(extent_of(x, 2), count);
    return wk_transpose(reshape_to(x, EXTENTS(extent_of(x, 0), extent_of(x, 1), count, features)),
                        1, 2);
}

wk_tensor *merge_heads(wk_tensor *x)
{
    return wk_flatten(wk_transpose(x, 1, 2), 2, 3);
}

bool check_head_groups(const wk_tensor *query, const wk_tensor *x)
{
    return (x->sizes[1] > 0 && query->sizes[1] % x->sizes[1] == 0) ||
           fail(WK_ERROR_SHAPE, "the heads of the query %s are no multiple of those of %s",
                SHAPE_TEXT(query), SHAPE_TEXT(x));
}

double usual_scale(wk_tensor **query)
{
    extent features = extent_along(*query, 3);
    if (is_fixed(features))
        return 1 / sqrt((double)read_extent(features, NULL));
    *query =
        wk_mul(*query, wk_type_as(wk_rsqrt(wk_to(extent_tensor(features), WK_FLOAT64)), *query));
    return 1;
}

wk_tensor *after_past(wk_tensor *past, wk_tensor *x)
{
    return past ? wk_cat(WK_TENSORS(past, x), 2) : x;
}

wk_tensor *restricted(wk_tensor *mask, wk_tensor *visible)
{
    if (!mask)
        return visible;
    return mask->dtype == WK_BOOL ? wk_logical_and(mask, visible)
                                  : wk_where(visible, mask, wk_scalar(-INFINITY));
}

/* Keys or values with a head for each of the query's, in a dtype fit for sums. */
static wk_tensor *for_query_heads(const wk_tensor *query, wk_tensor *x)
{
    if (!READY(query, x) || !check_head_groups(query, x))
        return NULL;
    extent own = extent_of(x, 1), wanted = extent_of(query, 1);
    if (!extent_same(own, wanted))
        x = wk_repeat_interleave(x, extent_tensor(extent_div(wanted, own)), 1);
    return wk_to(x, widened_dtype(query->dtype));
}

/* A query that sees no key gets no weights, and no NaN in its gradient either. */
static wk_tensor *weights_of(wk_tensor *scores, wk_tensor *sinks)
{
    if (sinks) {
        sinks = wk_reshape(wk_type_as(sinks, scores), WK_DIMS(-1, 1, 1));
        wk_tensor *column = wk_add(
            wk_zeros_like(wk_sum(wk_slice(scores, 3, 0, 1, 1), WK_DIMS(3), true), NULL), sinks);
        return wk_slice(wk_softmax(wk_cat(WK_TENSORS(column, scores), 3), 3), 3, 1, WK_END, 1);
    }
    wk_tensor *sees_nothing = wk_all(wk_eq(scores, wk_scalar(-INFINITY)), WK_DIMS(-1), true);
    return wk_masked_fill(wk_softmax(wk_masked_fill(scores, sees_nothing, 0), -1), sees_nothing, 0);
}

wk_tensor *attend_in_steps(attention_operands all, const wk_attention_opts *options, double softcap,
                           wk_tensor *sinks, wk_tensor *steps[STEP_COUNT])
{
    wk_tensor *columns = wk_transpose(for_query_heads(all.query, all.key), 2, 3);
    wk_tensor *x =
        wk_mul(wk_matmul(wk_type_as(all.query, columns), columns), wk_scalar(options->scale));
    steps[STEP_PRODUCT] = x;
    if (softcap > 0)
        x = wk_mul(wk_tanh(wk_div(x, wk_scalar(softcap))), wk_scalar(softcap));
    steps[STEP_CAPPED] = x;
    wk_tensor *mask = options->attn_mask;
    if (mask)
        x = mask->dtype == WK_BOOL ? restricted(x, mask) : wk_add(x, mask);
    steps[STEP_MASKED] = x;
    steps[STEP_WEIGHTS] = weights_of(x, sinks);
    return wk_type_as(wk_matmul(steps[STEP_WEIGHTS], for_query_heads(all.query, all.value)),
                      all.query);
}

/* As [batch, 1, length, pairs]. */
static wk_tensor *for_each_head(wk_tensor *factors, extent pairs)
{
    if (!READY(factors) || !check_rank(factors, 3, 3, "the cache at each position"))
        return NULL;
    return wk_unsqueeze(narrow_to(factors, 2, fixed_extent(0), pairs), 1);
}

static bool check_rotated(extent rotated, extent features)
{
    return (rotated.concrete >= 0 && rotated.concrete <= features.concrete &&
            rotated.concrete % 2 == 0) ||
           fail(WK_ERROR_SHAPE,
                "%" PRId64 " of a head's %" PRId64 " features cannot be rotated in pairs",
                rotated.concrete, features.concrete);
}

/* The first or the second of each pair. */
static wk_tensor *halves_of(wk_tensor *x, extent pairs, bool interleaved, int which)
{
    if (!interleaved)
        return narrow_to(x, 3, extent_times(pairs, which), pairs);
    return wk_slice_dynamic(x, 3, wk_scalar_int(which), extent_tensor(extent_times(pairs, 2)),
                            wk_scalar_int(2));
}

wk_tensor *rotate_heads(wk_tensor *x, rotation by)
{
    extent features = extent_along(x, 3),
           rotated = is_fixed_at(by.features, 0) ? features : by.features;
    if (failed() || !check_rotated(rotated, features))
        return NULL;
    extent pairs = extent_div(rotated, fixed_extent(2));
    wk_tensor *real = halves_of(x, pairs, by.interleaved, 0);
    wk_tensor *imaginary = halves_of(x, pairs, by.interleaved, 1);
    wk_tensor *cosine = for_each_head(by.cosines, pairs), *sine = for_each_head(by.sines, pairs);
    wk_tensors parts = WK_TENSORS(wk_sub(wk_mul(real, cosine), wk_mul(imaginary, sine)),
                                  wk_add(wk_mul(real, sine), wk_mul(imaginary, cosine)));
    wk_tensor *y = by.interleaved ? wk_flatten(wk_stack(parts, 4), 3, 4) : wk_cat(parts, 3);
    return extent_same(rotated, features)
               ? y
               : wk_cat(WK_TENSORS(y, slice_between(x, 3, rotated, features)), 3);
}
