/* wick run */
#include "cli/inputs.h"

#include <string.h>

#include "cli/device.h"

static text_list input_files, output_files, shapes, selected;
static bool uses_plan;
static int64_t max_data_size;

static const option options[] = {
    {.help = "Options"},
    INPUTS_OPTION(&input_files, "read inputs from FILE.safetensors or [NAME=]FILE.npy"),
    {"--outputs", "FILE", "write outputs to FILE.safetensors or [NAME=]FILE.npy",
     .texts = &output_files},
    SELECT_OPTION(&selected),
    SHAPE_OPTION(&shapes),
    {"--plan", NULL, "compute with an inference plan, as `wick bench` does", .flag = &uses_plan},
    MAX_DATA_SIZE_OPTION(&max_data_size),
    MODEL_DEVICE_OPTIONS,
    {0},
};

/* The output that an argument of --outputs is for, where -1 means all. */
static npy_argument destination(const wk_onnx_info *info, const char *argument)
{
    if (ends_with(argument, ".npy"))
        return parse_npy_argument(argument, info->outputs, "output");
    return (npy_argument){-1, argument};
}

static void save_all(const wk_onnx_info *info, wk_tensors outputs, const char *path)
{
    wk_named_tensor *named = wk_handle_new((outputs.count + 1) * sizeof *named, NULL);
    int64_t count = 0;
    for (int64_t i = 0; named && i < outputs.count; i++) {
        const char *name = info->outputs.items[i].name;
        if (find_value(info->outputs, name) == i) /* a graph may return a value twice */
            named[count++] = (wk_named_tensor){name, outputs.items[i]};
    }
    wk_save_safetensors((wk_named_tensors){named, count}, path, NULL);
}

static wk_tensors run_planned(wk_module *model, wk_tensors inputs)
{
    bool was_ok = ok();
    wk_plan *plan =
        wk_plan_module(model, inputs, WK_OPTS(wk_plan_opts, .max_data_size = max_data_size));
    bool is_refused = wk_error() == WK_ERROR_TRACE || wk_error() == WK_ERROR_UNSUPPORTED;
    if (was_ok && is_refused && !strstr(wk_error_message(), "max_data_size"))
        explain_failure("drop --plan, since this model cannot be planned: ", "");
    return wk_plan_forward(plan, inputs);
}

static void run(const char *const *operands)
{
    wk_import_opts opts = import_options(shapes, selected);
    wk_module *model = open_device() ? wk_import_onnx(operands[0], &opts) : NULL;
    const wk_onnx_info *info = wk_onnx_info_of(model);
    if (!info)
        return;
    wk_tensors inputs = read_inputs(model, input_files);
    for (int i = 0; i < output_files.count; i++) {
        const char *path = destination(info, output_files.items[i]).path;
        if (is_same_file(path, operands[0]))
            misuse("--outputs would overwrite the model");
        check_writable(path, operands[0]);
    }

    wk_set_grad_enabled(false);
    model = moved_to_device(model);
    inputs = copied_to_device(inputs);
    wk_tensors outputs = uses_plan ? run_planned(model, inputs) : wk_forward_multi(model, inputs);
    wk_device_wait(device_settings.device);
    for (int i = 0; i < output_files.count && ok(); i++) {
        npy_argument file = destination(info, output_files.items[i]);
        if (file.index < 0)
            save_all(info, outputs, file.path);
        else
            wk_save_npy(wk_tensor_at(outputs, file.index), file.path);
    }
    for (int64_t i = 0; output_files.count == 0 && i < outputs.count && ok(); i++) {
        printf("%s:\n", printable(info->outputs.items[i].name));
        wk_print(wk_to_device(outputs.items[i], WK_CPU));
    }
}

const command run_command = {
    .name = "run",
    .summary = "compute a model's outputs",
    .usage = "MODEL.onnx --inputs FILE [--outputs FILE] [options]",
    .operand_count = 1,
    .description = "Runs a model once. Tensors go by the graph's own names, and a .npy file needs\n"
                   "no name if there is only one input or output. Without --outputs, the outputs\n"
                   "are printed. The first four options may be repeated.\n",
    .options = options,
    .examples = "  wick run model.onnx --inputs in.safetensors --outputs out.safetensors\n"
                "  wick run model.onnx --inputs image.npy --outputs logits.npy\n"
                "  wick run bert.onnx --inputs input_ids=ids.npy --inputs attention_mask=m.npy\n",
    .run = run,
};
