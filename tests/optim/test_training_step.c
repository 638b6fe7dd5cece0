/* What whole training steps do with memory. */
#include "tests/support/test.h"

typedef struct trainer {
    wk_module *model;
    wk_optimizer *optimizer;
    wk_tensor *input, *target;
} trainer;

static void train_step(void *context)
{
    const trainer *t = context;
    wk_scope *scope = wk_scope_open();
    wk_zero_grad(t->optimizer);
    wk_tensor *logits = wk_flatten(wk_forward(t->model, t->input), 1, -1);
    wk_backward(wk_cross_entropy(logits, t->target, NULL));
    wk_step(t->optimizer);
    wk_scope_close(scope);
}

static void assert_steady(wk_modules layers, wk_tensor *input)
{
    wk_module *model = wk_nn_sequential(layers);
    trainer t = {model, wk_adam(wk_parameters(model), NULL), input,
                 wk_randint(0, 5, WK_DIMS(wk_size(input, 0)), NULL)};
    ASSERT_OK();
    ck_assert_int_eq(count_steady_allocations(train_step, &t), 0);
}

TEST(a_steady_step_of_a_cnn_does_not_allocate)
{
    assert_steady(WK_MODULES(wk_nn_conv2d(3, 32, WK_DIMS(3), NULL), wk_nn_batch_norm2d(32, NULL),
                             wk_nn_relu(), wk_nn_conv2d(32, 32, WK_DIMS(3), NULL),
                             wk_nn_max_pool2d(WK_DIMS(2), NULL)),
                  wk_randn(WK_DIMS(8, 3, 20, 20), NULL));
}

TEST(a_steady_step_of_an_lstm_does_not_allocate)
{
    wk_module *lstm =
        wk_nn_lstm(16, 48, WK_OPTS(wk_recurrent_opts, .num_layers = 2, .batch_first = true));
    assert_steady(WK_MODULES(wk_nn_embedding(20, 16, NULL), lstm, wk_nn_linear(48, 5, NULL)),
                  wk_randint(0, 20, WK_DIMS(8, 30), NULL));
}

TEST(a_steady_step_of_a_transformer_does_not_allocate)
{
    assert_steady(
        WK_MODULES(wk_nn_transformer_encoder_layer(32, 4, NULL), wk_nn_linear(32, 5, NULL)),
        wk_randn(WK_DIMS(40, 8, 32), NULL));
}

/* The rule of an activation writes over its gradient, but only if nothing else can see that. */
TEST(a_gradient_that_is_returned_or_shared_is_not_overwritten)
{
    wk_tensor *x = FLOATS(WK_DIMS(2), -1, 2);
    wk_requires_grad_(x, true);
    wk_tensor *y = wk_relu(x), *given = FLOATS(WK_DIMS(2), 3, 4);
    wk_tensors grads =
        wk_autograd_grad(WK_TENSORS(wk_mul(y, given)), WK_TENSORS(x, y),
                         WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(given)));
    ASSERT_VALUES(wk_tensor_at(grads, 0), 0, 16);
    ASSERT_VALUES(wk_tensor_at(grads, 1), 9, 16);

    wk_autograd_backward(WK_TENSORS(wk_relu(x)),
                         WK_OPTS(wk_backward_opts, .grad_outputs = WK_TENSORS(given)));
    ASSERT_VALUES(given, 3, 4);

    wk_tensor *both = wk_mul(wk_add(wk_relu(x), wk_relu(wk_neg(x))), given);
    grads = wk_autograd_grad(WK_TENSORS(wk_sum(both, WK_NO_DIMS, false)), WK_TENSORS(x), NULL);
    ASSERT_VALUES(wk_tensor_at(grads, 0), -3, 4);
}

static wk_tensors keep_input(wk_module *module, wk_tensors inputs, void *slot)
{
    (void)module;
    wk_set(slot, inputs.items[0]);
    return inputs;
}

TEST(a_relu_in_a_sequential_overwrites_nothing_that_can_be_seen)
{
    wk_tensor *x = FLOATS(WK_DIMS(2), -1, 2), *seen = NULL;
    wk_requires_grad_(x, true);
    wk_module *relu = wk_nn_relu();
    ASSERT_VALUES(wk_forward(wk_nn_sequential(WK_MODULES(wk_nn_identity(), relu)), x), 0, 2);
    ASSERT_VALUES(x, -1, 2);

    /* Tanh keeps its output for the backward pass, and Hardtanh does not. */
    wk_tensor *y = wk_forward(wk_nn_sequential(WK_MODULES(wk_nn_tanh(), relu)), x);
    ASSERT_VALUES(y, 0, 0.96402758);
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_hardtanh(-3, 3), relu));
    wk_backward(wk_sum(wk_add(y, wk_forward(net, x)), WK_NO_DIMS, false));
    ASSERT_VALUES(wk_grad(x), 0, 1.07065082);

    wk_register_forward_pre_hook(relu, keep_input, &seen, NULL);
    ASSERT_VALUES(wk_forward(net, x), 0, 2);
    ASSERT_VALUES(seen, -1, 2);
    wk_release(seen);
}
