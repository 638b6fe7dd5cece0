/* Loading, copying, averaging, freezing and converting a module's tensors. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/test.h"

#define STATE(...)                                              \
    ((wk_named_tensors){WK_ARRAY(wk_named_tensor, __VA_ARGS__), \
                        WK_LENGTH(wk_named_tensor, __VA_ARGS__)})

static wk_module *linear_of(double weight, double bias)
{
    wk_module *linear = wk_nn_linear(1, 1, NULL);
    wk_load_state_dict(linear,
                       STATE({"bias", wk_full(WK_DIMS(1), bias, NULL)},
                             {"weight", wk_full(WK_DIMS(1, 1), weight, NULL)}),
                       NULL);
    return linear;
}

static wk_tensor *at_one(wk_module *module)
{
    return wk_forward(module, wk_ones(WK_DIMS(1), NULL));
}

TEST(a_strict_load_lists_every_fault_and_changes_nothing)
{
    wk_module *net = wk_nn_sequential(WK_MODULES(linear_of(2, 1), linear_of(3, 0)));
    wk_tensor *x = wk_to(FLOATS(WK_DIMS(1), 7), WK_FLOAT16);
    wk_named_tensors state = STATE({"0.bias", x}, {"0.weight", x}, {"2.bias", x});
    const char *faults =
        "1 misshapen, 2 missing and 1 unexpected keys; misshapen: \"0.weight\" ([1] in place of "
        "[1, 1]); missing: \"1.weight\", \"1.bias\"; unexpected: \"2.bias\"";
    ck_assert_str_eq(wk_state_dict_differences(net, state), faults);
    ck_assert_str_eq(wk_state_dict_differences(net, wk_state_dict(net)), "");
    wk_load_state_dict(net, state, NULL);
    ASSERT_ERROR(WK_ERROR_SHAPE, faults);
    wk_load_state_dict(net, state, WK_OPTS(wk_load_state_opts, .strict = false));
    ASSERT_ERROR(WK_ERROR_SHAPE, "1 misshapen, 0 missing");
    wk_load_state_dict(net, STATE({"0.bias", x}, {"0.bias", x}), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "\"0.bias\" twice");
    ASSERT_VALUES(at_one(net), 9);
    wk_load_state_dict(net, STATE({"0.bias", x}, {"2.bias", x}),
                       WK_OPTS(wk_load_state_opts, .strict = false));
    ASSERT_VALUES(at_one(net), 27);
}

TEST(a_load_can_swap_live_tensors_and_counts_as_a_write)
{
    wk_module *a = linear_of(2, 1), *b = linear_of(3, 0);
    wk_module *net = wk_nn_sequential(WK_MODULES(a, b));
    wk_tensor *before = at_one(net);
    wk_copy_state(net, wk_nn_sequential(WK_MODULES(b, a)));
    ASSERT_VALUES(at_one(net), 7);
    wk_backward(before);
    ASSERT_ERROR(WK_ERROR_AUTOGRAD, "changed in place");
}

TEST(averaging_moves_a_tied_weight_once_and_copies_counts)
{
    wk_module *shared = linear_of(0, 0);
    wk_module *target = wk_nn_sequential(WK_MODULES(shared, shared, wk_nn_batch_norm1d(1, NULL)));
    wk_module *source =
        wk_nn_sequential(WK_MODULES(linear_of(8, 4), linear_of(8, 4), wk_nn_batch_norm1d(1, NULL)));
    wk_fill_(wk_get_buffer(source, "2.num_batches_tracked"), 9);
    wk_average_state(target, source, 0.25);
    ASSERT_VALUES(at_one(shared), 3);
    ASSERT_VALUES(wk_get_buffer(target, "2.num_batches_tracked"), 9);
    wk_average_state(shared, source, 0.5);
    ASSERT_ERROR(WK_ERROR_SHAPE, "missing: \"weight\"");
}

TEST(a_clone_keeps_ties_and_modes_and_shares_nothing)
{
    wk_module *net = wk_nn_sequential(WK_MODULES(linear_of(2, 0), linear_of(5, 1)));
    wk_set_parameter(net, "1.weight", wk_get_parameter(net, "0.weight"));
    wk_requires_grad_(wk_get_parameter(net, "0.bias"), false);
    wk_set_training(wk_child_at(net, 1), false);
    wk_module *copy = wk_module_clone(net);
    ck_assert_int_eq(wk_parameters(copy).count, 3);
    ck_assert(wk_is_training(copy) && !wk_is_training(wk_child_at(copy, 1)));
    wk_backward(at_one(copy));
    ASSERT_VALUES(wk_grad(wk_get_parameter(copy, "0.weight")), 4);
    ck_assert_ptr_null(wk_grad(wk_get_parameter(copy, "0.bias")));
    ck_assert_ptr_null(wk_grad(wk_get_parameter(net, "0.weight")));
    wk_step(wk_sgd(wk_parameters(copy), WK_OPTS(wk_sgd_opts, .lr = 0.25)));
    ASSERT_VALUES(at_one(copy), 1.75);
    ASSERT_VALUES(at_one(net), 5);
}

static void free_label(void *state)
{
    free(*(char **)state);
}

static void copy_label(void *copy, const void *original)
{
    *(char **)copy = strdup(*(char *const *)original);
}

static wk_module *labelled_new(bool can_clone)
{
    wk_module *self = wk_module_new(
        "Labelled", sizeof(char *),
        WK_OPTS(wk_module_opts, .destroy = free_label, .clone = can_clone ? copy_label : NULL));
    if (self)
        *(char **)wk_module_state(self) = strdup("label");
    return self;
}

TEST(a_state_that_owns_memory_needs_a_clone_function)
{
    wk_module *original = labelled_new(true);
    char **label = wk_module_state(wk_module_clone(original));
    ck_assert_ptr_ne(*label, *(char **)wk_module_state(original));
    ck_assert_str_eq(*label, "label");
    wk_module_clone(wk_nn_module_list(WK_MODULES(original, labelled_new(false))));
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "a Labelled has a destructor but no `clone`");
}

TEST(a_frozen_module_stays_as_it_is)
{
    wk_module *net = wk_nn_sequential(WK_MODULES(linear_of(2, 0), linear_of(3, 0)));
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_backward(at_one(net));
    wk_freeze(wk_child_at(net, 0));
    wk_backward(at_one(net));
    wk_step(sgd);
    ASSERT_VALUES(wk_get_parameter(net, "0.weight"), 2);
    ASSERT_VALUES(wk_get_parameter(net, "1.weight"), -1);
    wk_unfreeze(net);
    ck_assert(wk_requires_grad(wk_get_parameter(net, "0.weight")));
}

TEST(an_optimizer_follows_a_conversion)
{
    wk_module *net = linear_of(2, 0);
    wk_register_buffer(net, "count", NULL, INTEGERS(WK_DIMS(1), 3), true);
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 1, .momentum = 0.5));
    wk_backward(at_one(net));
    wk_step(sgd);
    wk_module_to(net, WK_FLOAT64);
    wk_backward(wk_forward(net, DOUBLES(WK_DIMS(1), 1)));
    wk_step(sgd);
    wk_tensor *weight = wk_get_parameter(net, "weight");
    ASSERT_VALUES(weight, 2 - 1 - 2.5);
    ck_assert_int_eq(wk_dtype_of(weight), WK_FLOAT64);
    ck_assert_int_eq(wk_dtype_of(wk_get_buffer(net, "count")), WK_INT64);
    wk_module_to(net, WK_INT32);
    ASSERT_ERROR(WK_ERROR_DTYPE, "int32");
}

LOOP_TEST(a_sum_of_gradients_follows_a_conversion, 2)
{
    wk_module *net = linear_of(2, 0);
    wk_optimizer *sgd = wk_sgd(wk_parameters(net), WK_OPTS(wk_sgd_opts, .lr = 1));
    wk_backward(at_one(net));
    wk_sum_grad(sgd);
    wk_module_to(net, WK_FLOAT64);
    if (_i == 1)
        wk_backward(wk_forward(net, DOUBLES(WK_DIMS(1), 1)));
    wk_step(sgd);
    ASSERT_VALUES(wk_get_parameter(net, "weight"), 2 - 1 - _i);
}

static void copy_and_convert(void *context)
{
    (void)context;
    wk_module *net = wk_nn_sequential(
        WK_MODULES(linear_of(2, 0), labelled_new(true), wk_nn_batch_norm1d(1, NULL)));
    wk_module *copy = wk_module_clone(net);
    wk_module_to(copy, WK_BFLOAT16);
    wk_average_state(copy, net, 0.5);
    wk_copy_state(net, copy);
    wk_state_dict_differences(net, wk_named_buffers(copy));
    wk_freeze(copy);
}

TEST(running_out_of_memory)
{
    ck_assert_int_gt(fail_each_allocation(copy_and_convert, NULL), 100);
}
