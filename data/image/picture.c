#include "data/image/picture.h"

enum {
    MOST_PIXELS = 1 << 28
};

bool picture_allocate(picture *image, int64_t height, int64_t width, int channels)
{
    if (height < 1 || width < 1 || height > MOST_PIXELS / width)
        return fail(WK_ERROR_UNSUPPORTED,
                    "\"%s\": %" PRId64 " by %" PRId64
                    " pixels are outside the limits of 1 and 2^28",
                    image->path, height, width);
    image->height = height;
    image->width = width;
    image->pixels = data_allocate((size_t)(height * width), (size_t)channels);
    return image->pixels;
}

bool resize_picture(picture *image, int64_t height, int64_t width)
{
    wk_tensor *x = wk_from_array(image->pixels, WK_UINT8,
                                 WK_DIMS(1, image->height, image->width, RGB_CHANNELS),
                                 WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32));
    if (!x || !picture_allocate(image, height, width, RGB_CHANNELS))
        return false;
    x = wk_interpolate(wk_permute(x, WK_DIMS(0, 3, 1, 2)),
                       WK_OPTS(wk_interpolate_opts, .size = WK_DIMS(height, width),
                               .mode = WK_INTERPOLATE_BILINEAR, .antialias = true));
    x = wk_permute(wk_round(x), WK_DIMS(0, 2, 3, 1));
    return wk_to_array(x, image->pixels, WK_UINT8, height * width * RGB_CHANNELS) == WK_OK;
}
