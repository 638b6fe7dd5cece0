/* JSON, as the header of a safetensors file and the settings of adapters need it. */
#ifndef IO_HEADER_JSON_H
#define IO_HEADER_JSON_H

#include "libtensor/base/text.h"
#include "libtensor/os/file_read.h"

typedef enum json_kind {
    JSON_NULL,
    JSON_BOOLEAN,
    JSON_NUMBER,
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT
} json_kind;

typedef struct json {
    json_kind kind;
    int count;          /* of the items in an array or object */
    const char *key;    /* in the object that holds it */
    const char *text;   /* of a string, or of a number as it is written */
    struct json *first; /* item */
    struct json *next;  /* item of the same array or object */
} json;

/* The object in a span of the file that starts with a brace, in the current scope. Its strings are
 * UTF-8 with no NUL, and no object has a key twice. */
const json *json_read(const file_reader *file, int64_t offset, int size);

/* NULL if `object` lacks the key, or is no object. */
const json *json_member(const json *object, const char *key);

/* The number if it is written as an integer from 0 to INT64_MAX, and otherwise -1. */
int64_t json_count(const json *value);

/* The number, whatever the locale, or NaN for another kind of value. */
double json_number(const json *value);

/* Sorts the keys, and returns one that is there twice, or NULL. */
const char *repeated_key(const char **keys, size_t count);

/* Appends a UTF-8 text in quotes. */
void text_append_json(text_builder *text, const char *string);

#endif
