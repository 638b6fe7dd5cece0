/* Many kinds of model learn through a training plan what their twins learn in a plain loop. */
#include "tests/support/test.h"

enum {
    STEPS = 5,
    CLASSES = 5
};

typedef struct model_kind {
    const char *name;
    wk_module *(*make)(void);
    wk_dims sample; /* the shape of one; with `tokens`, of integers below that */
    int64_t tokens;
    wk_function loss; /* NULL for cross-entropy */
    wk_dtype autocast;
    double tolerance; /* 0 for that of float32 */
} model_kind;

static wk_module *in_order(wk_modules layers)
{
    return wk_nn_sequential(layers);
}

static wk_module *perceptron(void)
{
    return in_order(WK_MODULES(wk_nn_linear(6, 16, NULL), wk_nn_relu(), wk_nn_dropout(0.3),
                               wk_nn_linear(16, 16, NULL), wk_nn_gelu(),
                               wk_nn_linear(16, CLASSES, NULL)));
}

static wk_module *smooth_perceptron(void)
{
    return in_order(
        WK_MODULES(wk_nn_linear(6, 16, NULL), wk_nn_tanh(), wk_nn_linear(16, CLASSES, NULL)));
}

static wk_module *convolutional(void)
{
    const wk_conv_opts *plain = WK_OPTS(wk_conv_opts, .bias = false);
    return in_order(WK_MODULES(
        wk_nn_conv2d(3, 16, WK_DIMS(3), plain), wk_nn_batch_norm2d(16, NULL), wk_nn_relu(),
        wk_nn_max_pool2d(WK_DIMS(2), NULL),
        wk_nn_conv2d(16, 16, WK_DIMS(3), WK_OPTS(wk_conv_opts, .groups = 16, .bias = false)),
        wk_nn_group_norm(4, 16, NULL), wk_nn_silu(), wk_nn_dropout2d(0.2),
        wk_nn_conv_transpose2d(16, 8, WK_DIMS(2), NULL), wk_nn_adaptive_avg_pool2d(WK_DIMS(1)),
        wk_nn_flatten(1, -1), wk_nn_linear(8, CLASSES, NULL)));
}

static wk_module *averaging(void)
{
    return in_order(
        WK_MODULES(wk_nn_linear(6, CLASSES, NULL),
                   wk_nn_batch_norm1d(CLASSES, WK_OPTS(wk_batch_norm_opts, .momentum = -1))));
}

static wk_module *partly_frozen(void)
{
    wk_module *net = convolutional();
    wk_freeze(wk_child_at(net, 0));
    wk_eval(wk_child_at(net, 1));
    return net;
}

static wk_module *recurrent(void)
{
    return in_order(WK_MODULES(
        wk_nn_embedding(11, 6, WK_OPTS(wk_embedding_opts, .padding_idx = 0)),
        wk_nn_lstm(6, 8, WK_OPTS(wk_recurrent_opts, .num_layers = 2, .batch_first = true)),
        wk_nn_gru(8, 4,
                  WK_OPTS(wk_recurrent_opts, .direction = WK_BIDIRECTIONAL, .batch_first = true)),
        wk_nn_flatten(1, -1), wk_nn_linear(7 * 8, CLASSES, NULL)));
}

static wk_module *transformer(void)
{
    const wk_transformer_layer_opts *opts =
        WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 16, .batch_first = true);
    return in_order(WK_MODULES(wk_nn_embedding(11, 8, NULL),
                               wk_nn_transformer_encoder_layer(8, 2, opts),
                               wk_nn_rms_norm(WK_DIMS(8), NULL), wk_nn_flatten(1, -1),
                               wk_nn_linear(7 * 8, CLASSES, NULL)));
}

static wk_module *tied(void)
{
    wk_module *net = in_order(WK_MODULES(wk_nn_linear(6, 6, NULL), wk_nn_tanh(),
                                         wk_nn_linear(6, 6, NULL), wk_nn_linear(6, CLASSES, NULL)));
    wk_set_parameter(net, "2.weight", wk_get_parameter(net, "0.weight"));
    wk_tensor *columns = wk_t(wk_slice(wk_randn(WK_DIMS(6, 2 * CLASSES), NULL), 1, 0, WK_END, 2));
    wk_set_parameter(net, "3.weight", wk_detach(columns));
    return net;
}

static wk_module *imported(void)
{
    const char *path = temporary_path("net.onnx");
    wk_module *net =
        in_order(WK_MODULES(wk_nn_conv2d(3, 8, WK_DIMS(3), WK_OPTS(wk_conv_opts, .bias = false)),
                            wk_nn_batch_norm2d(8, NULL), wk_nn_hardswish(), wk_nn_flatten(1, -1),
                            wk_nn_linear(8 * 8 * 8, CLASSES, NULL)));
    wk_export_onnx(net, WK_TENSORS(wk_randn(WK_DIMS(2, 3, 10, 10), NULL)), path,
                   WK_OPTS(wk_export_opts, .inputs = "x[n, _, _, _]"));
    net = wk_import_onnx(path, NULL);
    wk_train(net);
    return net;
}

static wk_module *quantized_to(wk_quantize_format format, bool trainable)
{
    wk_module *net = in_order(
        WK_MODULES(wk_nn_linear(32, 32, NULL), wk_nn_relu(), wk_nn_linear(32, CLASSES, NULL)));
    wk_module_set_signature(net, "x[n, _]", NULL);
    return wk_quantize(net, WK_TENSORS(wk_randn(WK_DIMS(64, 32), NULL)),
                       WK_OPTS(wk_quantize_opts, .format = format, .trainable = trainable));
}

static wk_module *quantization_aware(void)
{
    return quantized_to(WK_QUANTIZE_INT8, true);
}

static wk_module *adapted(void)
{
    wk_module *net = quantized_to(WK_QUANTIZE_INT4, false);
    wk_lora_add(net, 2, NULL);
    return net;
}

static wk_module *in_float64(void)
{
    wk_module *net = smooth_perceptron();
    wk_module_to(net, WK_FLOAT64);
    return net;
}

static wk_module *in_bfloat16(void)
{
    wk_module *net = perceptron();
    wk_module_to(net, WK_BFLOAT16);
    return net;
}

static wk_tensor *input_for(wk_module *net, wk_tensors batch)
{
    wk_tensor *x = wk_tensor_at(batch, 0);
    bool has_tokens = wk_dtype_of(x) == WK_INT64;
    return has_tokens ? x : wk_type_as(x, wk_tensor_at(wk_parameters(net), 0));
}

static wk_tensors classify(wk_tensors batch, void *net)
{
    wk_tensor *logits = wk_forward(net, input_for(net, batch));
    return WK_TENSORS(wk_cross_entropy(logits, wk_tensor_at(batch, 1), NULL), logits);
}

static wk_tensors call_net(wk_tensors inputs, void *net)
{
    return wk_forward_multi(net, inputs);
}

static wk_tensors recomputed(wk_tensors batch, void *net)
{
    wk_tensors logits = wk_activation_checkpoint(call_net, net, NULL, WK_TENSORS(batch.items[0]));
    return WK_TENSORS(wk_cross_entropy(wk_tensor_at(logits, 0), batch.items[1], NULL));
}

/* A gradient is part of the loss, as in a PINN or a gradient penalty. */
static wk_tensors penalised(wk_tensors batch, void *net)
{
    wk_tensor *x = wk_requires_grad_(wk_clone(input_for(net, batch)), true);
    wk_tensor *loss = wk_cross_entropy(wk_forward(net, x), batch.items[1], NULL);
    wk_tensors slope = wk_autograd_grad(WK_TENSORS(loss), WK_TENSORS(x),
                                        WK_OPTS(wk_backward_opts, .create_graph = true));
    return WK_TENSORS(wk_add(loss, wk_sum(wk_square(wk_tensor_at(slope, 0)), WK_NO_DIMS, false)));
}

static wk_tensor *halve(wk_tensor *grad, void *user)
{
    (void)user;
    return wk_mul(grad, wk_scalar(0.5));
}

/* It reads a size, carries a value in a slot, splits, writes in place and has a hook. */
static wk_tensors unrolled(wk_tensors batch, void *net)
{
    wk_tensor *logits = wk_forward(net, batch.items[0]), *total = NULL;
    wk_register_hook(logits, halve, NULL, NULL);
    wk_tensors columns = wk_unbind(logits, 1);
    wk_tensor *sums = wk_zeros(WK_DIMS(wk_size(logits, 0), CLASSES), NULL);
    for (int64_t i = 0; i < columns.count; i++) {
        wk_set(&total, total ? wk_add(wk_tanh(total), columns.items[i]) : columns.items[i]);
        wk_copy_(wk_select(sums, 1, i), total);
    }
    wk_release(total);
    return WK_TENSORS(wk_cross_entropy(sums, batch.items[1], NULL));
}

static wk_tensors squashed(wk_tensors inputs, void *net)
{
    return WK_TENSORS(wk_tanh(wk_forward(net, inputs.items[0])));
}

static wk_tensors add_item(wk_tensors inputs, void *user)
{
    (void)user;
    return WK_TENSORS(wk_add(wk_sigmoid(inputs.items[0]), inputs.items[1]));
}

static wk_tensors branching(wk_tensors batch, void *net)
{
    wk_tensor *x = batch.items[0], *is_large = wk_gt(wk_sum(x, WK_NO_DIMS, false), wk_scalar(0));
    wk_tensor *y = wk_tensor_at(wk_cond(is_large, call_net, squashed, net, WK_TENSORS(x)), 0);
    wk_tensors last = wk_scan(add_item, NULL, WK_TENSORS(y),
                              WK_TENSORS(wk_stack(WK_TENSORS(y, wk_neg(y)), 0)), NULL);
    return WK_TENSORS(wk_cross_entropy(wk_tensor_at(last, 0), batch.items[1], NULL));
}

static wk_tensors square_forward(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)user;
    wk_save_for_backward(context, inputs);
    return WK_TENSORS(wk_square(inputs.items[0]));
}

static wk_tensors square_backward(wk_op_context *context, wk_tensors grads, void *user)
{
    (void)user;
    wk_tensor *x = wk_tensor_at(wk_saved_tensors(context), 0);
    return WK_TENSORS(wk_mul_(grads.items[0], wk_add(x, x)));
}

static wk_tensors with_custom_op(wk_tensors batch, void *net)
{
    wk_custom_op *op = wk_custom_op_new("square", square_forward, square_backward, NULL, NULL);
    wk_tensors logits = wk_custom_op_call(op, WK_TENSORS(wk_forward(net, batch.items[0])));
    return WK_TENSORS(wk_cross_entropy(wk_tensor_at(logits, 0), batch.items[1], NULL));
}

static const model_kind kinds[] = {
    {"perceptron", perceptron, .sample = {{6}, 1}},
    {"convolutional", convolutional, .sample = {{3, 10, 10}, 3}},
    {"cumulative average", averaging, .sample = {{6}, 1}},
    {"partly frozen", partly_frozen, .sample = {{3, 10, 10}, 3}},
    {"recurrent", recurrent, .sample = {{7}, 1}, .tokens = 11},
    {"transformer", transformer, .sample = {{7}, 1}, .tokens = 11},
    {"tied and strided", tied, .sample = {{6}, 1}},
    {"imported", imported, .sample = {{3, 10, 10}, 3}},
    {"quantization aware", quantization_aware, .sample = {{32}, 1}},
    {"LoRA on int4", adapted, .sample = {{32}, 1}},
    {"bfloat16", in_bfloat16, .sample = {{6}, 1}, .tolerance = 2e-2},
    {"autocast", convolutional, .sample = {{3, 10, 10}, 3}, .autocast = WK_BFLOAT16,
     .tolerance = 2e-2},
    {"scaled float16", perceptron, .sample = {{6}, 1}, .autocast = WK_FLOAT16, .tolerance = 3e-3},
    {"recomputed", perceptron, .sample = {{6}, 1}, .loss = recomputed},
    {"penalised", in_float64, .sample = {{6}, 1}, .loss = penalised, .tolerance = 1e-12},
    {"unrolled", smooth_perceptron, .sample = {{6}, 1}, .loss = unrolled},
    {"branching", smooth_perceptron, .sample = {{6}, 1}, .loss = branching},
    {"custom op", smooth_perceptron, .sample = {{6}, 1}, .loss = with_custom_op},
};

static wk_tensors random_batch(const model_kind *kind, int64_t size)
{
    wk_dims shape = {{size}, kind->sample.count + 1};
    for (int d = 1; d < shape.count; d++)
        shape.items[d] = kind->sample.items[d - 1];
    wk_tensor *x = kind->tokens ? wk_randint(0, kind->tokens, shape, NULL) : wk_randn(shape, NULL);
    return WK_TENSORS(x, wk_randint(0, CLASSES, WK_DIMS(size), NULL));
}

typedef struct learner {
    wk_module *net;
    wk_optimizer *optimizer;
    wk_grad_scaler *scaler;
} learner;

static learner new_learner(const model_kind *kind)
{
    wk_seed(3);
    learner self = {.net = kind->make()};
    self.optimizer =
        wk_sgd(wk_parameters(self.net), WK_OPTS(wk_sgd_opts, .lr = 0.05, .momentum = 0.9));
    if (kind->autocast == WK_FLOAT16) { /* the first steps overflow */
        self.scaler = wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .init_scale = 1 << 20));
        wk_attach_grad_scaler(self.optimizer, self.scaler);
    }
    return self;
}

static void compare_with_plain_loop(const model_kind *kind, bool sizes_vary)
{
    const char *axes[] = {"x[n=2..6, _], y[n]", "", "x[n=2..6, _, _, _], y[n]"};
    wk_function loss = kind->loss ? kind->loss : classify;
    double tolerance = kind->tolerance > 0 ? kind->tolerance : 2e-5;
    learner plain = new_learner(kind), planned = new_learner(kind);
    wk_set_autocast(kind->autocast ? kind->autocast : WK_FLOAT32);
    wk_training_plan *plan = wk_training_plan_new(
        loss, planned.net, random_batch(kind, 4), planned.optimizer,
        WK_OPTS(wk_training_plan_opts, .inputs = sizes_vary ? axes[kind->sample.count - 1] : NULL));
    ck_assert_msg(plan, "%s: %s", kind->name, wk_error_message());
    for (int step = 0; step < STEPS; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensors batch = random_batch(kind, sizes_vary ? 2 + step * 3 % 5 : 4);
        wk_seed((uint64_t)step);
        wk_zero_grad(plain.optimizer);
        wk_tensors expected = loss(batch, plain.net);
        wk_tensor *value = wk_tensor_at(expected, 0);
        wk_backward(plain.scaler ? wk_scale_loss(plain.scaler, value) : value);
        wk_step(plain.optimizer);
        wk_seed((uint64_t)step);
        wk_tensors actual = wk_training_plan_step(plan, batch);
        ck_assert_msg(wk_error() == WK_OK, "%s: %s", kind->name, wk_error_message());
        ck_assert_int_eq(actual.count, expected.count);
        for (int64_t i = 0; i < actual.count; i++)
            assert_close(actual.items[i], expected.items[i], tolerance, kind->name, __FILE__,
                         __LINE__);
        wk_scope_close(scope);
    }
    wk_named_tensors actual = wk_state_dict(planned.net), expected = wk_state_dict(plain.net);
    for (int64_t i = 0; i < actual.count; i++)
        assert_close(actual.items[i].tensor, expected.items[i].tensor, tolerance, kind->name,
                     __FILE__, __LINE__);
    if (plain.scaler) {
        ck_assert(wk_loss_scale(planned.scaler) == wk_loss_scale(plain.scaler));
        ck_assert(wk_loss_scale(planned.scaler) < 1 << 20);
    }
}

LOOP_TEST(a_plan_learns_what_the_plain_loop_does, sizeof kinds / sizeof *kinds)
{
    compare_with_plain_loop(&kinds[_i], false);
}

LOOP_TEST(so_does_one_whose_batch_size_varies, sizeof kinds / sizeof *kinds)
{
    compare_with_plain_loop(&kinds[_i], true);
}
