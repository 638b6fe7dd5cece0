/* Autocast beside the rest of wick, and what a scaler does in a step. test_mixed_precision.py holds
 * both against PyTorch. */
#include <math.h>

#include "tests/support/test.h"

static wk_module *perceptron(void)
{
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_linear(6, 9, NULL)));
    wk_module_append(net, wk_nn_layer_norm(WK_DIMS(9), NULL));
    wk_module_append(net, wk_nn_linear(9, 5, NULL));
    return net;
}

static wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

TEST(autocast_ends_with_its_scope)
{
    wk_tensor *x = wk_ones(WK_DIMS(2, 2), NULL);
    wk_scope *scope = wk_scope_open();
    ck_assert_int_eq(wk_set_autocast(WK_BFLOAT16), WK_FLOAT32);
    wk_scope *inner = wk_scope_open();
    ck_assert_int_eq(wk_set_autocast(WK_FLOAT32), WK_BFLOAT16);
    ck_assert_int_eq(wk_dtype_of(wk_mm(x, x)), WK_FLOAT32);
    wk_scope_close(inner);
    ck_assert_int_eq(wk_dtype_of(wk_mm(x, x)), WK_BFLOAT16);
    wk_set_autocast(WK_INT8);
    ASSERT_ERROR(WK_ERROR_DTYPE, "int8; pass WK_FLOAT16");
    ck_assert_int_eq(wk_autocast_dtype(), WK_BFLOAT16);
    wk_scope_close(scope);
    ck_assert_int_eq(wk_autocast_dtype(), WK_FLOAT32);
}

/* 1 + 2^-12 is 1 in both half types. */
static wk_tensors in_full_precision(wk_tensors inputs, void *user)
{
    (void)user;
    wk_set_autocast(WK_FLOAT32);
    wk_tensor *weight = FLOATS(WK_DIMS(1, 1), 1 + 0x1p-12);
    return WK_TENSORS(wk_mm(inputs.items[0], wk_mm(weight, FLOATS(WK_DIMS(1, 1), 1))));
}

TEST(a_part_without_autocast_stays_so_in_gradients_and_plans)
{
    wk_tensors x = WK_TENSORS(wk_requires_grad_(FLOATS(WK_DIMS(1, 1), 1), true));
    wk_tensor *y = wk_tensor_at(in_full_precision(x, NULL), 0);
    wk_set_autocast(WK_FLOAT16);
    wk_backward(y);
    ASSERT_VALUES(wk_grad(x.items[0]), 1 + 0x1p-12);
    wk_plan *plan = wk_plan_function(in_full_precision, NULL, x, NULL);
    ASSERT_VALUES(wk_tensor_at(wk_plan_forward(plan, x), 0), 1 + 0x1p-12);
}

static wk_tensors call_net(wk_tensors inputs, void *net)
{
    return wk_forward_multi(net, inputs);
}

TEST(recomputation_casts_as_the_first_run_did)
{
    wk_module *net = perceptron();
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(4, 6), NULL)), weights = wk_parameters(net);
    wk_set_autocast(WK_BFLOAT16);
    wk_tensor *plain = total(wk_forward(net, x.items[0]));
    wk_tensor *again = total(wk_tensor_at(wk_activation_checkpoint(call_net, net, NULL, x), 0));
    wk_set_autocast(WK_FLOAT32);
    wk_tensor *grad = wk_tensor_at(wk_autograd_grad(WK_TENSORS(again), weights, NULL), 0);
    ck_assert_int_eq(wk_dtype_of(grad), WK_FLOAT32);
    ASSERT_CLOSE(grad, wk_tensor_at(wk_autograd_grad(WK_TENSORS(plain), weights, NULL), 0), 0);
}

TEST(plans_and_files_hold_the_casts)
{
    wk_module *net = perceptron();
    wk_tensor *x = wk_randn(WK_DIMS(4, 6), NULL);
    wk_set_autocast(WK_FLOAT16);
    wk_tensor *expected = wk_forward(net, x);
    wk_plan *plan = wk_plan_module(net, WK_TENSORS(x), NULL);
    wk_export_onnx(net, WK_TENSORS(x), temporary_path("net.onnx"), NULL);
    wk_set_autocast(WK_FLOAT32);
    wk_tensor *results[] = {wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(x)), 0),
                            wk_forward(wk_import_onnx(temporary_path("net.onnx"), NULL), x)};
    for (int i = 0; i < 2; i++) {
        ASSERT_CLOSE(results[i], expected, 2e-3);
        ck_assert_int_eq(wk_dtype_of(results[i]), WK_FLOAT16);
    }
}

static wk_tensor *residual_forward(wk_module *self, wk_tensor *x)
{
    return wk_add(x, wk_forward(wk_get_submodule(self, "inner"), x));
}

TEST(an_import_keeps_the_types_of_its_file_between_nodes)
{
    wk_module *net =
        wk_module_new("Residual", 0, WK_OPTS(wk_module_opts, .forward = residual_forward));
    wk_register_module(net, "inner", NULL, wk_nn_linear(1, 1, NULL));
    wk_set_grad_enabled(false);
    wk_fill_(wk_get_parameter(net, "inner.weight"), 1 + 0x1p-12);
    wk_fill_(wk_get_parameter(net, "inner.bias"), 0);
    wk_tensor *x = FLOATS(WK_DIMS(1, 1), 1 + 0x1p-13);
    wk_export_onnx(net, WK_TENSORS(x), temporary_path("net.onnx"), NULL);
    wk_set_autocast(WK_BFLOAT16);
    ASSERT_VALUES(wk_forward(wk_import_onnx(temporary_path("net.onnx"), NULL), x), 2 + 0x1p-13);
}

TEST(transformers_and_recurrences_train_under_autocast)
{
    wk_module *nets[] = {wk_nn_transformer_encoder_layer(8, 2, NULL), wk_nn_lstm(8, 8, NULL),
                         wk_nn_gru(8, 8, NULL)};
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(3, 2, 8), NULL));
    for (int i = 0; i < 3; i++) {
        wk_tensor *grads[2];
        for (int casts = 0; casts < 2; casts++) {
            wk_seed(1);
            wk_set_autocast(casts ? WK_FLOAT16 : WK_FLOAT32);
            wk_tensor *y = total(wk_sin(wk_tensor_at(wk_forward_multi(nets[i], x), 0)));
            grads[casts] =
                wk_tensor_at(wk_autograd_grad(WK_TENSORS(y), wk_parameters(nets[i]), NULL), 0);
        }
        ASSERT_CLOSE(grads[1], grads[0], 1e-2);
        ck_assert_double_gt(wk_item(total(wk_abs(wk_sub(grads[1], grads[0])))), 0);
    }
}

static wk_step_choice clip(wk_optimizer *optimizer, void *fails)
{
    wk_clip_grad_value_(wk_optimizer_parameters(optimizer, NULL), 2);
    if (*(bool *)fails)
        wk_set_error(WK_ERROR_USER, "not now");
    return WK_STEP_CONTINUE;
}

static void scaled_backward(wk_grad_scaler *scaler, wk_tensor *x, double first, double second)
{
    wk_clear_grad(x);
    wk_backward(wk_scale_loss(scaler, total(wk_mul(x, FLOATS(WK_DIMS(2), first, second)))));
}

TEST(an_earlier_hook_clips_true_gradients_and_hides_no_overflow)
{
    wk_tensor *x = wk_requires_grad_(wk_zeros(WK_DIMS(2), NULL), true);
    wk_optimizer *sgd = wk_sgd(WK_TENSORS(x), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_grad_scaler *scaler = wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .growth_interval = 1));
    bool fails = false;
    wk_register_step_pre_hook(sgd, clip, &fails, NULL);
    wk_attach_grad_scaler(sgd, scaler);
    scaled_backward(scaler, x, 1, INFINITY);
    wk_step(sgd);
    ASSERT_VALUES(x, 0, 0);
    ck_assert_double_eq(wk_loss_scale(scaler), 32768);

    /* A step that is taken again neither unscales nor counts twice. */
    scaled_backward(scaler, x, 1, 5);
    fails = true;
    wk_step(sgd);
    ASSERT_ERROR(WK_ERROR_USER, "not now");
    fails = false;
    wk_step(sgd);
    ASSERT_VALUES(x, -1, -2);
    ck_assert_double_eq(wk_loss_scale(scaler), 65536);
}

TEST(a_scaler_refuses_what_it_cannot_serve)
{
    wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .backoff_factor = 1));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "backoff_factor is 1");
    wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .init_scale = 0));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the scale is 0");
    wk_tensor *x = wk_requires_grad_(wk_to(wk_zeros(WK_DIMS(2), NULL), WK_FLOAT16), true);
    wk_optimizer *sgd = wk_sgd(WK_TENSORS(x), NULL);
    wk_grad_scaler *scaler = wk_grad_scaler_new(NULL);
    wk_attach_grad_scaler(sgd, scaler);
    wk_attach_grad_scaler(sgd, scaler);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "has a scaler already");
    wk_step(sgd);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no loss was scaled");
    scaled_backward(scaler, x, 0.25, 0.25);
    wk_step(sgd);
    ASSERT_ERROR(WK_ERROR_DTYPE, "parameter 0 is float16");
}

TEST(a_scaler_resumes_from_its_state)
{
    wk_grad_scaler *first =
        wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .init_scale = 8, .growth_interval = 2));
    wk_grad_scaler *scalers[] = {first, wk_grad_scaler_new(NULL)};
    for (int i = 0; i < 2; i++) {
        wk_grad_scaler_load_state_dict(scalers[i], wk_grad_scaler_state_dict(first));
        wk_tensor *x = wk_requires_grad_(wk_zeros(WK_DIMS(2), NULL), true);
        wk_optimizer *sgd = wk_sgd(WK_TENSORS(x), NULL);
        wk_attach_grad_scaler(sgd, scalers[i]);
        scaled_backward(scalers[i], x, 1, 1);
        wk_step(sgd);
        ck_assert_double_eq(wk_loss_scale(scalers[i]), 8 << i);
    }
    wk_named_tensors state = wk_grad_scaler_state_dict(first);
    wk_fill_(state.items[0].tensor, NAN);
    wk_grad_scaler_load_state_dict(first, state);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the scale is nan");
    ck_assert_double_eq(wk_loss_scale(first), 8);
}

static void train_once(void *context)
{
    (void)context;
    wk_module *net = perceptron();
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), NULL);
    wk_grad_scaler *scaler = wk_grad_scaler_new(WK_OPTS(wk_grad_scaler_opts, .init_scale = 4));
    wk_attach_grad_scaler(sgd, scaler);
    wk_set_autocast(WK_FLOAT16);
    wk_tensor *y = wk_forward(net, wk_ones(WK_DIMS(2, 6), NULL));
    wk_backward(wk_scale_loss(scaler, wk_mse_loss(y, wk_zeros_like(y, NULL), NULL)));
    wk_step(sgd);
    wk_grad_scaler_load_state_dict(scaler, wk_grad_scaler_state_dict(scaler));
}

TEST(both_survive_running_out_of_memory)
{
    ck_assert_int_gt(fail_each_allocation(train_once, NULL), 50);
}
