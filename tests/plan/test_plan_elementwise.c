/* Elementwise ops that a plan joins into chains, or gives to the norm or layer before them. The
 * eager call is the judge, also of what NaN and infinities become. */
#include <math.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static wk_tensor *times(wk_tensor *x, double number)
{
    return wk_mul(x, wk_scalar(number));
}

static wk_tensor *plus(wk_tensor *x, double number)
{
    return wk_add(x, wk_scalar(number));
}

static wk_tensor *written_out_gelu(wk_tensor *x)
{
    wk_tensor *cubic = wk_add(x, times(wk_pow(x, wk_scalar(3)), 0.044715));
    return wk_mul(times(x, 0.5), plus(wk_tanh(times(cubic, 0.7978845608)), 1));
}

static wk_tensor *diamond(wk_tensor *x)
{
    wk_tensor *shared = wk_exp(x);
    return wk_div(wk_sub(shared, x), plus(shared, 2));
}

static wk_tensor *also_summed(wk_tensor *x)
{
    wk_tensor *shared = wk_exp(wk_neg(x));
    wk_tensor *sum = wk_sum(shared, WK_DIMS(-1), true);
    return wk_div(wk_tanh(shared), sum);
}

static wk_tensor *polynomial(wk_tensor *x)
{
    wk_tensor *sum = x;
    for (int i = 1; i <= 12; i++)
        sum = wk_mul(plus(sum, 1.0 / i), x);
    return sum;
}

static wk_tensor *sum_of_seven(wk_tensor *const *x)
{
    wk_tensor *sum = x[0];
    for (int i = 1; i < 7; i++)
        sum = wk_add(sum, x[i]);
    return sum;
}

static wk_tensor *conv(wk_tensor *const *x, int64_t stride)
{
    return wk_conv2d(x[0], x[1], x[2],
                     WK_OPTS(wk_conv_opts, .padding = WK_DIMS(wk_size(x[1], 2) / 2),
                             .stride = WK_DIMS(stride),
                             .groups = wk_size(x[0], 1) / wk_size(x[1], 1)));
}

static wk_tensor *transposed_conv(wk_tensor *const *x, int64_t groups)
{
    return wk_conv_transpose2d(x[0], x[1], NULL,
                               WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2), .groups = groups));
}

static wk_tensor *batch_norm(wk_tensor *x, wk_tensor *const *p)
{
    return wk_batch_norm(x, p[0], p[1], p[2], p[3], NULL);
}

static wk_tensor *with_later_residual(wk_tensor *const *x)
{
    wk_tensor *normal = wk_group_norm(x[0], 1, NULL, NULL, NULL);
    return wk_add(normal, wk_cumsum(x[0], 1));
}

SAMPLE_CALL(gate, wk_add(wk_mul(wk_tanh(x[0]), wk_sigmoid(x[1])), x[2]))
SAMPLE_CALL(across, wk_add(x[0], wk_mul(wk_t(x[1]), wk_t(x[2]))))
SAMPLE_CALL(strided, wk_relu(wk_sub(wk_slice(x[0], 1, 1, 40, 3), wk_slice(x[0], 1, 0, 13, 1))))
SAMPLE_CALL(gelu, written_out_gelu(x[0]))
SAMPLE_CALL(shared_inside, diamond(x[0]))
SAMPLE_CALL(shared_outside, also_summed(x[0]))
SAMPLE_CALL(too_long, polynomial(x[0]))
SAMPLE_CALL(too_wide, sum_of_seven(x))
SAMPLE_CALL(choice, wk_where(wk_gt(x[0], x[1]), wk_leaky_relu(x[0], 0.3), times(x[1], -2)))
SAMPLE_CALL(masked, wk_exp(wk_where(x[1], x[0], wk_scalar(-INFINITY))))
SAMPLE_CALL(powers, wk_add(wk_pow(wk_pow(x[0], wk_scalar(-0.5)), wk_scalar(2)),
                           wk_pow(x[0], wk_scalar(2.5))))
SAMPLE_CALL(higher_rank, wk_tanh(wk_add(wk_neg(x[0]), x[1])))
SAMPLE_CALL(conv_silu, wk_silu(conv(x, 1)))
SAMPLE_CALL(strided_conv_hardswish, wk_hardswish(conv(x, 2)))
SAMPLE_CALL(conv_sum_leak, wk_leaky_relu(wk_add(conv(x, 1), x[0]), 0.2))
SAMPLE_CALL(conv_and_three, wk_relu(wk_tanh(wk_relu6(conv(x, 1)))))
SAMPLE_CALL(transpose_tanh, wk_tanh(transposed_conv(x, 1)))
SAMPLE_CALL(depthwise_transpose_tanh, wk_tanh(transposed_conv(x, 5)))
SAMPLE_CALL(linear_gelu, wk_gelu(wk_linear(x[0], x[1], x[2])))
SAMPLE_CALL(norm_relu, wk_relu(batch_norm(x[0], x + 1)))
SAMPLE_CALL(norm_sum_relu6, wk_relu6(wk_add(x[1], batch_norm(x[0], x + 2))))
SAMPLE_CALL(group_norm_silu, wk_silu(wk_group_norm(x[0], 3, x[1], x[2], NULL)))
SAMPLE_CALL(later_residual, with_later_residual(x))
SAMPLE_CALL(layer_norm_relu, wk_relu(wk_layer_norm(x[0], wk_shape(x[1]), x[1], x[2], NULL)))

static const struct {
    sample row;
    int variable_count; /* the other inputs are constants */
    int steps, steps_in_halves;
} cases[] = {
    {SAMPLE(gate, "[1,16,1] [1,16,1] [1,16,1]"), 3, 1, 4},
    {SAMPLE(gate, "[67,1031] [67,1031] [1031]"), 3, 1, 4},
    {SAMPLE(gate, "[9,70,3] [9,70,3] [70,1]"), 3, 1, 4},
    {SAMPLE(gate, "[5,1] [5,7] []"), 3, 2, 4},
    {SAMPLE(gate, "[0,7] [0,7] [7]"), 3, 1, 4},
    {SAMPLE(across, "[21,37] [37,21] [37,21]"), 3, 2, 2},
    {SAMPLE(strided, "[19,40]"), 1, 1, 2},
    {SAMPLE(gelu, "[7,1301]"), 1, 1, 8},
    {SAMPLE(shared_inside, "[1025]"), 1, 1, 4},
    {SAMPLE(shared_outside, "[5,33]"), 1, 3, 5},
    {SAMPLE(too_long, "[300]:-0.9..0.9"), 1, 2, 24},
    {SAMPLE(too_wide, "[9] [9] [9] [9] [9] [9] [9]"), 7, 2, 6},
    {SAMPLE(too_wide, "[4097] [4097] [4097] [4097] [4097] [4097] [4097]"), 7, 3, 6},
    {SAMPLE(choice, "[7,99] [99]"), 2, 2, 4},
    {SAMPLE(masked, "[7,99] bool[7,99]"), 2, 1, 2},
    {SAMPLE(powers, "[77]:0.5..2"), 1, 2, 4},
    {SAMPLE(higher_rank, "[5] [1,1]"), 1, 2, 3},
    {SAMPLE(conv_silu, "[2,5,9,7] [70,5,3,3]:-0.3..0.3 [70]"), 1, 2, 2},
    {SAMPLE(conv_silu, "[1,17,22,23] [70,17,3,3]:-0.1..0.1 [70]"), 1, 2, 2},
    {SAMPLE(conv_silu, "[1,200,3,3] [300,200,1,1]:-0.1..0.1 [300]"), 1, 2, 2},
    {SAMPLE(strided_conv_hardswish, "[2,21,31,30] [21,1,5,5]:-0.3..0.3 [21]"), 1, 2, 2},
    {SAMPLE(conv_sum_leak, "[2,6,5,4] [6,3,3,3] [6]"), 1, 2, 2},
    {SAMPLE(conv_and_three, "[2,6,5,4] [6,6,1,1] [6]"), 1, 3, 3},
    {SAMPLE(transpose_tanh, "[2,4,3,5] [4,19,3,2]"), 1, 2, 2},
    {SAMPLE(depthwise_transpose_tanh, "[2,10,3,5] [10,1,3,3]"), 1, 2, 2},
    {SAMPLE(linear_gelu, "[2,101,9] [530,9] [530]"), 1, 1, 2},
    {SAMPLE(norm_relu, "[3,19,5] [19] [19]:1..2 [19] [19]"), 1, 2, 2},
    {SAMPLE(norm_sum_relu6, "[3,19,5] [3,19,5] [19] [19]:1..2 [19] [19]"), 2, 2, 2},
    {SAMPLE(group_norm_silu, "[4,21,5,3] [21] [21]"), 1, 2, 3},
    {SAMPLE(later_residual, "[4,6]"), 1, 3, 3},
    {SAMPLE(layer_norm_relu, "[70,37] [37] [37]"), 1, 1, 2},
};

static const struct {
    wk_dtype dtype;
    const char *instruction_set;
    double tolerance;
} settings[] = {{WK_FLOAT32, NULL, 1e-5},  {WK_FLOAT32, "avx2", 1e-5}, {WK_FLOAT32, "scalar", 1e-5},
                {WK_FLOAT64, NULL, 1e-13}, {WK_FLOAT16, NULL, 1e-2},   {WK_BFLOAT16, NULL, 6e-2}};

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

static int count_steps(const wk_plan *plan)
{
    int count = 1;
    for (const char *text = wk_plan_to_string(plan); (text = strchr(text, '\n')); text++)
        count++;
    return count;
}

static void add_special_values(wk_tensor *x)
{
    static const double values[] = {NAN, INFINITY, -INFINITY};
    wk_tensor *flat = wk_reshape(x, WK_DIMS(-1));
    for (int i = 0; i < 3 && wk_numel(x) > 0; i++)
        wk_copy_(wk_select(flat, 0, wk_numel(x) * i / 4), wk_scalar(values[i]));
}

LOOP_TEST(fused_ops_give_what_separate_ones_do, 6)
{
    wk_dtype dtype = settings[_i].dtype;
    if (settings[_i].instruction_set && wk_set_isa(settings[_i].instruction_set) != WK_OK)
        wk_clear_error();
    wk_set_num_threads(2);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        wk_scope *scope = wk_scope_open();
        trial t = {&cases[i].row, sample_inputs(&cases[i].row, dtype, 1, 1)};
        wk_tensors variables = {t.inputs.items, cases[i].variable_count};
        wk_plan *plan = wk_plan_function(call_trial, &t, variables, NULL);
        ASSERT_OK();
        bool halves = dtype == WK_FLOAT16 || dtype == WK_BFLOAT16;
        ck_assert_msg(count_steps(plan) == (halves ? cases[i].steps_in_halves : cases[i].steps),
                      "%s runs:\n%s", t.row->name, wk_plan_to_string(plan));
        for (int round = 0; round < 2; round++) {
            assert_close(wk_tensor_at(wk_plan_forward(plan, variables), 0),
                         t.row->call(t.inputs.items), settings[_i].tolerance, t.row->name, __FILE__,
                         __LINE__);
            add_special_values(variables.items[0]);
        }
        wk_scope_close(scope);
    }
}

static void plan_trial(void *context)
{
    const trial *t = context;
    wk_plan_function(call_trial, context, (wk_tensors){t->inputs.items, 1}, NULL);
}

TEST(the_passes_survive_running_out_of_memory)
{
    static const sample rows[] = {SAMPLE(gelu, "[3]"),
                                  SAMPLE(norm_sum_relu6, "[3,2] [3,2] [2] [2]:1..2 [2] [2]")};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        trial t = {&rows[i], sample_inputs(&rows[i], WK_FLOAT32, 1, 1)};
        ck_assert_int_gt(fail_each_allocation(plan_trial, &t), 10);
    }
}
