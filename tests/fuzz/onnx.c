/* The target for ONNX files: it imports each, runs it, and then trains, exports or plans it. */
#include "tests/fuzz/onnx_mutate.h"
#include "tests/support/samples.h"

enum {
    LARGEST_INPUT = 1 << 12
};

/* Every sample at one low and one high opset, which differ from one sample to the next. */
static void write_seeds(void)
{
    static const int opsets[][4] = {{7, 9, 10, 11}, {13, 18, 22, WK_HIGHEST_OPSET}};
    for (int i = 0; sample_at(i); i++) {
        const sample *row = sample_at(i);
        for (int k = 0; k < COUNT_OF(opsets); k++) {
            wk_scope *scope = wk_scope_open();
            wk_export_onnx_function(
                sample_forward, (void *)row, sample_inputs(row, WK_FLOAT32, USUAL_N, USUAL_M),
                next_seed_path(),
                WK_OPTS(wk_export_opts, .opset = opsets[k][i % COUNT_OF(opsets[k])]));
            if (wk_error() == WK_ERROR_TRACE)
                wk_clear_error();
            wk_scope_close(scope);
        }
    }
}

static bool are_small(wk_tensors list)
{
    for (int64_t i = 0; i < list.count; i++) {
        if (wk_numel(list.items[i]) > LARGEST_INPUT)
            return false;
    }
    return true;
}

static void train(wk_module *module, wk_tensors inputs)
{
    wk_train(module);
    for (int64_t i = 0; i < inputs.count; i++)
        wk_requires_grad_(inputs.items[i],
                          wk_dtype_is_floating_point(wk_dtype_of(inputs.items[i])));
    wk_backward(wk_sum(wk_tensor_at(wk_forward_multi(module, inputs), 0), WK_NO_DIMS, false));
}

static void export_again(wk_module *module, wk_tensors inputs, int opset)
{
    size_t size;
    const void *bytes =
        wk_export_onnx_to_memory(module, inputs, &size, WK_OPTS(wk_export_opts, .opset = opset));
    succeeded(bytes);
}

static void run(const uint8_t *bytes, size_t size)
{
    const wk_import_opts *opts = WK_OPTS(wk_import_opts, .data_folder = scratch_folder(),
                                         .max_nodes = 2000, .max_loop_trips = 20);
    wk_module *module = wk_import_onnx_from_memory(bytes, size, opts);
    if (wk_error() == WK_ERROR_UNSUPPORTED) {
        wk_clear_error();
        succeeded(wk_inspect_onnx(as_file(bytes, size), opts));
        wk_set_error(WK_ERROR_UNSUPPORTED, "it can only be inspected");
    }
    if (!succeeded(module))
        return;
    wk_tensors inputs = wk_onnx_example_inputs(module, 2);
    if (!are_small(inputs))
        return;
    wk_tensors outputs = wk_forward_multi(module, inputs);
    if (!succeeded(outputs.items) || !are_small(outputs))
        return;
    for (int64_t i = 0; i < outputs.count; i++)
        touch(outputs.items[i]);

    /* The size is as good as a choice at random, and keeps the input a plain ONNX file. */
    if (size % 4 == 1)
        train(module, inputs);
    else if (size % 4 == 2)
        export_again(module, inputs, WK_LOWEST_OPSET + (int)(size / 4 % 21));
    else if (size % 4 == 3)
        wk_plan_forward(wk_plan_module(module, inputs, NULL), inputs);
}

const fuzz_target onnx_target = {"onnx", write_seeds, run, mutate_model, cross_models, true};
