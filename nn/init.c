#include <math.h>
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/autocast.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/init.h>
#include <wick/matmul.h>
#include <wick/random.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/op.h"

double wk_calculate_gain(const char *nonlinearity, double negative_slope)
{
    API_CALL;
    const struct {
        const char *name;
        double gain;
    } gains[] = {
        {"linear", 1},           {"conv1d", 1},
        {"conv2d", 1},           {"conv3d", 1},
        {"conv_transpose1d", 1}, {"conv_transpose2d", 1},
        {"conv_transpose3d", 1}, {"sigmoid", 1},
        {"tanh", 5.0 / 3},       {"relu", M_SQRT2},
        {"selu", 0.75},          {"leaky_relu", sqrt(2 / (1 + negative_slope * negative_slope))},
    };
    if (!PRESENT(nonlinearity))
        return NAN;
    for (int i = 0; i < COUNT_OF(gains); i++) {
        if (strcmp(gains[i].name, nonlinearity) == 0)
            return gains[i].gain;
    }
    record_error(WK_ERROR_ARGUMENT, "no gain is known for \"%s\"", nonlinearity);
    return NAN;
}

/* Checks `x`, and opens a scope in which it can be written. */
static wk_scope *begin_init(const wk_tensor *x, int lowest_rank)
{
    if (!READY(x) || !check_dtype_in(x, DTYPES_FLOATING, "the tensor") ||
        !check_rank(x, lowest_rank, WK_MAX_DIMS, "the tensor"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_set_autocast(WK_FLOAT32);
    return scope;
}

static wk_tensor *end_init(wk_scope *scope, wk_tensor *x)
{
    return wk_scope_return(scope, failed() ? NULL : x);
}

/* The deviation is gain / sqrt(fan), where `in_share` of the fan is fan_in and the rest fan_out. */
static wk_tensor *fill_for_fan(wk_tensor *x, double gain, double in_share, bool uniform,
                               wk_generator *generator)
{
    wk_scope *scope = begin_init(x, 2);
    if (scope && x->numel > 0) {
        double kernel = (double)dims_product(shape_of(x), 2, x->rank);
        double fan =
            kernel * (in_share * (double)x->sizes[1] + (1 - in_share) * (double)x->sizes[0]);
        double deviation = gain / sqrt(fan);
        if (uniform)
            wk_uniform_(x, -sqrt(3) * deviation, sqrt(3) * deviation, generator);
        else
            wk_normal_(x, 0, deviation, generator);
    }
    return end_init(scope, x);
}

wk_tensor *wk_xavier_uniform_(wk_tensor *x, double gain, wk_generator *generator)
{
    API_CALL;
    return fill_for_fan(x, gain, 0.5, true, generator);
}

wk_tensor *wk_xavier_normal_(wk_tensor *x, double gain, wk_generator *generator)
{
    API_CALL;
    return fill_for_fan(x, gain, 0.5, false, generator);
}

void wk_kaiming_opts_init(wk_kaiming_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_kaiming_opts, opts, size, .nonlinearity = "leaky_relu");
}

wk_tensor *wk_kaiming_uniform_(wk_tensor *x, const wk_kaiming_opts *opts)
{
    API_CALL;
    wk_kaiming_opts o = READ_OPTS(wk_kaiming_opts, opts);
    return fill_for_fan(x, wk_calculate_gain(o.nonlinearity, o.a), !o.fan_out, true, o.generator);
}

wk_tensor *wk_kaiming_normal_(wk_tensor *x, const wk_kaiming_opts *opts)
{
    API_CALL;
    wk_kaiming_opts o = READ_OPTS(wk_kaiming_opts, opts);
    return fill_for_fan(x, wk_calculate_gain(o.nonlinearity, o.a), !o.fan_out, false, o.generator);
}

static wk_tensor *new_doubles(wk_dims shape)
{
    return wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
}

/* Gram-Schmidt, with each projection made twice to undo the first one's rounding. */
static void orthonormalize_rows(wk_tensor *matrix, int64_t rows)
{
    for (int64_t i = 0; i < rows && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *row = wk_select(matrix, 0, i), *done = wk_slice(matrix, 0, 0, i, 1);
        for (int pass = 0; pass < 2 && i > 0; pass++)
            wk_sub_(row, wk_matmul(wk_mv(done, row), done));
        wk_div_(row, wk_norm(row, 2, WK_NO_DIMS, false));
        wk_scope_close(scope);
    }
}

wk_tensor *wk_orthogonal_(wk_tensor *x, double gain, wk_generator *generator)
{
    API_CALL;
    wk_scope *scope = begin_init(x, 2);
    if (scope && x->numel > 0) {
        int64_t rows = x->sizes[0], columns = x->numel / rows;
        wk_tensor *wide =
            wk_normal_(new_doubles(WK_DIMS(min_int64(rows, columns), max_int64(rows, columns))), 0,
                       1, generator);
        orthonormalize_rows(wide, min_int64(rows, columns));
        wk_mul_(wide, wk_scalar(gain));
        wk_copy_(x, wk_reshape(rows <= columns ? wide : wk_t(wide), shape_of(x)));
    }
    return end_init(scope, x);
}

/* The point of [low, high] with `share` of that range's normal mass before it. It works in the
 * upper tail, where erfc keeps its precision. */
static double truncated_quantile(double low, double high, double share)
{
    if (-low > high)
        return -truncated_quantile(-high, -low, share);
    double mass_above = (1 - share) * erfc(low / M_SQRT2) + share * erfc(high / M_SQRT2);
    low = fmax(low, -40);
    high = fmin(high, fmax(low, 40));
    for (int i = 0; i < 60; i++) {
        double middle = (low + high) / 2;
        if (erfc(middle / M_SQRT2) > mass_above)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Normal draws that fall outside are replaced by exact ones, which cost more. */
wk_tensor *wk_trunc_normal_(wk_tensor *x, double mean, double std, double low, double high,
                            wk_generator *generator)
{
    API_CALL;
    if (!(std > 0 && low <= high && low < INFINITY && high > -INFINITY))
        return fail_null(WK_ERROR_ARGUMENT,
                         "the deviation %g must be positive, and [%g, %g] must hold a number", std,
                         low, high);
    wk_scope *scope = begin_init(x, 0);
    if (!scope)
        return NULL;
    wk_tensor *draws = wk_normal_(new_doubles(shape_of(x)), mean, std, generator);
    double *values = wk_data(draws);
    int64_t outside = 0;
    for (int64_t i = 0; values && i < x->numel; i++)
        outside += values[i] < low || values[i] > high;
    const double *shares =
        wk_const_data(wk_uniform_(new_doubles(WK_DIMS(outside)), 0, 1, generator));
    for (int64_t i = 0; values && shares && i < x->numel; i++) {
        if (values[i] < low || values[i] > high) {
            double z = truncated_quantile((low - mean) / std, (high - mean) / std, *shares++);
            values[i] = fmin(fmax(mean + std * z, low), high);
        }
    }
    wk_copy_(x, draws);
    return end_init(scope, x);
}
