#include <math.h>
#include <pthread.h>

#include "libtensor/cpu/philox.h"
#include "tests/support/test.h"

enum {
    DRAWS = 40000
};

static double mean_of(wk_tensor *x)
{
    return wk_item(wk_mean(wk_to(x, WK_FLOAT64), WK_NO_DIMS, false));
}

/* `events` is true about as often as it should be, to within five standard deviations. */
static void assert_frequency(wk_tensor *events, double probability)
{
    double spread = sqrt(probability * (1 - probability) / (double)wk_numel(events));
    ck_assert_double_le(fabs(mean_of(events) - probability), 5 * spread);
}

/* The vector that the algorithm's authors publish for a counter and a key of zeros. */
TEST(philox_gives_the_known_answer)
{
    static const uint32_t expected[] = {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
    uint32_t words[PHILOX_BLOCK];
    philox_block((random_state){0}, 0, words);
    for (size_t i = 0; i < 4; i++)
        ck_assert_uint_eq(words[i * PHILOX_LANES], expected[i]);
}

static wk_tensor *draw_several(void)
{
    wk_seed(7);
    wk_tensor *uniform = wk_rand(WK_DIMS(DRAWS), NULL);
    wk_tensor *normal = wk_randn(WK_DIMS(DRAWS), NULL);
    return wk_stack(WK_TENSORS(uniform, normal, wk_dropout(normal, 0.5, true)), 0);
}

TEST(values_do_not_depend_on_the_thread_count)
{
    wk_set_num_threads(1);
    wk_tensor *alone = draw_several();
    wk_set_num_threads(3);
    ASSERT_CLOSE(draw_several(), alone, 0);
}

LOOP_TEST(uniform_values_are_even_and_below_the_end, 4)
{
    wk_tensor *x =
        wk_empty(WK_DIMS(DRAWS), WK_OPTS(wk_tensor_opts, .dtype = (wk_dtype)(WK_FLOAT16 + _i)));
    wk_uniform_(x, -1, 3, NULL);
    ck_assert_double_ge(wk_item(wk_min(x)), -1);
    ck_assert_double_lt(wk_item(wk_max(x)), 3);
    assert_frequency(wk_lt(x, wk_scalar(0)), 0.25);
    assert_frequency(wk_lt(wk_rand_like(x, NULL), wk_scalar(0.125)), 0.125);
}

LOOP_TEST(normal_values_follow_the_bell_curve, 2)
{
    wk_tensor *x =
        wk_empty(WK_DIMS(DRAWS), WK_OPTS(wk_tensor_opts, .dtype = (wk_dtype)(WK_FLOAT32 + _i)));
    wk_normal_(x, 1, 2, NULL);
    for (int deviations = -3; deviations <= 3; deviations++)
        assert_frequency(wk_lt(x, wk_scalar(1 + 2 * deviations)), erfc(-deviations / sqrt(2)) / 2);
    assert_frequency(wk_gt(wk_normal_sample(x, wk_scalar(3), NULL), wk_add(x, wk_scalar(3))),
                     0.158655);
}

TEST(integers_cover_their_range)
{
    wk_tensor *x = wk_randint(-2, 3, WK_DIMS(DRAWS), NULL);
    for (int value = -3; value <= 3; value++)
        assert_frequency(wk_eq(x, wk_scalar_int(value)), value >= -2 && value < 3 ? 0.2 : 0);
    assert_frequency(
        wk_lt(wk_randint(INT64_MIN, INT64_MAX / 2, WK_DIMS(DRAWS), NULL), wk_scalar_int(0)),
        2.0 / 3);
    wk_randint(0, 257, WK_DIMS(1), WK_OPTS(wk_tensor_opts, .dtype = WK_UINT8));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "uint8 cannot hold every integer from 0 to 256");
    wk_randint(4, 4, WK_DIMS(1), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "is empty");
}

TEST(every_permutation_is_as_likely)
{
    wk_tensor *orders[3000];
    for (size_t i = 0; i < 3000; i++)
        orders[i] = wk_randperm(3, NULL);
    wk_tensor *digits =
        wk_mul(wk_stack(wk_tensor_list(orders, 3000), 0), INTEGERS(WK_DIMS(3), 100, 10, 1));
    static const int codes[] = {12, 21, 102, 120, 201, 210};
    for (int i = 0; i < 6; i++)
        assert_frequency(wk_eq(wk_sum(digits, WK_DIMS(1), false), wk_scalar_int(codes[i])),
                         1.0 / 6);
    ASSERT_SHAPE(wk_randperm(0, NULL), WK_DIMS(0));
}

TEST(bernoulli_follows_its_probabilities)
{
    wk_tensor *x = wk_bernoulli(wk_expand(FLOATS(WK_DIMS(3), 0, 0.3, 1), WK_DIMS(DRAWS, 3)), NULL);
    assert_frequency(wk_select(x, 1, 0), 0);
    assert_frequency(wk_select(x, 1, 1), 0.3);
    assert_frequency(wk_select(x, 1, 2), 1);
    assert_frequency(wk_bernoulli_(wk_to(x, WK_BOOL), 0.8, NULL), 0.8);
    wk_bernoulli(FLOATS(WK_DIMS(1), 1.5), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "1.5 is outside [0, 1]");
}

TEST(multinomial_follows_its_weights)
{
    wk_tensor *weights = FLOATS(WK_DIMS(5), 1, 0, 2, 5, 0);
    wk_tensor *rows = wk_expand(weights, WK_DIMS(DRAWS, 5));
    wk_tensor *repeated = wk_multinomial(weights, DRAWS, true, NULL);
    wk_tensor *categorical = wk_categorical_sample(wk_log(rows), NULL);
    for (int i = 0; i < 5; i++) {
        assert_frequency(wk_eq(repeated, wk_scalar_int(i)), values_of(weights)[i] / 8);
        assert_frequency(wk_eq(categorical, wk_scalar_int(i)), values_of(weights)[i] / 8);
    }
    wk_tensor *distinct = wk_multinomial(rows, 5, false, NULL);
    assert_frequency(wk_eq(wk_select(distinct, 1, 1), wk_scalar_int(0)), 2.0 / 8 / 6 + 5.0 / 8 / 3);
    assert_frequency(
        wk_eq(wk_sum(wk_narrow(distinct, 1, 0, 3), WK_DIMS(1), false), wk_scalar_int(5)), 1);
    assert_frequency(wk_eq(wk_narrow(distinct, 1, 3, 2), INTEGERS(WK_DIMS(2), 1, 4)), 1);
}

TEST(multinomial_names_bad_weights)
{
    wk_multinomial(FLOATS(WK_DIMS(2, 2), 1, 1, 1, -3), 1, true, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "row 1 has the weight -3");
    wk_multinomial(FLOATS(WK_DIMS(2), 0, 0), 1, true, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "are 0");
    wk_multinomial(FLOATS(WK_DIMS(2), 1, 1), 3, false, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "3 samples cannot be drawn from 2 classes without");
}

TEST(dropout_scales_what_it_keeps_and_so_does_its_gradient)
{
    wk_tensor *x =
        wk_requires_grad_(wk_uniform_(wk_t(wk_empty(WK_DIMS(200, 201), NULL)), 1, 2, NULL), true);
    wk_tensor *y = wk_dropout(x, 0.75, true);
    wk_tensor *kept = wk_ne(y, wk_scalar(0));
    assert_frequency(kept, 0.25);
    wk_backward(wk_sum(y, WK_NO_DIMS, false));
    ASSERT_CLOSE(wk_grad(x), wk_mul(kept, wk_scalar(4)), 0);
    ASSERT_CLOSE(y, wk_mul(x, wk_grad(x)), 0);
    ASSERT_CLOSE(wk_dropout(x, 1, true), wk_zeros_like(x, NULL), 0);
    ck_assert_ptr_eq(wk_dropout(x, 0.5, false), x);
    wk_dropout(x, -0.1, false);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "-0.1 is outside [0, 1]");
}

TEST(a_generator_resumes_from_its_state_and_leaves_the_default_one_alone)
{
    wk_seed(5);
    wk_tensor *first = wk_rand(WK_DIMS(9), NULL);
    wk_tensor *state = wk_generator_get_state(NULL);
    wk_tensor *second = wk_rand(WK_DIMS(9), NULL);
    assert_frequency(wk_eq(first, second), 0);

    wk_generator *generator = wk_generator_new(5);
    wk_generator_set_state(NULL, state);
    ASSERT_CLOSE(wk_rand(WK_DIMS(9), WK_OPTS(wk_tensor_opts, .generator = generator)), first, 0);
    ASSERT_CLOSE(wk_generator_get_state(generator), state, 0);
    ASSERT_CLOSE(wk_rand(WK_DIMS(9), NULL), second, 0);
    wk_generator_seed(generator, 5);
    ASSERT_CLOSE(wk_uniform_(second, 0, 1, generator), first, 0);
    wk_generator_set_state(generator, first);
    ASSERT_ERROR(WK_ERROR_DTYPE, "the state is float32");
}

static double draw_one(wk_generator *generator)
{
    return wk_item(
        wk_rand(WK_NO_DIMS, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64, .generator = generator)));
}

typedef struct thread_draw {
    uint64_t seed; /* 0 to set none */
    wk_generator *generator;
    double value;
} thread_draw;

static void *draw_for(void *context)
{
    thread_draw *draw = context;
    if (draw->seed)
        wk_seed(draw->seed);
    draw->value = draw_one(draw->generator);
    return NULL;
}

static double draw_on_new_thread(uint64_t seed, wk_generator *generator)
{
    thread_draw draw = {seed, generator, 0};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, draw_for, &draw), 0);
    pthread_join(thread, NULL);
    return draw.value;
}

TEST(each_seed_rank_and_unseeded_thread_has_its_own_numbers)
{
    double values[3 * (1 + 3 * 3)];
    int count = 0;
    for (uint64_t seed = 0; seed < 3; seed++) {
        values[count++] = draw_one(wk_generator_new(seed));
        for (uint64_t rank = 0; rank < 3; rank++) {
            wk_set_random_rank(rank);
            wk_seed(seed);
            for (int thread = 0; thread < 3; thread++)
                values[count++] = draw_on_new_thread(0, NULL);
        }
    }
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < i; j++)
            ck_assert_double_ne(values[i], values[j]);
    }
}

TEST(unseeded_threads_repeat_after_the_same_seed)
{
    wk_seed(7);
    double first = draw_on_new_thread(0, NULL), second = draw_on_new_thread(0, NULL);
    wk_generator_seed(NULL, 7);
    ck_assert_double_eq(draw_on_new_thread(0, NULL), first);
    /* A thread that draws from another generator takes no place in the order. */
    ck_assert_double_eq(draw_on_new_thread(0, wk_generator_new(7)), draw_one(NULL));
    ck_assert_double_eq(draw_on_new_thread(0, NULL), second);
}

TEST(a_seed_gives_the_same_numbers_on_any_thread_and_rank)
{
    double expected = draw_one(wk_generator_new(7));
    wk_seed(7);
    wk_set_random_rank(3);
    ck_assert_double_eq(draw_on_new_thread(7, NULL), expected);
    ck_assert_double_eq(draw_one(NULL), expected);
}
