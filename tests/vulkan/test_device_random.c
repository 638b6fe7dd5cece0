/* A seed gives the same numbers on a device as on the CPU. */
#include <math.h>

#include "libtensor/base/error.h"
#include "tests/support/test.h"

static wk_tensor *uniform(wk_tensor *x)
{
    return wk_uniform_(wk_clone(x), -0.3, 1.7, NULL);
}

static wk_tensor *normal(wk_tensor *x)
{
    return wk_normal_(wk_clone(x), 1, 0.5, NULL);
}

static wk_tensor *dropout(wk_tensor *x)
{
    return wk_dropout(wk_t(x), 0.3, true);
}

static wk_tensor *bernoulli(wk_tensor *x)
{
    return wk_bernoulli(wk_t(x), NULL);
}

static wk_tensor *coin(wk_tensor *x)
{
    return wk_bernoulli_(wk_clone(x), 0.4, NULL);
}

static wk_tensor *integers(wk_tensor *x)
{
    return wk_randint_like(x, -50, 50207, WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
}

/* The second draw shows that the first has moved the generator on. */
static wk_tensor *second_draw(wk_tensor *(*draw)(wk_tensor *x), wk_tensor *x)
{
    wk_seed(0x123456789abcdef);
    draw(x);
    return wk_to_device(draw(x), WK_CPU);
}

LOOP_TEST(draws_equal_those_of_the_cpu, 4)
{
    static wk_tensor *(*const exact[])(wk_tensor * x) = {uniform, dropout, bernoulli, coin,
                                                         integers};
    static const double rounding[] = {1e-3, 8e-3, 1e-6, 1e-14};
    wk_device device = open_test_device();
    wk_dtype dtype = (wk_dtype)(WK_FLOAT16 + _i);
    wk_device_allow_fallback(device,
                             dtype == WK_FLOAT64 && !wk_devices().items[device - 1].has_float64);
    wk_tensor *x = wk_rand(WK_DIMS(37, 71), WK_OPTS(wk_tensor_opts, .dtype = dtype));
    wk_tensor *there = wk_to_device(x, device);
    for (int i = 0; i < COUNT_OF(exact); i++)
        ASSERT_CLOSE(second_draw(exact[i], there), second_draw(exact[i], x), 0);
    ASSERT_CLOSE(second_draw(normal, there), second_draw(normal, x), rounding[_i]);
}

TEST(a_range_in_which_draws_are_refused_is_left_to_the_cpu)
{
    const int64_t high = 3LL << 61;
    wk_device device = open_test_device();
    wk_device_allow_fallback(device, true);
    wk_seed(5);
    wk_tensor *actual = wk_randint(0, high, WK_DIMS(99), WK_OPTS(wk_tensor_opts, .device = device));
    wk_seed(5);
    ASSERT_CLOSE(wk_to_device(actual, WK_CPU), wk_randint(0, high, WK_DIMS(99), NULL), 0);
}

LOOP_TEST(a_bad_probability_is_an_error, 3)
{
    wk_device device = open_test_device();
    wk_bernoulli(wk_to_device(FLOATS(WK_DIMS(2), 0.5, ((double[]){-0.1, 1.1, NAN})[_i]), device),
                 NULL);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "probability is outside [0, 1]");
}
