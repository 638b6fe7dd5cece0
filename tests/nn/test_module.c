/* The module base: members, calls, paths, hooks and descriptions. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libtensor/os/thread.h"
#include "tests/support/test.h"

typedef struct pair_of_maps {
    wk_module *maps;
    wk_tensor *gain;
} pair_of_maps;

/* It calls its grandchildren directly. */
static wk_tensors pair_forward(wk_module *self, wk_tensors inputs)
{
    pair_of_maps *s = wk_module_state(self);
    wk_tensor *first = wk_forward(wk_child_at(s->maps, 0), wk_tensor_at(inputs, 0));
    wk_tensor *second = wk_forward(wk_child_at(s->maps, 1), wk_tensor_at(inputs, 1));
    return WK_TENSORS(wk_mul(first, s->gain), NULL, second);
}

static wk_module *pair_new(wk_module *first, wk_module *second)
{
    wk_module *self = wk_module_new("Pair", sizeof(pair_of_maps),
                                    WK_OPTS(wk_module_opts, .forward_multi = pair_forward));
    pair_of_maps *s = wk_module_state(self);
    if (!s)
        return NULL;
    wk_register_module(self, "maps", &s->maps, wk_nn_module_list(WK_MODULES(first, second)));
    wk_register_parameter(self, "gain", &s->gain, wk_full(WK_DIMS(1), 2, NULL));
    wk_register_buffer(self, "kept", NULL, wk_zeros(WK_DIMS(1), NULL), true);
    wk_register_buffer(self, "scratch", NULL, wk_zeros(WK_DIMS(1), NULL), false);
    return self;
}

static const char *names_of(wk_named_tensors list)
{
    static char text[500];
    text[0] = '\0';
    for (int64_t i = 0; i < list.count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s ", list.items[i].name);
    return text;
}

TEST(several_inputs_and_outputs)
{
    wk_module *pair = pair_new(wk_nn_relu(), wk_nn_identity());
    wk_tensors inputs = WK_TENSORS(FLOATS(WK_DIMS(2), -1, 3), FLOATS(WK_DIMS(1), -5));
    wk_tensors outputs = wk_forward_multi(pair, inputs);
    ck_assert_int_eq(outputs.count, 3);
    ASSERT_VALUES(outputs.items[0], 0, 6);
    ck_assert_ptr_null(outputs.items[1]);
    ASSERT_VALUES(outputs.items[2], -5);
    ASSERT_VALUES(
        wk_tensor_at(
            wk_forward_multi(wk_nn_sequential(WK_MODULES(pair, wk_nn_hardtanh(1, 5))), inputs), 0),
        1, 5);
}

TEST(a_shared_module_is_listed_once_but_in_the_state_dict)
{
    wk_module *linear = wk_nn_linear(2, 2, WK_OPTS(wk_linear_opts, .bias = false));
    wk_module *pair = pair_new(linear, linear);
    ck_assert_str_eq(names_of(wk_named_parameters(pair)), "gain maps.0.weight ");
    ck_assert_str_eq(names_of(wk_named_buffers(pair)), "kept scratch ");
    ck_assert_str_eq(names_of(wk_state_dict(pair)), "gain kept maps.0.weight maps.1.weight ");
    ck_assert_int_eq(wk_parameters(pair).count, 2);
    ck_assert_int_eq(wk_all_modules(pair).count, 3);
    ck_assert_str_eq(wk_named_children(wk_child_at(pair, -1)).items[1].name, "1");
}

TEST(an_error_names_the_path_from_the_outermost_call)
{
    wk_module *inner = wk_nn_sequential(WK_MODULES(wk_nn_relu(), wk_nn_linear(3, 2, NULL)));
    wk_module *net = wk_nn_sequential((wk_modules){0});
    wk_register_module(net, "encoder", NULL, pair_new(wk_nn_relu(), inner));
    wk_tensor *x = wk_ones(WK_DIMS(1, 2), NULL);
    wk_forward_multi(net, WK_TENSORS(x, x));
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_linear (in \"encoder.maps.1.1\"): ");
    wk_forward(inner, x);
    ASSERT_ERROR(WK_ERROR_SHAPE, "wk_linear (in \"1\"): ");
    ck_assert_ptr_null(this_thread.location);
}

static wk_tensor *check_own_path(wk_module *self, wk_tensor *x)
{
    if (atoi(this_thread.location->path(this_thread.location)) != *(int *)wk_module_state(self))
        wk_set_error(WK_ERROR_USER, "wrong path");
    return x;
}

TEST(paths_among_many_children_are_found_at_once)
{
    wk_module *net = wk_nn_sequential((wk_modules){0});
    for (int i = 0; i < 100000; i++) {
        wk_module *child =
            wk_module_new("Probe", sizeof i, WK_OPTS(wk_module_opts, .forward = check_own_path));
        *(int *)wk_module_state(child) = i;
        wk_module_append(net, child);
    }
    ASSERT_VALUES(wk_forward(net, FLOATS(WK_DIMS(1), 4)), 4);
}

TEST(deep_nesting_is_listed_and_freed_but_not_called)
{
    wk_module *net = wk_nn_linear(1, 1, NULL);
    for (int i = 0; i < 50000; i++)
        net = wk_nn_sequential(WK_MODULES(net));
    ck_assert_int_eq(wk_parameters(wk_module_clone(net)).count, 2);
    wk_forward(net, wk_ones(WK_DIMS(1), NULL));
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "more than 1000 deep");
}

TEST(cycles_are_refused)
{
    wk_module *inner = wk_nn_sequential(WK_MODULES(wk_nn_relu()));
    wk_module *outer = wk_nn_sequential(WK_MODULES(wk_nn_sequential(WK_MODULES(inner))));
    wk_module_append(inner, inner);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "its own descendant");
    wk_module_append(inner, outer);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "its own descendant");
    wk_set_submodule(outer, "0.0.0", outer);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "its own descendant");
    ck_assert_int_eq(wk_all_modules(outer).count, 4);
    wk_set_submodule(outer, "0", wk_nn_tanh());
    ck_assert_int_eq(wk_module_append(inner, outer), WK_OK);
}

static wk_tensor *return_null(wk_module *self, wk_tensor *x)
{
    (void)self;
    (void)x;
    return NULL;
}

TEST(misuse_is_reported)
{
    wk_module *pair = pair_new(wk_nn_relu(), wk_nn_relu());
    wk_tensor *x = wk_ones(WK_DIMS(2), NULL), *outside;
    wk_register_buffer(pair, "gain", NULL, x, true);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "already has a parameter \"gain\"");
    wk_register_buffer(pair, "new", &outside, x, true);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "outside the module's state");
    wk_register_parameter(pair, "new", NULL, wk_mul(wk_get_parameter(pair, "gain"), x));
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "use wk_detach");
    wk_get_parameter(pair, "maps.0.weight");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "has no parameter \"maps.0.weight\"");
    wk_get_parameter(pair, "gai");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "has no parameter \"gai\"; similar names: \"gain\"");
    wk_child_at(pair, 1);
    ASSERT_ERROR(WK_ERROR_INDEX, "outside the 1 children");
    wk_forward(wk_child_at(pair, 0), x);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "a ModuleList cannot be called");
    wk_forward_multi(wk_nn_relu(), WK_TENSORS(x, x));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "takes 1 input, not 2");
    wk_forward(wk_module_new("Lazy", 0, WK_OPTS(wk_module_opts, .forward = return_null)), x);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "of a Lazy returned NULL");
    wk_nn_sequential(WK_MODULES(pair, NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "child 1 is NULL");
}

TEST(constructors_check_their_arguments)
{
    ck_assert_ptr_null(wk_nn_linear(-1, 2, NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "wk_nn_linear: in_features is -1");
    ck_assert_ptr_null(wk_nn_linear(INT64_MAX, INT64_MAX, NULL));
    ASSERT_ERROR(WK_ERROR_MEMORY, "overflows");
    wk_nn_conv2d(4, 6, WK_DIMS(3), WK_OPTS(wk_conv_opts, .groups = 4));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "does not divide out_channels, 6");
    wk_nn_conv2d(4, 6, WK_DIMS(3, 3, 3), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "kernel_size has 3 numbers");
    wk_nn_conv2d(4, 6, WK_DIMS(3),
                 WK_OPTS(wk_conv_opts, .same_padding = true, .stride = WK_DIMS(2)));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "same_padding does not go with the stride");
    wk_nn_dropout(1.5);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "1.5");
    wk_nn_transformer_encoder_layer(10, 4, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "num_heads, 4, does not divide");
    wk_forward(wk_nn_multihead_attention(4, 2, NULL), wk_ones(WK_DIMS(3, 2, 5), NULL));
    ASSERT_ERROR(WK_ERROR_SHAPE, "the query");
}

TEST(replacing_updates_the_field_and_names_may_hold_dots)
{
    wk_module *pair = pair_new(wk_nn_relu(), wk_nn_relu());
    wk_set_parameter(pair, "gain", FLOATS(WK_DIMS(1), 10));
    wk_set_submodule(pair, "maps.0", wk_nn_identity());
    wk_tensor *x = FLOATS(WK_DIMS(1), -1);
    wk_tensor *y = wk_tensor_at(wk_forward_multi(pair, WK_TENSORS(x, x)), 0);
    ASSERT_VALUES(y, -10);
    ck_assert(wk_requires_grad(y));

    wk_register_module(pair, "maps.extra", NULL, wk_nn_prelu(1, 0.5));
    ASSERT_VALUES(wk_get_parameter(pair, "maps.extra.weight"), 0.5);
    wk_set_buffer(pair, "kept", x);
    ck_assert_ptr_eq(wk_get_buffer(pair, "kept"), x);
}

TEST(modes)
{
    wk_module *dropout = wk_nn_dropout(1), *net = wk_nn_sequential(WK_MODULES(dropout));
    wk_tensor *x = FLOATS(WK_DIMS(1), 3);
    ASSERT_VALUES(wk_forward(net, x), 0);
    wk_eval(net);
    ASSERT_VALUES(wk_forward(net, x), 3);
    wk_set_training(net, true);
    ck_assert(wk_is_training(net) && !wk_is_training(dropout));
}

typedef struct hook_log {
    int64_t id;
    int calls, destroyed;
} hook_log;

static void count_destruction(void *user)
{
    ((hook_log *)user)->destroyed++;
}

static wk_tensors negate_input_once(wk_module *module, wk_tensors inputs, void *user)
{
    hook_log *log = user;
    wk_remove_forward_hook(module, log->id);
    log->calls += log->destroyed == 0;
    return WK_TENSORS(wk_neg(inputs.items[0]));
}

static wk_tensors add_input(wk_module *module, wk_tensors inputs, wk_tensors outputs, void *user)
{
    (void)module;
    (void)user;
    return WK_TENSORS(wk_add(outputs.items[0], inputs.items[0]));
}

TEST(hooks_change_values_and_can_remove_themselves)
{
    wk_module *relu = wk_nn_relu();
    hook_log log = {0};
    log.id = wk_register_forward_pre_hook(relu, negate_input_once, &log, count_destruction);
    int64_t id = wk_register_forward_hook(relu, add_input, NULL, NULL);
    wk_tensor *x = FLOATS(WK_DIMS(2), 1, -2);
    ASSERT_VALUES(wk_forward(relu, x), -1, 4);
    ck_assert(log.calls == 1 && log.destroyed == 1);
    ASSERT_VALUES(wk_forward(relu, x), 2, -2);
    wk_remove_forward_hook(relu, id);
    ASSERT_VALUES(wk_forward(relu, x), 1, 0);
    wk_remove_forward_hook(relu, id);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no hook");
    ck_assert_int_eq(wk_register_forward_hook(NULL, add_input, &log, count_destruction), 0);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "`module` is NULL");
    ck_assert_int_eq(log.destroyed, 2);
}

TEST(signature_and_metadata)
{
    wk_module *net = wk_nn_relu();
    ck_assert_ptr_null(wk_module_inputs(net));
    wk_module_set_signature(net, "tokens[batch, time]", NULL);
    wk_module_set_metadata(net, "a", "1");
    wk_module_set_metadata(net, "b", "2");
    wk_module_set_metadata(net, "c", "3");
    wk_module_set_metadata(net, "a", "4");
    wk_module_set_metadata(net, "b", NULL);
    net = wk_module_clone(net);
    ck_assert_str_eq(wk_module_inputs(net), "tokens[batch, time]");
    ck_assert_ptr_null(wk_module_outputs(net));
    ck_assert_ptr_null(wk_module_get_metadata(net, "b"));
    wk_metadata all = wk_module_metadata(net);
    ck_assert_int_eq(all.count, 2);
    ck_assert_str_eq(all.items[0].value, "4");
    ck_assert_str_eq(all.items[1].key, "c");
}

TEST(summary)
{
    wk_module *net =
        wk_nn_sequential(WK_MODULES(wk_nn_linear(3, 4, NULL), wk_nn_batch_norm1d(4, NULL)));
    wk_freeze(wk_child_at(net, 1));
    ck_assert_str_eq(
        wk_module_summary(net, WK_TENSORS(wk_ones(WK_DIMS(5, 3), NULL))),
        "module   type         output  parameters\n"
        "(model)  Sequential   [5, 4]           0\n"
        "0        Linear       [5, 4]          16  weight [4, 3], bias [4]\n"
        "1        BatchNorm1d  [5, 4]           8  weight [4] frozen, bias [4] frozen\n"
        "24 parameters, of which 16 are trained\n");
    ck_assert(wk_is_training(wk_child_at(net, 1)));
    ASSERT_VALUES(wk_get_buffer(net, "1.num_batches_tracked"), 0);
}

static void *call_and_fail_in_own_parent(void *shared)
{
    bool right = true;
    for (int i = 0; i < 300; i++) {
        wk_scope *scope = wk_scope_open();
        wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_relu(), shared));
        right &= wk_forward(net, wk_ones(WK_DIMS(3), NULL)) != NULL;
        wk_forward(net, wk_ones(WK_DIMS(2), NULL));
        right &= strstr(wk_error_message(), "(in \"1.0\")") != NULL;
        wk_clear_error();
        wk_scope_close(scope);
    }
    return right ? shared : NULL;
}

TEST(threads_share_a_module)
{
    wk_module *shared = wk_nn_sequential(WK_MODULES(wk_nn_linear(3, 2, NULL)));
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, call_and_fail_in_own_parent, shared), 0);
    for (int i = 0; i < 3; i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_eq(result, shared);
    }
}

static void use_modules(void *context)
{
    (void)context;
    wk_module *image = wk_nn_sequential(WK_MODULES(
        wk_nn_conv1d(2, 2, WK_DIMS(2),
                     WK_OPTS(wk_conv_opts, .same_padding = true, .padding_mode = WK_PAD_REFLECT)),
        wk_nn_batch_norm1d(2, NULL), wk_nn_dropout1d(0.5), wk_nn_prelu(1, 0.2),
        wk_nn_instance_norm1d(2, NULL),
        wk_nn_multihead_attention(4, 2,
                                  WK_OPTS(wk_multihead_attention_opts, .need_weights = true,
                                          .is_causal = true, .add_bias_kv = true))));
    wk_module *layer = wk_nn_transformer_encoder_layer(
        4, 2, WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 3));
    wk_module *text = wk_nn_sequential(
        WK_MODULES(wk_nn_embedding(3, 4, WK_OPTS(wk_embedding_opts, .padding_idx = 0)),
                   wk_nn_transformer_encoder(layer, 1, NULL)));
    wk_module *pair = pair_new(image, text);
    wk_module_set_signature(pair, "x, tokens", "y");
    wk_module_set_metadata(pair, "key", "value");
    wk_tensors inputs = WK_TENSORS(wk_ones(WK_DIMS(2, 2, 4), NULL),
                                   wk_ones(WK_DIMS(3), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64)));
    wk_forward_multi(pair, inputs);
    wk_module_summary(pair, inputs);
    wk_named_children(pair);
    wk_module_metadata(pair);
    wk_eval(pair);
    wk_orthogonal_(wk_empty(WK_DIMS(3, 2), NULL), 1, NULL);
    wk_trunc_normal_(wk_empty(WK_DIMS(9), NULL), 0, 1, 0, 1, NULL);
}

TEST(running_out_of_memory)
{
    ck_assert_int_gt(fail_each_allocation(use_modules, NULL), 100);
}
