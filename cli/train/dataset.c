#include "cli/train/dataset.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/json.h"

bool split_samples(dataset *data, int64_t count)
{
    if (count <= 0)
        return reject("\"%s\" holds no samples", settings.data);
    if (settings.validation == 0) {
        data->training = wk_arange(0, (double)count, 1, NULL);
        return ok();
    }
    int64_t held = llround(settings.validation * (double)count);
    if (held == 0 || held == count)
        return reject("--validation %g of %" PRId64 " samples leaves none for %s",
                      settings.validation, count, held ? "training" : "validation");
    wk_tensor *order = wk_randperm(
        count, WK_OPTS(wk_tensor_opts, .generator = wk_generator_new(~(uint64_t)settings.seed)));
    wk_tensor *is_held = wk_lt(order, wk_scalar_int(held));
    data->validation = wk_flatten(wk_nonzero(is_held), 0, -1);
    data->training = wk_flatten(wk_nonzero(wk_logical_not(is_held)), 0, -1);
    return ok();
}

wk_tensor *to_input_dtype(wk_tensor *x, wk_dtype dtype, const char *what)
{
    wk_tensor *converted = wk_to(x, dtype == WK_INFER_DTYPE ? WK_FLOAT32 : dtype);
    if (converted && !wk_dtype_is_floating_point(wk_dtype_of(converted)) &&
        wk_item(wk_any(wk_ne(converted, x), WK_NO_DIMS, false)) > 0)
        reject("%s do not all fit the model's %s", what, wk_dtype_name(dtype));
    return converted;
}

/* An option that would have no effect is probably a mistake. */
static bool check_options(bool is_folder, bool is_table)
{
    if (!is_table && (settings.target.count || settings.features.count || settings.standardize))
        return misuse("--target, --feature and --standardize are for CSV files");
    if (!is_table && (settings.encoding || settings.delimiter || settings.decimal ||
                      settings.header || settings.skip_lines || settings.skip_footer))
        return misuse("the options for reading a table need a CSV file as --data");
    if (!is_folder &&
        (settings.resize.count || settings.crop.count || settings.mean.count ||
         settings.std.count || settings.max_pixel != 0 || settings.color || settings.layout ||
         settings.flip || settings.random_crop || settings.skip_unreadable))
        return misuse("the options for images need a folder as --data");
    if ((is_folder || is_table) && settings.batch_axes.count)
        return misuse("--batch-axis is for safetensors files");
    return !is_folder || is_classifying() || settings.needs_no_target ||
           misuse("a folder of images needs --loss cross_entropy");
}

bool open_dataset(dataset *data, wk_onnx_value_infos inputs)
{
    const char *path = settings.data;
    struct stat status;
    if (stat(path, &status) != 0)
        return reject("cannot read \"%s\": %s", path, strerror(errno));
    bool is_folder = S_ISDIR(status.st_mode);
    bool is_table = !is_folder && (ends_with(path, ".csv") || ends_with(path, ".tsv") ||
                                   ends_with(path, ".txt") || ends_with(path, ".gz"));
    *data = (dataset){.fields = wk_handle_new((inputs.count + 1) * sizeof(field), NULL),
                      .input_count = inputs.count};
    if (!data->fields || !check_options(is_folder, is_table))
        return false;
    if (inputs.count == 0)
        reject("the model has no inputs");
    else if (!is_folder && !is_table)
        read_tensor_file(data, inputs);
    else if (inputs.count > 1)
        reject("a model with several inputs (%s) needs a safetensors file", value_names(inputs));
    else
        (is_folder ? read_image_folder : read_csv_file)(data, &inputs.items[0]);
    return ok();
}

wk_tensors fetch_batch(const dataset *data, wk_tensor *indices, bool augmented)
{
    if (data->images)
        return fetch_images(data, indices, augmented);
    wk_tensor **items = wk_handle_new((data->input_count + 1) * sizeof *items, NULL);
    int64_t count = data->input_count + !settings.needs_no_target;
    for (int64_t i = 0; items && i < count; i++) {
        field all = data->fields[i];
        items[i] = all.batch_axis == NO_BATCH_AXIS
                       ? all.values
                       : wk_index_select(all.values, all.batch_axis, indices);
    }
    return wk_tensor_list(items, count);
}

bool check_sample_shapes(const dataset *data, wk_onnx_value_infos inputs)
{
    wk_tensors sample = fetch_batch(data, wk_narrow(data->training, 0, 0, 1), false);
    for (int64_t i = 0; i < inputs.count && ok(); i++) {
        const wk_onnx_value_info *input = &inputs.items[i];
        wk_dims shape = wk_shape(sample.items[i]);
        const char *cure = shape_to_fit(input, shape, data->fields[i].batch_axis);
        if (cure)
            reject("a sample of \"%s\" is %s, but the model takes %s; %s the model with "
                   "`wick convert --shape %s`",
                   input->name, dims_text(shape), value_type_text(input),
                   data->images ? "change the options for images, or" : "change the data, or",
                   cure);
    }
    return ok();
}

const char *sample_name(const dataset *data, int64_t index)
{
    return data->table
               ? format("line %" PRId64 " of \"%s\"", wk_table_line(data->table, index),
                        settings.data)
               : format("sample %" PRId64 " of \"%s\", counted from 0,", index, settings.data);
}

wk_tensor *values_by_sample(const dataset *data, int64_t place, wk_tensor *values)
{
    values = wk_transpose(values, 0, data->fields[place].batch_axis);
    return wk_reshape(values, WK_DIMS(wk_size(values, 0), -1));
}

int64_t declared_batch(const dataset *data, wk_onnx_value_infos inputs)
{
    int64_t found = 0, all = wk_numel(data->training);
    bool may_take_all = false; /* an input that goes whole has a row for each sample */
    for (int64_t i = 0; i < inputs.count; i++) {
        wk_dims shape = inputs.items[i].shape;
        int axis = data->fields[i].batch_axis;
        may_take_all |= axis == NO_BATCH_AXIS && shape.count > 0 && shape.items[0] == all;
        int64_t size = axis != NO_BATCH_AXIS && axis < shape.count ? shape.items[axis] : -1;
        if (size > 0 && found > 0 && size != found)
            return 0;
        found = size > 0 ? size : found;
    }
    return found == 0 && may_take_all ? all : found;
}

void save_held_out(const dataset *data, const char *path)
{
    const int64_t *indices = wk_const_data(wk_contiguous(data->validation));
    json_items list = {0};
    for (int64_t i = 0; indices && i < wk_numel(data->validation); i++)
        json_add(&list, data->images ? json_text(wk_image_folder_path(data->images, indices[i]))
                                     : json_integer(indices[i]));
    const char *text = format("%s\n", json_indented(json_array(list)));
    wk_file *file = wk_file_create(path);
    wk_file_write(file, text, strlen(text));
    wk_file_commit(file);
}
