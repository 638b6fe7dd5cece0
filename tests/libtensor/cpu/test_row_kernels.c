/* Integer ops, conversions, broadcasts and scans on rows long enough for whole vectors and a rest,
 * with each instruction set, against C's arithmetic. */
#include <math.h>

#include "tests/support/test.h"

enum {
    LENGTH = 203
};

static const char *const instruction_sets[] = {"avx512", "avx2", "neon", "scalar"};

static bool use_set(int index)
{
    bool is_there = wk_set_isa(instruction_sets[index]) == WK_OK;
    wk_clear_error();
    wk_seed((uint64_t)index);
    return is_there;
}

static bool is_signed(wk_dtype dtype)
{
    return dtype == WK_INT8 || dtype == WK_INT16 || dtype == WK_INT32 || dtype == WK_INT64;
}

/* What is left of a value in `dtype`. */
static int64_t wrapped(uint64_t value, wk_dtype dtype)
{
    int unused = 64 - 8 * (int)wk_dtype_size(dtype);
    if (dtype == WK_BOOL)
        return value != 0;
    return is_signed(dtype) ? (int64_t)(value << unused) >> unused
                            : (int64_t)(value << unused >> unused);
}

static bool is_less(int64_t a, int64_t b, wk_dtype dtype)
{
    return is_signed(dtype) ? a < b : (uint64_t)a < (uint64_t)b;
}

/* Small numbers, the ends of the range, and any bits. */
static wk_tensor *draw_integers(int64_t *values, int64_t count, wk_dtype dtype)
{
    double *draws = values_of(wk_randint(0, INT32_MAX, WK_DIMS(count), NULL));
    uint64_t top = UINT64_C(1) << (8 * wk_dtype_size(dtype) - 1);
    for (int64_t i = 0; i < count; i++) {
        uint64_t draw = (uint64_t)draws[i];
        uint64_t kinds[] = {draw / 4 % 70, draw / 4 % 5 - 2, top - draw / 4 % 2,
                            draw * 0x9e3779b97f4a7c15};
        values[i] = wrapped(dtype == WK_BOOL ? draw % 2 : kinds[draw % 4], dtype);
    }
    return wk_from_array(values, WK_INT64, WK_DIMS(count), WK_OPTS(wk_tensor_opts, .dtype = dtype));
}

static void assert_integers(wk_tensor *x, const int64_t *expected, const char *text)
{
    int64_t found[LENGTH];
    wk_to_array(x, found, WK_INT64, wk_numel(x));
    ASSERT_OK();
    for (int64_t i = 0; i < wk_numel(x); i++) {
        if (found[i] != wrapped((uint64_t)expected[i], wk_dtype_of(x)))
            ck_abort_msg("%s in %s at %d", text, wk_dtype_name(wk_dtype_of(x)), (int)i);
    }
}

typedef struct operands {
    wk_dtype dtype;
    int64_t values[3][LENGTH];
    wk_tensor *x, *y, *z;
} operands;

/* The expression is in a, b and c, and in u and v, which are a and b without a sign. */
#define EXPECT(call, expression)                                                      \
    do {                                                                              \
        int64_t expected[LENGTH];                                                     \
        for (int i = 0; i < LENGTH; i++) {                                            \
            __attribute__((unused)) int64_t a = t->values[0][i], b = t->values[1][i], \
                                            c = t->values[2][i];                      \
            __attribute__((unused)) uint64_t u = (uint64_t)a, v = (uint64_t)b;        \
            expected[i] = (int64_t)(expression);                                      \
        }                                                                             \
        assert_integers(call, expected, #call);                                       \
    } while (0)

#define LESS(a, b) is_less(a, b, t->dtype)

// NOLINTBEGIN(readability-function-size, readability-function-cognitive-complexity): lists
static void check_logic(const operands *t)
{
    EXPECT(wk_add(t->x, t->y), u + v);
    EXPECT(wk_add_(wk_clone(t->x), t->y), u + v);
    EXPECT(wk_mul(t->x, t->y), u * v);
    EXPECT(wk_bitwise_and(t->x, t->y), u & v);
    EXPECT(wk_bitwise_or(t->x, t->y), u | v);
    EXPECT(wk_bitwise_xor(t->x, t->y), u ^ v);
    EXPECT(wk_bitwise_not(t->x), t->dtype == WK_BOOL ? !u : ~u);
    EXPECT(wk_eq(t->x, t->y), a == b);
    EXPECT(wk_ne(t->x, t->y), a != b);
    EXPECT(wk_lt(t->x, t->y), LESS(a, b));
    EXPECT(wk_le(t->x, t->y), !LESS(b, a));
    EXPECT(wk_gt(t->x, t->y), LESS(b, a));
    EXPECT(wk_ge(t->x, t->y), !LESS(a, b));
    EXPECT(wk_maximum(t->x, t->y), LESS(a, b) ? b : a);
    EXPECT(wk_minimum(t->x, t->y), LESS(a, b) ? a : b);
    EXPECT(wk_clamp(t->x, t->y, t->z), LESS(c, a) || LESS(c, b) ? c : LESS(a, b) ? b : a);
    EXPECT(wk_where(wk_lt(t->z, t->x), t->x, t->y), LESS(c, a) ? a : b);
}

static void check_arithmetic(const operands *t)
{
    EXPECT(wk_sub(t->x, t->y), u - v);
    EXPECT(wk_neg(t->x), -u);
    EXPECT(wk_abs(t->x), LESS(a, 0) ? -u : u);
    EXPECT(wk_bitwise_left_shift(t->x, t->y), v < 64 ? u << v : 0);
    EXPECT(wk_bitwise_right_shift(t->x, t->y), LESS(a, 0) ? ~(v < 64 ? ~u >> v : 0)
                                               : v < 64   ? u >> v
                                                          : 0);
    for (uint64_t n = 0; n < 70; n++) {
        wk_tensor *amount = wk_scalar_int((int64_t)n);
        EXPECT(wk_bitwise_left_shift(t->x, amount), n < 64 ? u << n : 0);
        EXPECT(wk_bitwise_right_shift(t->x, amount), LESS(a, 0) ? ~(n < 64 ? ~u >> n : 0)
                                                     : n < 64   ? u >> n
                                                                : 0);
    }
    if (wk_dtype_size(t->dtype) == 8)
        return;
    wk_tensor *divisor = wk_masked_fill(t->y, wk_logical_not(t->y), 1);
    EXPECT(wk_trunc_divide(t->x, divisor), b ? a / b : a);
    EXPECT(wk_floor_divide(t->x, divisor), b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : a);
    EXPECT(wk_fmod(t->x, divisor), b ? a % b : 0);
    EXPECT(wk_remainder(t->x, divisor), b ? (a % b + b) % b : 0);
}
// NOLINTEND(readability-function-size, readability-function-cognitive-complexity)

LOOP_TEST(integer_ops_wrap_and_compare_in_each_width, 4)
{
    for (wk_dtype dtype = WK_BOOL; use_set(_i) && dtype <= WK_INT64; dtype++) {
        operands t = {.dtype = dtype};
        t.x = draw_integers(t.values[0], LENGTH, dtype);
        t.y = draw_integers(t.values[1], LENGTH, dtype);
        t.z = draw_integers(t.values[2], LENGTH, dtype);
        check_logic(&t);
        if (dtype != WK_BOOL)
            check_arithmetic(&t);
    }
}

TEST(any_byte_but_zero_is_true)
{
    wk_tensor *a = wk_from_array((uint8_t[]){0, 2, 255, 0}, WK_BOOL, WK_DIMS(4), NULL);
    wk_tensor *b = wk_from_array((uint8_t[]){0, 1, 0, 128}, WK_BOOL, WK_DIMS(4), NULL);
    ASSERT_VALUES(wk_mul(a, b), 0, 1, 0, 0);
    ASSERT_VALUES(wk_eq(a, b), 1, 1, 0, 0);
    ASSERT_VALUES(wk_bitwise_xor(a, b), 0, 0, 1, 1);
    ASSERT_VALUES(wk_logical_not(a), 1, 0, 0, 1);
}

LOOP_TEST(integer_extremes_and_sums_are_found_along_and_across, 4)
{
    for (wk_dtype dtype = WK_BOOL; use_set(_i) && dtype <= WK_INT64; dtype++) {
        int64_t values[3 * 67], largest[67], smallest[3], sums[3] = {0}, rows[67], columns[3];
        wk_tensor *x = wk_reshape(draw_integers(values, 3 * 67, dtype), WK_DIMS(3, 67));
        for (int i = 0; i < 3 * 67; i++) {
            int row = i / 67, column = i % 67;
            if (row == 0 || is_less(largest[column], values[i], dtype)) {
                largest[column] = values[i];
                rows[column] = row;
            }
            if (column == 0 || is_less(values[i], smallest[row], dtype)) {
                smallest[row] = values[i];
                columns[row] = column;
            }
            sums[row] = (int64_t)((uint64_t)sums[row] + (uint64_t)values[i]);
        }
        assert_integers(wk_amax(x, WK_DIMS(0), false), largest, "amax");
        assert_integers(wk_amin(x, WK_DIMS(1), false), smallest, "amin");
        assert_integers(wk_sum(x, WK_DIMS(1), false), sums, "sum");
        assert_integers(wk_max_dim(x, 0, false).indices, rows, "max_dim");
        assert_integers(wk_min_dim(x, 1, false).indices, columns, "min_dim");
    }
}

/* A row with gaps is converted one element at a time, by C's own casts. */
static wk_tensor *with_gaps(wk_tensor *x)
{
    return wk_select(wk_stack(WK_TENSORS(x, x), 1), 1, 0);
}

LOOP_TEST(dense_rows_convert_as_single_elements_do, 4)
{
    wk_tensor *odd =
        FLOATS(WK_DIMS(10), NAN, INFINITY, -INFINITY, -0.0, 0.5, -1.5, 300.7, 3e9, 0x1p63, -0x1p63);
    for (wk_dtype from = WK_BOOL; use_set(_i) && from <= WK_FLOAT64; from++) {
        int64_t values[LENGTH];
        wk_tensor *x = from <= WK_INT64 ? draw_integers(values, LENGTH, from)
                                        : wk_to(wk_repeat(odd, WK_DIMS(20)), from);
        for (wk_dtype to = WK_BOOL; to <= WK_FLOAT64; to++)
            ASSERT_CLOSE(wk_to(x, to), wk_to(with_gaps(x), to), 0);
    }
}

/* Vectors take the values up to the first that no int32 holds. */
LOOP_TEST(floats_are_truncated_before_and_after_a_large_one, 4)
{
    float values[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        values[i] = (float)(i % 2 ? i : -i) * 700.3F;
    values[3] = 0x1.fffffep30F;
    values[150] = 0x1p31F;
    wk_tensor *x = wk_from_array(values, WK_FLOAT32, WK_DIMS(LENGTH), NULL);
    for (wk_dtype to = WK_UINT8; use_set(_i) && to <= WK_INT64; to++) {
        const int64_t *results = wk_const_data(wk_to(wk_to(x, to), WK_INT64));
        for (int i = 0; i < LENGTH; i++)
            ck_assert_int_eq(results[i], wrapped((uint64_t)(int64_t)values[i], to));
    }
}

static void check_broadcasts(wk_dtype dtype, int64_t rows, int64_t width)
{
    wk_tensor *x = wk_to(wk_randint(0, 100, WK_DIMS(rows, width), NULL), dtype);
    wk_tensor *column = wk_to(wk_randint(0, 100, WK_DIMS(rows, 1), NULL), dtype);
    wk_tensor *row = wk_to(wk_randint(0, 50, WK_DIMS(width), NULL), dtype);
    double *a = values_of(x), *b = values_of(column), *c = values_of(row);
    double *sums = values_of(x), *flipped = values_of(x), *spread = values_of(x);
    for (int64_t i = 0; i < rows * width; i++) {
        sums[i] = a[i] + b[i / width] + c[i % width];
        flipped[i] = a[i / width * width + width - 1 - i % width];
        spread[i] = b[i / width];
    }
    int count = (int)(rows * width);
    wk_tensor *expected = tensor_of(dtype, wk_shape(x), sums, count);
    ASSERT_CLOSE(wk_add(wk_add(x, column), row), expected, 0);
    ASSERT_CLOSE(wk_add(wk_add(column, row), wk_t(wk_contiguous(wk_t(x)))), expected, 0);
    ASSERT_CLOSE(wk_add_(wk_add(column, row), wk_t(wk_contiguous(wk_t(x)))), expected, 0);
    ASSERT_CLOSE(wk_add(wk_add_(wk_clone(x), column), row), expected, 0);
    ASSERT_CLOSE(wk_sub(wk_sub(expected, column), row), x, 0);
    ASSERT_CLOSE(wk_sub(row, wk_sub(column, expected)), wk_add(wk_add(x, row), row), 0);
    ASSERT_CLOSE(wk_flip(wk_flip(x, WK_DIMS(0)), WK_DIMS(0, 1)),
                 tensor_of(dtype, wk_shape(x), flipped, count), 0);
    ASSERT_CLOSE(wk_flip(x, WK_DIMS(1)), tensor_of(dtype, wk_shape(x), flipped, count), 0);
    ASSERT_CLOSE(wk_contiguous(wk_expand(column, wk_shape(x))),
                 tensor_of(dtype, wk_shape(x), spread, count), 0);
}

LOOP_TEST(rows_of_any_width_are_broadcast_reversed_and_transposed, 4)
{
    static const wk_dtype types[] = {WK_UINT8, WK_INT16, WK_BFLOAT16, WK_FLOAT32, WK_FLOAT64};
    static const int64_t widths[] = {2, 3, 7, 9, 17, 33, 65, 130, 300, 1100};
    for (size_t i = 0; use_set(_i) && i < sizeof types / sizeof *types; i++) {
        for (size_t j = 0; j < sizeof widths / sizeof *widths; j++)
            check_broadcasts(types[i], 5000 / widths[j], widths[j]);
    }
}

LOOP_TEST(a_value_divides_a_row_and_is_divided_by_it, 4)
{
    for (wk_dtype dtype = WK_FLOAT32; use_set(_i) && dtype <= WK_FLOAT64; dtype++) {
        wk_tensor *x = wk_to(wk_randn(WK_DIMS(3, 33001), NULL), dtype);
        wk_tensor *column = wk_to(wk_randn(WK_DIMS(3, 1), NULL), dtype);
        wk_tensor *spread = wk_contiguous(wk_expand(column, wk_shape(x)));
        wk_set_num_threads(2);
        ASSERT_CLOSE(wk_div(x, column), wk_div(x, spread), 0);
        ASSERT_CLOSE(wk_div(column, x), wk_div(spread, x), 0);
        ASSERT_CLOSE(wk_mul(column, x), wk_mul(spread, x), 0);
    }
}

TEST(whole_channels_are_averaged_in_any_layout)
{
    wk_seed(4);
    wk_set_num_threads(3);
    wk_tensor *x = wk_to(wk_randint(0, 9, WK_DIMS(1, 2, 256, 512), NULL), WK_FLOAT32);
    double *values = values_of(x), means[2] = {0};
    for (int i = 0; i < 2 << 17; i++)
        means[i >> 17] += values[i] / (1 << 17);
    wk_tensor *expected = tensor_of(WK_FLOAT32, WK_DIMS(1, 2, 1, 1), means, 2);
    ASSERT_CLOSE(wk_adaptive_avg_pool2d(x, WK_DIMS(1, 1)), expected, 0);
    ASSERT_CLOSE(wk_avg_pool2d(wk_transpose(x, 2, 3), WK_DIMS(512, 256), NULL), expected, 0);
    ASSERT_CLOSE(
        wk_avg_pool2d(x, WK_DIMS(256, 512), WK_OPTS(wk_avg_pool_opts, .divisor_override = 1 << 16)),
        wk_add(expected, expected), 0);
}

TEST(scans_carry_on_across_blocks_and_pairs_of_lines)
{
    static const wk_dtype types[] = {WK_BOOL, WK_INT64, WK_FLOAT16, WK_FLOAT32, WK_FLOAT64};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        wk_tensor *x = wk_to(wk_randint(0, 2, WK_DIMS(17, 301), NULL), types[i]);
        double *sums = values_of(x);
        for (int j = 0; j < 17 * 301; j++)
            sums[j] += j % 301 > 0 ? sums[j - 1] : 0;
        wk_tensor *expected = tensor_of(WK_FLOAT64, wk_shape(x), sums, 17 * 301);
        ASSERT_CLOSE(wk_cumsum(x, 1), expected, 0);
        ASSERT_CLOSE(wk_t(wk_cumsum(wk_contiguous(wk_t(x)), 0)), expected, 0);
        ASSERT_CLOSE(wk_cumsum(wk_expand(wk_narrow(x, 0, 0, 1), WK_DIMS(3, 301)), 1),
                     wk_expand(wk_narrow(expected, 0, 0, 1), WK_DIMS(3, 301)), 0);
    }
}

LOOP_TEST(halves_are_negated_subtracted_and_scaled_as_floats_are, 4)
{
    for (wk_dtype dtype = WK_FLOAT16; use_set(_i) && dtype <= WK_BFLOAT16; dtype++) {
        wk_tensor *x = wk_to(wk_randn(WK_DIMS(LENGTH), NULL), dtype), *y = wk_flip(x, WK_DIMS(0));
        wk_tensor *a = wk_to(x, WK_FLOAT32), *b = wk_to(y, WK_FLOAT32), *third = wk_scalar(1.0 / 3);
        ASSERT_CLOSE(wk_neg(x), wk_neg(a), 0);
        ASSERT_CLOSE(wk_abs(with_gaps(x)), wk_abs(a), 0);
        ASSERT_CLOSE(wk_sub(x, y), wk_to(wk_sub(a, b), dtype), 0);
        ASSERT_CLOSE(wk_div(x, y), wk_to(wk_div(a, b), dtype), 0);
        ASSERT_CLOSE(wk_mul(x, third), wk_to(wk_mul(a, third), dtype), 0);
        ASSERT_CLOSE(wk_div(third, x), wk_to(wk_div(third, a), dtype), 0);
    }
}

static wk_tensor *padded_and_resized(wk_tensor *x)
{
    wk_tensor *padded =
        wk_pad(x, WK_DIMS(2, 3, 1, 0), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT));
    wk_tensor *y = wk_interpolate(padded, WK_OPTS(wk_interpolate_opts, .scale_factor = 1.5));
    wk_tensors grads =
        wk_autograd_grad(WK_TENSORS(wk_sum(wk_square(y), WK_NO_DIMS, false)), WK_TENSORS(x), NULL);
    return wk_cat(WK_TENSORS(wk_flatten(y, 0, -1), wk_flatten(wk_tensor_at(grads, 0), 0, -1)), 0);
}

TEST(threads_pad_and_resize_to_the_same_bits)
{
    wk_seed(3);
    wk_tensor *x =
        wk_randn(WK_DIMS(2, 3, 130, 140), WK_OPTS(wk_tensor_opts, .requires_grad = true));
    wk_set_num_threads(1);
    wk_tensor *alone = padded_and_resized(x);
    wk_set_num_threads(3);
    ASSERT_CLOSE(padded_and_resized(x), alone, 0);
}

LOOP_TEST(float64_remainders_are_exact, 4)
{
    if (!use_set(_i))
        return;
    wk_tensor *noise = wk_randn(WK_DIMS(3, 4000), WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64));
    double *draws = values_of(noise), *a = draws + 4000, *b = draws + 8000;
    for (int i = 0; i < 4000; i++) {
        /* Every other one lies next to a multiple, and the last ones are subnormal or huge. */
        b[i] = ldexp(b[i], i < 3000 ? 0 : i < 3500 ? -1060 : 1000);
        a[i] = b[i] * (i % 2 ? ldexp(draws[i], i / 64) : round(ldexp(draws[i], i / 64)));
    }
    double *found = values_of(wk_fmod(tensor_of(WK_FLOAT64, WK_DIMS(4000), a, 4000),
                                      tensor_of(WK_FLOAT64, WK_DIMS(4000), b, 4000)));
    for (int i = 0; i < 4000; i++) {
        double expected = fmod(a[i], b[i]);
        if (isnan(expected) ? !isnan(found[i])
                            : found[i] != expected || !signbit(found[i]) != !signbit(expected))
            ck_abort_msg("fmod(%a, %a) is %a", a[i], b[i], found[i]);
    }
}
