/* The functions of shaders/elementary.glsl and angles.glsl, over all magnitudes. */
#include <float.h>
#include <math.h>

#include "libtensor/base/error.h"
#include "tests/support/test.h"

static const double special_values[] = {
    0,  -0.0, 1,    -1,  0.5,  -0.5, 2,   -2,     3,       -3,   M_PI,     M_PI_2,    10,
    49, 88.5, 89.3, -87, -104, 709,  710, 1.0001, 0.99999, 3e38, INFINITY, -INFINITY, NAN};

enum {
    SPECIAL_COUNT = COUNT_OF(special_values),
    RANDOM_COUNT = 3000
};

static wk_tensor *with_exponents_up_to(double limit)
{
    wk_tensor *x = wk_empty(WK_DIMS(RANDOM_COUNT), WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
    wk_tensor *signs = wk_sign(wk_randn_like(x, NULL));
    return wk_mul(wk_pow(wk_scalar(2), wk_uniform_(x, -limit, limit, NULL)), signs);
}

/* An operand of each side holds every pair of special values. */
static wk_tensor *operand(wk_dtype dtype, int side)
{
    wk_tensor *special =
        tensor_of(WK_FLOAT64, WK_DIMS(SPECIAL_COUNT), special_values, SPECIAL_COUNT);
    wk_tensor *pairs =
        wk_expand(wk_unsqueeze(special, side), WK_DIMS(SPECIAL_COUNT, SPECIAL_COUNT));
    wk_tensor *wide = with_exponents_up_to(dtype == WK_FLOAT64 ? 1020 : 125);
    wk_tensor *usual = with_exponents_up_to(7);
    wk_tensor *near_one = wk_add(wk_mul(with_exponents_up_to(9), wk_scalar(1e-4)), wk_scalar(1));
    return wk_to(wk_cat(WK_TENSORS(wk_flatten(pairs, 0, -1), wide, usual,
                                   side ? with_exponents_up_to(18) : near_one),
                        0),
                 dtype);
}

/* In units of the last place. A device may give 0 for a denormal. */
static double error_of(double actual, double expected, wk_dtype dtype)
{
    double least = dtype == WK_FLOAT64 ? DBL_MIN : FLT_MIN;
    if (isnan(actual) || isnan(expected))
        return isnan(actual) && isnan(expected) ? 0 : INFINITY;
    if (signbit(actual) != signbit(expected))
        return INFINITY;
    if (actual == expected || (fabs(actual) <= least && fabs(expected) <= least))
        return 0;
    double place = ldexp(dtype == WK_FLOAT64 ? DBL_EPSILON : FLT_EPSILON, ilogb(expected));
    return isinf(expected) ? INFINITY : fabs(actual - expected) / place;
}

typedef struct function {
    const char *name;
    double places; /* the most that it may differ from the CPU, which has errors of its own */
    wk_tensor *(*unary)(wk_tensor *x);
    wk_tensor *(*binary)(wk_tensor *a, wk_tensor *b);
} function;

// clang-format off
#define UNARY(name, places) {#name, places, .unary = wk_##name}
#define BINARY(name, places) {#name, places, .binary = wk_##name}
static const function functions[] = {
    BINARY(div, 3), BINARY(fmod, 0), BINARY(remainder, 0), BINARY(floor_divide, 3),
    BINARY(maximum, 0), BINARY(pow, 4), BINARY(atan2, 4),
    UNARY(sqrt, 3), UNARY(rsqrt, 3), UNARY(round, 0), UNARY(floor, 0), UNARY(ceil, 0), UNARY(trunc, 0), UNARY(sign, 0),
    UNARY(relu, 0), UNARY(exp, 2), UNARY(expm1, 3), UNARY(log, 2), UNARY(log1p, 3), UNARY(log2, 3),
    UNARY(log10, 4), UNARY(erf, 3), UNARY(sin, 4), UNARY(cos, 4), UNARY(tan, 8), UNARY(asin, 6),
    UNARY(acos, 6), UNARY(sinh, 6), UNARY(cosh, 4), UNARY(asinh, 6), UNARY(acosh, 6),
    UNARY(atanh, 6), UNARY(tanh, 6), UNARY(sigmoid, 6), UNARY(log_sigmoid, 6), UNARY(gelu, 16),
};
// clang-format on

static wk_tensor *evaluate(const function *f, wk_tensor *a, wk_tensor *b, wk_device device)
{
    a = wk_to_device(a, device);
    return wk_to_device(f->unary ? f->unary(a) : f->binary(a, wk_to_device(b, device)), WK_CPU);
}

static void assert_accurate(const function *f, wk_dtype dtype, wk_device device)
{
    wk_tensor *a = operand(dtype, 0), *b = operand(dtype, 1);
    const double *actual = values_of(evaluate(f, a, b, device));
    const double *expected = values_of(evaluate(f, a, b, WK_CPU));
    ASSERT_OK();
    int64_t worst = 0;
    for (int64_t i = 0; i < wk_numel(a); i++) {
        if (error_of(actual[i], expected[i], dtype) >
            error_of(actual[worst], expected[worst], dtype))
            worst = i;
    }
    double error = error_of(actual[worst], expected[worst], dtype);
    ck_assert_msg(error <= f->places, "%s(%.17g, %.17g) in %s is %.17g, and not %.17g", f->name,
                  values_of(a)[worst], values_of(b)[worst], wk_dtype_name(dtype), actual[worst],
                  expected[worst]);
}

LOOP_TEST(a_function_is_within_a_few_places_of_the_cpu, COUNT_OF(functions))
{
    wk_device device = open_test_device();
    wk_seed(7);
    assert_accurate(&functions[_i], WK_FLOAT32, device);
    if (wk_devices().items[device - 1].has_float64)
        assert_accurate(&functions[_i], WK_FLOAT64, device);
}

TEST(whole_quotients_and_roots_are_exact)
{
    wk_tensor *n = wk_arange(
        1, 4096, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32, .device = open_test_device()));
    wk_tensor *square = wk_mul(n, n), *expected = wk_to_device(n, WK_CPU);
    ASSERT_CLOSE(wk_to_device(wk_div(square, n), WK_CPU), expected, 0);
    ASSERT_CLOSE(wk_to_device(wk_sqrt(square), WK_CPU), expected, 0);
}
