#include <math.h>

#include "data/image/picture.h"

typedef struct region {
    int64_t top, left, height, width;
    bool mirrored;
} region;

void wk_image_opts_init(wk_image_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_image_opts, opts, size, .color = WK_COLOR_RGB);
}

static void check_size_option(wk_dims size, const char *name)
{
    bool valid = size.count >= 0 && size.count <= 2;
    for (int d = 0; valid && d < size.count; d++)
        valid = size.items[d] > 0 && size.items[d] <= INT32_MAX;
    if (!valid)
        wk_fail(WK_ERROR_ARGUMENT, "`%s` must be one or two positive sizes", name);
}

wk_image_opts read_image_opts(const wk_image_opts *opts)
{
    wk_image_opts options = READ_OPTS(wk_image_opts, opts);
    check_size_option(options.resize, "resize");
    check_size_option(options.crop, "crop");
    if (options.color != WK_COLOR_RGB && options.color != WK_COLOR_BGR &&
        options.color != WK_COLOR_GRAY)
        wk_fail(WK_ERROR_ARGUMENT, "%d is not a wk_color", options.color);
    if (!(options.flip >= 0 && options.flip <= 1))
        wk_fail(WK_ERROR_ARGUMENT, "`flip` is %g, which is not a probability", options.flip);
    for (int c = 0; options.std && c < channels_of(options.color); c++) {
        if (!(options.std[c] > 0))
            wk_fail(WK_ERROR_ARGUMENT, "std[%d] is %g, and must be positive", c, options.std[c]);
    }
    return options;
}

/* The height and width of the upright image after `resize`. */
static wk_dims final_size(const picture *image, wk_dims resize)
{
    if (resize.count == 2)
        return resize;
    bool sideways = lies_on_its_side(image);
    int64_t height = sideways ? image->width : image->height;
    int64_t width = sideways ? image->height : image->width;
    int64_t shorter = height < width ? height : width;
    int64_t wanted = resize.count ? resize.items[0] : shorter;
    return WK_DIMS(height * wanted / shorter, width * wanted / shorter);
}

/* Turning comes after this, when there are fewer pixels. */
static bool resize(picture *image, wk_dims option)
{
    bool sideways = lies_on_its_side(image);
    wk_dims size = final_size(image, option);
    return option.count == 0 || resize_picture(image, size.items[sideways], size.items[!sideways]);
}

bool decode_for(picture *image, const wk_image_opts *options)
{
    if (!decode_picture(image))
        return false;
    if (options->ignore_orientation)
        image->exif_orientation = image->xmp_orientation = 0;
    wk_dims size = final_size(image, options->resize), crop = options->crop;
    if (crop.count == 0 ||
        (crop.items[0] <= size.items[0] && crop.items[crop.count - 1] <= size.items[1]))
        return true;
    return picture_refuse(image, WK_ERROR_SHAPE,
                          "has %" PRId64 " by %" PRId64 " pixels, too few for a crop of %" PRId64
                          " by %" PRId64 "; set `resize` to enlarge it",
                          size.items[0], size.items[1], crop.items[0], crop.items[crop.count - 1]);
}

static int64_t crop_offset(int64_t spare, bool random)
{
    return random ? wk_item_int(wk_randint(0, spare + 1, WK_NO_DIMS, NULL))
                  : (int64_t)rint((double)spare / 2);
}

static bool choose_region(const picture *image, const wk_image_opts *options, region *part)
{
    *part = (region){.height = image->height, .width = image->width};
    if (options->crop.count > 0) {
        part->height = options->crop.items[0];
        part->width = options->crop.items[options->crop.count - 1];
        part->top = crop_offset(image->height - part->height, options->random_crop);
        part->left = crop_offset(image->width - part->width, options->random_crop);
    }
    part->mirrored = options->flip == 1 ||
                     (options->flip > 0 && wk_item(wk_rand(WK_NO_DIMS, NULL)) < options->flip);
    return !failed();
}

static int sample_at(const picture *image, int64_t pixel, int channel)
{
    int64_t i = pixel * RGB_CHANNELS + channel;
    return image->deep ? ((const uint16_t *)image->pixels)[i] : ((const uint8_t *)image->pixels)[i];
}

static int channel_value(const picture *image, int64_t pixel, wk_color color, int channel)
{
    if (color == WK_COLOR_GRAY)
        return (299 * sample_at(image, pixel, 0) + 587 * sample_at(image, pixel, 1) +
                114 * sample_at(image, pixel, 2) + 500) /
               1000;
    return sample_at(image, pixel, color == WK_COLOR_BGR ? RGB_CHANNELS - 1 - channel : channel);
}

static float normalized(int level, int white, double mean, double std)
{
    return (float)(((double)level / white - mean) / std);
}

static void fill_plane(float *plane, const picture *image, region part,
                       const wk_image_opts *options, int channel)
{
    double mean = options->mean ? options->mean[channel] : 0;
    double std = options->std ? options->std[channel] : 1;
    float levels[UINT8_MAX + 1];
    for (int level = 0; level <= UINT8_MAX; level++)
        levels[level] = normalized(level, UINT8_MAX, mean, std);
    for (int64_t y = 0; y < part.height; y++) {
        int64_t first = (part.top + y) * image->width + part.left;
        for (int64_t x = 0; x < part.width; x++) {
            int64_t pixel = first + (part.mirrored ? part.width - 1 - x : x);
            int level = channel_value(image, pixel, options->color, channel);
            *plane++ = image->deep ? normalized(level, UINT16_MAX, mean, std) : levels[level];
        }
    }
}

static bool read_upright(picture *image, const wk_image_opts *options)
{
    return (decode_for(image, options) && resize(image, options->resize) && turn_upright(image)) ||
           fail(image->status, "\"%s\" %s", image->path, image->fault);
}

static wk_tensor *read_image(const char *path, const wk_image_opts *options)
{
    picture image = {.path = path};
    region part;
    if (!read_upright(&image, options) || !choose_region(&image, options, &part))
        return NULL;
    int channels = channels_of(options->color);
    wk_tensor *x = wk_empty(WK_DIMS(channels, part.height, part.width), NULL);
    float *planes = wk_data(x);
    for (int c = 0; planes && c < channels; c++)
        fill_plane(planes + c * part.height * part.width, &image, part, options, c);
    return planes ? x : NULL;
}

wk_tensor *wk_read_image(const char *path, const wk_image_opts *opts)
{
    API_CALL;
    wk_image_opts options = read_image_opts(opts);
    if (!READY(path))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, read_image(path, &options));
}
