/* Runs every row of the sample table through every check. SAMPLES=text keeps to the rows whose
 * names contain that text. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "samples/samples.h"
#include "tests/support/test.h"

typedef struct trial {
    const sample *row;
    wk_tensors inputs;
    int order; /* of the derivative whose value `objective` gives */
} trial;

static void for_each_sample(void (*check)(const sample *row))
{
    const char *filter = getenv("SAMPLES");
    for (int i = 0; sample_at(i); i++) {
        const sample *row = sample_at(i);
        if (filter && !strstr(row->name, filter))
            continue;
        wk_scope *scope = wk_scope_open();
        _mark_point(row->name, i); /* so that Check names the sample if it crashes */
        check(row);
        ck_assert_msg(wk_error() == WK_OK, "%s %s: %s", row->name, row->inputs, wk_error_message());
        wk_scope_close(scope);
    }
}

static wk_tensors inputs_for(const sample *row, wk_dtype floating)
{
    return sample_inputs(row, floating, USUAL_N, USUAL_M);
}

static wk_tensors require_grads(wk_tensors inputs, wk_dtype floating)
{
    for (int64_t i = 0; i < inputs.count; i++) {
        if (wk_dtype_of(inputs.items[i]) == floating)
            wk_requires_grad_(inputs.items[i], true);
    }
    return inputs;
}

static wk_tensor *weighted_sum(wk_tensor *x)
{
    return wk_sum(wk_mul(x, uneven_weights(x, WK_FLOAT64)), WK_NO_DIMS, false);
}

/* The gradient of `total` for one input, with zeros where there is none. */
static wk_tensor *gradient(wk_tensor *total, wk_tensor *input, bool create_graph)
{
    wk_tensor *grad = NULL;
    if (total && wk_requires_grad(total))
        grad = wk_tensor_at(
            wk_autograd_grad(WK_TENSORS(total), WK_TENSORS(input),
                             WK_OPTS(wk_backward_opts, .retain_graph = true,
                                     .create_graph = create_graph, .allow_unused = true)),
            0);
    return grad ? grad : wk_zeros(wk_shape(input), NULL);
}

/* One number from the result; at order 1, from the gradients of that number's square. A probe
 * needs only its value, and so no graph of those gradients. */
static wk_tensor *objective(const trial *run, bool create_graph)
{
    wk_tensor *total = weighted_sum(run->row->call(run->inputs.items));
    if (run->order == 0)
        return total;
    wk_tensor *square = wk_mul(total, total);
    wk_tensor *slopes = wk_scalar(0);
    for (int64_t i = 0; i < run->inputs.count; i++) {
        if (wk_requires_grad(run->inputs.items[i]))
            slopes =
                wk_add(slopes, weighted_sum(gradient(square, run->inputs.items[i], create_graph)));
    }
    return slopes;
}

static double objective_at(const trial *run, wk_tensor *input, int64_t index, double shift)
{
    wk_scope *scope = wk_scope_open();
    double *element = (double *)wk_data(input) + index;
    double original = *element;
    *element += shift;
    double value = wk_item(objective(run, false));
    *element = original;
    wk_scope_close(scope);
    return value;
}

static void check_finite_differences(const sample *row, int order)
{
    enum {
        PROBES_PER_INPUT = 24
    };
    const double step = 1e-6;
    trial run = {row, require_grads(inputs_for(row, WK_FLOAT64), WK_FLOAT64), order};
    for (int64_t i = 0;
         i < run.inputs.count && !(row->flags & (SAMPLE_NO_GRADIENT | SAMPLE_RANDOM)); i++) {
        wk_tensor *input = run.inputs.items[i];
        if (!wk_requires_grad(input))
            continue;
        wk_tensor *total = objective(&run, true);
        const double *analytic = values_of(gradient(total, input, false));
        double noise = 1e-8 * fabs(wk_item(total));
        for (int64_t j = 0; j < wk_numel(input); j += (wk_numel(input) / PROBES_PER_INPUT) | 1) {
            double numeric =
                (objective_at(&run, input, j, step) - objective_at(&run, input, j, -step)) /
                (2 * step);
            if (!(fabs(analytic[j] - numeric) <= 1e-5 * (1 + fabs(numeric)) + noise))
                ck_abort_msg("%s %s: derivative %d for element %d of input %d is %.9g, not %.9g %s",
                             row->name, row->inputs, order + 1, (int)j, (int)i, analytic[j],
                             numeric, wk_error_message());
        }
    }
}

static void check_first_derivatives(const sample *row)
{
    check_finite_differences(row, 0);
}

TEST(gradients_match_finite_differences)
{
    for_each_sample(check_first_derivatives);
}

static void check_second_derivatives(const sample *row)
{
    check_finite_differences(row, 1);
}

TEST(gradients_of_gradients_match_finite_differences)
{
    for_each_sample(check_second_derivatives);
}

/* The result, and then the gradient of each input that has one. */
static wk_tensors evaluate(const sample *row, wk_tensors inputs, bool create_graph)
{
    wk_tensor **results = scope_allocate((size_t)inputs.count + 1, sizeof(wk_tensor *));
    if (!results || wk_error())
        return (wk_tensors){0};
    int64_t count = 1;
    results[0] = row->call(inputs.items);
    wk_tensor *total = weighted_sum(results[0]);
    for (int64_t i = 0; i < inputs.count; i++) {
        if (wk_requires_grad(inputs.items[i]))
            results[count++] = gradient(total, inputs.items[i], create_graph);
    }
    return (wk_tensors){results, count};
}

static wk_tensors evaluate_in(const sample *row, wk_dtype floating, bool create_graph)
{
    return evaluate(row, require_grads(inputs_for(row, floating), floating), create_graph);
}

static void assert_same(const sample *row, wk_tensors actual, wk_tensors expected, double tolerance)
{
    for (int64_t i = 0; i < actual.count && i < expected.count; i++) {
        const char *label =
            scope_format("%s %s, %s, result %d", row->name, row->inputs, wk_isa(), (int)i);
        assert_close(actual.items[i], expected.items[i],
                     row->flags & SAMPLE_RANDOM ? INFINITY : tolerance, label, __FILE__, __LINE__);
    }
}

static void check_fused_gradients(const sample *row)
{
    assert_same(row, evaluate_in(row, WK_FLOAT64, true), evaluate_in(row, WK_FLOAT64, false), 1e-9);
}

TEST(recorded_gradients_match_fused_ones)
{
    for_each_sample(check_fused_gradients);
}

static void check_instruction_sets(const sample *row)
{
    static const char *const names[] = {"avx512", "avx2", "neon", "scalar"};
    wk_tensors expected = evaluate_in(row, WK_FLOAT64, false);
    for (int i = 0; i < COUNT_OF(names) && !wk_error(); i++) {
        if (wk_set_isa(names[i]) == WK_OK)
            assert_same(row, evaluate_in(row, WK_FLOAT32, false), expected, 2e-4);
        else
            ASSERT_ERROR(WK_ERROR_UNSUPPORTED, names[i]);
    }
}

TEST(every_instruction_set_matches_plain_float64)
{
    for_each_sample(check_instruction_sets);
}

static void check_strides(const sample *row)
{
    wk_tensors inputs = inputs_for(row, WK_FLOAT32);
    for (int64_t i = 0; i < inputs.count; i++)
        ((wk_tensor **)inputs.items)[i] = with_odd_strides(inputs.items[i]);
    assert_same(row, evaluate(row, require_grads(inputs, WK_FLOAT32), false),
                evaluate_in(row, WK_FLOAT32, false), 1e-4);
}

TEST(strides_do_not_change_results)
{
    for_each_sample(check_strides);
}

static void check_half_precision(const sample *row)
{
    if (row->flags & SAMPLE_FIXED_DTYPE)
        return;
    wk_tensors halves = inputs_for(row, WK_FLOAT16);
    wk_tensors widened = wk_tensor_list(halves.items, halves.count);
    for (int64_t i = 0; i < halves.count; i++) {
        if (wk_dtype_of(halves.items[i]) == WK_FLOAT16)
            ((wk_tensor **)widened.items)[i] = wk_to(halves.items[i], WK_FLOAT32);
    }
    wk_tensors actual = evaluate(row, require_grads(halves, WK_FLOAT16), false);
    assert_same(row, actual, evaluate(row, widened, false), 2e-2);
}

TEST(float16_follows_float32)
{
    for_each_sample(check_half_precision);
}

static void evaluate_trial(void *context)
{
    const trial *run = context;
    evaluate(run->row, run->inputs, false);
}

static void check_out_of_memory(const sample *row)
{
    trial run = {row, require_grads(inputs_for(row, WK_FLOAT32), WK_FLOAT32), 0};
    ck_assert_int_gt(fail_each_allocation(evaluate_trial, &run), 0);
}

TEST(running_out_of_memory_is_an_error)
{
    for_each_sample(check_out_of_memory);
}

static void check_null_inputs(const sample *row)
{
    wk_tensors inputs = inputs_for(row, WK_FLOAT32);
    wk_set_error(WK_ERROR_USER, "an earlier failure");
    for (int64_t i = 0; i < inputs.count; i++)
        ((wk_tensor **)inputs.items)[i] = NULL;
    ck_assert_msg(!row->call(inputs.items), "%s gave a result after an error", row->name);
    ASSERT_ERROR(WK_ERROR_USER, "an earlier failure");
    if (inputs.count == 0)
        return;
    ck_assert_msg(!row->call(inputs.items) && wk_error(), "%s took NULL inputs", row->name);
    wk_clear_error();
}

TEST(null_inputs_and_pending_errors_fail_cleanly)
{
    for_each_sample(check_null_inputs);
}
