#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

#include "data/image/picture.h"

#define XMP_HEADER "http://ns.adobe.com/xap/1.0/"

enum {
    METADATA_MARKER = JPEG_APP0 + 1,
    MOST_STRAY_BYTES = 8,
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
    if (jpeg->err->msg_code == JERR_OUT_OF_MEMORY)
        picture_out_of_memory(self->image);
    else
        picture_refuse(self->image, WK_ERROR_FORMAT, "is not a valid JPEG file: %s", message);
    longjmp(self->escape, 1);
}

/* Cameras leave a few stray bytes before a marker, or pad with zeros. Anything else that a scan
 * leaves unused shows that damage has put its decoding out of step. */
static bool skipped_only_padding(const struct jpeg_decompress_struct *jpeg)
{
    static const JOCTET zeros[MOST_STRAY_BYTES];
    return jpeg->input_scan_number == 0 || jpeg->err->msg_parm.i[0] <= MOST_STRAY_BYTES ||
           memcmp(jpeg->src->next_input_byte - sizeof zeros, zeros, sizeof zeros) == 0;
}

/* After most warnings libjpeg makes up the missing pixels, so only the harmless ones pass. */
static void on_message(j_common_ptr jpeg, int level)
{
    const decoder *self = jpeg->client_data;
    int code = jpeg->err->msg_code;
    bool harmless = code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM ||
                    code == JWRN_NOT_SEQUENTIAL ||
                    (code == JWRN_EXTRANEOUS_DATA && skipped_only_padding(&self->jpeg));
    if (level < 0 && !harmless)
        on_error(jpeg);
}

/* In place. JPEG files hold inks inverted, with 255 for none. */
static void convert_cmyk(picture *image)
{
    uint8_t *pixels = image->pixels;
    for (int64_t i = 0; i < image->height * image->width; i++) {
        const uint8_t *inks = pixels + i * CMYK_CHANNELS;
        int black = inks[RGB_CHANNELS];
        for (int c = 0; c < RGB_CHANNELS; c++)
            pixels[i * RGB_CHANNELS + c] = (inks[c] * black + UINT8_MAX / 2) / UINT8_MAX;
    }
}

static bool starts_with(jpeg_saved_marker_ptr marker, const char *header, size_t size)
{
    return marker->data_length >= size && memcmp(marker->data, header, size) == 0;
}

static void read_metadata(jpeg_saved_marker_ptr marker, picture *image)
{
    for (; marker; marker = marker->next) {
        if (starts_with(marker, EXIF_HEADER, sizeof EXIF_HEADER))
            read_exif(image, marker->data, marker->data_length);
        else if (starts_with(marker, XMP_HEADER, sizeof XMP_HEADER))
            read_xmp(image, marker->data + sizeof XMP_HEADER,
                     marker->data_length - sizeof XMP_HEADER);
    }
}

static void read_pixels(struct jpeg_decompress_struct *jpeg, const buffer *file, picture *image)
{
    jpeg_create_decompress(jpeg);
    jpeg_mem_src(jpeg, (const unsigned char *)file->bytes, file->size);
    jpeg_save_markers(jpeg, METADATA_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    read_metadata(jpeg->marker_list, image);
    if (!jpeg->arith_code &&
        (size_t)jpeg->image_height * jpeg->image_width / MOST_PIXELS_A_BYTE > file->size) {
        picture_refuse(image, WK_ERROR_FORMAT,
                       "is not a valid JPEG file: it is too short for the size that it declares");
        return;
    }
    int channels = jpeg->num_components == CMYK_CHANNELS ? CMYK_CHANNELS : RGB_CHANNELS;
    jpeg->out_color_space = channels == CMYK_CHANNELS ? JCS_CMYK : JCS_RGB;
    if (image->check_only) /* every code is still read, but a block gives one pixel */
        jpeg->scale_denom = DCTSIZE;
    jpeg_calc_output_dimensions(jpeg);
    if (!picture_set_size(image, jpeg->image_height, jpeg->image_width) ||
        !picture_allocate(image, jpeg->output_height, jpeg->output_width, channels))
        return;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = (JSAMPROW)image->pixels + jpeg->output_scanline * image->width * channels;
        jpeg_read_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_decompress(jpeg);
    if (channels == CMYK_CHANNELS)
        convert_cmyk(image);
    picture_set_size(image, jpeg->image_height, jpeg->image_width);
}

void decode_jpeg(const buffer *file, picture *image)
{
    decoder *self = data_allocate(1, sizeof *self);
    if (!self)
        return;
    self->image = image;
    self->jpeg.client_data = self;
    self->jpeg.err = jpeg_std_error(&self->errors);
    self->errors.error_exit = on_error;
    self->errors.emit_message = on_message;
    if (setjmp(self->escape) == 0)
        read_pixels(&self->jpeg, file, image);
    jpeg_destroy_decompress(&self->jpeg);
}
