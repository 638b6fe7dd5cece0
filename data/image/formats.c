/* Tells which format a file has, among those that wick reads and those that it can only name. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "data/image/picture.h"
#include "data/input.h"

enum {
    LONGEST_SIGNATURE = 18
};

typedef struct image_format {
    const char *signature; /* ? stands for any byte */
    size_t size;
    const char *name;
    void (*decode)(const buffer *file, picture *image);
} image_format;

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const image_format formats[] = {
    {SIGNATURE("\x89PNG"), "PNG", decode_png},
    {SIGNATURE("\xff\xd8\xff"), "JPEG", decode_jpeg},
    {SIGNATURE("RIFF????WEBP"), "WebP", decode_webp},
    {SIGNATURE("BM?????????????\0\0\0"), "BMP", decode_bmp},
    {SIGNATURE("GIF87a"), "GIF", NULL},
    {SIGNATURE("GIF89a"), "GIF", NULL},
    {SIGNATURE("II*\0"), "TIFF", NULL},
    {SIGNATURE("II+\0"), "TIFF", NULL},
    {SIGNATURE("MM\0*"), "TIFF", NULL},
    {SIGNATURE("MM\0+"), "TIFF", NULL},
    {SIGNATURE("????ftypavi"), "AVIF", NULL},
    {SIGNATURE("????ftyphe"), "HEIC", NULL},
    {SIGNATURE("????ftypm?f1"), "HEIF", NULL},
    {SIGNATURE("\0\0\0\fjP  "), "JPEG 2000", NULL},
    {SIGNATURE("\xff\x4f\xff\x51"), "JPEG 2000", NULL},
    {SIGNATURE("\0\0\0\fJXL "), "JPEG XL", NULL},
    {SIGNATURE("8BPS\0"), "Photoshop", NULL},
    {SIGNATURE("v/1\1"), "OpenEXR", NULL},
    {SIGNATURE("P5\n"), "PGM", NULL},
    {SIGNATURE("P6\n"), "PPM", NULL},
};

static const char *const endings[] = {
    "apng", "arw",  "avif", "bmp", "cr2", "cr3", "dcm",  "dib", "dng",  "exr",  "gif",
    "hdr",  "heic", "heif", "hif", "ico", "j2k", "jfif", "jp2", "jpe",  "jpeg", "jpg",
    "jxl",  "mpo",  "nef",  "orf", "pam", "pbm", "pcx",  "pfm", "pgm",  "png",  "pnm",
    "ppm",  "psd",  "qoi",  "raf", "rw2", "svg", "tga",  "tif", "tiff", "webp",
};

static bool starts_as(const image_format *format, const char *bytes, size_t size)
{
    for (size_t i = 0; i < format->size; i++) {
        if (i == size || (format->signature[i] != '?' && format->signature[i] != bytes[i]))
            return false;
    }
    return true;
}

static const image_format *format_of(const char *bytes, size_t size)
{
    for (int i = 0; i < COUNT_OF(formats); i++) {
        if (starts_as(&formats[i], bytes, size))
            return &formats[i];
    }
    return NULL;
}

bool decode_picture(picture *image)
{
    const buffer *file = input_read_whole(image->path);
    if (!file)
        return false;
    const image_format *format = format_of(file->bytes, file->size);
    if (!format)
        return picture_refuse(image, WK_ERROR_FORMAT, "is %s",
                              file->size ? "not a valid PNG, JPEG, WebP or BMP file" : "empty");
    if (!format->decode)
        return picture_refuse(image, WK_ERROR_UNSUPPORTED,
                              "is in %s format, and needs converting to PNG or JPEG", format->name);
    format->decode(file, image);
    return image->status == WK_OK && !failed();
}

static bool has_image_ending(const char *name)
{
    const char *dot = strrchr(name, '.');
    for (int i = 0; dot && i < COUNT_OF(endings); i++) {
        if (strcasecmp(dot + 1, endings[i]) == 0)
            return true;
    }
    return false;
}

/* Returns how many bytes it read, or -1 with errno set. */
static ssize_t read_start(const char *path, char *bytes, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return -1;
    ssize_t count = read(descriptor, bytes, size);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return count;
}

bool looks_like_image(picture *image)
{
    /* The name of a hidden file says nothing: macOS keeps the attributes of x.jpg in ._x.jpg. */
    const char *name = strrchr(image->path, '/') + 1;
    bool hidden = name[0] == '.', by_name = !hidden && has_image_ending(name);
    struct stat status;
    bool exists = stat(image->path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        picture_refuse(image, WK_ERROR_IO, "is not a regular file");
        return by_name;
    }
    char start[LONGEST_SIGNATURE];
    ssize_t size = exists ? read_start(image->path, start, sizeof start) : -1;
    if (size < 0 && errno == ENOMEM)
        return picture_out_of_memory(image);
    if (size < 0) {
        picture_refuse(image, WK_ERROR_IO, "cannot be opened: %s", strerror(errno));
        return !hidden;
    }
    return by_name || format_of(start, (size_t)size);
}
