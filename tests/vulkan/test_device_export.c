/* A model on a device gives the very file that it gives on the CPU. */
#include <stdio.h>

#include "libtensor/base/scope.h"
#include "tests/vulkan/on_device.h"

typedef struct file_bytes {
    const void *data; /* NULL if the export failed */
    size_t size;
} file_bytes;

static file_bytes export_module(wk_module *module, wk_tensors inputs, const wk_export_opts *opts)
{
    file_bytes file;
    file.data = wk_export_onnx_to_memory(module, inputs, &file.size, opts);
    return file;
}

typedef struct bound_function {
    wk_function function;
    void *user;
} bound_function;

static wk_tensors call_function(wk_module *self, wk_tensors inputs)
{
    const bound_function *bound = wk_module_state(self);
    return bound->function(inputs, bound->user);
}

static file_bytes export_function(wk_function function, void *user, wk_tensors inputs,
                                  const char *signature)
{
    wk_module *module = wk_module_new("Function", sizeof(bound_function),
                                      WK_OPTS(wk_module_opts, .forward_multi = call_function));
    ASSERT_OK();
    *(bound_function *)wk_module_state(module) = (bound_function){function, user};
    return export_module(module, inputs, WK_OPTS(wk_export_opts, .inputs = signature));
}

static void assert_same_file(file_bytes actual, file_bytes expected, const char *name)
{
    ck_assert_msg(wk_error() == WK_OK, "%s: %s", name, wk_error_message());
    ck_assert_msg(actual.size == expected.size &&
                      memcmp(actual.data, expected.data, actual.size) == 0,
                  "%s gives another file on the device", name);
}

/* Each size that is n or m is dynamic. */
static const char *signature_of(const sample *row, wk_tensors inputs)
{
    wk_tensors other = sample_inputs(row, WK_FLOAT32, USUAL_N + 1, USUAL_M + 2);
    const char *text = "";
    for (int i = 0; i < inputs.count; i++) {
        text = scope_format("%s%sx%d[", text, i > 0 ? "," : "", i);
        for (int d = 0; d < wk_shape(inputs.items[i]).count; d++) {
            int64_t growth = wk_size(other.items[i], d) - wk_size(inputs.items[i], d);
            text = scope_format("%s%s%c", text, d > 0 ? "," : "", "_nm"[growth]);
        }
        text = scope_format("%s]", text);
    }
    return inputs.count > 0 ? text : NULL;
}

static file_bytes export_sample(const sample *row, wk_device device, int variant)
{
    bound_sample bound = bind_sample(row, device);
    wk_tensors variables = bound.inputs;
    if (variant == 0)
        return export_function(call_bound, &bound, variables, signature_of(row, variables));
    variables.count = variant == 1 && variables.count > 0;
    return export_function(call_bound, &bound, variables, NULL);
}

/* With dynamic axes, with weights, and with all of it folded. */
static void check_sample(const sample *row, wk_device device)
{
    for (int variant = 0; variant < 3; variant++) {
        file_bytes expected = export_sample(row, WK_CPU, variant);
        wk_status status = wk_error();
        wk_clear_error();
        file_bytes actual = export_sample(row, device, variant);
        if (status == WK_OK)
            assert_same_file(actual, expected, row->name);
        else
            ASSERT_ERROR(status, "");
    }
}

TEST(every_sample_gives_the_same_file)
{
    for_each_sample(check_sample);
}

/* An import keeps its small constants on the CPU. */
static void assert_is_on(wk_device device, wk_module *module)
{
    wk_named_tensors state = wk_state_dict(module);
    wk_tensor *largest = state.items[0].tensor;
    for (int64_t i = 0; i < state.count; i++)
        largest =
            wk_numel(state.items[i].tensor) > wk_numel(largest) ? state.items[i].tensor : largest;
    ck_assert_int_eq(wk_device_of(largest), device);
}

static void check_module(wk_device device, wk_module *net, wk_tensors inputs,
                         const wk_export_opts *opts)
{
    wk_module *moved = clone_on(device, net);
    assert_same_file(export_module(moved, moved_to(device, inputs), opts),
                     export_module(net, inputs, opts), wk_module_type(net));
    assert_is_on(device, moved);
    assert_same_file(export_module(moved, moved_to(device, inputs), NULL),
                     export_module(net, inputs, NULL), "the model afterwards");
}

TEST(a_module_gives_the_same_file_and_stays_as_it_was)
{
    wk_device device = open_test_device();
    wk_module *net = small_cnn();
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(2, 2, 6, 6), NULL));
    check_module(device, net, x, WK_OPTS(wk_export_opts, .inputs = "x[batch, _, _, _]"));
    check_module(device, net, x, WK_OPTS(wk_export_opts, .fold_batch_norm = true));
    check_module(device, net, x, WK_OPTS(wk_export_opts, .mode = WK_TRACE_TRAINING));
    check_module(device, wk_nn_lstm(3, 4, NULL), WK_TENSORS(wk_randn(WK_DIMS(5, 2, 3), NULL)),
                 WK_OPTS(wk_export_opts, .inputs = "x[time, batch, _]"));
}

TEST(an_imported_module_gives_the_same_file)
{
    wk_device device = open_test_device();
    wk_tensors x = WK_TENSORS(wk_randn(WK_DIMS(2, 2, 6, 6), NULL));
    file_bytes file =
        export_module(small_cnn(), x, WK_OPTS(wk_export_opts, .inputs = "x[batch, _, _, _]"));
    wk_module *net = wk_import_onnx_from_memory(file.data, file.size, NULL);
    check_module(device, net, (wk_tensors){0}, WK_OPTS(wk_export_opts, .opset = 13));
    check_module(device, net, x, WK_OPTS(wk_export_opts, .fold_batch_norm = true));
    check_module(device, wk_nn_sequential(WK_MODULES(net, wk_nn_relu())), x, NULL);
}

static wk_tensors gradient_of_scan(wk_tensors inputs, void *weight)
{
    wk_set_grad_enabled(true);
    wk_tensor *x = wk_requires_grad_(wk_detach(inputs.items[0]), true);
    wk_tensor *y = wk_tensor_at(scan_rows(WK_TENSORS(x), weight), 1);
    return wk_autograd_grad(WK_TENSORS(sum_of(wk_mul(y, y))), WK_TENSORS(x), NULL);
}

/* It reads a size as a plain integer, and fills a tensor from that. */
static wk_tensors follow_plain_size(wk_tensors inputs, void *weight)
{
    int64_t rows = wk_size(inputs.items[0], 0);
    float factors[] = {1.0F / (float)rows, (float)(rows * rows), 3};
    wk_tensor *row = wk_from_array(factors, WK_FLOAT32, WK_DIMS(3),
                                   WK_OPTS(wk_tensor_opts, .device = wk_device_of(weight)));
    wk_tensor *first = wk_narrow(inputs.items[0], 0, 0, rows * rows % 3 % rows + 1);
    return branch_and_loop(WK_TENSORS(wk_mul(first, row)), weight);
}

static wk_tensors move_constants(wk_tensors inputs, void *weight)
{
    wk_device device = wk_device_of(weight);
    wk_tensor *shape = wk_to_device(wk_shape_tensor(inputs.items[0]), device);
    wk_tensor *x = wk_mul(inputs.items[0], wk_to_device(FLOATS(WK_DIMS(3), 1, 2, 3), device));
    return WK_TENSORS(wk_to_device(
        wk_add(x, wk_ones_dynamic(shape, WK_OPTS(wk_tensor_opts, .device = device))), WK_CPU));
}

TEST(control_flow_ranges_and_gradients_give_the_same_file)
{
    wk_device device = open_test_device();
    const wk_function functions[] = {branch_and_loop, gradient_of_scan, follow_plain_size,
                                     move_constants};
    wk_tensor *weight = FLOATS(WK_DIMS(3), 0.5, 1.5, 2);
    wk_tensors x = WK_TENSORS(wk_rand(WK_DIMS(4, 3), NULL));
    for (int i = 0; i < 4; i++) {
        file_bytes expected = export_function(functions[i], weight, x, "x[rows=2..6, _]");
        ASSERT_OK();
        assert_same_file(export_function(functions[i], wk_to_device(weight, device),
                                         moved_to(device, x), "x[rows=2..6, _]"),
                         expected, scope_format("function %d", i));
    }
}

TEST(a_bad_example_fails_the_export)
{
    wk_device device = open_test_device();
    wk_module *table = clone_on(device, wk_nn_embedding(4, 2, NULL));
    export_module(table, moved_to(device, WK_TENSORS(INTEGERS(WK_DIMS(1, 2), 1, 9))), NULL);
    ASSERT_ERROR(WK_ERROR_INDEX, "9");
}

LOOP_TEST(quantizing_gives_the_same_model, 3)
{
    wk_device device = open_test_device();
    const wk_quantize_format formats[] = {WK_QUANTIZE_INT8, WK_QUANTIZE_INT8_DYNAMIC,
                                          WK_QUANTIZE_INT4};
    wk_quantize_opts options = *WK_OPTS(wk_quantize_opts, .format = formats[_i]);
    wk_module *net = small_cnn();
    wk_tensors data = WK_TENSORS(wk_randn(WK_DIMS(8, 2, 6, 6), NULL));
    for (int is_imported = 0; is_imported < 2; is_imported++) {
        wk_module *moved = clone_on(device, net);
        wk_module *result = wk_quantize(moved, moved_to(device, data), &options);
        assert_same_file(export_module(result, (wk_tensors){0}, NULL),
                         export_module(wk_quantize(net, data, &options), (wk_tensors){0}, NULL),
                         "a quantized model");
        assert_is_on(device, moved);
        assert_is_on(device, result);
        file_bytes file = export_module(net, data, NULL);
        net = wk_import_onnx_from_memory(file.data, file.size, NULL);
    }
}
