/* A model's description for programs. */
#include "cli/inspect.h"
#include "cli/json.h"

static const char *shape_json(const wk_onnx_value_info *value)
{
    json_items axes = {0};
    for (int i = 0; i < value->shape.count; i++) {
        int64_t size = value->shape.items[i];
        const char *name = value->axis_names[i];
        json_add(&axes, size >= 0 ? json_integer(size) : json_text(*name ? name : NULL));
    }
    return value->shape.count < 0 ? "null" : json_array(axes);
}

static const char *values_json(wk_onnx_value_infos values, bool only_parameters)
{
    json_items list = {0};
    for (int64_t i = 0; i < values.count; i++) {
        const wk_onnx_value_info *value = &values.items[i];
        const char *dtype = value->dtype == WK_INFER_DTYPE ? NULL : wk_dtype_name(value->dtype);
        if (!only_parameters || value->is_parameter)
            json_add(&list, format("{\"name\": %s, \"dtype\": %s, \"shape\": %s}",
                                   json_text(value->name), json_text(dtype), shape_json(value)));
    }
    return json_array(list);
}

static const char *held_json(const wk_onnx_info *info)
{
    json_items list = {0};
    for (int64_t i = 0; i < info->held.count; i++) {
        const wk_onnx_value_info *value = &info->constants.items[info->held.items[i].constant];
        json_add(&list,
                 format("{\"name\": %s, \"shape\": %s, \"reason\": %s}", json_text(value->name),
                        shape_json(value), json_text(info->held.items[i].reason)));
    }
    return json_array(list);
}

void describe_as_json(const description *model)
{
    const wk_onnx_info *info = model->info;
    json_items operators = {0}, metadata = {0}, root = {0};
    for (int64_t i = 0; i < model->operator_count; i++)
        json_add_member(&operators, model->operators[i].name,
                        json_integer(model->operators[i].count));
    for (int64_t i = 0; i < info->metadata.count; i++)
        json_add_member(&metadata, info->metadata.items[i].key,
                        json_text(info->metadata.items[i].value));

    json_add_member(&root, "opset", json_integer(info->opset));
    json_add_member(&root, "ir_version", json_integer(info->ir_version));
    json_add_member(&root, "producer", json_text(info->producer));
    json_add_member(&root, "producer_version", json_text(info->producer_version));
    json_add_member(&root, "inputs", values_json(info->inputs, false));
    json_add_member(&root, "outputs", values_json(info->outputs, false));
    json_add_member(&root, "operators", json_object(operators));
    json_add_member(&root, "parameter_count", json_integer(model->parameter_elements));
    json_add_member(&root, "parameters", values_json(info->constants, true));
    json_add_member(&root, "held", held_json(info));
    if (model->lists_values)
        json_add_member(&root, "values", values_json(model->values, false));
    json_add_member(&root, "metadata", json_object(metadata));
    json_add_member(&root, "unsupported", json_names(info->unsupported));
    const char *text = json_indented(json_object(root));
    if (ok())
        puts(text);
}
