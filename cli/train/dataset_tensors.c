/* A safetensors file that holds each input by name, and `target`, or a .npy file of one input. */
#include "cli/train/dataset.h"

#include <inttypes.h>
#include <string.h>

static wk_tensor *find_tensor(wk_named_tensors file, const char *name, bool may_be_scalar)
{
    for (int64_t i = 0; i < file.count; i++) {
        if (!same_text(file.items[i].name, name))
            continue;
        if (wk_dim(file.items[i].tensor) == 0 && !may_be_scalar)
            reject("\"%s\" in \"%s\" has no axis to count samples", name, settings.data);
        return file.items[i].tensor;
    }
    const char *names = "";
    for (int64_t i = 0; i < file.count && i < 20; i++)
        names = listed(names, format("\"%s\"", file.items[i].name));
    reject("\"%s\" has no tensor \"%s\"; it has %s", settings.data, name, *names ? names : "none");
    return NULL;
}

/* The axis that --batch-axis gives for a tensor, or -1. */
static int given_axis(const char *name, wk_dims shape)
{
    for (int i = 0; i < settings.batch_axes.count; i++) {
        assignment axis = split_assignment(settings.batch_axes.items[i]);
        if (!same_text(axis.name, name))
            continue;
        if (strlen(axis.value) == 1 && *axis.value >= '0' && *axis.value < '0' + shape.count)
            return *axis.value - '0';
        misuse("--batch-axis: \"%s\" is %s, and has no axis %s", name, dims_text(shape),
               axis.value);
    }
    return -1;
}

static int input_axis(const wk_onnx_value_info *input, wk_dims shape)
{
    wk_dims declared = input->shape;
    bool is_whole = settings.needs_no_target && declared.count == shape.count;
    for (int axis = 0; axis < declared.count; axis++)
        is_whole &= declared.items[axis] == shape.items[axis];
    if (is_whole)
        return NO_BATCH_AXIS;
    for (int axis = 0; axis < declared.count; axis++)
        if (declared.items[axis] < 0 && strstr(input->axis_names[axis], "atch"))
            return axis;
    for (int axis = 0; axis < declared.count; axis++)
        if (declared.items[axis] != shape.items[axis] && declared.items[axis] >= 0 &&
            (axis == 0 || declared.items[axis] == 1))
            return axis;
    for (int axis = 0; axis < declared.count; axis++)
        if (declared.items[axis] < 0)
            return axis;
    return 0;
}

static int target_axis(wk_dims shape, const field *input)
{
    int64_t count = wk_size(input->values, input->batch_axis);
    int found = -1;
    for (int axis = 0; input->batch_axis != 0 && axis < shape.count; axis++) {
        if (shape.items[axis] != count)
            continue;
        if (found >= 0)
            reject("say with --batch-axis target=N which axis of %s counts the samples",
                   dims_text(shape));
        found = axis;
    }
    return found < 0 ? 0 : found;
}

static field read_input(wk_named_tensors file, const wk_onnx_value_info *input)
{
    wk_tensor *values =
        find_tensor(file, input->name, settings.needs_no_target && input->shape.count == 0);
    if (!ok())
        return (field){0};
    if (settings.needs_no_target && input->dtype == WK_FLOAT32 &&
        wk_dtype_is_floating_point(wk_dtype_of(values)))
        values = wk_to(values, WK_FLOAT32); /* as --float32 does to the model */
    wk_dims shape = wk_shape(values);
    if ((input->shape.count >= 0 && input->shape.count != shape.count) ||
        (input->dtype != WK_INFER_DTYPE && input->dtype != wk_dtype_of(values)))
        reject("\"%s\" in \"%s\" is %s%s, but the model takes %s", input->name, settings.data,
               wk_dtype_name(wk_dtype_of(values)), dims_text(shape), value_type_text(input));
    int axis = given_axis(input->name, shape);
    return (field){values, axis < 0 && ok() ? input_axis(input, shape) : axis};
}

static field read_target(wk_named_tensors file, const field *input)
{
    wk_tensor *values = find_tensor(file, "target", false);
    if (!ok())
        return (field){0};
    int axis = given_axis("target", wk_shape(values));
    return (field){values, axis < 0 ? target_axis(wk_shape(values), input) : axis};
}

static wk_named_tensors load_file(wk_onnx_value_infos inputs)
{
    if (!ends_with(settings.data, ".npy"))
        return wk_load_safetensors(settings.data, NULL);
    if (inputs.count > 1 || !settings.needs_no_target)
        reject("a .npy file holds one tensor; put %s%s in a safetensors file", value_names(inputs),
               settings.needs_no_target ? "" : " and \"target\"");
    wk_named_tensor *only = wk_handle_new(sizeof *only, NULL);
    if (only)
        *only = (wk_named_tensor){inputs.items->name, wk_load_npy(settings.data, NULL)};
    return (wk_named_tensors){only, only ? 1 : 0};
}

void read_tensor_file(dataset *data, wk_onnx_value_infos inputs)
{
    for (int i = 0; i < settings.batch_axes.count; i++) {
        const char *name = split_assignment(settings.batch_axes.items[i]).name;
        if (!same_text(name, "target") && find_value(inputs, name) < 0)
            misuse("--batch-axis takes NAME=N, where NAME is \"target\" or one of %s",
                   value_names(inputs));
    }
    wk_named_tensors file = load_file(inputs);
    field *fields = data->fields;
    for (int64_t i = 0; i < inputs.count; i++)
        fields[i] = read_input(file, &inputs.items[i]);
    if (!settings.needs_no_target)
        fields[inputs.count] = read_target(file, fields);
    if (!ok())
        return;

    int64_t first = 0;
    while (first < inputs.count && fields[first].batch_axis == NO_BATCH_AXIS)
        first++;
    int64_t count =
        first < inputs.count ? wk_size(fields[first].values, fields[first].batch_axis) : 1;
    for (int64_t i = first + 1; i <= inputs.count && fields[i].values; i++) {
        if (fields[i].batch_axis == NO_BATCH_AXIS)
            continue;
        int64_t size = wk_size(fields[i].values, fields[i].batch_axis);
        if (size != count)
            reject("\"%s\" has %" PRId64 " samples along axis %d, but \"%s\" has %" PRId64
                   " along axis %d",
                   inputs.items[first].name, count, fields[first].batch_axis,
                   i < inputs.count ? inputs.items[i].name : "target", size, fields[i].batch_axis);
    }
    split_samples(data, count);
}
