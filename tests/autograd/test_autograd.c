#include <math.h>
#include <pthread.h>

#include "tests/support/test.h"

static wk_tensor *leaf(wk_tensor *x)
{
    return wk_requires_grad_(x, true);
}

static wk_tensor *total(wk_tensor *x)
{
    return wk_sum(x, WK_NO_DIMS, false);
}

TEST(gradients_accumulate_and_share_no_memory)
{
    wk_tensor *a = leaf(FLOATS(WK_DIMS(2), 1, 2));
    wk_tensor *b = leaf(FLOATS(WK_DIMS(2), 3, 4));
    wk_backward(total(wk_mul(wk_add(a, b), FLOATS(WK_DIMS(2), 5, 6))));
    wk_backward(total(wk_mul(a, a)));
    ASSERT_VALUES(wk_grad(a), 7, 10);
    ASSERT_VALUES(wk_grad(b), 5, 6);
    wk_clear_grad(a);
    ck_assert_ptr_null(wk_grad(a));
}

TEST(a_second_pass_needs_a_retained_graph)
{
    wk_tensor *x = leaf(FLOATS(WK_NO_DIMS, 3));
    wk_tensor *y = wk_mul(x, x);
    wk_autograd_backward(WK_TENSORS(y), WK_OPTS(wk_backward_opts, .retain_graph = true));
    wk_backward(y);
    ASSERT_VALUES(wk_grad(x), 12);
    wk_backward(y);
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "freed the values that mul saved");
}

TEST(changing_a_saved_value_is_an_error_that_names_the_op)
{
    wk_tensor *y = wk_exp(leaf(FLOATS(WK_DIMS(2), 1, 2)));
    wk_add_(wk_select(y, 0, 0), wk_scalar(1));
    wk_backward(total(y));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "output 0 of exp, float32 [2], is needed");

    wk_tensor *factor = FLOATS(WK_DIMS(2), 1, 2);
    y = wk_mul(leaf(FLOATS(WK_DIMS(2), 1, 2)), factor);
    wk_data(factor);
    wk_backward(total(y));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "input 1 of mul");
}

TEST(a_leaf_can_be_written_only_with_gradients_off)
{
    wk_tensor *x = leaf(FLOATS(WK_DIMS(2), 1, 2));
    ck_assert_ptr_null(wk_zero_(wk_select(x, 0, 0)));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "a leaf that requires a gradient");
    ASSERT_VALUES(x, 1, 2);
    wk_set_grad_enabled(false);
    wk_tensor *view = wk_select(wk_add_(x, x), 0, 0);
    wk_set_grad_enabled(true);
    ck_assert(wk_is_leaf(x));
    wk_zero_(view);
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "made with gradients off");
    ASSERT_VALUES(x, 2, 4);
}

TEST(a_write_brings_a_plain_base_and_its_older_views_onto_the_tape)
{
    wk_tensor *base = wk_ones(WK_DIMS(3), NULL);
    wk_tensor *older = wk_slice(base, 0, 1, 3, 1);
    wk_tensor *x = leaf(FLOATS(WK_NO_DIMS, 5));
    wk_mul_(wk_select(base, 0, 2), x);
    ck_assert(wk_requires_grad(older));
    wk_backward(total(wk_mul(older, older)));
    ASSERT_VALUES(wk_grad(x), 10);
}

TEST(grad_touches_no_leaf_and_names_an_unused_input)
{
    wk_tensor *x = leaf(FLOATS(WK_NO_DIMS, 2));
    wk_tensor *unused = leaf(FLOATS(WK_NO_DIMS, 2));
    wk_tensor *square = wk_mul(x, x);
    wk_tensors grads = wk_autograd_grad(WK_TENSORS(wk_mul(square, x)), WK_TENSORS(square, x), NULL);
    ASSERT_VALUES(wk_tensor_at(grads, 0), 2);
    ASSERT_VALUES(wk_tensor_at(grads, 1), 12);
    ck_assert_ptr_null(wk_grad(x));
    wk_autograd_grad(WK_TENSORS(wk_neg(x)), WK_TENSORS(unused), NULL);
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "do not depend on input 0");
}

/* The fixture's leak check is the point: the gradient's graph leads back to its own leaf. */
TEST(a_gradient_with_a_graph_forms_no_cycle)
{
    wk_tensor *x = leaf(FLOATS(WK_NO_DIMS, 2));
    wk_autograd_backward(WK_TENSORS(wk_mul(wk_mul(x, x), x)),
                         WK_OPTS(wk_backward_opts, .create_graph = true));
    ASSERT_VALUES(wk_jacobian(wk_grad(x), x, false), 12);
}

TEST(the_jacobian_has_the_shapes_of_output_and_input)
{
    wk_tensor *weight = FLOATS(WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6);
    wk_tensor *x = leaf(FLOATS(WK_DIMS(3), 1, 1, 1));
    ASSERT_CLOSE(wk_jacobian(wk_mv(weight, x), x, false), weight, 0);
}

static wk_tensor *doubled(wk_tensor *grad, void *calls)
{
    ++*(int *)calls;
    return wk_add(grad, grad);
}

TEST(hooks_outlive_their_handle_and_can_be_removed)
{
    int calls = 0;
    wk_tensor *x = leaf(FLOATS(WK_NO_DIMS, 3));
    wk_scope *scope = wk_scope_open();
    wk_tensor *inner = wk_neg(x);
    wk_register_hook(inner, doubled, &calls, NULL);
    wk_tensor *y = wk_scope_return(scope, wk_add(inner, inner));
    int64_t id = wk_register_post_accumulate_grad_hook(x, doubled, &calls, NULL);
    wk_backward(y);
    ASSERT_VALUES(wk_grad(x), -8);
    wk_remove_hook(x, id);
    wk_backward(y);
    ASSERT_VALUES(wk_grad(x), -12);
    ck_assert_int_eq(calls, 3);
}

TEST(the_anomaly_mode_names_the_op_that_made_the_first_nan)
{
    wk_set_detect_anomaly(true);
    wk_log(leaf(FLOATS(WK_NO_DIMS, -1)));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "log made a NaN");
    wk_backward(wk_mul(wk_sqrt(leaf(FLOATS(WK_NO_DIMS, 0))), wk_scalar(0)));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "the derivative of sqrt made a NaN");
}

static wk_tensors noisy_layers(wk_tensors inputs, void *weight)
{
    wk_tensor *x = inputs.items[0];
    for (int i = 0; i < 8; i++)
        x = wk_tanh(wk_dropout(wk_mul(x, weight), 0.1, true));
    return WK_TENSORS(x);
}

TEST(a_checkpoint_gives_the_same_gradients_in_less_memory)
{
    wk_set_cache_limit(0);
    wk_tensor *weight = leaf(wk_full(WK_DIMS(10000), 1.1, NULL));
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(10000), NULL));
    wk_tensor *grads[2];
    size_t held[2];
    for (int checkpointed = 0; checkpointed < 2; checkpointed++) {
        size_t before = wk_memory_held();
        wk_seed(1);
        wk_scope *scope = wk_scope_open();
        wk_tensors y = checkpointed ? wk_activation_checkpoint(noisy_layers, weight, NULL, x)
                                    : noisy_layers(x, weight);
        wk_tensor *loss = wk_scope_return(scope, total(wk_tensor_at(y, 0)));
        held[checkpointed] = wk_memory_held() - before;
        grads[checkpointed] =
            wk_tensor_at(wk_autograd_grad(WK_TENSORS(loss), WK_TENSORS(weight), NULL), 0);
    }
    ASSERT_CLOSE(grads[1], grads[0], 0);
    ck_assert_uint_lt(held[1], held[0] / 4);
}

static wk_tensors scaled_exp_forward(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)user;
    wk_tensor *y = wk_mul(wk_exp(inputs.items[0]), inputs.items[1]);
    wk_save_for_backward(context, WK_TENSORS(y, inputs.items[0]));
    return WK_TENSORS(y);
}

static wk_tensors scaled_exp_backward(wk_op_context *context, wk_tensors grads, void *mistake)
{
    wk_tensors saved = wk_saved_tensors(context);
    wk_tensor *grad = mistake ? wk_neg(grads.items[0]) : grads.items[0];
    return WK_TENSORS(wk_mul(grad, wk_tensor_at(saved, 0)),
                      wk_needs_input_grad(context, 1) ? wk_mul(grad, wk_exp(wk_tensor_at(saved, 1)))
                                                      : NULL);
}

static wk_tensors call_op(wk_tensors inputs, void *op)
{
    return wk_custom_op_call(op, inputs);
}

static wk_tensors gradients_of_op(wk_tensors inputs, void *op)
{
    wk_tensor *loss = total(wk_square(wk_tensor_at(wk_custom_op_call(op, inputs), 0)));
    return wk_autograd_grad(WK_TENSORS(loss), inputs,
                            WK_OPTS(wk_backward_opts, .create_graph = true));
}

TEST(gradcheck_passes_a_custom_op_to_second_order_and_finds_a_mistake)
{
    wk_tensors inputs =
        WK_TENSORS(leaf(DOUBLES(WK_DIMS(2), 0.5, -1)), leaf(DOUBLES(WK_DIMS(1), 3)));
    wk_custom_op *op =
        wk_custom_op_new("scaled_exp", scaled_exp_forward, scaled_exp_backward, NULL, NULL);
    ck_assert_int_eq(wk_gradcheck(call_op, op, inputs, NULL), WK_OK);
    ck_assert_int_eq(wk_gradcheck(gradients_of_op, op, inputs, NULL), WK_OK);
    op = wk_custom_op_new("scaled_exp", scaled_exp_forward, scaled_exp_backward, "wrong", NULL);
    wk_gradcheck(call_op, op, inputs, NULL);
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "by element 0 of input 0 is -4.946");
}

TEST(a_leaf_that_is_frozen_after_the_forward_pass_gets_no_gradient)
{
    wk_tensor *a = leaf(FLOATS(WK_DIMS(1), 2)), *b = leaf(FLOATS(WK_DIMS(1), 3));
    wk_tensor *product = wk_mul(a, b);
    wk_requires_grad_(a, false);
    wk_backward(product);
    ck_assert_ptr_null(wk_grad(a));
    ASSERT_VALUES(wk_grad(b), 2);
    wk_backward(wk_mul(wk_requires_grad_(a, true), b));
    ASSERT_VALUES(wk_grad(a), 3);
}

static void use_every_feature(void *unused)
{
    (void)unused;
    static int calls;
    wk_tensor *x = leaf(wk_ones(WK_DIMS(2), NULL));
    wk_register_hook(x, doubled, &calls, NULL);
    wk_tensors y = wk_activation_checkpoint(noisy_layers, x, NULL, WK_TENSORS(x));
    wk_custom_op *op =
        wk_custom_op_new("scaled_exp", scaled_exp_forward, scaled_exp_backward, NULL, NULL);
    wk_jacobian(wk_tensor_at(wk_custom_op_call(op, WK_TENSORS(wk_tensor_at(y, 0), x)), 0), x, true);
}

TEST(running_out_of_memory_anywhere_is_an_error)
{
    ck_assert_int_gt(fail_each_allocation(use_every_feature, NULL), 100);
}

static void *run_long_chain(void *result)
{
    wk_scope *program = wk_scope_open();
    wk_tensor *x = leaf(FLOATS(WK_DIMS(1), 1));
    wk_tensor *y = wk_keep(x);
    for (int i = 0; i < 1000000; i++) {
        wk_scope *scope = wk_scope_open();
        wk_set(&y, i < 900000 ? wk_add(y, x) : wk_slice(y, 0, 0, 1, 1));
        wk_scope_close(scope);
    }
    wk_backward(y);
    *(double *)result = wk_item(wk_grad(x));
    wk_release(y);
    wk_scope_close(program);
    return NULL;
}

TEST(a_million_ops_run_backward_and_are_freed_on_a_small_stack)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, (size_t)256 * 1024);
    pthread_t thread;
    double gradient = NAN;
    ck_assert_int_eq(pthread_create(&thread, &attributes, run_long_chain, &gradient), 0);
    pthread_join(thread, NULL);
    ck_assert_double_eq(gradient, 900001);
}

LOOP_TEST(a_write_by_the_host_to_a_saved_value_is_noticed, 3)
{
    static const int changed[] = {1, 0, 399}; /* the first lies outside the strided view */
    float buffer[400] = {1};
    wk_tensor *batch = wk_from_blob(buffer, WK_FLOAT32, WK_DIMS(400), NULL);
    wk_tensor *weight = wk_requires_grad_(FLOATS(WK_DIMS(1), 2), true);
    wk_tensor *x = _i < 2 ? wk_slice(batch, 0, 0, 400, 2) : batch;
    wk_tensor *loss = wk_sum(wk_mul(x, weight), WK_NO_DIMS, false);
    buffer[changed[_i]] = 5;
    wk_backward(loss);
    if (_i == 0)
        ASSERT_VALUES(wk_grad(weight), 1);
    else
        ASSERT_ERROR(WK_ERROR_AUTOGRAD, "was changed in place");
}

static wk_tensor *triple_in_place(wk_tensor *grad, void *user)
{
    (void)user;
    return wk_mul_(grad, wk_scalar(3));
}

static wk_tensors clone_first(wk_op_context *context, wk_tensors inputs, void *user)
{
    (void)context, (void)user;
    return WK_TENSORS(wk_clone(inputs.items[0]));
}

static wk_tensors triple_first(wk_op_context *context, wk_tensors grads, void *user)
{
    (void)context;
    return WK_TENSORS(triple_in_place(grads.items[0], user));
}

TEST(a_callback_that_writes_to_its_gradient_changes_no_other)
{
    wk_tensor *leaves[3];
    for (int i = 0; i < 3; i++)
        leaves[i] = wk_requires_grad_(FLOATS(WK_DIMS(1), 0), true);
    wk_register_hook(leaves[1], triple_in_place, NULL, NULL);
    wk_custom_op *op = wk_custom_op_new("op", clone_first, triple_first, NULL, NULL);
    wk_tensor *last = wk_tensor_at(wk_custom_op_call(op, WK_TENSORS(leaves[2])), 0);
    wk_backward(wk_exp(wk_add(wk_add(leaves[0], leaves[1]), last)));
    for (int i = 0; i < 3; i++)
        ASSERT_VALUES(wk_grad(leaves[i]), i == 0 ? 1 : 3);
}
