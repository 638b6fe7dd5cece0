#include <math.h>
#include <string.h>

#include "tests/support/test.h"

/* y = [[1, 2], [3, 4], [5, 6]] x + [1, 1, 1], with the change [[1], [0], [-1]] [[2, 1]] * 4. */
static wk_module *small_layer(void)
{
    wk_module *layer = wk_nn_linear(2, 3, NULL);
    wk_set_parameter(layer, "weight", FLOATS(WK_DIMS(3, 2), 1, 2, 3, 4, 5, 6));
    wk_set_parameter(layer, "bias", FLOATS(WK_DIMS(3), 1, 1, 1));
    wk_lora_add(layer, 1, WK_OPTS(wk_lora_opts, .alpha = 4));
    wk_set_parameter(layer, "lora_A.weight", FLOATS(WK_DIMS(1, 2), 2, 1));
    wk_set_parameter(layer, "lora_B.weight", FLOATS(WK_DIMS(3, 1), 1, 0, -1));
    return layer;
}

static wk_module *encoder(void)
{
    return wk_nn_transformer_encoder_layer(
        4, 2, WK_OPTS(wk_transformer_layer_opts, .dim_feedforward = 6, .dropout = 0));
}

static void make_adapters_count(wk_module *model)
{
    wk_tensors adapters = wk_lora_parameters(model);
    for (int64_t i = 0; i < adapters.count; i++)
        wk_uniform_(wk_detach(adapters.items[i]), -1, 1, NULL);
}

static int count_trained(wk_module *model)
{
    wk_tensors all = wk_parameters(model);
    int count = 0;
    for (int64_t i = 0; i < all.count; i++)
        count += wk_requires_grad(all.items[i]);
    return count;
}

TEST(an_adapter_adds_its_scaled_change)
{
    wk_module *layer = small_layer();
    wk_tensor *y = wk_forward(layer, FLOATS(WK_DIMS(2), 1, 1));
    ASSERT_VALUES(y, 16, 8, 0);
    wk_backward(wk_select(y, 0, 0));
    ASSERT_VALUES(wk_grad(wk_get_parameter(layer, "lora_A.weight")), 4, 4);
    ASSERT_VALUES(wk_grad(wk_get_parameter(layer, "lora_B.weight")), 12, 0, 0);
    ck_assert_ptr_null(wk_grad(wk_get_parameter(layer, "weight")));
}

TEST(a_merge_leaves_the_old_names_and_what_was_tied)
{
    wk_module *layer = small_layer(), *table = wk_nn_embedding(3, 2, NULL);
    wk_set_parameter(table, "weight", wk_get_parameter(layer, "weight"));
    wk_lora_merge(layer);
    ASSERT_VALUES(wk_get_parameter(layer, "weight"), 9, 6, 3, 4, -3, 2);
    ASSERT_VALUES(wk_get_parameter(table, "weight"), 1, 2, 3, 4, 5, 6);
    ASSERT_VALUES(wk_forward(layer, FLOATS(WK_DIMS(2), 1, 1)), 16, 8, 0);
    ck_assert_int_eq(wk_state_dict(layer).count, 2);
    ck_assert_int_eq(wk_child_count(layer), 0);
}

TEST(autocast_does_not_round_a_merge)
{
    wk_module *layer = small_layer();
    wk_set_parameter(layer, "lora_A.weight", FLOATS(WK_DIMS(1, 2), 1.001, 0));
    wk_set_autocast(WK_BFLOAT16);
    wk_lora_merge(layer);
    ASSERT_VALUES(wk_get_parameter(layer, "weight"), 5.004, 2, 3, 4, 0.996, 6);
}

TEST(removing_gives_the_base_back)
{
    wk_module *layer = small_layer(), *copy = wk_module_clone(layer);
    wk_lora_remove(layer);
    ASSERT_VALUES(wk_forward(layer, FLOATS(WK_DIMS(2), 1, 1)), 4, 8, 12);
    ASSERT_VALUES(wk_forward(copy, FLOATS(WK_DIMS(2), 1, 1)), 16, 8, 0);
}

TEST(a_half_precision_layer_gets_a_float32_adapter)
{
    wk_module *layer = wk_nn_linear(2, 3, NULL);
    wk_module_to(layer, WK_BFLOAT16);
    wk_lora_add(layer, 2, NULL);
    ck_assert_int_eq(wk_dtype_of(wk_lora_parameters(layer).items[0]), WK_FLOAT32);
    wk_tensor *x = wk_to(FLOATS(WK_DIMS(2), 1, 1), WK_BFLOAT16);
    ck_assert_int_eq(wk_dtype_of(wk_forward(layer, x)), WK_BFLOAT16);
    wk_lora_merge(layer);
    ck_assert_int_eq(wk_dtype_of(wk_get_parameter(layer, "weight")), WK_BFLOAT16);
}

TEST(dropout_follows_the_mode_and_spares_the_base)
{
    wk_module *layer = wk_nn_linear(2, 3, NULL);
    wk_tensor *x = FLOATS(WK_DIMS(2), 1, 1), *base = wk_forward(layer, x);
    wk_lora_add(layer, 1, WK_OPTS(wk_lora_opts, .dropout = 1));
    make_adapters_count(layer);
    ASSERT_CLOSE(wk_forward(layer, x), base, 0);
    wk_eval(layer);
    ck_assert(wk_item(wk_max(wk_abs(wk_sub(wk_forward(layer, x), base)))) > 1e-3);
}

TEST(targets_match_whole_parts_at_the_end_of_a_name)
{
    wk_module *model = wk_nn_sequential(WK_MODULES(encoder(), encoder()));
    wk_lora_add(model, 2,
                WK_OPTS(wk_lora_opts, .targets = "0.self_attn, linear2", .exclude = "^0.linear2"));
    wk_lora_add(model, 3, WK_OPTS(wk_lora_opts, .targets = "1.linear1"));
    static const int64_t ranks[] = {2, 2, 0, 0, 0, 0, 3, 2};
    wk_linear_layers layers = wk_lora_layers(model);
    ck_assert_int_eq(layers.count, 8);
    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(layers.items[i].rank, ranks[i]);
    ck_assert_str_eq(layers.items[1].name, "0.self_attn.out_proj");
    ck_assert_int_eq(layers.items[0].out_features, 12);
    ck_assert_int_eq(count_trained(model), 8);
}

TEST(clones_plans_and_merges_compute_the_same)
{
    wk_module *model = encoder();
    wk_tensor *x = wk_randn(WK_DIMS(3, 2, 4), NULL), *base = wk_forward(model, x);
    wk_lora_add(model, 2, NULL);
    ASSERT_CLOSE(wk_forward(model, x), base, 0);
    make_adapters_count(model);
    wk_tensor *y = wk_forward(model, x);
    wk_plan *plan = wk_plan_module(model, WK_TENSORS(x), NULL);
    wk_module *other = encoder(), *copy = wk_module_clone(model);
    wk_lora_add(other, 2, NULL);
    wk_copy_state(other, model);
    wk_lora_merge(model);
    ASSERT_CLOSE(wk_forward(model, x), y, 1e-5);
    ASSERT_CLOSE(wk_forward(copy, x), y, 0);
    ASSERT_CLOSE(wk_forward(other, x), y, 0);
    ASSERT_CLOSE(wk_tensor_at(wk_plan_forward(plan, WK_TENSORS(x)), 0), y, 1e-5);
}

TEST(bad_requests_change_nothing)
{
    wk_module *model = encoder();
    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .targets = "linear1, ear2"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no linear layer is named \"ear2\"");
    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .targets = "linear1", .exclude = "linear1"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "leave no layer");
    wk_lora_add(model, 5, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "above the width of the layer \"self_attn.out_proj\"");
    wk_lora_add(model, 5, WK_OPTS(wk_lora_opts, .targets = "linear1"));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "4 inputs and 6 outputs; use a rank of at most 4");
    wk_lora_add(model, 0, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "at least 1");
    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .alpha = NAN));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "alpha");
    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .dropout = 2));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "probability");
    wk_lora_add(wk_nn_relu(), 2, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no linear layer");
    wk_lora_save(model, temporary_path("adapter"), NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no adapter");
    ck_assert_int_eq(count_trained(model), 12);

    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .targets = "linear2", .freeze = false));
    wk_lora_add(model, 2, NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "\"linear2\" has an adapter already");
    ck_assert_int_eq(wk_parameters(model).count, 14);
    ck_assert_int_eq(count_trained(model), 14);
}

/* An import with a tied head, a weight in blocks, and a layer that is called twice. */
static wk_module *imported_model(void)
{
    wk_module *table = wk_nn_embedding(5, 4, NULL), *head = wk_nn_linear(4, 5, NULL);
    wk_module *twice = wk_nn_linear(4, 4, NULL);
    wk_set_parameter(head, "weight", wk_get_parameter(table, "weight"));
    wk_module *model = wk_nn_sequential(WK_MODULES(table, twice, encoder(), twice, head));
    size_t size = 0;
    const void *bytes =
        wk_export_onnx_to_memory(model, WK_TENSORS(INTEGERS(WK_DIMS(3), 4, 0, 2)), &size, NULL);
    return wk_import_onnx_from_memory(bytes, size, NULL);
}

typedef struct attempt {
    wk_module *model;
    int step;
} attempt;

static void take_step(wk_module *model, int step)
{
    size_t size;
    if (step == 0)
        wk_lora_add(model, 2, NULL);
    else if (step == 1)
        wk_lora_load(model, temporary_path("adapter"), NULL);
    else if (step == 2)
        wk_lora_save(model, temporary_path("adapter"), NULL);
    else if (step == 3)
        wk_export_onnx_to_memory(model, (wk_tensors){0}, &size, NULL);
    else
        wk_lora_merge(model);
}

/* A step that succeeds is made on a copy, so that the next attempt starts alike. */
static void attempt_step(void *context)
{
    const attempt *self = context;
    wk_module *model = wk_module_clone(self->model);
    wk_tensors before = wk_parameters(model);
    int trained = count_trained(model);
    if (wk_error() != WK_OK)
        return;
    take_step(model, self->step);
    if (wk_error() == WK_OK)
        return;
    wk_clear_error();
    wk_tensors after = wk_parameters(model);
    ck_assert(after.count == before.count && count_trained(model) == trained);
    ck_assert(memcmp(after.items, before.items, (size_t)after.count * sizeof(wk_tensor *)) == 0);
    wk_fail(WK_ERROR_MEMORY, "it ran out of memory");
}

LOOP_TEST(a_failed_allocation_changes_nothing, 5)
{
    wk_module *base = imported_model(), *model = wk_module_clone(base);
    wk_lora_add(model, 2, NULL);
    wk_lora_save(model, temporary_path("adapter"), NULL);
    ck_assert_int_gt(fail_each_allocation(attempt_step, &(attempt){_i < 2 ? base : model, _i}), 10);
}

TEST(an_import_saves_loads_and_merges)
{
    wk_module *model = imported_model(), *other = wk_module_clone(model);
    wk_tensor *x = INTEGERS(WK_DIMS(3), 1, 3, 2), *table = wk_get_parameter(model, "0.weight");
    int64_t count = wk_state_dict(model).count;
    wk_lora_add(model, 2, WK_OPTS(wk_lora_opts, .alpha = 0.5));
    ck_assert_int_eq(wk_lora_layers(model).count, 8);
    make_adapters_count(model);
    wk_tensor *y = wk_forward(model, x);
    wk_lora_save(model, temporary_path("adapter"), NULL);
    wk_lora_load(other, temporary_path("adapter"), NULL);
    ASSERT_CLOSE(wk_forward(other, x), y, 0);
    wk_copy_state(other, model);

    wk_lora_merge(model);
    ASSERT_CLOSE(wk_forward(model, x), y, 1e-5);
    ASSERT_CLOSE(wk_forward(wk_module_clone(model), x), y, 1e-5);
    ck_assert_ptr_eq(wk_get_parameter(model, "0.weight"), table);
    ck_assert_int_eq(wk_state_dict(model).count, count + 1);
    ASSERT_SHAPE(wk_get_parameter(model, "4.weight_transposed"), WK_DIMS(4, 5));
}
