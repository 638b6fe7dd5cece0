#include <ctype.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>

#include "data/image/picture.h"
#include "data/input.h"

typedef struct source {
    const buffer *file;
    size_t position;
} source;

static void read_bytes(png_structp png, png_bytep bytes, size_t size)
{
    source *from = png_get_io_ptr(png);
    if (size > from->file->size - from->position)
        png_error(png, "it is cut short");
    memcpy(bytes, from->file->bytes + from->position, size);
    from->position += size;
    /* libpng takes as much memory for a chunk as its header asks for. */
    if (png_get_io_state(png) & PNG_IO_CHUNK_HDR &&
        png_get_uint_32(bytes) > from->file->size - from->position)
        png_error(png, "it is cut short");
}

static void on_error(png_structp png, png_const_charp message)
{
    picture_refuse(png_get_error_ptr(png), WK_ERROR_FORMAT, "is not a valid PNG file: %s", message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that hold no pixels, such as colour profiles. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

/* libpng would go on without metadata that it has no memory for. */
static png_voidp allocate(png_structp png, png_alloc_size_t size)
{
    void *memory = malloc(size);
    if (!memory)
        picture_out_of_memory(png_get_mem_ptr(png));
    return memory;
}

/* As ImageMagick and GIMP write EXIF: an empty line, a name, a length, and lines of hex digits. */
static void read_exif_text(const char *text, picture *image)
{
    for (int line = 0; text && line < 3; line++)
        text = strchr(text + (line > 0), '\n');
    buffer *bytes = text ? buffer_new() : NULL;
    if (!bytes)
        return;
    for (; *text; text++) {
        if (isxdigit((uint8_t)text[0]) && isxdigit((uint8_t)text[1])) {
            uint8_t byte = (uint8_t)strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
            buffer_append(bytes, &byte, 1);
            text++;
        }
    }
    read_exif(image, bytes->bytes, bytes->size);
}

static void read_metadata(png_structp png, png_infop info, picture *image)
{
    png_bytep exif;
    png_uint_32 size;
    if (png_get_eXIf_1(png, info, &size, &exif))
        read_exif(image, exif, size);
    png_textp texts;
    for (int i = 0, count = png_get_text(png, info, &texts, NULL); i < count; i++) {
        if (strcmp(texts[i].key, "Raw profile type exif") == 0 ||
            strcmp(texts[i].key, "Raw profile type APP1") == 0)
            read_exif_text(texts[i].text, image);
        else if (strcmp(texts[i].key, "XML:com.adobe.xmp") == 0)
            read_xmp(image, texts[i].text, strlen(texts[i].text));
    }
}

static void read_pixels(png_structp png, png_infop info, picture *image)
{
    png_read_info(png, info);
    /* Before memory is taken for them, the file must be long enough to hold its pixels. */
    const source *from = png_get_io_ptr(png);
    if (png_get_rowbytes(png, info) * png_get_image_height(png, info) / BEST_DEFLATE_RATIO >
        from->file->size)
        png_error(png, "it is too short for the size that it declares");
    png_set_expand(png);
    image->deep = png_get_bit_depth(png, info) == 16;
    if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
        png_set_swap(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!picture_allocate(image, png_get_image_height(png, info), png_get_image_width(png, info),
                          RGB_CHANNELS))
        return;
    size_t row_size = image->width * RGB_CHANNELS * sample_size(image);
    for (int64_t row = 0; row < passes * image->height; row++)
        png_read_row(png, (png_bytep)image->pixels + row % image->height * row_size, NULL);
    png_read_end(png, info);
    read_metadata(png, info, image);
}

void decode_png(const buffer *file, picture *image)
{
    png_structp png = png_create_read_struct_2(PNG_LIBPNG_VER_STRING, image, on_error, on_warning,
                                               image, allocate, NULL);
    png_infop info = png_create_info_struct(png);
    source from = {file, 0};
    if (!info) {
        picture_out_of_memory(image);
    } else if (setjmp(png_jmpbuf(png)) == 0) {
        png_set_read_fn(png, &from, read_bytes);
        read_pixels(png, info, image);
    }
    png_destroy_read_struct(&png, &info, NULL);
}
