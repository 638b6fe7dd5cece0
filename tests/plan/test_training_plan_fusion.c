/* Activations and their gradients inside the norms and layers of a training plan. The eager loss
 * and gradients are the judge, also of what NaN and infinities become. */
#include <math.h>
#include <string.h>

#include "samples/samples.h"
#include "tests/support/test.h"

static wk_tensor *batch_norm(wk_tensor *const *x)
{
    return wk_batch_norm(x[0], NULL, NULL, x[1], x[2],
                         WK_OPTS(wk_batch_norm_opts, .training = true));
}

static wk_tensor *frozen_norm(wk_tensor *const *x)
{
    return wk_batch_norm(x[0], wk_detach(x[3]), wk_detach(x[4]), x[1], x[2], NULL);
}

static wk_tensor *conv(wk_tensor *x, wk_tensor *weight, int64_t stride)
{
    return wk_conv2d(x, weight, NULL,
                     WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1), .stride = WK_DIMS(stride),
                             .groups = wk_size(x, 1) / wk_size(weight, 1)));
}

static wk_tensor *pooled(wk_tensor *x)
{
    return wk_max_pool2d(x, WK_DIMS(3), WK_OPTS(wk_max_pool_opts, .stride = WK_DIMS(2)));
}

static wk_tensor *also_added(wk_tensor *z)
{
    return wk_add(wk_silu(z), z);
}

SAMPLE_CALL(norm_relu, wk_relu(batch_norm(x)))
SAMPLE_CALL(norm_hardtanh, wk_hardtanh(batch_norm(x), -0.25, 0.75))
SAMPLE_CALL(norm_hardswish, wk_hardswish(batch_norm(x)))
SAMPLE_CALL(norm_sum_relu, wk_relu(wk_add(batch_norm(x), x[0])))
SAMPLE_CALL(shared_norm, also_added(batch_norm(x)))
SAMPLE_CALL(frozen_norm_relu, wk_relu(frozen_norm(x)))
SAMPLE_CALL(group_norm_silu, wk_silu(wk_group_norm(x[0], 3, x[1], x[2], NULL)))
SAMPLE_CALL(plain_group_norm_relu, wk_relu(wk_group_norm(x[0], 7, NULL, NULL, NULL)))
SAMPLE_CALL(layer_norm_gelu, wk_gelu(wk_layer_norm(x[0], wk_shape(x[1]), x[1], x[2], NULL)))
SAMPLE_CALL(rms_norm_relu, wk_relu(wk_rms_norm(x[0], wk_shape(x[1]), x[1], NULL)))
SAMPLE_CALL(convs_with_tanh, conv(wk_tanh(conv(x[0], x[1], 1)), x[2], 1))
SAMPLE_CALL(strided_convs_with_relu, conv(wk_relu(conv(x[0], x[1], 1)), x[2], 2))
SAMPLE_CALL(convs_with_pool, conv(pooled(wk_relu(conv(x[0], x[1], 1))), x[2], 1))
SAMPLE_CALL(linears_with_relu, wk_linear(wk_relu(wk_linear(x[0], x[1], x[2])), x[3], NULL))
SAMPLE_CALL(linears_with_gelu, wk_linear(wk_gelu(wk_linear(x[0], x[1], x[2])), x[3], NULL))

/* How many steps with the activation's name, of the two directions, are left in float32. */
static const struct {
    sample row;
    const char *activation;
    int steps;
} cases[] = {
    {SAMPLE(norm_relu, "[5,37,19,21] [37] [37]"), "relu", 0},
    {SAMPLE(norm_hardtanh, "[9,5] [5] [5]"), "hardtanh", 0},
    {SAMPLE(norm_hardswish, "[5,37,19,21] [37] [37]"), "hardswish", 0},
    {SAMPLE(norm_sum_relu, "[3,19,7] [19] [19]"), "relu(", 0},
    {SAMPLE(shared_norm, "[3,19,7] [19] [19]"), "chain", 2},
    {SAMPLE(frozen_norm_relu, "[3,19,7] [19] [19] [19] [19]:1..2"), "relu", 0},
    {SAMPLE(group_norm_silu, "[4,21,5,3] [21] [21]"), "silu", 0},
    {SAMPLE(plain_group_norm_relu, "[4,21,5]"), "relu", 0},
    {SAMPLE(layer_norm_gelu, "[5,14,37] [37] [37]"), "gelu", 0},
    {SAMPLE(rms_norm_relu, "[9,33] [33]"), "relu", 0},
    {SAMPLE(convs_with_tanh, "[2,3,21,18] [20,3,3,3]:-0.2..0.2 [17,20,3,3]:-0.1..0.1"), "tanh", 0},
    {SAMPLE(strided_convs_with_relu, "[2,3,9,8] [19,3,3,3] [5,19,3,3]:-0.1..0.1"), "relu", 0},
    {SAMPLE(strided_convs_with_relu, "[2,3,9,8] [19,3,3,3] [19,1,3,3]"), "relu", 0},
    {SAMPLE(convs_with_pool, "[2,3,9,12] [19,3,3,3] [5,19,3,3]:-0.1..0.1"), "relu", 0},
    {SAMPLE(linears_with_relu, "[19,7] [32,7] [32] [5,32]"), "relu", 0},
    {SAMPLE(linears_with_relu, "[3,7] [32,7] [32] [5,32]"), "relu", 2},
    {SAMPLE(linears_with_gelu, "[3,7,5] [35,5] [35] [6,35]"), "gelu", 1},
};

static const struct {
    wk_dtype dtype;
    const char *instruction_set;
    double tolerance;
} settings[] = {{WK_FLOAT32, NULL, 1e-4},
                {WK_FLOAT32, "avx2", 1e-4},
                {WK_FLOAT32, "scalar", 1e-4},
                {WK_FLOAT64, NULL, 1e-11},
                {WK_FLOAT16, NULL, 8e-2}};

typedef struct trial {
    const sample *row;
    wk_tensors parameters;
} trial;

static wk_tensors weighted_sum(wk_tensors batch, void *user)
{
    const trial *t = user;
    wk_tensor *y = wk_to(t->row->call(t->parameters.items), WK_FLOAT64);
    return WK_TENSORS(wk_mean(wk_mul(y, wk_tensor_at(batch, 0)), WK_NO_DIMS, false));
}

static int count_steps(const wk_training_plan *plan, const char *name)
{
    int count = 0;
    for (const char *line = wk_training_plan_to_string(plan); line; line = strchr(line, '\n')) {
        line += *line == '\n';
        count += strncmp(line, name, strlen(name)) == 0;
    }
    return count;
}

static void assert_eager_gradients(wk_training_plan *plan, trial *t, wk_optimizer *optimizer,
                                   wk_tensors batch, double tolerance)
{
    wk_zero_grad(optimizer);
    wk_tensor *loss = wk_tensor_at(weighted_sum(batch, t), 0), *expected[8];
    wk_backward(loss);
    for (int64_t i = 0; i < t->parameters.count; i++) {
        wk_tensor *grad = wk_grad(t->parameters.items[i]);
        expected[i] = grad ? wk_clone(grad) : NULL;
    }
    wk_zero_grad(optimizer);
    assert_close(wk_tensor_at(wk_training_plan_backward(plan, batch), 0), loss, tolerance,
                 t->row->name, __FILE__, __LINE__);
    for (int64_t i = 0; i < t->parameters.count; i++) {
        if (expected[i])
            assert_close(wk_grad(t->parameters.items[i]), expected[i], tolerance, t->row->name,
                         __FILE__, __LINE__);
    }
}

LOOP_TEST(fused_steps_give_the_eager_gradients, 5)
{
    if (settings[_i].instruction_set && wk_set_isa(settings[_i].instruction_set) != WK_OK)
        wk_clear_error();
    wk_set_num_threads(2);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        wk_scope *scope = wk_scope_open();
        trial t = {&cases[i].row, sample_inputs(&cases[i].row, settings[_i].dtype, 1, 1)};
        wk_tensor *y = wk_to(t.row->call(t.parameters.items), WK_FLOAT64);
        wk_tensors batch = WK_TENSORS(
            wk_contiguous(wk_mul(wk_randn_like(y, NULL), wk_scalar((double)wk_numel(y)))));
        wk_tensor *first = wk_reshape(wk_detach(t.parameters.items[0]), WK_DIMS(-1));
        for (int64_t j = 0; j < t.parameters.count; j++)
            wk_requires_grad_(t.parameters.items[j], true);
        wk_optimizer *sgd = wk_sgd(t.parameters, NULL);
        wk_training_plan *plan = wk_training_plan_new(weighted_sum, &t, batch, sgd, NULL);
        ASSERT_OK();
        ck_assert_msg(settings[_i].dtype == WK_FLOAT16 ||
                          count_steps(plan, cases[i].activation) == cases[i].steps,
                      "%s runs:\n%s", t.row->name, wk_training_plan_to_string(plan));
        assert_eager_gradients(plan, &t, sgd, batch, settings[_i].tolerance);
        wk_copy_(wk_select(first, 0, 1), wk_scalar(INFINITY));
        wk_copy_(wk_select(first, 0, -1), wk_scalar(NAN));
        assert_eager_gradients(plan, &t, sgd, batch, settings[_i].tolerance);
        wk_scope_close(scope);
    }
}
