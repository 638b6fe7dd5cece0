#include "cli/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void append(json_items *items, const char *bytes, size_t size)
{
    if (items->length + size >= items->capacity) {
        size_t capacity = 2 * (items->length + size) + 16;
        char *larger = wk_handle_new(capacity, NULL);
        if (!larger)
            return;
        items->text = memcpy(larger, items->text ? items->text : "", items->length);
        items->capacity = capacity;
    }
    memcpy(items->text + items->length, bytes, size);
    items->length += size;
}

static void append_text(json_items *items, const char *text)
{
    append(items, text, strlen(text));
}

static const char *text_of(json_items items)
{
    return items.text ? items.text : "";
}

/* Steps over a character, and returns its code, or -1 if the bytes are not UTF-8. */
static int next_code(const unsigned char **bytes)
{
    static const int lowest[] = {0, 0x80, 0x800, 0x10000};
    int first = *(*bytes)++, more = (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
    if (more == 0 || first > 0xf4)
        return first < 0x80 ? first : -1;
    int code = first & (0x3f >> more);
    for (int i = 0; i < more; i++) {
        if ((**bytes & 0xc0) != 0x80)
            return -1;
        code = code << 6 | (*(*bytes)++ & 0x3f);
    }
    return code >= lowest[more] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? code : -1;
}

static void append_code(json_items *string, int code)
{
    char text[32];
    if (code > 0xffff)
        snprintf(text, sizeof text, "\\u%04X\\u%04X", 0xd7c0 + (code >> 10),
                 0xdc00 + (code & 0x3ff));
    else if (code < ' ' || code > '~')
        snprintf(text, sizeof text, "\\u%04X", code);
    else
        snprintf(text, sizeof text, code == '"' || code == '\\' ? "\\%c" : "%c", code);
    append_text(string, text);
}

const char *json_text(const char *text)
{
    if (!text)
        return "null";
    json_items string = {0};
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int code = next_code(&next);
        if (code < 0)
            return json_text(printable(text));
        append_code(&string, code);
    }
    return format("\"%s\"", text_of(string));
}

const char *json_integer(int64_t number)
{
    return format("%" PRId64, number);
}

const char *json_real(double number)
{
    if (!isfinite(number))
        return "null";
    const char *text = format("%.15g", number);
    if (strtod(text, NULL) != number)
        text = format("%.17g", number);
    return strpbrk(text, ".e") ? text : format("%s.0", text);
}

const char *json_names(wk_names names)
{
    json_items list = {0};
    for (int64_t i = 0; i < names.count; i++)
        json_add(&list, json_text(names.items[i]));
    return json_array(list);
}

void json_add(json_items *items, const char *value)
{
    append_text(items, items->length ? ", " : "");
    append_text(items, value);
}

void json_add_member(json_items *members, const char *key, const char *value)
{
    json_add(members, format("%s: %s", json_text(key), value));
}

const char *json_array(json_items items)
{
    return format("[%s]", text_of(items));
}

const char *json_object(json_items members)
{
    return format("{%s}", text_of(members));
}

static void start_line(json_items *lines, int depth)
{
    append_text(lines, "\n");
    for (int i = 0; i < depth; i++)
        append_text(lines, "  ");
}

const char *json_indented(const char *value)
{
    json_items lines = {0};
    bool is_quoted = false;
    int depth = 0;
    for (const char *at = value; *at && ok(); at++) {
        bool opens = !is_quoted && strchr("[{", *at), closes = !is_quoted && strchr("]}", *at);
        bool is_pair = *at == '\\' || (opens && strchr("]}", at[1]));
        if (closes)
            start_line(&lines, --depth);
        append(&lines, at, 1 + is_pair);
        if (is_pair) {
            at++;
        } else if (opens) {
            start_line(&lines, ++depth);
        } else if (*at == ',' && !is_quoted) {
            start_line(&lines, depth);
            at++; /* past its space */
        } else if (*at == '"') {
            is_quoted = !is_quoted;
        }
    }
    return text_of(lines);
}
