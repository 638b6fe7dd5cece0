#include "io/header_json.h"

#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#include "libtensor/base/arena.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"

enum {
    DEEPEST = 128,
    ESCAPE_LENGTH = sizeof "\\u0000" - 1
};

typedef struct parser {
    arena *memory; /* of the values, and of YAJL */
    jmp_buf out_of_memory;
    yajl_handle yajl;
    json document;           /* an array of the one value */
    json *open[DEEPEST + 1]; /* the arrays and objects that have not ended */
    json **end;              /* where the next value goes */
    int depth;
    const char *key; /* of the next value */
    const char *fault;
    size_t place; /* of the fault, or of the end of the last array or object */
} parser;

/* YAJL never tests for NULL, so a failure leaves it for good. All that it holds is in the arena. */
static void *allocate(void *context, size_t size)
{
    parser *self = context;
    size_t *block = arena_allocate(self->memory, 1, sizeof size + size);
    if (!block)
        longjmp(self->out_of_memory, 1);
    *block = size;
    return block + 1;
}

static void *grow(void *context, void *old, size_t size)
{
    void *larger = allocate(context, size);
    return old ? memcpy(larger, old, ((size_t *)old)[-1]) : larger;
}

static void leave_to_arena(void *context, void *memory)
{
    (void)context;
    (void)memory;
}

static const char *copy_text(parser *self, const void *bytes, size_t size)
{
    const char *text = memcpy(allocate(self, size + 1), bytes, size);
    if (strlen(text) != size)
        self->fault = "a text holds a NUL";
    else if (!is_utf8(text))
        self->fault = "a text is not valid UTF-8";
    return text;
}

static int add_value(parser *self, json_kind kind, const char *text)
{
    json *value = allocate(self, sizeof *value);
    *value = (json){kind, .key = self->key, .text = text};
    *self->end = value;
    self->key = NULL;
    self->open[self->depth]->count++;
    self->end = kind >= JSON_ARRAY ? &value->first : &value->next;
    if (kind >= JSON_ARRAY && self->depth == DEEPEST)
        self->fault = "it nests beyond a depth of 128";
    else if (kind >= JSON_ARRAY)
        self->open[++self->depth] = value;
    return !self->fault;
}

static int on_null(void *self)
{
    return add_value(self, JSON_NULL, NULL);
}

static int on_boolean(void *self, int value)
{
    return add_value(self, JSON_BOOLEAN, value ? "true" : "false");
}

static int on_number(void *self, const char *digits, size_t size)
{
    return add_value(self, JSON_NUMBER, copy_text(self, digits, size));
}

static int on_string(void *self, const unsigned char *bytes, size_t size)
{
    return add_value(self, JSON_STRING, copy_text(self, bytes, size));
}

static int on_key(void *context, const unsigned char *bytes, size_t size)
{
    parser *self = context;
    self->key = copy_text(self, bytes, size);
    return !self->fault;
}

static int on_array(void *self)
{
    return add_value(self, JSON_ARRAY, NULL);
}

static int on_object(void *self)
{
    return add_value(self, JSON_OBJECT, NULL);
}

static int on_array_end(void *context)
{
    parser *self = context;
    self->end = &self->open[self->depth--]->next;
    self->place = yajl_get_bytes_consumed(self->yajl);
    return true;
}

static int on_object_end(void *context)
{
    parser *self = context;
    const json *object = self->open[self->depth];
    const char **keys = allocate(self, (size_t)object->count * sizeof *keys), **next = keys;
    for (const json *item = object->first; item; item = item->next)
        *next++ = item->key;
    const char *twice = repeated_key(keys, (size_t)object->count);
    if (twice)
        self->fault = arena_format(self->memory, "duplicate key \"%s\"", twice);
    return !twice && on_array_end(self);
}

/* Whether an escape from \uD000 on starts here, whose second digit is among `digits`. */
static bool is_surrogate(const char *escape, const char *digits)
{
    return strncmp(escape, "\\u", 2) == 0 && (escape[2] == 'd' || escape[2] == 'D') &&
           strspn(escape + 3, digits) > 0 && strnlen(escape, ESCAPE_LENGTH) == ESCAPE_LENGTH;
}

/* YAJL would read the first half of a pair, if that is alone, as some other character. */
static const char *lone_surrogate(const char *text)
{
    for (text = strchr(text, '\\'); text && text[1]; text = strchr(text + 2, '\\')) {
        if (is_surrogate(text, "89abAB") && !is_surrogate(text + ESCAPE_LENGTH, "cdefCDEF"))
            return text;
    }
    return NULL;
}

static void run_yajl(parser *self, const char *text, size_t size)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_array_end};
    yajl_alloc_funcs allocator = {allocate, grow, leave_to_arena, self};
    self->yajl = yajl_alloc(&callbacks, &allocator, self);
    if (yajl_parse(self->yajl, (const unsigned char *)text, size) != yajl_status_ok) {
        char *message = (char *)yajl_get_error(self->yajl, false, NULL, 0);
        message[strcspn(message, "\n")] = '\0';
        self->fault = self->fault ? self->fault : message;
        self->place = yajl_get_bytes_consumed(self->yajl);
    } else if (self->depth > 0 || !self->document.first) {
        self->fault = "it ends too early";
        self->place = size;
    } else if (self->place + strspn(text + self->place, " \t\r\n") != size) {
        self->fault = "trailing garbage"; /* YAJL lets the start of a token pass there */
    }
}

static void parse(parser *self, const char *text, size_t size)
{
    const char *lone = lone_surrogate(text);
    if (lone) {
        self->fault = "half of a surrogate pair is alone";
        self->place = (size_t)(lone - text);
    } else if (setjmp(self->out_of_memory) == 0) {
        run_yajl(self, text, size);
    }
}

const json *json_read(const file_reader *file, int64_t offset, int size)
{
    parser self = {.memory = arena_new(), .open = {&self.document}, .end = &self.document.first};
    const char *text = file_read_span(file, offset, size);
    if (self.memory && text)
        parse(&self, text, (size_t)size);
    if (self.fault)
        record_error(WK_ERROR_FORMAT, "\"%s\": the %s is invalid at byte %zu: %s", file->path,
                     offset ? "header" : "JSON", (size_t)offset + self.place, self.fault);
    return failed() ? NULL : self.document.first;
}

const json *json_member(const json *object, const char *key)
{
    const json *item = object->kind == JSON_OBJECT ? object->first : NULL;
    while (item && strcmp(item->key, key) != 0)
        item = item->next;
    return item;
}

int64_t json_count(const json *value)
{
    if (value->kind != JSON_NUMBER)
        return -1;
    char *rest;
    errno = 0;
    int64_t count = strtoll(value->text, &rest, 10);
    return *rest || errno || count < 0 ? -1 : count;
}

/* With the point moved into the exponent, strtod needs no locale. */
double json_number(const json *value)
{
    if (value->kind != JSON_NUMBER)
        return NAN;
    const char *text = value->text;
    int whole = (int)strcspn(text, ".eE");
    const char *fraction = text + whole + (text[whole] == '.');
    int places = (int)strcspn(fraction, "eE");
    double exponent = fraction[places] ? strtod(fraction + places + 1, NULL) : 0;
    const char *digits =
        scope_format("%.*s%.*se%.0f", whole, text, places, fraction, exponent - places);
    return digits ? strtod(digits, NULL) : NAN;
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

const char *repeated_key(const char **keys, size_t count)
{
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(keys[i - 1], keys[i]) == 0)
            return keys[i];
    }
    return NULL;
}

void text_append_json(text_builder *text, const char *string)
{
    text_append(text, "\"");
    while (*string) {
        int plain = 0;
        while ((unsigned char)string[plain] >= ' ' && !strchr("\"\\", string[plain]))
            plain++;
        if (plain > 0)
            text_append(text, "%.*s", plain, string);
        else
            text_append(text, *string < ' ' ? "\\u%04x" : "\\%c", *string);
        string += plain > 0 ? plain : 1;
    }
    text_append(text, "\"");
}
