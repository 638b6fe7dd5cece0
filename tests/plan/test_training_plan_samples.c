/* The gradients of every row of the sample table in a training plan, against the eager ones. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/samples.h"
#include "tests/support/test.h"

/* The floating inputs are parameters, and the others are live too. */
typedef struct trained_sample {
    const sample *row;
    wk_tensors inputs;
} trained_sample;

static wk_tensors weighted_sum(wk_tensors batch, void *user)
{
    const trained_sample *bound = user;
    wk_tensor *y = bound->row->call(bound->inputs.items);
    wk_tensor *weights = wk_cos(wk_arange(0, (double)wk_numel(y), 1, NULL));
    wk_tensor *terms = wk_mul(wk_reshape(y, WK_DIMS(wk_numel(y))), weights);
    return WK_TENSORS(wk_mul(wk_sum(terms, WK_NO_DIMS, false), wk_tensor_at(batch, 0)));
}

static void check_sample(const sample *row, wk_dtype dtype, double tolerance)
{
    trained_sample bound = {row, sample_inputs(row, dtype, USUAL_N, USUAL_M)};
    wk_tensor *parameters[32], *expected[32];
    int count = 0;
    for (int64_t i = 0; i < bound.inputs.count; i++) {
        if (wk_dtype_is_floating_point(wk_dtype_of(bound.inputs.items[i])))
            parameters[count++] = wk_requires_grad_(bound.inputs.items[i], true);
    }
    wk_tensors batch = WK_TENSORS(wk_full(WK_NO_DIMS, 0.5, NULL));
    wk_seed(1);
    wk_tensor *loss = wk_tensor_at(weighted_sum(batch, &bound), 0);
    if (!wk_requires_grad(loss))
        return;
    wk_backward(loss);
    for (int i = 0; i < count; i++)
        expected[i] = wk_grad(parameters[i]);
    wk_optimizer *sgd = wk_sgd((wk_tensors){parameters, count}, NULL);
    wk_training_plan *plan = wk_training_plan_new(weighted_sum, &bound, batch, sgd, NULL);
    for (int run = 0; run < 2; run++) { /* the second finds the block as the first left it */
        wk_scope *scope = wk_scope_open();
        wk_zero_grad(sgd);
        wk_seed(1);
        wk_tensors results = wk_training_plan_backward(plan, batch);
        ck_assert_msg(wk_error() == WK_OK, "%s: %s", row->name, wk_error_message());
        assert_close(results.items[0], loss, tolerance, row->name, __FILE__, __LINE__);
        for (int i = 0; i < count; i++) {
            ck_assert_msg(!wk_grad(parameters[i]) == !expected[i], "%s", row->name);
            if (expected[i])
                assert_close(wk_grad(parameters[i]), expected[i], tolerance, row->name, __FILE__,
                             __LINE__);
        }
        wk_scope_close(scope);
    }
}

LOOP_TEST(training_plans_give_the_eager_gradients, 3)
{
    const wk_dtype dtypes[] = {WK_FLOAT32, WK_FLOAT64, WK_FLOAT16};
    const double tolerances[] = {5e-5, 1e-11, 2e-2};
    const char *filter = getenv("SAMPLES");
    for (int i = 0; sample_at(i); i++) {
        const sample *row = sample_at(i);
        if ((filter && !strstr(row->name, filter)) ||
            (row->flags & SAMPLE_FIXED_DTYPE && dtypes[_i] == WK_FLOAT16))
            continue;
        wk_scope *scope = wk_scope_open();
        _mark_point(row->name, i);
        check_sample(row, dtypes[_i], tolerances[_i]);
        wk_scope_close(scope);
    }
}
