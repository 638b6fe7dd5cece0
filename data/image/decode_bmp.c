/* stb_image decodes the pixels. It makes up what a short file or a short palette lacks, and
 * misreads some kinds of header, so it gets a checked copy of the file in one plain layout. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "data/image/picture.h"

/* A private copy has no other decoder, and shares no settings with a host that uses stb too. */
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_SIMD
#define STBI_MAX_DIMENSIONS INT_MAX
#define STBI_ASSERT(condition) ((void)0)
#define STBI_MALLOC(size) data_allocate(size, 1)
#define STBI_REALLOC(memory, size) NULL
#define STBI_FREE(memory) ((void)(memory))
#pragma GCC diagnostic ignored "-Wunused-function" /* it declares the other decoders too */
#include <stb/stb_image.h>

/* Places in the file. */
enum {
    PIXELS_START_AT = 10,
    INFO_AT = 14, /* it starts with its size */
    WIDTH_AT = 18,
    HEIGHT_AT = 22,
    BITS_AT = 28,
    COMPRESSION_AT = 30,
    MASKS_AT = 54 /* the end of the plain header */
};

enum {
    PLAIN_INFO_SIZE = MASKS_AT - INFO_AT,
    MASKS_SIZE = 3 * 4,
    PALETTE_SIZE = 256 * 4,
    UNCOMPRESSED = 0,
    BIT_FIELDS = 3
};

/* A part of the file. */
typedef struct span {
    int64_t start, size;
} span;

static int64_t number_at(const buffer *file, int place, int size)
{
    int64_t number = 0;
    while (size-- > 0)
        number = number << CHAR_BIT | (uint8_t)file->bytes[place + size];
    return number;
}

static void set_number(buffer *file, int place, int64_t number)
{
    for (int i = 0; i < 4; i++)
        file->bytes[place + i] = (char)(number >> i * CHAR_BIT);
}

static bool refuse(picture *image, const char *cause)
{
    return picture_refuse(image, WK_ERROR_FORMAT, "is not a valid BMP file: %s", cause);
}

static bool check_kind(const buffer *file, picture *image)
{
    if (file->size < MASKS_AT)
        return refuse(image, "it is cut short");
    int64_t bits = number_at(file, BITS_AT, 2), compression = number_at(file, COMPRESSION_AT, 4);
    bool masked = bits == 16 || bits == 32,
         plain = bits == 1 || bits == 4 || bits == 8 || bits == 24;
    const char *kind = NULL;
    if (number_at(file, INFO_AT, 4) < PLAIN_INFO_SIZE)
        kind = "an OS/2 header";
    else if (compression != UNCOMPRESSED && !(compression == BIT_FIELDS && masked))
        kind = "RLE or other compression";
    else if (!masked && !plain)
        kind = "an unusual number of bits a pixel";
    return !kind || picture_refuse(image, WK_ERROR_UNSUPPORTED,
                                   "is a BMP file with %s, and needs converting to PNG", kind);
}

/* The plain header, then the masks or a full palette, and then the rows. */
static bool copy_plainly(buffer *copy, const buffer *file, picture *image)
{
    int64_t bits = number_at(file, BITS_AT, 2);
    int64_t info_end = INFO_AT + number_at(file, INFO_AT, 4);
    span rows = {number_at(file, PIXELS_START_AT, 4),
                 (image->width * bits + 31) / 32 * 4 * image->height};
    span table = {MASKS_AT, number_at(file, COMPRESSION_AT, 4) == BIT_FIELDS ? MASKS_SIZE : 0};
    bool indexed = bits <= CHAR_BIT;
    if (rows.start < info_end + indexed || rows.start < table.start + table.size)
        return refuse(image, "its header and its pixels overlap");
    if (rows.start + rows.size > (int64_t)file->size)
        return refuse(image, "it is too short for the size that it declares");
    if (indexed)
        table = (span){info_end,
                       rows.start - info_end < PALETTE_SIZE ? rows.start - info_end : PALETTE_SIZE};
    static const char black[PALETTE_SIZE];
    buffer_append(copy, file->bytes, MASKS_AT);
    buffer_append(copy, file->bytes + table.start, table.size);
    buffer_append(copy, black, indexed ? PALETTE_SIZE - table.size : 0);
    if (!buffer_append(copy, file->bytes + rows.start, rows.size))
        return false;
    set_number(copy, INFO_AT, PLAIN_INFO_SIZE);
    set_number(copy, PIXELS_START_AT, (int64_t)copy->size - rows.size);
    return true;
}

void decode_bmp(const buffer *file, picture *image)
{
    /* The height is negative if the top row comes first. */
    if (!check_kind(file, image) ||
        !picture_set_size(image, llabs((int32_t)number_at(file, HEIGHT_AT, 4)),
                          (int32_t)number_at(file, WIDTH_AT, 4)))
        return;
    buffer *copy = buffer_new();
    if (!copy || !copy_plainly(copy, file, image))
        return;
    int width, height;
    image->pixels = stbi_load_from_memory((const stbi_uc *)copy->bytes, (int)copy->size, &width,
                                          &height, NULL, RGB_CHANNELS);
    if (!image->pixels)
        refuse(image, stbi_failure_reason());
}
