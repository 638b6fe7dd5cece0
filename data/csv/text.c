#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "data/csv/csv.h"
#include "data/input.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE '\x1a'

enum {
    MOST_GROWTH = 3 /* one byte of Windows-1252 can take three of UTF-8 */
};

static bool starts_with(const buffer *file, const char *bytes, size_t size)
{
    return file->size >= size && memcmp(file->bytes, bytes, size) == 0;
}

/* NULL for an encoding of single bytes. With no mark, the zero bytes of ASCII give UTF-16 away. */
static const char *wide_encoding(const buffer *file)
{
    if (starts_with(file, "\xff\xfe\0\0", 4))
        return "UTF-32LE";
    if (starts_with(file, "\0\0\xfe\xff", 4))
        return "UTF-32BE";
    size_t zeros[2] = {0, 0};
    for (size_t i = 0; i < file->size; i++)
        zeros[i % 2] += file->bytes[i] == '\0';
    if (starts_with(file, "\xff\xfe", 2) || zeros[1] > zeros[0] + file->size / 8)
        return "UTF-16LE";
    if (starts_with(file, "\xfe\xff", 2) || zeros[0] > zeros[1] + file->size / 8)
        return "UTF-16BE";
    return NULL;
}

/* Whether all of the file is valid in `encoding`. `text` has room for the result. */
static bool convert(const buffer *file, const char *encoding, char *text, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail(WK_ERROR_UNSUPPORTED, "cannot convert from %s: %s", encoding, strerror(errno));
    char *from = file->bytes, *to = text;
    size_t from_left = file->size, to_left = file->size * MOST_GROWTH;
    bool valid = iconv(converter, &from, &from_left, &to, &to_left) != (size_t)-1;
    iconv_close(converter);
    *size = (size_t)(to - text);
    return valid;
}

static bool is_ascii(const buffer *file)
{
    for (size_t i = 0; i < file->size; i++) {
        if ((unsigned char)file->bytes[i] > 0x7f)
            return false;
    }
    return true;
}

static char *to_utf8(const buffer *file, const char *path, size_t *size)
{
    const char *wide = wide_encoding(file);
    *size = file->size;
    if (!wide && is_ascii(file))
        return file->bytes;
    char *text = data_allocate(file->size + 1, MOST_GROWTH);
    if (!text)
        return NULL;
    if (wide && !convert(file, wide, text, size))
        return fail_null(WK_ERROR_FORMAT, "\"%s\" is cut short or is not valid %s", path, wide);
    /* In any other code page only names come out wrong: digits and delimiters are ASCII. */
    bool valid = wide || convert(file, "UTF-8", text, size) ||
                 convert(file, "WINDOWS-1252", text, size) ||
                 convert(file, "ISO-8859-1", text, size);
    return valid && !failed() ? text : NULL;
}

const char *read_csv_text(const char *path)
{
    const buffer *file = input_read_whole(path);
    if (!file)
        return NULL;
    if (starts_with(file, "PK\3\4", 4) || starts_with(file, "\xd0\xcf\x11\xe0", 4))
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is a spreadsheet or an archive; save the table as CSV", path);
    size_t size;
    char *text = to_utf8(file, path, &size);
    if (!text)
        return NULL;
    if (size > 0 && text[size - 1] == DOS_END_OF_FILE)
        size--;
    text[size] = '\0';
    if (strlen(text) < size)
        return fail_null(WK_ERROR_FORMAT, "\"%s\" is not a text file: it holds a zero byte", path);
    while (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        text += strlen(UTF8_MARK);
    return text;
}
