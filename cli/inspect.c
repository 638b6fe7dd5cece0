/* wick inspect */
#include "cli/inspect.h"

#include "cli/inputs.h"

#include <stdlib.h>
#include <string.h>

static text_list input_files, shapes, selected;
static bool lists_parameters, lists_values, as_json, as_dot;

static const option options[] = {
    {.help = "Options"},
    {"--parameters", NULL, "list each parameter, and each tensor that is held",
     .flag = &lists_parameters},
    {"--values", NULL, "run the model, and list inner values with their shapes",
     .flag = &lists_values},
    INPUTS_OPTION(&input_files, "the inputs for --values, read as by `wick run`"),
    SHAPE_OPTION(&shapes),
    SELECT_OPTION(&selected),
    {"--json", NULL, "print JSON", .flag = &as_json},
    {"--dot", NULL, "print the graph for Graphviz", .flag = &as_dot},
    {0},
};

const char *operator_name(const wk_onnx_node_info *node)
{
    return in_default_domain(node) ? node->type : format("%s.%s", node->domain, node->type);
}

static int compare_uses(const void *a, const void *b)
{
    return strcmp(((const operator_use *)a)->name, ((const operator_use *)b)->name);
}

static void count_operators(description *model)
{
    const wk_onnx_info *info = model->info;
    operator_use *uses = wk_handle_new((info->nodes.count + 1) * sizeof *uses, NULL);
    if (!uses)
        return;
    for (int64_t n = 0; n < info->nodes.count; n++)
        uses[n] = (operator_use){operator_name(&info->nodes.items[n]), 1};
    qsort(uses, info->nodes.count, sizeof *uses, compare_uses);
    int64_t count = 0;
    for (int64_t n = 0; n < info->nodes.count; n++) {
        if (count > 0 && same_text(uses[count - 1].name, uses[n].name))
            uses[count - 1].count++;
        else
            uses[count++] = uses[n];
    }
    model->operators = uses;
    model->operator_count = count;
}

static void count_parameters(description *model)
{
    wk_onnx_value_infos constants = model->info->constants;
    for (int64_t i = 0; i < constants.count; i++) {
        if (!constants.items[i].is_parameter)
            continue;
        uint64_t elements = 1;
        for (int axis = 0; axis < constants.items[i].shape.count; axis++)
            elements *= (uint64_t)constants.items[i].shape.items[axis];
        model->parameter_tensors++;
        model->parameter_elements += (int64_t)elements;
    }
}

static void inspect(const char *const *operands)
{
    if (as_json && as_dot)
        misuse("choose one of --json and --dot");
    wk_import_opts opts = import_options(shapes, selected);
    description model = {.lists_parameters = lists_parameters,
                         .lists_values = lists_values || input_files.count};
    if (model.lists_values) {
        wk_set_grad_enabled(false);
        wk_module *module = wk_import_onnx(operands[0], &opts);
        model.info = wk_onnx_info_of(module);
        model.values = wk_onnx_inner_values(module, read_or_make_inputs(module, input_files, 1));
    } else {
        model.info = wk_inspect_onnx(operands[0], &opts);
    }
    if (!model.info)
        return;
    count_operators(&model);
    count_parameters(&model);
    if (ok())
        (as_json ? describe_as_json : as_dot ? describe_as_dot : describe_as_text)(&model);
}

const command inspect_command = {
    .name = "inspect",
    .summary = "describe a model, and list what wick does not support",
    .usage = "MODEL.onnx [options]",
    .operand_count = 1,
    .description =
        "Shows a model's opset, inputs, outputs, operators, parameters and metadata, and\n"
        "every unsupported operator at once. Those do not change the exit status.\n",
    .options = options,
    .examples = "  wick inspect model.onnx\n"
                "  wick inspect model.onnx --values --shape image=1,3,224,224\n"
                "  wick inspect model.onnx --json | jq .unsupported\n"
                "  wick inspect model.onnx --dot | dot -Tsvg > model.svg\n",
    .run = inspect,
};
