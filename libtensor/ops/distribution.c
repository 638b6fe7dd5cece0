#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/distribution.h>
#include <wick/index.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/softmax.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/elementwise.h"

#define LOG_SQRT_2_PI 0.91893853320467274178

static bool check_logits(const wk_tensor *logits)
{
    return READY(logits) && check_rank(logits, 1, WK_MAX_DIMS, "the tensor of logits");
}

wk_tensor *wk_categorical_sample(wk_tensor *logits, wk_generator *generator)
{
    API_CALL;
    if (!check_logits(logits))
        return NULL;
    wk_dims rows = dims_from(logits->sizes, logits->rank - 1);
    wk_dims matrix = WK_DIMS(dims_product(rows, 0, rows.count), logits->sizes[rows.count]);
    wk_scope *scope = wk_scope_open();
    wk_tensor *weights = wk_reshape(wk_softmax(wk_detach(logits), -1), matrix);
    return wk_scope_return(scope, wk_reshape(wk_multinomial(weights, 1, true, generator), rows));
}

static wk_tensor *pick_log_probabilities(wk_tensor *logits, wk_tensor *value)
{
    wk_tensor *index = wk_unsqueeze(value, -1);
    wk_dims shape;
    if (!index || !broadcast_shapes(INPUTS(logits, index), &shape))
        return NULL;
    wk_tensor *table = wk_expand(wk_log_softmax(logits, -1), shape);
    shape.items[shape.count - 1] = 1;
    return wk_select(wk_gather(table, -1, wk_expand(index, shape)), -1, 0);
}

wk_tensor *wk_categorical_log_prob(wk_tensor *logits, wk_tensor *value)
{
    API_CALL;
    if (!check_logits(logits) || !READY(value))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, pick_log_probabilities(logits, value));
}

wk_tensor *wk_categorical_entropy(wk_tensor *logits)
{
    API_CALL;
    if (!check_logits(logits))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *logs = wk_log_softmax(logits, -1);

    /* An impossible class adds 0, where the plain product would be NaN. */
    wk_tensor *terms = wk_mul(wk_exp(logs), wk_masked_fill(logs, wk_isinf(logs), 0));
    return wk_scope_return(scope, wk_neg(wk_sum(terms, WK_DIMS(-1), false)));
}

wk_tensor *wk_normal_rsample(wk_tensor *mean, wk_tensor *std, wk_generator *generator)
{
    API_CALL;
    wk_dims shape;
    if (!READY(mean, std) || !broadcast_shapes(INPUTS(mean, std), &shape))
        return NULL;
    wk_dtype dtype =
        mean->is_number && std->is_number ? WK_FLOAT32 : result_dtype(INPUTS(mean, std));
    wk_scope *scope = wk_scope_open();
    wk_tensor *noise =
        wk_randn(shape, WK_OPTS(wk_tensor_opts, .dtype = dtype, .generator = generator));
    return wk_scope_return(scope, wk_add(mean, wk_mul(std, noise)));
}

wk_tensor *wk_normal_sample(wk_tensor *mean, wk_tensor *std, wk_generator *generator)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_detach(wk_normal_rsample(mean, std, generator)));
}

wk_tensor *wk_normal_log_prob(wk_tensor *mean, wk_tensor *std, wk_tensor *value)
{
    API_CALL;
    if (!READY(mean, std, value))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *exponent = wk_mul(wk_square(wk_div(wk_sub(value, mean), std)), wk_scalar(-0.5));
    return wk_scope_return(scope, wk_sub(exponent, wk_add(wk_log(std), wk_scalar(LOG_SQRT_2_PI))));
}

wk_tensor *wk_normal_entropy(wk_tensor *mean, wk_tensor *std)
{
    API_CALL;
    wk_dims shape;
    if (!READY(mean, std) || !broadcast_shapes(INPUTS(mean, std), &shape))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *spread =
        wk_expand(std->is_number ? wk_to(std, result_dtype(INPUTS(mean, std))) : std, shape);
    return wk_scope_return(scope, wk_add(wk_log(spread), wk_scalar(0.5 + LOG_SQRT_2_PI)));
}
