#include "data/image/picture.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MOST_PIXELS = 1 << 28
};

bool picture_refuse(picture *image, wk_status status, const char *format, ...)
{
    if (image->status != WK_OK)
        return false;
    image->status = status;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(image->fault, sizeof image->fault, format, arguments);
    va_end(arguments);
    return false;
}

bool picture_out_of_memory(const picture *image)
{
    return fail(WK_ERROR_MEMORY, "out of memory for reading \"%s\"", image->path);
}

bool picture_set_size(picture *image, int64_t height, int64_t width)
{
    if (height < 1 || width < 1 || height > MOST_PIXELS / width)
        return picture_refuse(image, WK_ERROR_UNSUPPORTED,
                              "would have %" PRId64 " by %" PRId64
                              " pixels, outside the limits of 1 and 2^28",
                              height, width);
    image->height = height;
    image->width = width;
    return true;
}

bool picture_allocate(picture *image, int64_t height, int64_t width, int channels)
{
    if (!picture_set_size(image, height, width))
        return false;
    image->pixels = data_allocate((size_t)(height * width), channels * sample_size(image));
    return image->pixels;
}

bool resize_picture(picture *image, int64_t height, int64_t width)
{
    wk_dtype dtype = image->deep ? WK_UINT16 : WK_UINT8;
    wk_tensor *x =
        wk_from_array(image->pixels, dtype, WK_DIMS(1, image->height, image->width, RGB_CHANNELS),
                      WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32));
    if (!x || !picture_allocate(image, height, width, RGB_CHANNELS))
        return false;
    x = wk_interpolate(wk_permute(x, WK_DIMS(0, 3, 1, 2)),
                       WK_OPTS(wk_interpolate_opts, .size = WK_DIMS(height, width),
                               .mode = WK_INTERPOLATE_BILINEAR, .antialias = true));
    if (image->deep) /* a long sum in float32 can pass white by half a level of these */
        x = wk_minimum(x, wk_scalar(UINT16_MAX));
    x = wk_permute(wk_round(x), WK_DIMS(0, 2, 3, 1));
    return wk_to_array(x, image->pixels, dtype, height * width * RGB_CHANNELS) == WK_OK;
}
