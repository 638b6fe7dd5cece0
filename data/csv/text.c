#include <errno.h>
#include <iconv.h>
#include <string.h>

#include "data/csv/csv.h"
#include "data/input.h"

#define DOS_END_OF_FILE '\x1a'
#define STARTS_WITH(file, start) \
    ((file)->size >= sizeof(start) - 1 && memcmp((file)->bytes, start, sizeof(start) - 1) == 0)

enum {
    SPARE_ROOM = 16 /* for the longest character */
};

/* NULL if the bytes are to be taken as they are. */
static const char *marked_encoding(const buffer *file, const char *otherwise)
{
    if (STARTS_WITH(file, "\xff\xfe\0\0") || STARTS_WITH(file, "\0\0\xfe\xff"))
        return "UTF-32";
    if (STARTS_WITH(file, "\xff\xfe") || STARTS_WITH(file, "\xfe\xff"))
        return "UTF-16";
    return STARTS_WITH(file, "\xef\xbb\xbf") ? NULL : otherwise;
}

static buffer *decode(const buffer *file, const char *path, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail_null(errno == ENOMEM ? WK_ERROR_MEMORY : WK_ERROR_ARGUMENT,
                         "cannot decode \"%s\"; set `encoding` to a name that iconv -l lists",
                         encoding);
    buffer *text = buffer_new();
    char *from = file->bytes, *to;
    size_t from_left = file->size;
    /* It goes on while room runs out. The last round has no input, and gets what was held back. */
    for (bool ended = false; !ended && (to = buffer_extend(text, from_left + SPARE_ROOM));) {
        size_t room = from_left + SPARE_ROOM;
        ended = from_left == 0;
        if (iconv(converter, ended ? NULL : &from, &from_left, &to, &room) == (size_t)-1 &&
            errno != E2BIG)
            wk_fail(WK_ERROR_FORMAT, "\"%s\" is cut short or is not valid %s at byte %td", path,
                    encoding, from - file->bytes);
        buffer_truncate(text, text->size - room);
    }
    iconv_close(converter);
    return failed() ? NULL : text;
}

/* UTF-16 has zeros on every line. A log has a run of them where its writer was cut off. */
static buffer *fail_zero_bytes(const buffer *text, const char *path)
{
    int64_t runs = 0, line_ends = 0, first_line = 0;
    for (size_t i = 0; i < text->size; i++) {
        line_ends += text->bytes[i] == '\n';
        if (!text->bytes[i] && (i == 0 || text->bytes[i - 1]) && runs++ == 0)
            first_line = line_ends + 1;
    }
    if (runs > 1 && runs >= line_ends)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" holds zero bytes; if it is text, set `encoding` to the file's, "
                         "such as UTF-16LE or UTF-16BE",
                         path);
    return fail_null(WK_ERROR_FORMAT,
                     "\"%s\", line %" PRId64 ": it holds zero bytes, as when the file's writer was "
                     "cut off; delete that line",
                     path, first_line);
}

buffer *read_csv_text(const char *path, const char *encoding)
{
    buffer *text = input_read_whole(path);
    if (!text)
        return NULL;
    if (STARTS_WITH(text, "PK\3\4") || STARTS_WITH(text, "\xd0\xcf\x11\xe0"))
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is a spreadsheet or an archive; save the table as CSV", path);
    encoding = marked_encoding(text, encoding);
    if (encoding && !(text = decode(text, path, encoding)))
        return NULL;
    if (strlen(text->bytes) < text->size)
        return fail_zero_bytes(text, path);
    if (text->size > 0 && text->bytes[text->size - 1] == DOS_END_OF_FILE)
        buffer_truncate(text, text->size - 1);
    return text;
}

bool is_valid_utf8(const char *text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int lead = *next++, more = (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
        uint32_t code = lead & (0x7f >> more);
        for (int i = 0; i < more; i++) {
            if (*next >> 6 != 2)
                return false;
            code = code << 6 | (*next++ & 0x3f);
        }
        if (lead >> 6 == 2 || code < least[more] || code > 0x10ffff || code >> 11 == 0xd800 >> 11)
            return false;
    }
    return true;
}
