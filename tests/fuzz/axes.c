/* The target for lists of names and axes. An input's first byte says which option the rest is. */
#include "tests/fuzz/fuzz.h"

typedef enum option {
    EXPORT_INPUTS,
    EXPORT_OUTPUTS,
    IMPORT_INPUTS,
    IMPORT_OUTPUTS,
    IMPORT_FREEZE,
    OPTION_COUNT
} option;

static void write_seeds(void)
{
    static const char *const texts[] = {"0image[batch, 1, _, 4]",
                                        "0\"a \\\"b\"[n=1..9, _, height=2..64%2, 4]",
                                        "0x[n%2, 1, h, w]",
                                        "1logits",
                                        "1\"y, z\"[_, 3]",
                                        "2input[batch, _, _, 4]",
                                        "2\"input\"[5, 1, height, _]",
                                        "3output",
                                        "3input, 0.weight",
                                        "40, *.bias",
                                        "4\"1.w*t\""};
    write_text_seeds(texts, COUNT_OF(texts));
}

static wk_module *small_net(void)
{
    return wk_nn_sequential(WK_MODULES(wk_nn_conv2d(1, 2, WK_DIMS(2, 2), NULL),
                                       wk_nn_linear(3, 3, NULL), wk_nn_flatten(1, -1)));
}

static const void *export_with(const char *inputs, const char *outputs, size_t *size)
{
    return wk_export_onnx_to_memory(small_net(), WK_TENSORS(wk_ones(WK_DIMS(2, 1, 4, 4), NULL)),
                                    size,
                                    WK_OPTS(wk_export_opts, .inputs = inputs, .outputs = outputs));
}

static wk_module *import_with(const wk_import_opts *opts)
{
    static const void *model;
    static size_t size;
    if (!model)
        model = wk_keep((void *)export_with(NULL, NULL, &size));
    return wk_import_onnx_from_memory(model, size, opts);
}

static void run(const uint8_t *bytes, size_t size)
{
    if (size == 0)
        return;
    const char *texts[OPTION_COUNT] = {0};
    option which = (option)((uint8_t)(*bytes - '0') % OPTION_COUNT);
    texts[which] = as_text(bytes + 1, size - 1);
    wk_module *module;
    if (which <= EXPORT_OUTPUTS) {
        const void *model = export_with(texts[EXPORT_INPUTS], texts[EXPORT_OUTPUTS], &size);
        if (!succeeded(model))
            return;
        module = wk_import_onnx_from_memory(model, size, NULL);
        REQUIRE(module);
    } else {
        module =
            import_with(WK_OPTS(wk_import_opts, .inputs = texts[IMPORT_INPUTS],
                                .outputs = texts[IMPORT_OUTPUTS], .freeze = texts[IMPORT_FREEZE]));
    }
    if (succeeded(module))
        succeeded(wk_forward_multi(module, wk_onnx_example_inputs(module, 4)).items);
}

const fuzz_target axes_target = {"axes", write_seeds, run, mutate_text, .may_run_out = true};
