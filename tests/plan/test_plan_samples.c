/* Every row of the sample table as a plan, against the same call made eagerly. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

enum {
    LARGEST_DATA_SIZE = 48
};

/* A sample whose inputs from `variable_count` on are constants. */
typedef struct bound_sample {
    const sample *row;
    wk_tensors inputs;
    int64_t variable_count;
} bound_sample;

static wk_tensors call_bound(wk_tensors variables, void *user)
{
    const bound_sample *bound = user;
    wk_tensor *inputs[32];
    ck_assert_int_le(bound->inputs.count, 32);
    for (int64_t i = 0; i < bound->inputs.count; i++)
        inputs[i] = i < variables.count ? variables.items[i] : bound->inputs.items[i];
    return WK_TENSORS(bound->row->call(inputs));
}

static void check_plan(bound_sample bound, double tolerance)
{
    wk_tensors variables = {bound.inputs.items, bound.variable_count};
    wk_plan *plan = wk_plan_function(call_bound, &bound, variables,
                                     WK_OPTS(wk_plan_opts, .max_data_size = LARGEST_DATA_SIZE));
    for (int run = 0; run < 2; run++) { /* the second finds the block as the first left it */
        wk_seed(run);
        wk_tensor *actual = wk_tensor_at(wk_plan_forward(plan, variables), 0);
        wk_seed(run);
        wk_tensor *expected = bound.row->call(bound.inputs.items);
        ck_assert_msg(wk_error() == WK_OK, "%s: %s", bound.row->name, wk_error_message());
        ck_assert_int_eq(wk_dtype_of(actual), wk_dtype_of(expected));
        if (bound.row->flags & SAMPLE_RANDOM)
            ASSERT_SHAPE(actual, wk_shape(expected));
        else
            assert_close(actual, expected, tolerance, bound.row->name, __FILE__, __LINE__);
    }
}

static const struct {
    wk_dtype dtype;
    double tolerance;
} precisions[] = {
    {WK_FLOAT32, 2e-5}, {WK_FLOAT64, 1e-12}, {WK_FLOAT16, 2e-3}, {WK_BFLOAT16, 1.6e-2}};

LOOP_TEST(plans_compute_what_eager_calls_do, 4)
{
    const char *filter = getenv("SAMPLES");
    wk_dtype dtype = precisions[_i].dtype;
    for (int i = 0; sample_at(i); i++) {
        const sample *row = sample_at(i);
        if ((filter && !strstr(row->name, filter)) ||
            (row->flags & SAMPLE_FIXED_DTYPE && (dtype == WK_FLOAT16 || dtype == WK_BFLOAT16)))
            continue;
        wk_scope *scope = wk_scope_open();
        _mark_point(row->name, i);
        wk_tensors inputs = sample_inputs(row, dtype, USUAL_N, USUAL_M);
        for (int64_t count = 0; count <= inputs.count; count++)
            check_plan((bound_sample){row, inputs, count}, precisions[_i].tolerance);
        wk_scope_close(scope);
    }
}

/* A signature that names the dimensions in which `other` differs from `example`: n where the
 * difference is 1, and else m. With `apart`, each of them is an axis of its own. */
static const char *signature_of(wk_tensors example, wk_tensors other, bool apart, int64_t high)
{
    static char text[2048];
    char *end = text;
    for (int i = 0; i < example.count; i++) {
        wk_dims shape = wk_shape(example.items[i]), others = wk_shape(other.items[i]);
        end += sprintf(end, "%sx%d[", i > 0 ? "," : "", i);
        for (int d = 0; d < shape.count; d++) {
            int64_t difference = others.items[d] - shape.items[d];
            end += sprintf(end, "%s", d > 0 ? "," : "");
            if (apart)
                end += sprintf(end, "a%d_%d=%d..%d", i, d,
                               shape.items[d] > 0 ? (int)shape.items[d] - 1 : 0,
                               (int)shape.items[d] + 1);
            else if (difference != 0)
                end += sprintf(end, "%c=0..%d", difference == 1 ? 'n' : 'm', (int)high);
            else
                end += sprintf(end, "_");
        }
        end += sprintf(end, "]");
    }
    return text;
}

/* The plan gives what the call gives, and fails where that does. */
static void check_same_outcome(wk_plan *plan, const sample *row, wk_tensors inputs)
{
    wk_tensor *expected = row->call(inputs.items);
    expected = wk_error() == WK_OK ? expected : NULL;
    wk_clear_error();
    wk_tensor *actual = wk_tensor_at(wk_plan_forward(plan, inputs), 0);
    char shapes[512] = "";
    for (int i = 0; i < inputs.count && !actual != !expected; i++) {
        wk_dims shape = wk_shape(inputs.items[i]);
        for (int d = 0; d < shape.count; d++)
            sprintf(shapes + strlen(shapes), "%s%d", d > 0 ? "x" : " ", (int)shape.items[d]);
    }
    ck_assert_msg(!actual == !expected, "%s at%s: %s", row->name, shapes,
                  actual ? "no error" : wk_error_message());
    wk_clear_error();
    if (expected && row->flags & SAMPLE_RANDOM)
        ASSERT_SHAPE(actual, wk_shape(expected));
    else if (expected)
        assert_close(actual, expected, 1e-4, row->name, __FILE__, __LINE__);
}

static wk_plan *plan_with_axes(const sample *row, bool apart, int64_t high)
{
    wk_tensors example = sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M);
    wk_tensors other = sample_inputs(row, WK_FLOAT32, USUAL_N + 1, USUAL_M + 2);
    return wk_plan_function(sample_forward, (void *)row, example,
                            WK_OPTS(wk_plan_opts, .num_threads = 1,
                                    .max_data_size = 4 * high * high,
                                    .inputs = signature_of(example, other, apart, high)));
}

static bool is_chosen(const sample *row)
{
    const char *filter = getenv("SAMPLES");
    return !filter || strstr(row->name, filter);
}

static void check_all_sizes(const sample *row)
{
    enum {
        HIGH = 9
    };
    const int64_t sizes[][2] = {{HIGH, HIGH}, {1, 1}, {0, 4}, {4, 0}, {1, 8}, {8, 2}, {5, 7}};
    wk_plan *plan = plan_with_axes(row, false, HIGH);
    ck_assert_msg(plan, "%s: %s", row->name, wk_error_message());
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        check_same_outcome(plan, row, sample_inputs(row, WK_FLOAT32, sizes[i][0], sizes[i][1]));
}

static wk_tensor *resized(wk_tensor *x, int dim, int change)
{
    return change < 0 ? wk_contiguous(wk_narrow(x, dim, 0, wk_size(x, dim) - 1))
                      : wk_cat(WK_TENSORS(x, wk_narrow(x, dim, 0, 1)), dim);
}

/* An op whose checks are not all in its `infer` would compute with sizes that do not agree. */
static void check_sizes_that_disagree(const sample *row)
{
    wk_plan *plan = plan_with_axes(row, true, 3);
    ck_assert_msg(plan || wk_error() == WK_ERROR_TRACE, "%s: %s", row->name, wk_error_message());
    wk_clear_error(); /* the call may need a size to be fixed */
    wk_tensors example = sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M);
    wk_tensor **inputs = (wk_tensor **)example.items;
    for (int i = 0; plan && i < example.count; i++) {
        wk_tensor *x = inputs[i];
        for (int turn = 0; turn < 2 * wk_shape(x).count && wk_numel(x) > 0; turn++) {
            inputs[i] = resized(x, turn / 2, turn % 2 ? 1 : -1);
            check_same_outcome(plan, row, example);
        }
        inputs[i] = x;
    }
}

LOOP_TEST(one_plan_serves_all_sizes_within_its_bounds, 2)
{
    for (int i = 0; sample_at(i); i++) {
        wk_scope *scope = wk_scope_open();
        _mark_point(sample_at(i)->name, i);
        if (is_chosen(sample_at(i)))
            (_i ? check_sizes_that_disagree : check_all_sizes)(sample_at(i));
        wk_scope_close(scope);
    }
}
