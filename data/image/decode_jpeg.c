#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

#include "data/image/picture.h"

enum {
    CMYK_CHANNELS = 4,
    /* A Huffman code takes at least a bit for a block, which covers at most 32 by 32 pixels. */
    MOST_PIXELS_A_BYTE = 8 * 32 * 32
};

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    jmp_buf escape;
    picture *image;
} decoder;

static void on_error(j_common_ptr jpeg)
{
    decoder *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    wk_fail(jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? WK_ERROR_MEMORY : WK_ERROR_FORMAT,
            "\"%s\" is not a valid JPEG file: %s", self->image->path, message);
    longjmp(self->escape, 1);
}

/* After most warnings libjpeg makes up the missing pixels, so only the harmless ones pass. */
static void on_message(j_common_ptr jpeg, int level)
{
    int code = jpeg->err->msg_code;
    bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                    code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    if (level < 0 && !harmless)
        on_error(jpeg);
}

/* In place. JPEG files hold inks inverted, with 255 for none. */
static void convert_cmyk(picture *image)
{
    for (int64_t i = 0; i < image->height * image->width; i++) {
        const uint8_t *inks = image->pixels + i * CMYK_CHANNELS;
        int black = inks[RGB_CHANNELS];
        for (int c = 0; c < RGB_CHANNELS; c++)
            image->pixels[i * RGB_CHANNELS + c] = (inks[c] * black + UINT8_MAX / 2) / UINT8_MAX;
    }
}

static void read_pixels(struct jpeg_decompress_struct *jpeg, const buffer *file, picture *image)
{
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, (const unsigned char *)file->bytes, file->size);
    jpeg_read_header(jpeg, TRUE);
    if (!jpeg->arith_code &&
        (size_t)jpeg->image_height * jpeg->image_width / MOST_PIXELS_A_BYTE > file->size) {
        wk_fail(WK_ERROR_FORMAT,
                "\"%s\" is not a valid JPEG file: it is too short for the size that it declares",
                image->path);
        return;
    }
    int channels = jpeg->num_components == CMYK_CHANNELS ? CMYK_CHANNELS : RGB_CHANNELS;
    jpeg->out_color_space = channels == CMYK_CHANNELS ? JCS_CMYK : JCS_RGB;
    if (!picture_allocate(image, jpeg->image_height, jpeg->image_width, channels))
        return;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image->pixels + jpeg->output_scanline * image->width * channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_decompress(jpeg);
    if (channels == CMYK_CHANNELS)
        convert_cmyk(image);
}

bool decode_jpeg(const buffer *file, picture *image)
{
    decoder *self = data_allocate(1, sizeof *self);
    if (!self)
        return false;
    self->image = image;
    self->jpeg.client_data = self;
    self->jpeg.err = jpeg_std_error(&self->errors);
    self->errors.error_exit = on_error;
    self->errors.emit_message = on_message;
    if (setjmp(self->escape) == 0)
        read_pixels(&self->jpeg, file, image);
    jpeg_destroy_decompress(&self->jpeg);
    return !failed();
}
