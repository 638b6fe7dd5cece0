#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/distribution.h>
#include <wick/index.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/softmax.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/random.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

#define LOG_SQRT_2_PI 0.91893853320467274178

static bool check_logits(const wk_tensor *logits)
{
    return READY(logits) && check_rank(logits, 1, WK_MAX_DIMS, "the tensor of logits");
}

static bool check_sizes_broadcast(wk_dims a, wk_dims b, const char *role)
{
    for (int back = 1; back <= a.count && back <= b.count; back++) {
        int64_t first = a.items[a.count - back], second = b.items[b.count - back];
        if (first != second && first != 1 && second != 1)
            return fail(WK_ERROR_SHAPE, "%s %s and %s do not broadcast", role, DIMS_TEXT(a),
                        DIMS_TEXT(b));
    }
    return true;
}

static bool check_broadcast(wk_tensor *a, wk_tensor *b)
{
    return check_shapes_with(check_sizes_broadcast, a, b, "the shapes");
}

/* A trace cannot read values, and a negative one gives NaN there, or the samples of its opposite.
 */
static bool check_std(wk_tensor *std)
{
    if (this_thread.tracer)
        return true;
    wk_scope *scope = wk_scope_open();
    if (wk_item(wk_any(wk_lt(std, wk_scalar(0)), WK_NO_DIMS, false)) > 0)
        record_error(WK_ERROR_ARGUMENT,
                     "std has a negative element; for a logarithm, pass its wk_exp");
    wk_scope_close(scope);
    return !failed();
}

static extents common_shape(const wk_tensor *a, const wk_tensor *b)
{
    return extents_broadcast(extents_of(a), extents_of(b));
}

wk_tensor *wk_categorical_sample(wk_tensor *logits, wk_generator *generator)
{
    API_CALL;
    if (!check_logits(logits))
        return NULL;
    extents rows = extents_without(extents_of(logits), logits->rank - 1);
    extents matrix = EXTENTS(extents_product(rows, 0, rows.count), extent_of(logits, rows.count));
    wk_scope *scope = wk_scope_open();
    wk_tensor *weights = reshape_to(wk_softmax(wk_detach(logits), -1), matrix);
    return wk_scope_return(scope, reshape_to(wk_multinomial(weights, 1, true, generator), rows));
}

static wk_tensor *pick_log_probabilities(wk_tensor *logits, wk_tensor *value)
{
    wk_tensor *index = wk_unsqueeze(value, -1);
    if (!index || !check_broadcast(logits, index))
        return NULL;
    extents shape = common_shape(logits, index);
    wk_tensor *table = expand_to(wk_log_softmax(logits, -1), shape);
    shape.items[shape.count - 1] = fixed_extent(1);
    return wk_select(wk_gather(table, -1, expand_to(index, shape)), -1, 0);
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
    if (!READY(mean, std) || !check_broadcast(mean, std) || !check_std(std))
        return NULL;
    extents shape = common_shape(mean, std);
    wk_dtype dtype =
        mean->is_number && std->is_number ? WK_FLOAT32 : result_dtype(INPUTS(mean, std));
    wk_scope *scope = wk_scope_open();
    wk_device device = mean->device ? mean->device : std->device;
    wk_tensor *noise = standard_normal(
        shape, WK_OPTS(wk_tensor_opts, .dtype = dtype, .generator = generator, .device = device));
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
    if (!READY(mean, std, value) || !check_std(std))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *exponent = wk_mul(wk_square(wk_div(wk_sub(value, mean), std)), wk_scalar(-0.5));
    return wk_scope_return(scope, wk_sub(exponent, wk_add(wk_log(std), wk_scalar(LOG_SQRT_2_PI))));
}

wk_tensor *wk_normal_entropy(wk_tensor *mean, wk_tensor *std)
{
    API_CALL;
    if (!READY(mean, std) || !check_broadcast(mean, std) || !check_std(std))
        return NULL;
    extents shape = common_shape(mean, std);
    wk_scope *scope = wk_scope_open();
    wk_tensor *spread =
        expand_to(std->is_number ? wk_to(std, result_dtype(INPUTS(mean, std))) : std, shape);
    return wk_scope_return(scope, wk_add(wk_log(spread), wk_scalar(0.5 + LOG_SQRT_2_PI)));
}
