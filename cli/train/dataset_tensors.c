/* A safetensors file that holds each input by name, and `target`. */
#include "cli/train/dataset.h"

#include <inttypes.h>
#include <string.h>

static wk_tensor *find_tensor(wk_named_tensors file, const char *name)
{
    for (int64_t i = 0; i < file.count; i++) {
        if (!same_text(file.items[i].name, name))
            continue;
        if (wk_dim(file.items[i].tensor) == 0)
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
    wk_tensor *values = find_tensor(file, input->name);
    if (!ok())
        return (field){0};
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
    wk_tensor *values = find_tensor(file, "target");
    if (!ok())
        return (field){0};
    int axis = given_axis("target", wk_shape(values));
    return (field){values, axis < 0 ? target_axis(wk_shape(values), input) : axis};
}

void read_tensor_file(dataset *data, wk_onnx_value_infos inputs)
{
    for (int i = 0; i < settings.batch_axes.count; i++) {
        const char *name = split_assignment(settings.batch_axes.items[i]).name;
        if (!same_text(name, "target") && find_value(inputs, name) < 0)
            misuse("--batch-axis takes NAME=N, where NAME is \"target\" or one of %s",
                   value_names(inputs));
    }
    wk_named_tensors file = wk_load_safetensors(settings.data, NULL);
    field *fields = data->fields;
    for (int64_t i = 0; i < inputs.count; i++)
        fields[i] = read_input(file, &inputs.items[i]);
    if (!settings.needs_no_target)
        fields[inputs.count] = read_target(file, fields);
    if (!ok())
        return;

    int64_t count = wk_size(fields->values, fields->batch_axis);
    for (int64_t i = 1; i <= inputs.count && fields[i].values; i++) {
        int64_t size = wk_size(fields[i].values, fields[i].batch_axis);
        if (size != count)
            reject("\"%s\" has %" PRId64 " samples along axis %d, but \"%s\" has %" PRId64
                   " along axis %d",
                   inputs.items[0].name, count, fields->batch_axis,
                   i < inputs.count ? inputs.items[i].name : "target", size, fields[i].batch_axis);
    }
    split_samples(data, count);
}
