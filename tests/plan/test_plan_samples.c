/* Every row of the sample table as a plan, against the same call made eagerly. */

#include <stdlib.h>
#include <string.h>

#include "tests/support/samples.h"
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
