/* Each pattern that a plan rewrites, and near misses that it must leave alone. The eager call is
 * the judge of the values, on other inputs than the plan was made with. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static wk_tensor *conv(wk_tensor *x, wk_tensor *weight, wk_tensor *bias)
{
    return wk_conv2d(
        x, weight, bias,
        WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1), .groups = wk_size(x, 1) / wk_size(weight, 1)));
}

static wk_tensor *normalized(wk_tensor *y, wk_tensor *const *p)
{
    return wk_batch_norm(y, p[0], wk_abs(p[1]), p[2], p[3], NULL);
}

static wk_tensor *plus_itself_rectified(wk_tensor *y)
{
    return wk_add(wk_relu(y), y);
}

static wk_tensor *over_root_mean_square(wk_tensor *x, wk_dims dims)
{
    wk_tensor *mean_square = wk_mean(wk_pow(x, wk_scalar(2)), dims, true);
    return wk_div(x, wk_sqrt(wk_add(mean_square, wk_scalar(0.01))));
}

static wk_tensor *centered(wk_tensor *x, wk_dims dims)
{
    return wk_sub(x, wk_mean(x, dims, true));
}

static wk_tensor *standardized(wk_tensor *x, wk_dims dims)
{
    return over_root_mean_square(centered(x, dims), dims);
}

static wk_tensor *twice_cdf(wk_tensor *x, double divisor)
{
    return wk_add(wk_erf(wk_div(x, wk_scalar(divisor))), wk_scalar(1));
}

static wk_tensor *attend(wk_tensor *const *x, wk_tensor *mask, int dim)
{
    wk_tensor *scores = wk_div(wk_matmul(x[0], wk_transpose(x[1], -1, -2)), wk_scalar(3));
    return wk_matmul(wk_softmax(mask ? wk_add(mask, scores) : scores, dim), x[2]);
}

SAMPLE_CALL(residual_block, wk_relu(wk_add(x[0], normalized(conv(x[0], x[1], NULL), x + 2))))
SAMPLE_CALL(conv_norm_relu6, wk_relu6(normalized(conv(x[0], x[1], x[2]), x + 3)))
SAMPLE_CALL(transpose_norm, normalized(wk_conv_transpose2d(x[0], x[1], NULL,
                                                           WK_OPTS(wk_conv_opts, .groups = 2,
                                                                   .stride = WK_DIMS(2))),
                                       x + 2))
SAMPLE_CALL(linear_norm, normalized(wk_linear(x[0], x[1], x[2]), x + 3))
SAMPLE_CALL(flattened_linear,
            wk_relu(wk_reshape(wk_linear(wk_flatten(x[0], 0, 1), x[1], x[2]), WK_DIMS(3, 2, 9))))
SAMPLE_CALL(regrouped_linear,
            wk_relu(wk_reshape(wk_linear(wk_flatten(x[0], 0, 1), x[1], x[2]), WK_DIMS(2, 3, 9))))
SAMPLE_CALL(conv_sum, wk_add(conv(x[0], x[1], x[2]), x[3]))
SAMPLE_CALL(shared_result, plus_itself_rectified(conv(x[0], x[1], NULL)))
SAMPLE_CALL(sum_after_clamp, wk_add(wk_relu(conv(x[0], x[1], NULL)), x[0]))
SAMPLE_CALL(two_clamps,
            wk_clamp(wk_relu(wk_linear(x[0], x[1], NULL)), wk_scalar(-1), wk_scalar(0.5)))
SAMPLE_CALL(clamps_apart, wk_minimum(wk_relu(wk_linear(x[0], x[1], NULL)), wk_scalar(-1)))
SAMPLE_CALL(product_block, wk_relu(wk_add(wk_add(x[2], wk_matmul(wk_transpose(x[0], 0, 1), x[1])),
                                          wk_transpose(x[0], 0, 1))))
SAMPLE_CALL(layer_norm, wk_add(wk_mul(standardized(x[0], WK_DIMS(-1)), x[1]), x[2]))
SAMPLE_CALL(shift_then_scale, wk_mul(wk_add(standardized(x[0], WK_DIMS(1, 2)), x[1]), x[2]))
SAMPLE_CALL(inner_norm, standardized(x[0], WK_DIMS(1)))
SAMPLE_CALL(mixed_norm, over_root_mean_square(centered(x[0], WK_DIMS(1)), WK_DIMS(2)))
SAMPLE_CALL(rms_norm, wk_mul(x[1], over_root_mean_square(x[0], WK_DIMS(-1))))
SAMPLE_CALL(rms_norm_by_inverse,
            wk_mul(x[0],
                   wk_div(wk_scalar(1), wk_sqrt(wk_add(wk_mean(wk_square(x[0]), WK_DIMS(-1), true),
                                                       wk_scalar(0.1))))))
SAMPLE_CALL(gelu, wk_mul(wk_mul(x[0], twice_cdf(x[0], sqrt(2))), wk_scalar(0.5)))
SAMPLE_CALL(gelu_half_first, wk_mul(twice_cdf(x[0], sqrt(2)), wk_mul(wk_scalar(0.5), x[0])))
SAMPLE_CALL(almost_gelu, wk_mul(wk_mul(x[0], twice_cdf(x[0], 1.41)), wk_scalar(0.5)))
SAMPLE_CALL(silu, wk_mul(x[0], wk_sigmoid(x[0])))
SAMPLE_CALL(attention, attend(x, NULL, -1))
SAMPLE_CALL(masked_attention, attend(x, x[3], -1))
SAMPLE_CALL(all_keys_masked, attend(x, wk_scalar(-FLT_MAX), -1))
SAMPLE_CALL(attention_over_queries, attend(x, NULL, -2))

static const struct {
    sample row;
    int variable_count; /* the other inputs are constants */
    const char *ops;
} cases[] = {
    {SAMPLE(residual_block, "[2,6,5,4] [6,6,3,3] [6] [6] [6] [6]"), 1, "conv convert"},
    {SAMPLE(residual_block, "[1,32,22,23] [32,32,3,3]:-0.1..0.1 [32] [32]:1..2 [32] [32]"), 1,
     "conv convert"},
    {SAMPLE(residual_block, "[2,6,5,4] [6,6,3,3] [6] [6] [6] [6]"), 2, "conv batch_norm convert"},
    {SAMPLE(conv_norm_relu6, "[2,6,5,4] [6,1,3,3] [6] [6] [6] [6] [6]"), 1, "conv convert"},
    {SAMPLE(transpose_norm, "[2,4,3,3] [4,3,3,2] [6] [6] [6] [6]"), 1, "conv_transpose convert"},
    {SAMPLE(linear_norm, "[3,4] [7,4] [7] [7] [7] [7] [7]"), 1, "fused_linear"},
    {SAMPLE(linear_norm, "[3,7,4] [7,4] [7] [7] [7] [7] [7]"), 1,
     "fused_linear batch_norm convert"},
    {SAMPLE(conv_sum, "[2,3,4,4] [4,3,3,3] [4] [4,1,1]"), 1, "conv convert"},
    {SAMPLE(conv_sum, "[2,3,4,4] [4,3,3,3] [4] [4]"), 1, "conv add convert"},
    {SAMPLE(shared_result, "[2,3,4,4] [4,3,3,3]"), 1, "conv chain convert"},
    {SAMPLE(sum_after_clamp, "[2,3,4,4] [3,3,3,3]"), 1, "conv add convert"},
    {SAMPLE(flattened_linear, "[3,2,4] [9,4] [9]"), 1, "fused_linear"},
    {SAMPLE(regrouped_linear, "[3,2,4] [9,4] [9]"), 1, "fused_linear relu"},
    {SAMPLE(two_clamps, "[3,4] [9,4]"), 1, "fused_linear"},
    {SAMPLE(clamps_apart, "[3,4] [9,4]"), 1, "fused_linear"},
    {SAMPLE(product_block, "[3,2,21] [21,21] [1,21]"), 1, "fused_linear"},
    {SAMPLE(layer_norm, "[3,4,19] [19] [19]"), 1, "layer_norm"},
    {SAMPLE(layer_norm, "[3,4,4] [4,1] [4]"), 1, "layer_norm chain"},
    {SAMPLE(shift_then_scale, "[3,4,5] [4,5] [4,5]"), 1, "layer_norm mul"},
    {SAMPLE(inner_norm, "[3,4,5]"), 1, "mean sub mul mean chain div"},
    {SAMPLE(mixed_norm, "[3,4,5]"), 1, "mean sub rms_norm"},
    {SAMPLE(rms_norm, "[3,19] [19]"), 1, "rms_norm"},
    {SAMPLE(rms_norm_by_inverse, "[3,19]"), 1, "rms_norm"},
    {SAMPLE(gelu, "[3,19]"), 1, "gelu"},
    {SAMPLE(gelu_half_first, "[3,19]"), 1, "gelu"},
    {SAMPLE(almost_gelu, "[3,19]"), 1, "chain"},
    {SAMPLE(silu, "[3,19]"), 1, "silu"},
    {SAMPLE(attention, "[2,3,5,4] [3,7,4] [2,1,7,6]"), 3, "attention"},
    {SAMPLE(masked_attention, "[2,3,5,4] [2,3,7,4] [2,3,7,6] [2,1,1,7]"), 4, "attention"},
    {SAMPLE(masked_attention, "[3,5,4] [3,7,4] [3,7,6] [2,1,1,7]"), 4,
     "matmul div add softmax matmul"},
    {SAMPLE(all_keys_masked, "[2,5,4] [2,7,4] [2,7,6]"), 3, "attention"},
    {SAMPLE(attention_over_queries, "[2,5,4] [2,7,4] [2,7,6]"), 3, "matmul div softmax matmul"},
};

enum {
    CASE_COUNT = sizeof cases / sizeof *cases
};

typedef struct trial {
    const sample *row;
    wk_tensors inputs;
} trial;

static wk_tensors call_trial(wk_tensors variables, void *user)
{
    const trial *t = user;
    wk_tensor *inputs[8];
    for (int64_t i = 0; i < t->inputs.count; i++)
        inputs[i] = i < variables.count ? variables.items[i] : t->inputs.items[i];
    return WK_TENSORS(t->row->call(inputs));
}

static void assert_ops(const wk_plan *plan, const char *expected, const char *name)
{
    char ops[256] = "";
    for (const char *line = wk_plan_to_string(plan); line; line = strchr(line, '\n')) {
        line += *line == '\n';
        size_t used = strlen(ops);
        snprintf(ops + used, sizeof ops - used, "%s%.*s", used ? " " : "", (int)strcspn(line, "("),
                 line);
    }
    ck_assert_msg(strcmp(ops, expected) == 0, "%s runs \"%s\", not \"%s\"", name, ops, expected);
}

static const struct {
    wk_dtype dtype;
    double tolerance;
} precisions[] = {{WK_FLOAT32, 3e-5}, {WK_FLOAT64, 1e-12}, {WK_FLOAT16, 2e-2}};

LOOP_TEST(a_plan_runs_these_ops, 3 * CASE_COUNT)
{
    const sample *row = &cases[_i / 3].row;
    if (row->call == all_keys_masked && precisions[_i % 3].dtype == WK_FLOAT16)
        return; /* its mask is beyond that range */
    trial t = {row, sample_inputs(row, precisions[_i % 3].dtype, 1, 1)};
    wk_tensors examples = {t.inputs.items, cases[_i / 3].variable_count};
    wk_plan *plan = wk_plan_function(call_trial, &t, examples, NULL);
    ASSERT_OK();
    if (precisions[_i % 3].dtype != WK_FLOAT16 || !strstr(cases[_i / 3].ops, "chain"))
        assert_ops(plan, cases[_i / 3].ops, row->name);

    wk_tensor *others[8];
    for (int64_t i = 0; i < examples.count; i++)
        others[i] = wk_randn_like(examples.items[i], NULL);
    wk_tensors variables = {others, examples.count};
    ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, variables), 0),
                 wk_tensor_at(call_trial(variables, &t), 0), precisions[_i % 3].tolerance);
}

static void plan_trial(void *context)
{
    const trial *t = context;
    wk_plan_function(call_trial, context, (wk_tensors){t->inputs.items, 1}, NULL);
}

TEST(the_passes_survive_running_out_of_memory)
{
    static const sample rows[] = {SAMPLE(layer_norm, "[3,4] [4] [4]"),
                                  SAMPLE(attention, "[2,5,4] [2,7,4] [2,7,6]"),
                                  SAMPLE(product_block, "[3,2,6] [6,6] [6]")};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        trial t = {&rows[i], sample_inputs(&rows[i], WK_FLOAT32, 1, 1)};
        ck_assert_int_gt(fail_each_allocation(plan_trial, &t), 10);
    }
}

/* As PyTorch's exporters write scaled_dot_product_attention. */
static wk_tensors exported_attention(wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *query = inputs.items[0], *key = inputs.items[1], *length = wk_size_of(key, 2);
    wk_tensor *flat = wk_transpose(wk_reshape_dynamic(key, WK_SIZES(6, length, 4)), 1, 2);
    wk_tensor *turned = wk_mul(wk_reshape_dynamic(flat, WK_SIZES(2, 3, 4, length)), wk_scalar(0.7));
    wk_tensor *scores = wk_matmul(wk_mul(query, wk_scalar(0.7)), turned);
    wk_tensor *weights = wk_softmax(wk_add(scores, inputs.items[2]), -1);
    return WK_TENSORS(wk_matmul(wk_where(wk_isnan(weights), wk_scalar(0), weights), key));
}

TEST(attention_as_pytorch_exports_it_is_one_op)
{
    wk_tensors inputs =
        WK_TENSORS(wk_randn(WK_DIMS(2, 3, 2, 4), NULL), wk_randn(WK_DIMS(2, 3, 5, 4), NULL),
                   FLOATS(WK_DIMS(2, 1), 0, -INFINITY));
    wk_plan *plan = wk_plan_function(exported_attention, NULL, inputs,
                                     WK_OPTS(wk_plan_opts, .inputs = "q, k[2, 3, length=1..9, 4]"));
    ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, inputs), 0),
                 wk_tensor_at(exported_attention(inputs, NULL), 0), 1e-5);
    const char *ops = wk_plan_to_string(plan);
    ck_assert_msg(strncmp(ops, "attention(", 10) == 0 && !strchr(ops, '\n'), "%s", ops);
}
