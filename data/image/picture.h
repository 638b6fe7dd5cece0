/* An image as its decoders give it. */
#ifndef DATA_IMAGE_PICTURE_H
#define DATA_IMAGE_PICTURE_H

#include <wick/data/image.h>

#include "data/buffer.h"

enum {
    RGB_CHANNELS = 3
};

typedef struct picture {
    const char *path;
    int64_t height, width;
    uint8_t *pixels; /* [height, width, RGB_CHANNELS], in the current scope */
} picture;

/* Sets the size, and allocates `channels` bytes for each pixel. */
bool picture_allocate(picture *image, int64_t height, int64_t width, int channels);

bool decode_png(const buffer *file, picture *image);
bool decode_jpeg(const buffer *file, picture *image);

/* Replaces the pixels with a copy at another size. */
bool resize_picture(picture *image, int64_t height, int64_t width);

/* The caller's options with the defaults filled in, and an error if they are invalid. */
wk_image_opts read_image_opts(const wk_image_opts *opts);

static inline int channels_of(wk_color color)
{
    return color == WK_COLOR_GRAY ? 1 : RGB_CHANNELS;
}

#endif
