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

/* Returns `unused` with the names that are no inputs added. */
static const char *read_named(const wk_onnx_info *info, wk_tensor **inputs, const char *path,
                              const char *unused)
{
    wk_named_tensors tensors = wk_load_safetensors(path, NULL);
    for (int64_t i = 0; i < tensors.count; i++) {
        const char *name = tensors.items[i].name;
        int64_t index = find_value(info->inputs, name);
        if (index >= 0)
            place(info, inputs, index, tensors.items[i].tensor);
        else if (find_value(info->constants, name) >= 0)
            reject("\"%s\" holds \"%s\", whose value the model fixes", path, name);
        else if (strlen(unused) < 200)
            unused = listed(unused, format("\"%s\"", name));
    }
    return unused;
}

wk_tensors read_inputs(const wk_onnx_info *info, text_list files)
{
    wk_tensor **inputs = wk_handle_new((info->inputs.count + 1) * sizeof *inputs, NULL);
    if (!inputs)
        return (wk_tensors){0};
    const char *unused = "";
    for (int i = 0; i < files.count && ok(); i++) {
        if (!ends_with(files.items[i], ".npy")) {
            unused = read_named(info, inputs, files.items[i], unused);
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

/* Examples whose free leading axis is small, so that the others can be as large as an image's. */
static wk_tensors thin_examples(wk_module *model, const wk_onnx_info *info, int64_t size,
                                int64_t leading)
{
    wk_tensors examples = wk_onnx_example_inputs(model, size);
    wk_tensor **items = wk_handle_new((examples.count + 1) * sizeof *items, NULL);
    for (int64_t i = 0; items && i < examples.count; i++) {
        wk_dims declared = info->inputs.items[i].shape;
        bool is_free = declared.count > 1 && declared.items[0] < 0;
        items[i] = is_free ? wk_narrow(examples.items[i], 0, 0, leading) : examples.items[i];
    }
    return wk_tensor_list(items, examples.count);
}

static bool has_free_axis(wk_onnx_value_infos values)
{
    for (int64_t i = 0; i < values.count; i++)
        for (int axis = 0; axis < values.items[i].shape.count; axis++)
            if (values.items[i].shape.items[axis] < 0)
                return true;
    return false;
}

static bool accepts(wk_module *model, wk_tensors inputs)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_forward_multi(model, inputs);
    wk_scope_close(scope);
    return ok();
}

wk_tensors read_or_make_inputs(wk_module *model, text_list files, int64_t preferred)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    if (!info)
        return (wk_tensors){0};
    if (files.count)
        return read_inputs(info, files);

    const int64_t sizes[] = {preferred, 8, 32, 224};
    int tries = has_free_axis(info->inputs) ? (int)(sizeof sizes / sizeof *sizes) : 1;
    const char *first_error = NULL;
    for (int i = 0; i < tries; i++) {
        wk_tensors inputs = thin_examples(model, info, sizes[i], preferred);
        if (accepts(model, inputs))
            return inputs;
        first_error = first_error ? first_error : format("%s", wk_error_message());
        wk_clear_error();
    }
    reject("the model does not run on made-up inputs, so give it real ones with --inputs: %s",
           first_error);
    return (wk_tensors){0};
}
