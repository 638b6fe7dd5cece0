/* The float64 elementary functions against libm's long doubles, on each instruction set. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "tests/support/test.h"

/* In plain C on x86 the functions are libm's own. */
static const char *const instruction_sets[] = {"avx512", "avx2", "neon"};
static const double special[] = {0,          -0.0,
                                 1,          -1,
                                 2,          -2,
                                 3,          -3,
                                 0.5,        -0.5,
                                 0x1p-1074,  -0x1p-1074,
                                 DBL_MIN,    DBL_MAX,
                                 -DBL_MAX,   709.78,
                                 709.79,     710.47,
                                 710.48,     -745.1,
                                 -745.2,     M_PI,
                                 M_PI_2,     0x1p30,
                                 0x1p53 - 1, 1 + DBL_EPSILON,
                                 INFINITY,   -INFINITY,
                                 NAN};

enum {
    SPECIAL_COUNT = COUNT_OF(special),
    SAMPLE_COUNT = (1 << 13) + 3
};

static bool use_instruction_set(int index)
{
    bool supported = wk_set_isa(instruction_sets[index]) == WK_OK;
    wk_clear_error();
    return supported;
}

/* All pairs of special values, then bit patterns spread over all doubles, numbers next to multiples
 * of a quarter turn, and grids of several widths. */
static wk_tensor *sweep(bool second_operand)
{
    static const double widths[] = {1, 3, 3, 40, 750};
    double *values = scope_allocate(SAMPLE_COUNT, sizeof *values);
    for (uint64_t i = 0; i < SAMPLE_COUNT; i++) {
        uint64_t bits = i * (second_operand ? 0xc13fa9a902a6328fU : 0x9e3779b97f4a7c15U);
        if (i < (uint64_t)SPECIAL_COUNT * SPECIAL_COUNT)
            values[i] = special[second_operand ? i / SPECIAL_COUNT : i % SPECIAL_COUNT];
        else if (i % 4 == 0)
            memcpy(&values[i], &bits, sizeof bits);
        else if (i % 16 == 1)
            values[i] = (double)(bits >> (34 + i % 29)) * M_PI_2;
        else
            values[i] = (double)(int64_t)bits * 0x1p-63 * widths[i / (1 + 4 * second_operand) % 5];
    }
    return wk_from_array(values, WK_FLOAT64, WK_DIMS(SAMPLE_COUNT), NULL);
}

static double ulps_apart(double actual, long double exact)
{
    double rounded = (double)exact;
    if (!isfinite(rounded) || !isfinite(actual) || exact == 0) {
        bool same =
            isnan(exact) ? isnan(actual) : actual == rounded && !signbit(actual) == !signbit(exact);
        return same ? 0 : INFINITY;
    }
    return (double)(fabsl(actual - exact) / ldexpl(1, ilogb(fmax(fabs(rounded), DBL_MIN)) - 52));
}

static long double sigmoid(long double x)
{
    return 1 / (1 + expl(-x));
}

static long double gelu(long double x)
{
    return x * erfcl(-x / sqrtl(2)) / 2;
}

// clang-format off
#define CASE(ours, exact, ulps) {#ours, ours, exact, ulps}
// clang-format on

static const struct {
    const char *name;
    wk_tensor *(*ours)(wk_tensor *x);
    long double (*exact)(long double x);
    double ulps;
} functions[] = {
    CASE(wk_exp, expl, 1.5),        CASE(wk_log, logl, 1.5),   CASE(wk_erf, erfl, 2),
    CASE(wk_expm1, expm1l, 2),      CASE(wk_log1p, log1pl, 2), CASE(wk_tanh, tanhl, 2.5),
    CASE(wk_sigmoid, sigmoid, 2.5), CASE(wk_log2, log2l, 2),   CASE(wk_log10, log10l, 2),
    CASE(wk_sin, sinl, 1.5),        CASE(wk_cos, cosl, 1.5),   CASE(wk_tan, tanl, 3),
    CASE(wk_asin, asinl, 3),        CASE(wk_acos, acosl, 3),   CASE(wk_atan, atanl, 3),
    CASE(wk_sinh, sinhl, 3),        CASE(wk_cosh, coshl, 3),   CASE(wk_asinh, asinhl, 3),
    CASE(wk_acosh, acoshl, 3),      CASE(wk_atanh, atanhl, 3), CASE(wk_floor, floorl, 0),
    CASE(wk_ceil, ceill, 0),        CASE(wk_round, rintl, 0),  CASE(wk_trunc, truncl, 0),
};

LOOP_TEST(float64_functions_keep_to_their_stated_errors, COUNT_OF(functions))
{
    wk_tensor *input = sweep(false);
    const double *x = values_of(input);
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        const double *y = use_instruction_set(set) ? values_of(functions[_i].ours(input)) : NULL;
        for (int i = 0; y && i < SAMPLE_COUNT; i++) {
            double error = ulps_apart(y[i], functions[_i].exact(x[i]));
            if (error > functions[_i].ulps)
                ck_abort_msg("%s(%.17g) = %.17g is %g ulp off with %s", functions[_i].name, x[i],
                             y[i], error, wk_isa());
        }
    }
}

static const struct {
    const char *name;
    wk_tensor *(*ours)(wk_tensor *a, wk_tensor *b);
    long double (*exact)(long double a, long double b);
    double ulps;
} binary_functions[] = {CASE(wk_pow, powl, 1.5), CASE(wk_atan2, atan2l, 3)};

LOOP_TEST(float64_binary_functions_keep_to_their_stated_errors, COUNT_OF(binary_functions))
{
    wk_tensor *first = sweep(false), *second = sweep(true);
    const double *a = values_of(first), *b = values_of(second);
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        const double *y =
            use_instruction_set(set) ? values_of(binary_functions[_i].ours(first, second)) : NULL;
        for (int i = 0; y && i < SAMPLE_COUNT; i++) {
            double error = ulps_apart(y[i], binary_functions[_i].exact(a[i], b[i]));
            if (error > binary_functions[_i].ulps)
                ck_abort_msg("%s(%.17g, %.17g) = %.17g is %g ulp off with %s",
                             binary_functions[_i].name, a[i], b[i], y[i], error, wk_isa());
        }
    }
}

/* Below -37 the distribution function is denormal. */
LOOP_TEST(float64_gelu_is_accurate_in_its_tail, COUNT_OF(instruction_sets))
{
    if (!use_instruction_set(_i))
        return;
    wk_tensor *input = sweep(false);
    const double *x = values_of(input), *y = values_of(wk_gelu(input));
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        double error = ulps_apart(y[i], gelu(x[i]));
        if (error > 8 && !(x[i] < -37 && y[i] <= 0 && y[i] > -1e-290))
            ck_abort_msg("gelu(%.17g) = %.17g is %g ulp off", x[i], y[i], error);
    }
}

static wk_tensor *number(double value)
{
    return wk_full(WK_DIMS(1), value, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
}

LOOP_TEST(float64_whole_logarithms_and_powers_are_exact, COUNT_OF(instruction_sets))
{
    if (!use_instruction_set(_i))
        return;
    for (int n = -22; n <= 22; n++) {
        ck_assert_double_eq(wk_item(wk_log10(number(pow(10, n)))), n);
        ck_assert_double_eq(wk_item(wk_log2(number(pow(2, 40 * n)))), 40 * n);
        ck_assert_double_eq(wk_item(wk_pow(number(2), number(40 * n))), pow(2, 40 * n));
    }
    for (int base = -40; base <= 40; base++) {
        for (int n = 0; n <= 9; n++)
            ck_assert_double_eq(wk_item(wk_pow(number(base), number(n))), pow(base, n));
    }
}
