/* The names, dtypes and axes of a model's inputs and outputs. */
#include "onnx_format/axis_string.h"

#include <string.h>

#include "onnx_format/role_keys.h"
#include "onnx_import/load/loader.h"

static wk_onnx_value_info describe_unknown(const char *name)
{
    wk_onnx_value_info described = {name, WK_INFER_DTYPE, .shape = {.count = -1}};
    for (int d = 0; d < WK_MAX_DIMS; d++)
        described.axis_names[d] = "";
    return described;
}

wk_onnx_value_info describe_actual(const char *name, const wk_tensor *x)
{
    wk_onnx_value_info described = describe_unknown(name);
    if (x) {
        described.dtype = x->dtype;
        described.shape = shape_of(x);
    }
    return described;
}

/* Some exporters write these for any size, so equal names do not mean equal sizes. */
static bool is_placeholder(const char *name)
{
    return !name || strcmp(name, "?") == 0 || strcmp(name, "None") == 0;
}

wk_onnx_value_info describe_declared(const import_value *value)
{
    wk_onnx_value_info described = describe_unknown(value->name);
    const WkOnnx__TensorType *type = value->declared ? value->declared->tensor_type : NULL;
    if (type)
        described.dtype = dtype_of_onnx_code(type->elem_type);
    if (!type || !type->shape || type->shape->n_dims > WK_MAX_DIMS)
        return described;
    described.shape.count = (int)type->shape->n_dims;
    for (int d = 0; d < described.shape.count; d++) {
        const WkOnnx__Dimension *axis = type->shape->dims[d];
        described.shape.items[d] = axis->has_size ? max_int64(axis->size, -1) : -1;
        if (described.shape.items[d] < 0 && !is_placeholder(axis->name))
            described.axis_names[d] = axis->name;
    }
    return described;
}

static bool redeclare(wk_onnx_value_info *input, const tensor_spec *spec)
{
    if (spec->rank == UNSTATED)
        return true;
    if (input->shape.count >= 0 && input->shape.count != spec->rank)
        return fail(WK_ERROR_SHAPE, "the input \"%s\" is given %d axes, but has %d", input->name,
                    spec->rank, input->shape.count);
    for (int d = 0; d < spec->rank; d++) {
        const axis_spec *axis = &spec->axes[d];
        if (axis->name || axis->size != UNSTATED || input->shape.count < 0) {
            input->shape.items[d] = axis->size;
            input->axis_names[d] = text_or_empty(axis->name);
        }
    }
    input->shape.count = spec->rank;
    return true;
}

bool declare_inputs(loader *self)
{
    value_list inputs = self->graph->inputs;
    self->inputs = arena_allocate(self->memory, (size_t)inputs.count, sizeof *self->inputs);
    int count;
    const tensor_spec *specs = parse_name_list(self->memory, self->options.inputs, "input", &count);
    if (!self->inputs || !specs)
        return false;
    for (int i = 0; i < inputs.count; i++)
        self->inputs[i] = describe_declared(inputs.items[i]);
    for (const tensor_spec *spec = specs; spec < specs + count; spec++) {
        int i = 0;
        while (i < inputs.count && strcmp(self->inputs[i].name, spec->name) != 0)
            i++;
        if (i == inputs.count)
            return fail(WK_ERROR_ARGUMENT, "the model has no input \"%s\"", spec->name);
        if (!redeclare(&self->inputs[i], spec))
            return false;
    }
    return true;
}

static bool has_axis_names(const wk_onnx_value_info *value)
{
    for (int d = 0; d < value->shape.count; d++) {
        if (*value->axis_names[d])
            return true;
    }
    return false;
}

/* An input's axis must have a name to be dynamic. An output's sizes are left to the exporter. */
static void append_axis(text_builder *text, const wk_onnx_value_info *value, int dim, bool is_input)
{
    if (*value->axis_names[dim])
        append_quoted_name(text, value->axis_names[dim]);
    else if (!is_input)
        text_append(text, "_");
    else if (value->shape.items[dim] >= 0)
        text_append(text, "%" PRId64, value->shape.items[dim]);
    else
        append_quoted_name(text, text_or_empty(scope_format("%s_%d", value->name, dim)));
}

const char *signature_text(wk_onnx_value_infos values, bool are_inputs)
{
    text_builder text = {0};
    for (const wk_onnx_value_info *value = values.items; value < values.items + values.count;
         value++) {
        text_append(&text, "%s", value > values.items ? ", " : "");
        append_quoted_name(&text, value->name);
        if (value->shape.count <= 0 || (!are_inputs && !has_axis_names(value)))
            continue;
        for (int d = 0; d < value->shape.count; d++) {
            text_append(&text, "%s", d > 0 ? ", " : "[");
            append_axis(&text, value, d, are_inputs);
        }
        text_append(&text, "]");
    }
    return text_finish(&text);
}

bool set_module_description(loader *self, wk_module *module)
{
    const wk_onnx_info *info = &self->program->info;
    wk_module_set_signature(module, signature_text(info->inputs, true),
                            signature_text(info->outputs, false));
    /* That entry describes the checks of one export, so the next one writes its own. */
    for (int64_t i = 0; i < info->metadata.count; i++) {
        const wk_metadata_entry *entry = &info->metadata.items[i];
        if (*entry->key && strcmp(entry->key, "wick.checked_axes") != 0)
            wk_module_set_metadata(module, entry->key, entry->value);
    }
    /* These roles would mislead a later import, so an export is not to record them. */
    if (self->options.by_use_alone || info->unsupported.count > 0)
        wk_module_set_metadata(module, PARAMETERS_KEY, "");
    return !failed();
}

const char *wk_onnx_quote_name(const char *name)
{
    API_CALL;
    if (!PRESENT(name))
        return NULL;
    text_builder text = {0};
    append_quoted_name(&text, name);
    return text_finish(&text);
}
