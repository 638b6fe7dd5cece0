/* A folder of images, with a folder for each class. */
#include "cli/train/dataset.h"

#include "cli/json.h"

static bool is_channel_count(int64_t size)
{
    return size == 1 || size == 3;
}

/* Sets the layout, and returns the input's channels, height and width, with -1 where free. */
static wk_dims image_shape(dataset *data, const wk_onnx_value_info *input)
{
    wk_dims shape = input->shape.count < 0 ? WK_DIMS(-1, -1, -1, -1) : input->shape;
    if (shape.count != 4)
        reject("images need an input of four axes, but \"%s\" is %s", input->name,
               value_type_text(input));
    const int64_t *sizes = shape.items;
    data->channels_last = settings.layout
                              ? same_text(settings.layout, "nhwc")
                              : is_channel_count(sizes[3]) && !is_channel_count(sizes[1]);
    return data->channels_last ? WK_DIMS(sizes[3], sizes[1], sizes[2])
                               : WK_DIMS(sizes[1], sizes[2], sizes[3]);
}

static wk_dims sizes_of(number_list list, const char *name)
{
    wk_dims sizes = {.count = list.count};
    for (int i = 0; i < list.count; i++) {
        sizes.items[i] = (int64_t)list.items[i];
        if (i == 2 || (double)sizes.items[i] != list.items[i])
            misuse("%s takes one or two whole numbers", name);
    }
    return sizes;
}

/* A value for each channel. */
static number_list spread(number_list list, int channels, double fallback, const char *name)
{
    if (list.count > 1 && list.count != channels)
        misuse("%s has %d values for %d channels", name, list.count, channels);
    for (int i = list.count; i < channels; i++)
        list.items[i] = list.count ? list.items[0] : fallback;
    list.count = channels;
    return list;
}

/* The values on the reader's scale, in the current scope. */
static const double *for_white_of_one(number_list list, double white)
{
    double *values = wk_handle_new(list.count * sizeof *values, NULL);
    for (int i = 0; values && i < list.count; i++)
        values[i] = list.items[i] / white;
    return values;
}

static const char *sizes_json(wk_dims sizes)
{
    return sizes.count ? dims_text(sizes) : "null";
}

static const char *channels_json(number_list values)
{
    json_items list = {0};
    for (int i = 0; i < values.count; i++)
        json_add(&list, json_real(values.items[i]));
    return json_array(list);
}

/* The library's error has room for only some of the files, so they are listed here. */
static bool report_skipped(wk_names faults)
{
    for (int64_t i = 0; i < faults.count; i++)
        note("%s", faults.items[i]);
    if (faults.count == 0)
        return true;
    const char *files =
        format("%lld image file%s", (long long)faults.count, faults.count == 1 ? "" : "s");
    if (!settings.skip_unreadable)
        return reject("%s cannot be used; repair or remove those above, or give --skip-unreadable",
                      files);
    note("skipped %s", files);
    return true;
}

static void open_folder(dataset *data)
{
    data->images = wk_image_folder_open(settings.data, &data->image_opts);
    if (!data->images || !report_skipped(wk_image_folder_skipped(data->images)))
        return;
    int64_t count = wk_image_folder_class_count(data->images);
    const char **names = wk_handle_new(count * sizeof *names, NULL);
    for (int64_t i = 0; names && i < count; i++)
        names[i] = wk_image_folder_class_name(data->images, i);
    if (names && number_classes(data, (wk_names){names, count}))
        split_samples(data, wk_image_folder_count(data->images));
}

void read_image_folder(dataset *data, const wk_onnx_value_info *input)
{
    adopt_recorded_image_steps();
    wk_dims shape = image_shape(data, input);
    const char *color = settings.color ? settings.color : shape.items[0] == 1 ? "gray" : "rgb";
    wk_image_opts opts =
        *WK_OPTS(wk_image_opts, .resize = sizes_of(settings.resize, "--resize"),
                 .crop = sizes_of(settings.crop, "--crop"), .skip_unreadable = true);
    opts.unlabelled = settings.needs_no_target;
    opts.color = same_text(color, "gray")  ? WK_COLOR_GRAY
                 : same_text(color, "bgr") ? WK_COLOR_BGR
                                           : WK_COLOR_RGB;
    if (opts.crop.count == 0 && shape.items[1] > 0 && shape.items[2] > 0)
        *(opts.resize.count ? &opts.crop : &opts.resize) = WK_DIMS(shape.items[1], shape.items[2]);
    if (settings.random_crop && opts.crop.count == 0)
        misuse("--random-crop needs --crop");

    data->pixel_dtype = input->dtype == WK_INFER_DTYPE ? WK_FLOAT32 : input->dtype;
    double white = settings.max_pixel != 0                         ? settings.max_pixel
                   : wk_dtype_is_floating_point(data->pixel_dtype) ? 1
                                                                   : 255;
    int channels = opts.color == WK_COLOR_GRAY ? 1 : 3;
    number_list mean = spread(settings.mean, channels, 0, "--mean"),
                std = spread(settings.std, channels, 1, "--std");
    json_items steps = {0};
    json_add_member(&steps, "color", json_text(color));
    json_add_member(&steps, "layout", json_text(data->channels_last ? "nhwc" : "nchw"));
    json_add_member(&steps, "resize", sizes_json(opts.resize));
    json_add_member(&steps, "crop", sizes_json(opts.crop));
    json_add_member(&steps, "max_pixel", json_real(white));
    json_add_member(&steps, "mean", channels_json(mean));
    json_add_member(&steps, "std", channels_json(std));
    data->preprocessing = json_object(steps);

    opts.mean = for_white_of_one(mean, white);
    opts.std = for_white_of_one(std, white);
    data->image_opts = opts;
    open_folder(data);
}

/* The default white of 255 must not cost 16-bit images a depth that the input could hold. */
static wk_tensor *whole_pixels(wk_tensor *pixels, wk_dtype dtype)
{
    wk_tensor *rounded = wk_round(pixels);
    bool scaled = settings.max_pixel != 0 || settings.mean.count || settings.std.count;
    if (!scaled && wk_dtype_size(dtype) > 1 &&
        wk_item(wk_max(wk_abs(wk_sub(pixels, rounded)))) > 0.5 * UINT8_MAX / UINT16_MAX)
        reject("the images have 16 bits, so give --max-pixel 65535, or 255 to round them to 8");
    return rounded;
}

wk_tensors fetch_images(const dataset *data, wk_tensor *indices, bool augmented)
{
    const wk_image_folder *folder = data->images;
    wk_image_opts opts = data->image_opts;
    opts.flip = augmented && settings.flip ? 0.5 : 0;
    opts.random_crop = augmented && settings.random_crop;
    const int64_t *index = wk_const_data(wk_contiguous(indices)), count = wk_numel(indices);
    wk_tensor **images = index ? wk_handle_new(2 * count * sizeof *images, NULL) : NULL;
    if (!images)
        return (wk_tensors){0};
    wk_tensor **labels = images + count;
    for (int64_t i = 0; i < count && ok(); i++) {
        int64_t label = data->labels[wk_image_folder_label(folder, index[i])];
        images[i] = wk_read_image(wk_image_folder_path(folder, index[i]), &opts);
        labels[i] = wk_from_array(&label, WK_INT64, WK_NO_DIMS, NULL);
        if (wk_size(images[i], 1) != wk_size(images[0], 1) ||
            wk_size(images[i], 2) != wk_size(images[0], 2))
            reject("\"%s\" and \"%s\" differ in size, so give --resize H,W or --crop",
                   wk_image_folder_path(folder, index[0]), wk_image_folder_path(folder, index[i]));
    }
    wk_tensor *pixels = wk_stack(wk_tensor_list(images, count), 0);
    if (data->channels_last)
        pixels = wk_permute(pixels, WK_DIMS(0, 2, 3, 1));
    if (!wk_dtype_is_floating_point(data->pixel_dtype))
        pixels = whole_pixels(pixels, data->pixel_dtype);
    pixels = to_input_dtype(pixels, data->pixel_dtype,
                            "the pixels, after --max-pixel, --mean and --std,");
    return WK_TENSORS(pixels, wk_stack(wk_tensor_list(labels, count), 0));
}
