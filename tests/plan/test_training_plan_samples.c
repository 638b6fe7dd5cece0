/* The gradients of every row of the sample table in a training plan, against the eager ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "samples/samples.h"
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

typedef struct scaled_sample {
    const sample *row;
    wk_tensor *factors[32]; /* the parameters: one for each floating input */
} scaled_sample;

static wk_tensors scaled_inputs_loss(wk_tensors batch, void *user)
{
    const scaled_sample *bound = user;
    wk_tensor *inputs[32];
    for (int64_t i = 0; i < batch.count; i++)
        inputs[i] = bound->factors[i] ? wk_mul(batch.items[i], bound->factors[i]) : batch.items[i];
    return WK_TENSORS(wk_sum(wk_sin(bound->row->call(inputs)), WK_NO_DIMS, false));
}

/* The dimensions in which `other` differs from `example` are the axes: n by 1, and m by more. */
static const char *axes_of(wk_tensors example, wk_tensors other)
{
    static char text[2048];
    char *end = text;
    for (int i = 0; i < example.count; i++) {
        wk_dims shape = wk_shape(example.items[i]), others = wk_shape(other.items[i]);
        end += sprintf(end, "%sx%d[", i > 0 ? "," : "", i);
        for (int d = 0; d < shape.count; d++) {
            int64_t difference = others.items[d] - shape.items[d];
            end += sprintf(end, "%s%s", d > 0 ? "," : "",
                           difference == 0   ? "_"
                           : difference == 1 ? "n=2..4"
                                             : "m=6..8");
        }
        end += sprintf(end, "]");
    }
    return text;
}

static void check_at_other_sizes(const sample *row)
{
    wk_tensors example = sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M);
    wk_tensors other = sample_inputs(row, WK_FLOAT32, USUAL_N + 1, USUAL_M + 2);
    scaled_sample bound = {.row = row};
    wk_tensor *parameters[32], *expected[32];
    int count = 0;
    for (int64_t i = 0; i < other.count; i++) {
        if (wk_dtype_is_floating_point(wk_dtype_of(other.items[i])))
            parameters[count++] = bound.factors[i] =
                wk_requires_grad_(wk_ones(WK_NO_DIMS, NULL), true);
    }
    wk_seed(1);
    wk_tensor *loss = wk_tensor_at(scaled_inputs_loss(other, &bound), 0);
    if (!wk_requires_grad(loss))
        return;
    wk_backward(loss);
    for (int i = 0; i < count; i++)
        expected[i] = wk_grad(parameters[i]);
    wk_training_plan *plan = wk_training_plan_new(
        scaled_inputs_loss, &bound, example,
        wk_sgd((wk_tensors){parameters, count}, WK_OPTS(wk_sgd_opts, .lr = 0)),
        WK_OPTS(wk_training_plan_opts, .inputs = axes_of(example, other), .max_data_size = 256));
    wk_seed(1);
    wk_training_plan_step(plan, other);
    ck_assert_msg(wk_error() == WK_OK, "%s: %s", row->name, wk_error_message());
    for (int i = 0; i < count; i++) {
        if (expected[i])
            assert_close(wk_grad(parameters[i]), expected[i], 2e-4, row->name, __FILE__, __LINE__);
    }
}

TEST(they_do_so_at_other_sizes_than_the_examples)
{
    const char *filter = getenv("SAMPLES");
    for (int i = 0; sample_at(i); i++) {
        wk_scope *scope = wk_scope_open();
        _mark_point(sample_at(i)->name, i);
        if (!filter || strstr(sample_at(i)->name, filter))
            check_at_other_sizes(sample_at(i));
        wk_scope_close(scope);
    }
}
