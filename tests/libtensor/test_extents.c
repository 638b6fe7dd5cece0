/* Random formulas, simplified, against the same arithmetic on plain integers. */
#include <stdlib.h>

#include "libtensor/tensor/formula.h"
#include "tests/support/test.h"

enum {
    LEAVES = 3,
    STEPS = 14,
    POINTS = 40,
    OPERATIONS = 10
};

/* An extent, and what it must be at each point. */
typedef struct tracked {
    extent size;
    int64_t at[POINTS];
} tracked;

static uint64_t draws;

static int64_t draw(int64_t count)
{
    draws = draws * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(draws >> 33) % count;
}

static int64_t rounded_down(int64_t a, int64_t b)
{
    return (a - (a % b + b) % b) / b;
}

static int64_t plain_result(int operation, int64_t a, int64_t b)
{
    int64_t divisor = b > 0 ? b : 1;
    const int64_t results[OPERATIONS] = {a + b,
                                         a - b,
                                         a * b,
                                         a < b ? a : b,
                                         a > b ? a : b,
                                         a < b,
                                         a == b,
                                         rounded_down(a, divisor),
                                         -rounded_down(-a, divisor),
                                         (a % divisor + divisor) % divisor};
    return results[operation];
}

static tracked combine(int operation, const tracked *a, const tracked *b)
{
    static extent (*const functions[OPERATIONS])(extent, extent) = {
        extent_add,      extent_sub,      extent_mul, extent_min,      extent_max,
        extent_is_below, extent_is_equal, extent_div, extent_ceil_div, extent_mod};
    bool divides = operation >= OPERATIONS - 3;
    tracked result = {.size = functions[operation](
                          a->size, divides ? extent_max(b->size, fixed_extent(1)) : b->size)};
    for (int p = 0; p < POINTS; p++)
        result.at[p] = plain_result(operation, a->at[p], b->at[p]);
    return result;
}

typedef struct evaluation {
    substitution base;
    int point;
} evaluation;

static extent leaf_at_point(substitution *self, const formula *leaf)
{
    return fixed_extent(((const tracked *)leaf->source)->at[((evaluation *)self)->point]);
}

/* Returns whether its values are small enough to be multiplied. */
static bool check_everywhere(const tracked *value, const tracked *other)
{
    bool is_small = true, is_at_most = surely_at_most(value->size, other->size);
    ck_assert_int_eq(value->size.concrete, value->at[0]);
    for (int p = 0; p < POINTS; p++) {
        evaluation here = {{.replace = leaf_at_point}, p};
        int64_t found = substitute(&here.base, value->size).concrete;
        map_free(&here.base.done);
        if (found != value->at[p] || (double)found < lowest_of(value->size) ||
            (double)found > highest_of(value->size) || (is_at_most && found > other->at[p]))
            ck_abort_msg("%" PRId64 " for %" PRId64 ", or beyond its bounds", found, value->at[p]);
        is_small &= llabs(found) < 1 << 20;
    }
    return is_small;
}

static extent new_size(void *source, int64_t concrete)
{
    return new_leaf((formula){FORMULA_DIMENSION, .high = LARGEST_SIZE, .source = source}, concrete);
}

static void check_random_formulas(void)
{
    static const int64_t numbers[] = {0, 1, 2, 3, 4, 8, 32, 1024, -1, -7};
    tracked values[LEAVES + STEPS];
    int count = 0;
    for (; count < LEAVES; count++) {
        for (int p = 0; p < POINTS; p++)
            values[count].at[p] = draw(p % 3 == 0 ? 3 : p % 3 == 1 ? 40 : 3000);
        values[count].size = new_size(&values[count], values[count].at[0]);
    }
    for (int step = 0; step < STEPS; step++) {
        tracked number = {.size = fixed_extent(numbers[draw(COUNT_OF(numbers))])};
        for (int p = 0; p < POINTS; p++)
            number.at[p] = number.size.concrete;
        const tracked *a = &values[draw(count)], *b = draw(2) ? &number : &values[draw(count)];
        values[count] = combine((int)draw(OPERATIONS), a, b);
        count += check_everywhere(&values[count], &values[draw(count)]);
    }
}

static void with_formulas(void (*job)(void))
{
    wk_scope *scope = wk_scope_open();
    formula_table table = {arena_new(), .salt = next_serial()};
    use_formulas(&table);
    job();
    use_formulas(NULL);
    map_free(&table.by_number);
    wk_scope_close(scope);
    ASSERT_OK();
}

TEST(simplified_formulas_have_the_right_values_and_bounds)
{
    for (int i = 0; i < 1500; i++)
        with_formulas(check_random_formulas);
}

static void check_known_equalities(void)
{
    extent b = new_size(NULL, 2), t = new_size(NULL, 6), eight = fixed_extent(8);
    ck_assert(!extent_same(b, t));
    ck_assert(extent_same(extent_plus(extent_plus(t, 1), -1), t));
    extent count = extent_times(extent_mul(b, extent_plus(t, 1)), 256);
    ck_assert(
        extent_same(extent_div(count, extent_times(extent_plus(t, 1), 32)), extent_times(b, 8)));
    extent padded = extent_add(t, extent_mod(extent_times(t, -1), eight));
    ck_assert(extent_same(extent_min(padded, t), t));
    ck_assert(is_fixed_at(extent_mod(padded, eight), 0));
    ck_assert(extent_same(extent_broadcast(extent_min(t, fixed_extent(512)), t), t));
    ck_assert(!extent_same(extent_broadcast(b, t), t));
}

TEST(sizes_that_models_compute_are_seen_to_be_equal)
{
    with_formulas(check_known_equalities);
}
