/* wick convert */
#include "cli/inputs.h"

static text_list input_files, shapes, selected;
static int64_t opset;
static bool external_data;

static const option options[] = {
    {.help = "Options"},
    {"--opset", "N", "write opset N, from 7 to 27 (default: the model's)", .integer = &opset,
     .least = WK_LOWEST_OPSET, .most = WK_HIGHEST_OPSET},
    INPUTS_OPTION(&input_files, "inputs to trace on, where nodes must be rewritten"),
    SHAPE_OPTION(&shapes),
    SELECT_OPTION(&selected),
    {"--external-data", NULL, "put the weights in a second file, as above 2 GB",
     .flag = &external_data},
    {0},
};

static void convert(const char *const *operands)
{
    wk_import_opts opts = import_options(shapes, selected);
    opts.allow_unsupported = true;
    check_writable(operands[1], operands[0]);
    wk_module *model = wk_import_onnx(operands[0], &opts);
    const wk_onnx_info *info = wk_onnx_info_of(model);
    wk_tensors inputs = input_files.count ? read_inputs(model, input_files) : (wk_tensors){0};
    if (!ok())
        return;
    int chosen = opset ? (int)opset : writable_opset(info);
    wk_export_onnx(model, inputs, operands[1],
                   WK_OPTS(wk_export_opts, .opset = chosen, .mode = WK_TRACE_AS_IS,
                           .external_data = external_data));
}

const command convert_command = {
    .name = "convert",
    .summary = "write a model again, at another opset or with other axes",
    .usage = "MODEL.onnx OUT.onnx [--opset N] [options]",
    .operand_count = 2,
    .description =
        "Copies a model's nodes, weights, names and descriptions. The new file computes\n"
        "what the old one does, or it is not written. Where the opset lacks an operator,\n"
        "the model is traced instead, on --inputs or on made-up ones.\n",
    .options = options,
    .examples = "  wick convert model.onnx model11.onnx --opset 11\n"
                "  wick convert model.onnx fixed.onnx --shape image=1,3,224,224\n"
                "  wick convert fixed.onnx batched.onnx --shape image=batch,_,_,_\n",
    .run = convert,
};
