/* The target for ONNX files: it imports each, runs it, and then puts it to one further use. */
#include "libtensor/base/scope.h"
#include "onnx_format/reader.h"
#include "samples/samples.h"
#include "tests/fuzz/onnx_mutate.h"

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

static void export_again(wk_module *module, wk_tensors inputs, size_t choice)
{
    int opset = WK_LOWEST_OPSET + (int)(choice % (WK_HIGHEST_OPSET - WK_LOWEST_OPSET + 1));
    size_t size;
    const void *bytes =
        wk_export_onnx_to_memory(module, inputs, &size, WK_OPTS(wk_export_opts, .opset = opset));
    succeeded(bytes);
}

static wk_import_opts limits(void)
{
    return *WK_OPTS(wk_import_opts, .max_nodes = 2000, .max_bytes = 1 << 20, .max_loop_trips = 20);
}

/* Imports the file again, with one axis of its first input freed. */
static void free_an_axis(wk_module *module, const char *path, size_t choice)
{
    const wk_onnx_info *info = wk_onnx_info_of(module);
    if (!info || info->inputs.count == 0 || info->inputs.items[0].shape.count < 1)
        return;
    int rank = info->inputs.items[0].shape.count, freed = (int)(choice % (size_t)rank);
    static const char fixed[] = "_,_,_,_,_,_,_,_";
    wk_import_opts options = limits();
    options.inputs = scope_format("%s[%.*sfree%.*s]",
                                  text_or_empty(wk_onnx_quote_name(info->inputs.items[0].name)),
                                  2 * freed, fixed, 2 * (rank - 1 - freed), fixed + 1);
    module = wk_module_clone(wk_import_onnx(path, &options));
    wk_tensors inputs = wk_onnx_example_inputs(module, 3);
    if (are_small(inputs))
        wk_onnx_inner_values(module, inputs);
}

static void run(const uint8_t *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    wk_import_opts options = limits();
    wk_module *module = wk_import_onnx(path, &options);
    if (wk_error() == WK_ERROR_UNSUPPORTED) {
        wk_clear_error();
        succeeded(wk_inspect_onnx(path, &options));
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
    size_t choice = size / 4;
    if (size % 4 == 0)
        free_an_axis(module, path, choice);
    else if (size % 4 == 1)
        train(module, inputs);
    else if (size % 4 == 2)
        export_again(module, inputs, choice);
    else
        wk_plan_forward(wk_plan_module(module, inputs, NULL), inputs);
}

const fuzz_target onnx_target = {"onnx", write_seeds, run, mutate_model, cross_models, true};
