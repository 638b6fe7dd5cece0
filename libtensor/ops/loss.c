/* The losses that compare an input with a target element by element. */
#include "libtensor/ops/loss.h"
#include "libtensor/dispatch/casting.h"

#include <wick/activation.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/math.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/size_check.h"

void wk_loss_opts_init(wk_loss_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_loss_opts, opts, size, .reduction = WK_REDUCTION_MEAN);
}

void wk_smooth_l1_loss_opts_init(wk_smooth_l1_loss_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_smooth_l1_loss_opts, opts, size, .reduction = WK_REDUCTION_MEAN, .beta = 1);
}

void wk_huber_loss_opts_init(wk_huber_loss_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_huber_loss_opts, opts, size, .reduction = WK_REDUCTION_MEAN, .delta = 1);
}

void wk_bce_opts_init(wk_bce_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_bce_opts, opts, size, .reduction = WK_REDUCTION_MEAN);
}

void wk_bce_with_logits_opts_init(wk_bce_with_logits_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_bce_with_logits_opts, opts, size, .reduction = WK_REDUCTION_MEAN);
}

void wk_kl_div_opts_init(wk_kl_div_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_kl_div_opts, opts, size, .reduction = WK_REDUCTION_MEAN);
}

bool check_reduction(wk_reduction reduction)
{
    if (reduction == WK_REDUCTION_BATCHMEAN)
        return fail(WK_ERROR_ARGUMENT, "WK_REDUCTION_BATCHMEAN is for wk_kl_div alone");
    return (unsigned)reduction <= WK_REDUCTION_SUM ||
           fail(WK_ERROR_ARGUMENT, "%d is not a wk_reduction", (int)reduction);
}

wk_tensor *reduce_losses(wk_tensor *losses, wk_reduction reduction)
{
    if (failed() || !check_reduction(reduction))
        return NULL;
    if (reduction == WK_REDUCTION_NONE)
        return wk_share(losses);
    return (reduction == WK_REDUCTION_MEAN ? wk_mean : wk_sum)(losses, WK_NO_DIMS, false);
}

/* The loss of each difference. `bound` is where a robust loss turns from quadratic to linear. */
typedef wk_tensor *difference_penalty(wk_tensor *difference, double bound);

static wk_tensor *squared_penalty(wk_tensor *difference, double bound)
{
    (void)bound;
    return wk_square(difference);
}

const op_def huber_op = {"huber", ATTRS(huber_attrs, ATTR(huber_attrs, bound)),
                         .dtypes = DTYPES_FLOATING, ELEMENTWISE};

static wk_tensor *huber_penalty(wk_tensor *difference, double bound)
{
    return elementwise(&huber_op, INPUTS(difference), &(huber_attrs){bound});
}

static wk_tensor *smooth_l1_penalty(wk_tensor *difference, double bound)
{
    if (bound == 0)
        return wk_abs(difference);
    wk_tensor *penalty = huber_penalty(difference, bound);
    return bound == 1 ? penalty : wk_div(penalty, wk_scalar(bound));
}

/* Broadcasting [n, 1] against [n] would compare every sample with every target. */
static bool check_target_sizes(wk_dims x, wk_dims target, const char *role)
{
    return target.count == 0 || dims_equal(x, target) ||
           fail(WK_ERROR_SHAPE,
                "the input is %s, but %s is %s; give them one shape with wk_reshape or "
                "wk_squeeze, or with wk_expand if one is meant to repeat",
                DIMS_TEXT(x), role, DIMS_TEXT(target));
}

static bool check_target_shape(const wk_tensor *x, const wk_tensor *target)
{
    return check_shapes_with(check_target_sizes, x, target, "the target");
}

static wk_tensor *difference_loss(wk_tensor *x, wk_tensor *target, difference_penalty *penalty,
                                  double bound, wk_reduction reduction)
{
    if (!READY(x, target) || !check_dtype_in(x, DTYPES_FLOATING, "the input") ||
        !check_target_shape(x, target))
        return NULL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_FLOAT32, &x, &target);
    wk_tensor *difference = wk_sub(x, target);
    wk_tensor *loss = reduce_losses(penalty(at_least_float32(difference), bound), reduction);
    return wk_scope_return(scope, wk_type_as(loss, difference));
}

wk_tensor *wk_mse_loss(wk_tensor *x, wk_tensor *target, const wk_loss_opts *opts)
{
    API_CALL;
    return difference_loss(x, target, squared_penalty, 0, READ_OPTS(wk_loss_opts, opts).reduction);
}

wk_tensor *wk_l1_loss(wk_tensor *x, wk_tensor *target, const wk_loss_opts *opts)
{
    API_CALL;
    return difference_loss(x, target, smooth_l1_penalty, 0,
                           READ_OPTS(wk_loss_opts, opts).reduction);
}

wk_tensor *wk_smooth_l1_loss(wk_tensor *x, wk_tensor *target, const wk_smooth_l1_loss_opts *opts)
{
    API_CALL;
    wk_smooth_l1_loss_opts options = READ_OPTS(wk_smooth_l1_loss_opts, opts);
    if (!(options.beta >= 0))
        return fail_null(WK_ERROR_ARGUMENT, "beta is %g; it must not be negative", options.beta);
    return difference_loss(x, target, smooth_l1_penalty, options.beta, options.reduction);
}

wk_tensor *wk_huber_loss(wk_tensor *x, wk_tensor *target, const wk_huber_loss_opts *opts)
{
    API_CALL;
    wk_huber_loss_opts options = READ_OPTS(wk_huber_loss_opts, opts);
    if (!(options.delta > 0))
        return fail_null(WK_ERROR_ARGUMENT, "delta is %g; it must be positive", options.delta);
    return difference_loss(x, target, huber_penalty, options.delta, options.reduction);
}

static bool check_factor_sizes(wk_dims factors, wk_dims x, const char *role)
{
    return broadcasts_to(factors, x) ||
           fail(WK_ERROR_SHAPE, "%s %s does not broadcast to the input %s", role,
                DIMS_TEXT(factors), DIMS_TEXT(x));
}

static bool check_factors(const wk_tensor *factors, const wk_tensor *x, const char *role)
{
    return !factors || (CHECK_HANDLE(factors, tensor_kind, "%s", role) &&
                        check_shapes_with(check_factor_sizes, factors, x, role));
}

static bool check_binary_loss(const wk_tensor *x, const wk_tensor *target, const wk_tensor *weight)
{
    return READY(x, target) && check_dtype_in(x, DTYPES_FLOATING, "the input") &&
           check_dtype_in(target, DTYPES_FLOATING, "the target") &&
           check_same_extents(target, x, "the target") && check_factors(weight, x, "the weight");
}

static wk_tensor *weigh_and_reduce(wk_tensor *losses, wk_tensor *weight, wk_reduction reduction,
                                   wk_dtype dtype)
{
    return wk_to(reduce_losses(weight ? wk_mul(losses, weight) : losses, reduction), dtype);
}

const op_def binary_cross_entropy_op = {"binary_cross_entropy", .dtypes = DTYPES_FLOATING,
                                        ELEMENTWISE};

wk_tensor *wk_binary_cross_entropy(wk_tensor *x, wk_tensor *target, const wk_bce_opts *opts)
{
    API_CALL;
    wk_bce_opts options = READ_OPTS(wk_bce_opts, opts);
    if (!check_binary_loss(x, target, options.weight))
        return NULL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_FLOAT32, &x, &target);
    check_same_dtype(target, x, "the target");
    wk_tensor *losses = apply(&binary_cross_entropy_op, INPUTS(x, target), NULL);
    return wk_scope_return(scope,
                           weigh_and_reduce(losses, options.weight, options.reduction, x->dtype));
}

wk_tensor *wk_binary_cross_entropy_with_logits(wk_tensor *logits, wk_tensor *target,
                                               const wk_bce_with_logits_opts *opts)
{
    API_CALL;
    wk_bce_with_logits_opts options = READ_OPTS(wk_bce_with_logits_opts, opts);
    if (!check_binary_loss(logits, target, options.weight) ||
        !check_factors(options.pos_weight, logits, "pos_weight"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_FLOAT32, &logits, &target);
    wk_tensor *x = at_least_float32(logits), *positive = at_least_float32(target);
    wk_tensor *negative = wk_sub(wk_scalar(1), positive);
    wk_tensor *log_odds_term = wk_mul(negative, x);
    wk_tensor *log_term = wk_log_sigmoid(x);
    if (options.pos_weight)
        log_term = wk_mul(log_term, wk_add(negative, wk_mul(positive, options.pos_weight)));
    return wk_scope_return(scope, weigh_and_reduce(wk_sub(log_odds_term, log_term), options.weight,
                                                   options.reduction, target->dtype));
}

wk_tensor *wk_kl_div(wk_tensor *log_probs, wk_tensor *target, const wk_kl_div_opts *opts)
{
    API_CALL;
    wk_kl_div_opts options = READ_OPTS(wk_kl_div_opts, opts);
    if (!READY(log_probs, target) || !check_dtype_in(log_probs, DTYPES_FLOATING, "the input") ||
        !check_dtype_in(target, DTYPES_FLOATING, "the target") ||
        !check_target_shape(log_probs, target))
        return NULL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_FLOAT32, &log_probs, &target);
    wk_tensor *probs = at_least_float32(target), *logs = probs;
    if (options.log_target)
        probs = wk_exp(logs);
    else
        logs = wk_log(wk_masked_fill(probs, wk_eq(probs, wk_scalar(0)), 1));
    bool per_sample = options.reduction == WK_REDUCTION_BATCHMEAN;
    wk_tensor *loss = reduce_losses(wk_mul(probs, wk_sub(logs, log_probs)),
                                    per_sample ? WK_REDUCTION_SUM : options.reduction);
    if (per_sample && log_probs->rank > 0)
        loss = wk_div(loss, extent_tensor(extent_of(log_probs, 0)));
    return wk_scope_return(scope, wk_to(loss, result_dtype(INPUTS(log_probs, target))));
}
