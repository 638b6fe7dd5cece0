/* wick convert */
#include "cli/inputs.h"

#include <unistd.h>

static text_list input_files, shapes, selected;
static int64_t opset;
static bool external_data;

static const option options[] = {
    {.help = "Options"},
    {"--opset", "N", "write opset N, from 7 to 27 (default: the model's)", .integer = &opset,
     .least = WK_LOWEST_OPSET, .most = WK_HIGHEST_OPSET},
    INPUTS_OPTION(&input_files, "trace on these inputs, read as by `wick run`"),
    SHAPE_OPTION(&shapes),
    SELECT_OPTION(&selected),
    {"--external-data", NULL, "put the weights in a second file, as above 2 GB",
     .flag = &external_data},
    {0},
};

static void convert(const char *const *operands)
{
    wk_import_opts opts = import_options(shapes, selected);
    check_writable(operands[1]);
    wk_module *model = wk_import_onnx(operands[0], &opts);
    const wk_onnx_info *info = wk_onnx_info_of(model);
    wk_tensors inputs = read_or_make_inputs(model, input_files, 2);
    if (!ok())
        return;
    int chosen = opset ? (int)opset : writable_opset(info);
    if (isatty(STDERR_FILENO))
        note("tracing %lld nodes, and writing them at opset %d", (long long)info->nodes.count,
             chosen);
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
        "Imports a model, traces it and exports it. Names, dynamic axes and metadata are\n"
        "kept. The new file computes what the old one does, or it is not written.\n"
        "Without --inputs, examples are made from the declared shapes.\n",
    .options = options,
    .examples = "  wick convert model.onnx model11.onnx --opset 11\n"
                "  wick convert model.onnx fixed.onnx --shape image=1,3,224,224\n"
                "  wick convert fixed.onnx batched.onnx --shape image=batch,_,_,_\n",
    .run = convert,
};
