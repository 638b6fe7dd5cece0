/* The float32 elementary functions against libm's doubles, on each instruction set. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "tests/support/test.h"

static const char *const instruction_sets[] = {"avx512", "avx2", "neon", "scalar"};
static const float special[] = {0,        -0.0F,  1,      -1,        2,          -2,        3,
                                -3,       0.5F,   -0.5F,  0x1p-149F, -0x1p-149F, FLT_MIN,   FLT_MAX,
                                -FLT_MAX, 88.72F, 89.41F, -103.9F,   INFINITY,   -INFINITY, NAN};

enum {
    SPECIAL_COUNT = COUNT_OF(special),
    SAMPLE_COUNT = 1 << 17
};

static bool use_instruction_set(int index)
{
    bool supported = wk_set_isa(instruction_sets[index]) == WK_OK;
    wk_clear_error();
    return supported;
}

/* All pairs of special values, then bit patterns spread over all floats, and then a dense grid. */
static wk_tensor *sweep(bool second_operand)
{
    float *values = scope_allocate(SAMPLE_COUNT, sizeof *values);
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++) {
        uint32_t bits = i * (second_operand ? 0xc13fa9a9U : 0x9e3779b9U);
        memcpy(&values[i], &bits, sizeof bits);
        if (i < SPECIAL_COUNT * SPECIAL_COUNT)
            values[i] = special[second_operand ? i / SPECIAL_COUNT : i % SPECIAL_COUNT];
        else if (i >= SAMPLE_COUNT / 2)
            values[i] = (float)((bits * 0x1p-31 - 1) * (i % 3 ? 3 : 110));
    }
    return wk_from_array(values, WK_FLOAT32, WK_DIMS(SAMPLE_COUNT), NULL);
}

static double ulps_apart(double actual, double exact)
{
    float rounded = (float)exact;
    if (!isfinite(rounded) || !isfinite(actual) || exact == 0) {
        bool same =
            isnan(exact) ? isnan(actual) : actual == rounded && !signbit(actual) == !signbit(exact);
        return same ? 0 : INFINITY;
    }
    return fabs(actual - exact) / ldexp(1, ilogb(fmax(fabs(exact), FLT_MIN)) - 23);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

// clang-format off
#define CASE(ours, exact, ulps) {#ours, ours, exact, ulps}
// clang-format on

static const struct {
    const char *name;
    wk_tensor *(*ours)(wk_tensor *x);
    double (*exact)(double x);
    double ulps;
} functions[] = {
    CASE(wk_exp, exp, 1.5),       CASE(wk_log, log, 1.5),   CASE(wk_erf, erf, 1.5),
    CASE(wk_expm1, expm1, 2),     CASE(wk_log1p, log1p, 2), CASE(wk_tanh, tanh, 3),
    CASE(wk_sigmoid, sigmoid, 3), CASE(wk_log2, log2, 4),   CASE(wk_log10, log10, 4),
    CASE(wk_sin, sin, 4),         CASE(wk_cos, cos, 4),     CASE(wk_tan, tan, 4),
    CASE(wk_asin, asin, 4),       CASE(wk_acos, acos, 4),   CASE(wk_atan, atan, 4),
    CASE(wk_sinh, sinh, 4),       CASE(wk_cosh, cosh, 4),   CASE(wk_asinh, asinh, 4),
    CASE(wk_acosh, acosh, 4),     CASE(wk_atanh, atanh, 4), CASE(wk_floor, floor, 0),
    CASE(wk_ceil, ceil, 0),       CASE(wk_round, rint, 0),  CASE(wk_trunc, trunc, 0),
};

LOOP_TEST(functions_keep_to_their_stated_errors, COUNT_OF(functions))
{
    wk_tensor *input = sweep(false);
    const double *x = values_of(input);
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        const double *y = use_instruction_set(set) ? values_of(functions[_i].ours(input)) : NULL;
        for (int i = 0; y && i < SAMPLE_COUNT; i++) {
            double error = ulps_apart(y[i], functions[_i].exact(x[i]));
            if (error > functions[_i].ulps)
                ck_abort_msg("%s(%.9g) = %.9g is %g ulp off with %s", functions[_i].name, x[i],
                             y[i], error, wk_isa());
        }
    }
}

static const struct {
    const char *name;
    wk_tensor *(*ours)(wk_tensor *a, wk_tensor *b);
    double (*exact)(double a, double b);
    double ulps;
} binary_functions[] = {CASE(wk_pow, pow, 4), CASE(wk_atan2, atan2, 4), CASE(wk_fmod, fmod, 0)};

LOOP_TEST(binary_functions_keep_to_their_stated_errors, COUNT_OF(binary_functions))
{
    wk_tensor *first = sweep(false), *second = sweep(true);
    const double *a = values_of(first), *b = values_of(second);
    for (int set = 0; set < COUNT_OF(instruction_sets); set++) {
        const double *y =
            use_instruction_set(set) ? values_of(binary_functions[_i].ours(first, second)) : NULL;
        for (int i = 0; y && i < SAMPLE_COUNT; i++) {
            double error = ulps_apart(y[i], binary_functions[_i].exact(a[i], b[i]));
            if (error > binary_functions[_i].ulps)
                ck_abort_msg("%s(%.9g, %.9g) = %.9g is %g ulp off with %s",
                             binary_functions[_i].name, a[i], b[i], y[i], error, wk_isa());
        }
    }
}

LOOP_TEST(gelu_is_accurate_in_its_tail, COUNT_OF(instruction_sets))
{
    if (!use_instruction_set(_i))
        return;
    wk_tensor *input = sweep(false);
    const double *x = values_of(input), *y = values_of(wk_gelu(input));
    for (int i = 0; i < SAMPLE_COUNT; i++) {
        double error = ulps_apart(y[i], x[i] * erfc(-x[i] * M_SQRT1_2) / 2);
        if (error > 8 + x[i] * x[i] && !(x[i] < -15 && y[i] == 0))
            ck_abort_msg("gelu(%.9g) = %.9g is %g ulp off", x[i], y[i], error);
    }
}

LOOP_TEST(whole_logarithms_and_powers_are_exact, COUNT_OF(instruction_sets))
{
    if (!use_instruction_set(_i))
        return;
    for (int n = -10; n <= 10; n++) {
        ck_assert_double_eq(wk_item(wk_log10(FLOATS(WK_DIMS(1), pow(10, n)))), n);
        ck_assert_double_eq(wk_item(wk_log2(FLOATS(WK_DIMS(1), pow(2, n)))), n);
        ck_assert_double_eq(wk_item(wk_pow(wk_scalar(2), FLOATS(WK_DIMS(1), n))), pow(2, n));
    }
}
