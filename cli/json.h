/* Writing JSON in ASCII. A value is its text, which belongs to the current scope as in words.h. */
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "cli/words.h"

/* Text that is not UTF-8 is made printable, and NULL is null. */
const char *json_text(const char *text);

const char *json_integer(int64_t number);

/* With the digits that give the same number back. One that is not finite is null. */
const char *json_real(double number);

/* An array of strings. */
const char *json_names(wk_names names);

/* The items of an array, or the members of an object. Start it zeroed. */
typedef struct json_items {
    char *text;
    size_t length, capacity;
} json_items;

void json_add(json_items *items, const char *value);
void json_add_member(json_items *members, const char *key, const char *value);
const char *json_array(json_items items);
const char *json_object(json_items members);

/* The same value with each item on a line of its own. */
const char *json_indented(const char *value);

#endif
