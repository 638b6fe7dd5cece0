/* An image as its decoders give it. */
#ifndef DATA_IMAGE_PICTURE_H
#define DATA_IMAGE_PICTURE_H

#include <wick/data/image.h>

#include "data/buffer.h"

enum {
    RGB_CHANNELS = 3,
    FAULT_SIZE = 320
};

typedef struct picture {
    const char *path;
    bool check_only; /* only faults and the size are wanted, so `pixels` may hold fewer */

    int64_t height, width;
    bool deep;                             /* the samples are uint16_t, not uint8_t */
    void *pixels;                          /* [height, width, RGB_CHANNELS], in the current scope */
    int exif_orientation, xmp_orientation; /* 0: none */

    /* What is wrong with the file, as the rest of a sentence that starts with its path. It is no
     * error yet, because a folder goes on to its other files. */
    wk_status status;
    char fault[FAULT_SIZE];
} picture;

/* Records the first fault. Returns false. */
bool picture_refuse(picture *image, wk_status status, const char *format, ...) WK_PRINTF_LIKE(3, 4);

/* Records a lack of memory, which is an error and no fault of the file. Returns false. */
bool picture_out_of_memory(const picture *image);

/* Sets the size, or refuses one that is past the limits. */
bool picture_set_size(picture *image, int64_t height, int64_t width);

/* The same, and allocates `channels` zeroed samples for each pixel. */
bool picture_allocate(picture *image, int64_t height, int64_t width, int channels);

/* Replaces the pixels with a copy at another size. */
bool resize_picture(picture *image, int64_t height, int64_t width);

static inline size_t sample_size(const picture *image)
{
    return image->deep ? sizeof(uint16_t) : sizeof(uint8_t);
}

/* formats.c ------------------------------------------------------------------------------------ */

/* Reads the file at image->path. False after a fault or an error. */
bool decode_picture(picture *image);

/* Whether a file's name or its first bytes are an image's. If it cannot be opened, nothing can
 * tell, so that is true as well, and a fault. */
bool looks_like_image(picture *image);

/* These give the pixels and the orientation, or a fault, or an error. */
void decode_png(const buffer *file, picture *image);
void decode_jpeg(const buffer *file, picture *image);
void decode_webp(const buffer *file, picture *image);
void decode_bmp(const buffer *file, picture *image);

/* orientation.c -------------------------------------------------------------------------------- */

#define EXIF_HEADER "Exif\0" /* with the NUL that ends the literal */

/* Each notes the orientation in a block of metadata, unless an earlier block had one. */
void read_exif(picture *image, const void *bytes, size_t size);
void read_xmp(picture *image, const void *bytes, size_t size);

/* Whether the stored rows are the columns of the upright image. */
bool lies_on_its_side(const picture *image);

/* Replaces the pixels with those that a viewer shows. */
bool turn_upright(picture *image);

/* image.c -------------------------------------------------------------------------------------- */

/* The caller's options with the defaults filled in, and an error if they are invalid. */
wk_image_opts read_image_opts(const wk_image_opts *opts);

/* decode_picture, with the orientation that the options ask for. Too large a crop is a fault. */
bool decode_for(picture *image, const wk_image_opts *options);

static inline int channels_of(wk_color color)
{
    return color == WK_COLOR_GRAY ? 1 : RGB_CHANNELS;
}

#endif
