#include "cli/inputs.h"

#include <string.h>

npy_argument parse_npy_argument(const char *argument, wk_onnx_value_infos values, const char *kind)
{
    /* Both a name and a path may hold a `=`. */
    for (const char *sign = argument; (sign = strchr(sign, '=')); sign++) {
        int64_t index = find_value(values, format("%.*s", (int)(sign - argument), argument));
        if (index >= 0)
            return (npy_argument){index, sign + 1};
    }
    const char *name = split_assignment(argument).name;
    if (name && !strchr(name, '/'))
        reject("the model has no %s \"%s\"; it has %s", kind, name, value_names(values));
    else if (values.count != 1)
        reject("write NAME=%s to say which %s it is; the model has %s", argument, kind,
               value_names(values));
    return (npy_argument){ok() ? 0 : -1, argument};
}

static void place(const wk_onnx_info *info, wk_tensor **inputs, int64_t index, wk_tensor *tensor)
{
    const wk_onnx_value_info *input = &info->inputs.items[index];
    if (inputs[index])
        reject("the input \"%s\" is given twice", input->name);
    const char *cure = tensor ? shape_to_fit(input, wk_shape(tensor), -1) : NULL;
    if (cure)
        reject("\"%s\" is %s, but the model takes %s; try --shape %s", input->name,
               dims_text(wk_shape(tensor)), value_type_text(input), cure);
    inputs[index] = tensor;
}

/* Whether `name` is that of an input with a default, which `tensor` then replaces. */
static bool override_default(wk_module *model, const char *name, wk_tensor *tensor)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    int64_t index = info && tensor ? find_value(info->defaults, name) : -1;
    if (index < 0)
        return false;
    const wk_onnx_value_info *input = &info->defaults.items[index];
    if (wk_dtype_of(tensor) != input->dtype)
        reject("the input \"%s\" is %s, but the model takes %s", name,
               wk_dtype_name(wk_dtype_of(tensor)), wk_dtype_name(input->dtype));
    (input->is_parameter ? wk_set_parameter : wk_set_buffer)(model, name, tensor);
    return true;
}

/* Returns `unused` with the names that are no inputs added. */
static const char *read_named(wk_module *model, const wk_onnx_info *info, wk_tensor **inputs,
                              const char *path, const char *unused)
{
    wk_named_tensors tensors = wk_load_safetensors(path, NULL);
    for (int64_t i = 0; i < tensors.count; i++) {
        const char *name = tensors.items[i].name;
        int64_t index = find_value(info->inputs, name);
        if (index >= 0)
            place(info, inputs, index, tensors.items[i].tensor);
        else if (override_default(model, name, tensors.items[i].tensor))
            continue;
        else if (find_value(info->constants, name) >= 0)
            reject("\"%s\" holds \"%s\", whose value the model fixes", path, name);
        else if (strlen(unused) < 200)
            unused = listed(unused, format("\"%s\"", name));
    }
    return unused;
}

wk_tensors read_inputs(wk_module *model, text_list files)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    wk_tensor **inputs =
        info ? wk_handle_new((info->inputs.count + 1) * sizeof *inputs, NULL) : NULL;
    if (!inputs)
        return (wk_tensors){0};
    const char *unused = "";
    for (int i = 0; i < files.count && ok(); i++) {
        if (!ends_with(files.items[i], ".npy")) {
            unused = read_named(model, info, inputs, files.items[i], unused);
            continue;
        }
        assignment given = split_assignment(files.items[i]);
        if (given.name && find_value(info->defaults, given.name) >= 0) {
            override_default(model, given.name, wk_load_npy(given.value, NULL));
            continue;
        }
        npy_argument file = parse_npy_argument(files.items[i], info->inputs, "input");
        if (file.index >= 0)
            place(info, inputs, file.index, wk_load_npy(file.path, NULL));
    }
    for (int64_t i = 0; i < info->inputs.count; i++)
        if (!inputs[i])
            reject("--inputs must give \"%s\", %s%s%s", info->inputs.items[i].name,
                   value_type_text(&info->inputs.items[i]), *unused ? "; it gives " : "", unused);
    if (*unused && ok())
        note("the model has no use for %s", unused);
    return wk_tensor_list(inputs, info->inputs.count);
}

wk_tensors read_or_make_inputs(wk_module *model, text_list files, int64_t preferred)
{
    return files.count ? read_inputs(model, files) : wk_onnx_working_inputs(model, preferred);
}
