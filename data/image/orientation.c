/* A camera stores rows as its sensor gives them, and notes in the metadata which way is up. */
#include <libexif/exif-data.h>
#include <stdlib.h>
#include <string.h>

#include "data/image/picture.h"

#define XMP_PROPERTY "tiff:Orientation"

/* What to do to the stored pixels, in this order. */
typedef struct turn {
    bool reverse_rows, reverse_columns, transpose;
} turn;

/* By the value of the tag. */
static const turn turns[] = {
    [2] = {false, true, false}, [3] = {true, true, false}, [4] = {true, false, false},
    [5] = {false, false, true}, [6] = {true, false, true}, [7] = {true, true, true},
    [8] = {false, true, true},
};

/* libexif goes on without a tag that it has no memory for, so its allocator reports that. */
static void *checked(void *memory, size_t size)
{
    if (!memory && size > 0)
        wk_fail(WK_ERROR_MEMORY, "out of memory for EXIF data");
    return memory;
}

static void *allocate(ExifLong size)
{
    return checked(calloc(size, 1), size);
}

static void *reallocate(void *memory, ExifLong size)
{
    return checked(realloc(memory, size), size);
}

static int64_t orientation_in(ExifData *exif)
{
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    if (!entry || !entry->data || entry->size < exif_format_get_size(entry->format))
        return 0;
    if (entry->format == EXIF_FORMAT_SHORT || entry->format == EXIF_FORMAT_SSHORT)
        return exif_get_short(entry->data, order);
    if (entry->format == EXIF_FORMAT_LONG || entry->format == EXIF_FORMAT_SLONG)
        return exif_get_long(entry->data, order);
    return 0;
}

/* Like viewers, this takes a value that names no orientation to mean upright. */
static int known(int64_t orientation)
{
    return orientation < COUNT_OF(turns) ? (int)orientation : 1;
}

void read_exif(picture *image, const void *bytes, size_t size)
{
    buffer *block = image->exif_orientation ? NULL : buffer_new();
    if (!block)
        return;
    /* libexif needs the header, which only JPEG files must have. */
    if (size < sizeof EXIF_HEADER || memcmp(bytes, EXIF_HEADER, sizeof EXIF_HEADER) != 0)
        buffer_append(block, EXIF_HEADER, sizeof EXIF_HEADER);
    if (!buffer_append(block, bytes, size))
        return;
    ExifMem *memory = exif_mem_new(allocate, reallocate, free);
    ExifData *exif = exif_data_new_mem(memory);
    if (exif) {
        exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
        exif_data_load_data(exif, (const unsigned char *)block->bytes, (unsigned)block->size);
        image->exif_orientation = known(orientation_in(exif));
        exif_data_unref(exif);
    }
    exif_mem_unref(memory);
}

void read_xmp(picture *image, const void *bytes, size_t size)
{
    buffer *text = image->xmp_orientation ? NULL : buffer_new();
    if (!text || !buffer_append(text, bytes, size))
        return;
    const char *value = strstr(text->bytes, XMP_PROPERTY);
    if (!value)
        return;
    value += strlen(XMP_PROPERTY);
    value += strspn(value, "=\"'> "); /* it is an attribute or an element */
    if (*value >= '0' && *value <= '9')
        image->xmp_orientation = known(*value - '0');
}

static turn turn_of(const picture *image)
{
    return turns[image->exif_orientation ? image->exif_orientation : image->xmp_orientation];
}

bool lies_on_its_side(const picture *image)
{
    return turn_of(image).transpose;
}

bool turn_upright(picture *image)
{
    turn how = turn_of(image);
    if (!how.reverse_rows && !how.reverse_columns && !how.transpose)
        return true;
    const char *stored = image->pixels;
    int64_t rows = image->height, columns = image->width;
    if (!picture_allocate(image, how.transpose ? columns : rows, how.transpose ? rows : columns,
                          RGB_CHANNELS))
        return false;
    size_t pixel_size = RGB_CHANNELS * sample_size(image);
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++, stored += pixel_size) {
            int64_t y = how.reverse_rows ? rows - 1 - row : row;
            int64_t x = how.reverse_columns ? columns - 1 - column : column;
            int64_t place = how.transpose ? x * rows + y : y * columns + x;
            memcpy((char *)image->pixels + place * pixel_size, stored, pixel_size);
        }
    }
    return true;
}
