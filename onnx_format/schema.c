/* A row of schemas.def is an operator's name and its versions, with bars between them:
 *
 *     "Gemm|7 a0a0a0>a0|11 a0a0a0?>a0 name=default"
 *
 * A version is its first opset, its inputs, `>`, its outputs, and the attributes that not all
 * versions have; or `-` if the operator is withdrawn. An operand is a type variable and the place
 * of its TYPE_SET, then `?` if it is optional, `*` if it repeats, or `+` if its repeats may differ.
 */
#include "onnx_format/schema.h"

#include <stdlib.h>
#include <string.h>

#define TYPE_SET(mask) mask,
#define OPERATOR(row)
static const uint64_t type_sets[] = {
#include "onnx_format/schemas.def"
};
#undef TYPE_SET
#undef OPERATOR

#define TYPE_SET(mask)
#define OPERATOR(row) (row),
static const char *const rows[] = {
#include "onnx_format/schemas.def"
};

/* The bar before an operator's first version, or NULL. */
static const char *find_versions(const char *type)
{
    size_t length = strlen(type);
    for (int i = 0; i < COUNT_OF(rows); i++) {
        if (*rows[i] == *type && strcspn(rows[i], "|") == length &&
            strncmp(rows[i], type, length) == 0)
            return rows[i] + length;
    }
    return NULL;
}

static int opset_after(const char *bar)
{
    return (int)strtol(bar + 1, NULL, 10);
}

static const char *parse_formals(const char *text, formal_list *list)
{
    while (*text >= 'a' && *text <= 'z') {
        char *end;
        formal *next = &list->items[list->count++];
        next->types = type_sets[strtol(text + 1, &end, 10)];
        next->variable = (char)(*end == '+' ? 0 : *text);
        next->is_optional = *end == '?';
        next->repeats = *end == '*' || *end == '+';
        text = end + (next->is_optional || next->repeats);
    }
    return text;
}

schema find_schema(const char *type, int opset)
{
    const char *chosen = NULL;
    for (const char *bar = find_versions(type); bar && opset_after(bar) <= opset;
         bar = strchr(bar + 1, '|'))
        chosen = bar;
    schema found = {.since = chosen ? opset_after(chosen) : 0, .attributes = ""};
    const char *text = chosen ? chosen + strcspn(chosen, " ") + 1 : "-";
    found.exists = *text != '-';
    if (found.exists)
        found.attributes = parse_formals(parse_formals(text, &found.inputs) + 1, &found.outputs);
    return found;
}

int first_opset_of(const char *type)
{
    const char *bar = find_versions(type);
    return bar ? opset_after(bar) : 0;
}

const formal *formal_at(const formal_list *list, int index)
{
    if (index < list->count)
        return &list->items[index];
    const formal *last = list->count > 0 ? &list->items[list->count - 1] : NULL;
    return last && last->repeats ? last : NULL;
}

/* What follows the name in the schema's list, or NULL. */
static const char *after_name(const schema *version, const char *name)
{
    for (const char *word = version->attributes; *word == ' '; word += strcspn(word, " |")) {
        size_t length = strcspn(++word, "= |");
        if (length == strlen(name) && strncmp(word, name, length) == 0)
            return word + length;
    }
    return NULL;
}

bool has_passing_attribute(const schema *version, const char *name)
{
    return after_name(version, name);
}

bool states_default(const schema *version, const onnx_attribute *attribute)
{
    const char *text = after_name(version, attribute->name);
    if (!text || *text++ != '=')
        return false;
    size_t length = strcspn(text, " |");
    if (attribute->kind == ONNX_ATTR_STRING)
        return strlen(attribute->string) == length && strncmp(attribute->string, text, length) == 0;
    if (attribute->kind == ONNX_ATTR_INT)
        return attribute->integer == strtoll(text, NULL, 10);
    /* In hundredths, since strtod depends on the locale. */
    return attribute->kind == ONNX_ATTR_FLOAT &&
           (double)attribute->real * 100 == (double)strtoll(text, NULL, 10);
}

static int tensor_type(const WkOnnx__Type *declared)
{
    if (!declared->tensor_type)
        return TYPE_OTHER;
    int code = declared->tensor_type->elem_type;
    return code >= 0 && code < TYPE_OTHER ? code : TYPE_OTHER;
}

int declared_type(const WkOnnx__Type *declared)
{
    if (!declared)
        return TYPE_UNKNOWN;
    if (declared->optional_type)
        return TYPE_OPTIONAL;
    if (!declared->sequence_type)
        return declared->tensor_type || declared->map_type ? tensor_type(declared) : TYPE_UNKNOWN;
    const WkOnnx__Type *item = declared->sequence_type->elem_type;
    int type = item ? tensor_type(item) : TYPE_UNKNOWN;
    return type == TYPE_UNKNOWN || type == TYPE_OTHER ? type : TYPE_SEQUENCE_OF + type;
}
