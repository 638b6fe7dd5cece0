#include <png.h>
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
}

static void on_error(png_structp png, png_const_charp message)
{
    const picture *image = png_get_error_ptr(png);
    wk_fail(WK_ERROR_FORMAT, "\"%s\" is not a valid PNG file: %s", image->path, message);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that hold no pixels, such as colour profiles. */
static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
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
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!picture_allocate(image, png_get_image_height(png, info), png_get_image_width(png, info),
                          RGB_CHANNELS))
        return;
    for (int64_t row = 0; row < passes * image->height; row++)
        png_read_row(png, image->pixels + row % image->height * image->width * RGB_CHANNELS, NULL);
    png_read_end(png, NULL);
}

bool decode_png(const buffer *file, picture *image)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, image, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    source from = {file, 0};
    if (!info) {
        wk_fail(WK_ERROR_MEMORY, "out of memory for reading \"%s\"", image->path);
    } else if (setjmp(png_jmpbuf(png)) == 0) {
        png_set_read_fn(png, &from, read_bytes);
        read_pixels(png, info, image);
    }
    png_destroy_read_struct(&png, &info, NULL);
    return !failed();
}
