#include "tests/support/test.h"

typedef struct model_bytes {
    const void *bytes;
    size_t size;
} model_bytes;

/* It is fixed at batch 1, and has weights, running statistics and a constant shape. */
static model_bytes small_model(void)
{
    wk_module *net = wk_nn_sequential(WK_MODULES(wk_nn_conv2d(1, 2, WK_DIMS(2, 2), NULL),
                                                 wk_nn_batch_norm2d(2, NULL), wk_nn_flatten(1, -1),
                                                 wk_nn_linear(8, 3, NULL)));
    model_bytes model;
    model.bytes = wk_export_onnx_to_memory(net, WK_TENSORS(wk_ones(WK_DIMS(1, 1, 3, 3), NULL)),
                                           &model.size, NULL);
    ASSERT_OK();
    return model;
}

static void import_and_train(void *context)
{
    const model_bytes *model = context;
    wk_module *module = wk_import_onnx_from_memory(
        model->bytes, model->size,
        WK_OPTS(wk_import_opts, .inputs = "input[batch, _, _, _]", .freeze = "0"));
    wk_module *copy = wk_module_clone(module);
    wk_train(copy);
    wk_tensors inputs = wk_onnx_example_inputs(copy, 4);
    wk_onnx_inner_values(module, inputs);
    wk_backward(wk_sum(wk_tensor_at(wk_forward_multi(copy, inputs), 0), WK_NO_DIMS, false));
}

TEST(an_import_survives_each_failed_allocation)
{
    model_bytes model = small_model();
    ck_assert_int_gt(fail_each_allocation(import_and_train, &model), 10);
}

static void import_and_copy(void *context)
{
    const model_bytes *model = context;
    wk_module *module = wk_import_onnx_from_memory(
        model->bytes, model->size, WK_OPTS(wk_import_opts, .inputs = "input[batch, _, _, _]"));
    size_t size;
    wk_onnx_working_inputs(module, 2);
    wk_export_onnx_to_memory(
        module, (wk_tensors){0}, &size,
        WK_OPTS(wk_export_opts, .opset = 7, .inputs = "x[rows, _, _, _]", .outputs = "y"));
}

TEST(a_copy_survives_each_failed_allocation)
{
    model_bytes model = small_model();
    ck_assert_int_gt(fail_each_allocation(import_and_copy, &model), 10);
}

static void import_and_trace(void *context)
{
    const model_bytes *model = context;
    wk_module *module = wk_import_onnx_from_memory(
        model->bytes, model->size, WK_OPTS(wk_import_opts, .inputs = "input[batch, _, _, _]"));
    wk_set_submodule(module, "3", wk_nn_linear(8, 5, NULL));
    size_t size;
    wk_export_onnx_to_memory(module, (wk_tensors){0}, &size, NULL);
}

TEST(a_copy_with_a_new_head_survives_each_failed_allocation)
{
    model_bytes model = small_model();
    ck_assert_int_gt(fail_each_allocation(import_and_trace, &model), 10);
}

/* PyTorch's default exporter wrote this file. It has two fresh norms and a linear layer in `body`,
 * a head that is tied to its table, and a class token that is expanded to a batch of 2. */
static void import_with_records(void *context)
{
    wk_module *module =
        wk_import_onnx(TEST_DATA_FOLDER "/recorded_roles.onnx",
                       WK_OPTS(wk_import_opts, .freeze = "body", .unfreeze = "body.2"));
    *(int64_t *)context = wk_named_parameters(wk_get_submodule(module, "body")).count;
    size_t size;
    wk_export_onnx_to_memory(module, (wk_tensors){0}, &size, NULL);
}

TEST(reading_records_survives_each_failed_allocation)
{
    int64_t count;
    ck_assert_int_gt(fail_each_allocation(import_with_records, &count), 10);
    ck_assert_int_eq(count, 5);
}

static wk_tensors give_zeros(wk_module *module, wk_tensors inputs, wk_tensors outputs, void *seen)
{
    (void)module;
    *(wk_dims *)seen = wk_shape(inputs.items[0]);
    return WK_TENSORS(wk_zeros_like(outputs.items[0], NULL));
}

TEST(a_hook_on_a_child_sees_its_data_and_changes_its_result)
{
    model_bytes model = small_model();
    wk_module *module = wk_import_onnx_from_memory(model.bytes, model.size, NULL);
    wk_dims seen = WK_NO_DIMS;
    wk_register_forward_hook(wk_get_submodule(module, "3"), give_zeros, &seen, NULL);
    ASSERT_VALUES(wk_forward(module, wk_ones(WK_DIMS(1, 1, 3, 3), NULL)), 0, 0, 0);
    ck_assert_int_eq(seen.items[1], 8);
}

TEST(only_imported_modules_have_an_info)
{
    wk_onnx_info_of(wk_nn_linear(1, 1, NULL));
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "was not returned by an import");
}
