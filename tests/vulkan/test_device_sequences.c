/* What the samples cannot say of attention and recurrences on a device. */
#include "libtensor/base/error.h"
#include "libtensor/base/scope.h"
#include "tests/vulkan/on_device.h"

static wk_tensor *normal(wk_dims shape)
{
    return wk_randn(shape, NULL);
}

/* The first output, and then the parameters' gradients, as one vector. */
static wk_tensor *output_and_grads(wk_module *module, wk_tensors inputs)
{
    wk_seed(5);
    wk_tensor *all = wk_flatten(wk_tensor_at(wk_forward_multi(module, inputs), 0), 0, -1);
    wk_tensors grads =
        wk_autograd_grad(WK_TENSORS(sum_of(wk_sin(all))), wk_parameters(module), NULL);
    for (int64_t i = 0; i < grads.count; i++)
        all = wk_cat(WK_TENSORS(all, wk_flatten(grads.items[i], 0, -1)), 0);
    return all;
}

/* Returns how many kernels it took. */
static int64_t assert_follows_cpu(wk_device device, wk_module *module, wk_tensors inputs,
                                  wk_tensors placed)
{
    wk_module *moved = clone_on(device, module);
    wk_device_usage before = wk_device_usage_of(device);
    wk_tensor *first = output_and_grads(moved, placed);
    wk_device_usage after = wk_device_usage_of(device);
    ASSERT_OK();
    ck_assert_int_eq(after.waits, before.waits);
    first = wk_to_device(first, WK_CPU);
    ASSERT_CLOSE(first, output_and_grads(module, inputs), 2e-4);
    ASSERT_CLOSE(wk_to_device(output_and_grads(moved, placed), WK_CPU), first, 0);
    return after.kernels - before.kernels;
}

static wk_tensor *padding_mask(void)
{
    return wk_to(INTEGERS(WK_DIMS(2, 5), 0, 0, 0, 0, 0, 0, 0, 0, 1, 1), WK_BOOL);
}

LOOP_TEST(multihead_attention_follows_the_cpu, 3)
{
    wk_device device = open_test_device();
    wk_module *module = wk_nn_multihead_attention(
        8, 2,
        WK_OPTS(wk_multihead_attention_opts, .is_causal = true, .need_weights = _i == 1,
                .add_bias_kv = _i == 2, .add_zero_attn = _i == 2));
    wk_tensor *query = normal(WK_DIMS(4, 2, 8)), *key = normal(WK_DIMS(5, 2, 8));
    wk_tensors inputs = WK_TENSORS(query, key, key, padding_mask(), normal(WK_DIMS(4, 4, 5)));
    assert_follows_cpu(device, module, inputs, moved_to(device, inputs));
}

LOOP_TEST(a_decoder_layer_follows_the_cpu, 2)
{
    wk_device device = open_test_device();
    wk_module *module = wk_nn_transformer_decoder_layer(
        8, 2,
        WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 8, .dropout = 0.25 * _i,
                .is_causal = true, .batch_first = true));
    wk_tensor *target = normal(WK_DIMS(2, 4, 8)), *memory = normal(WK_DIMS(2, 5, 8));
    wk_tensor *hidden = wk_triu(wk_to(wk_ones(WK_DIMS(4, 5), NULL), WK_BOOL), 2);
    wk_tensors inputs = WK_TENSORS(target, memory, normal(WK_DIMS(4, 4)), hidden);
    assert_follows_cpu(device, module, inputs, moved_to(device, inputs));
}

TEST(lengths_may_stay_on_the_cpu)
{
    wk_device device = open_test_device();
    wk_module *module = wk_nn_lstm(
        3, 4,
        WK_OPTS(wk_recurrent_opts, .num_layers = 2, .direction = WK_BIDIRECTIONAL, .dropout = 0.5));
    wk_tensor *x = normal(WK_DIMS(5, 3, 3)), *lengths = INTEGERS(WK_DIMS(3), 5, 0, 2);
    assert_follows_cpu(device, module, WK_TENSORS(x, NULL, NULL, lengths),
                       WK_TENSORS(wk_to_device(x, device), NULL, NULL, lengths));
}

LOOP_TEST(a_step_takes_a_launch_each_way_and_none_in_a_small_layer, 2)
{
    wk_device device = open_test_device();
    wk_module *module = wk_nn_gru(3, _i ? 132 : 4, NULL);
    int64_t kernels[2];
    for (int i = 0; i < 2; i++) {
        wk_tensors inputs = WK_TENSORS(normal(WK_DIMS(3 + i, 3, 3)));
        kernels[i] = assert_follows_cpu(device, module, inputs, moved_to(device, inputs));
    }
    ck_assert_int_eq(kernels[1] - kernels[0], _i ? 2 : 0);
}

LOOP_TEST(a_bad_length_is_an_error, 2)
{
    wk_device device = open_test_device();
    wk_module *module = clone_on(device, wk_nn_gru(3, _i ? 132 : 4, NULL));
    wk_tensor *x = wk_to_device(normal(WK_DIMS(3, 3, 3)), device);
    static const int64_t bad[] = {4, -1, 1LL << 32};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        wk_forward_multi(module, WK_TENSORS(x, NULL, INTEGERS(WK_DIMS(3), 3, (double)bad[i], 0)));
        wk_device_wait(device);
        ASSERT_ERROR(WK_ERROR_ARGUMENT,
                     scope_format("sequence 1 has the length %lld, and the input has 3 steps",
                                  (long long)bad[i]));
    }
}

TEST(attention_stores_no_scores)
{
    enum {
        LENGTH = 1024
    };
    wk_device device = open_test_device();
    wk_tensor *x = wk_requires_grad_(wk_to_device(normal(WK_DIMS(LENGTH, 4)), device), true);
    wk_backward(sum_of(wk_scaled_dot_product_attention(x, x, x, NULL)));
    wk_device_wait(device);
    ck_assert_uint_lt(wk_device_usage_of(device).peak, sizeof(float) * LENGTH * LENGTH / 4);
}
