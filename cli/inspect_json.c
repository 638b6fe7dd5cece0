/* A model's description for programs. */
#include "cli/inspect.h"

/* As json_with_item, for an object. */
static json_t *with_member(json_t *object, const char *key, json_t *value)
{
    json_t *name = json_text(key);
    bool added = json_object_set_new(object, json_string_value(name), value) == 0;
    json_decref(name);
    if (!added)
        json_decref(object);
    return added ? object : NULL;
}

static json_t *shape_json(const wk_onnx_value_info *value)
{
    json_t *axes = value->shape.count < 0 ? json_null() : json_array();
    for (int i = 0; i < value->shape.count; i++) {
        int64_t size = value->shape.items[i];
        const char *name = value->axis_names[i];
        axes = json_with_item(axes, size >= 0 ? json_integer(size)
                                    : *name   ? json_text(name)
                                              : json_null());
    }
    return axes;
}

static json_t *values_json(wk_onnx_value_infos values, bool only_parameters)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < values.count; i++) {
        const wk_onnx_value_info *value = &values.items[i];
        const char *dtype = value->dtype == WK_INFER_DTYPE ? NULL : wk_dtype_name(value->dtype);
        if (!only_parameters || value->is_parameter)
            list = json_with_item(list, json_pack("{so ss? so}", "name", json_text(value->name),
                                                  "dtype", dtype, "shape", shape_json(value)));
    }
    return list;
}

static json_t *held_json(const wk_onnx_info *info)
{
    json_t *list = json_array();
    for (int64_t i = 0; i < info->held.count; i++) {
        const wk_onnx_value_info *value = &info->constants.items[info->held.items[i].constant];
        list = json_with_item(list, json_pack("{so so so}", "name", json_text(value->name), "shape",
                                              shape_json(value), "reason",
                                              json_text(info->held.items[i].reason)));
    }
    return list;
}

void describe_as_json(const description *model)
{
    const wk_onnx_info *info = model->info;
    json_t *operators = json_object(), *metadata = json_object();
    for (int64_t i = 0; i < model->operator_count; i++)
        operators = with_member(operators, model->operators[i].name,
                                json_integer(model->operators[i].count));
    for (int64_t i = 0; i < info->metadata.count; i++)
        metadata = with_member(metadata, info->metadata.items[i].key,
                               json_text(info->metadata.items[i].value));

    json_t *root = with_member(json_object(), "opset", json_integer(info->opset));
    root = with_member(root, "ir_version", json_integer(info->ir_version));
    root = with_member(root, "producer", json_text(info->producer));
    root = with_member(root, "producer_version", json_text(info->producer_version));
    root = with_member(root, "inputs", values_json(info->inputs, false));
    root = with_member(root, "outputs", values_json(info->outputs, false));
    root = with_member(root, "operators", operators);
    root = with_member(root, "parameter_count", json_integer(model->parameter_elements));
    root = with_member(root, "parameters", values_json(info->constants, true));
    root = with_member(root, "held", held_json(info));
    if (model->lists_values)
        root = with_member(root, "values", values_json(model->values, false));
    root = with_member(root, "metadata", metadata);
    root = with_member(root, "unsupported", json_names(info->unsupported));
    const char *text = json_to_text(root, JSON_INDENT(2));
    if (ok())
        puts(text);
}
