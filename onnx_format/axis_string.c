#include "onnx_format/axis_string.h"

#include <string.h>

#include "libtensor/tensor/dims.h"

typedef struct parser {
    arena *memory;
    const char *text, *next;
    const char *subject, *example; /* for messages */
} parser;

static const char spaces[] = " \t\n";
static const char digits[] = "0123456789";
static const char name_ends[] = " \t\n[]=%,\"";

static parser start_parser(arena *memory, const char *text, const char *role, const char *example)
{
    return (parser){memory, text, text ? text + strspn(text, spaces) : "", role, example};
}

static bool expected(const parser *state, const char *what)
{
    return fail(WK_ERROR_ARGUMENT,
                "the %ss \"%.300s\" lack %s at character %td; write them as in \"%s\"",
                state->subject, state->text, what, state->next - state->text + 1, state->example);
}

static bool skip(parser *state, const char *token)
{
    state->next += strspn(state->next, spaces);
    if (strncmp(state->next, token, strlen(token)) != 0)
        return false;
    state->next += strlen(token);
    state->next += strspn(state->next, spaces);
    return true;
}

static bool parse_number(parser *state, int64_t *number)
{
    enum {
        MOST_DIGITS = 15
    };
    size_t length = strspn(state->next, digits);
    if (length == 0 || length > MOST_DIGITS)
        return expected(state, "a number");
    for (*number = 0; length > 0; length--)
        *number = *number * 10 + (*state->next++ - '0');
    return true;
}

static const char *parse_quoted_name(parser *state)
{
    const char *end = ++state->next;
    for (; *end && *end != '"'; end++)
        end += *end == '\\' && end[1];
    if (!*end || end == state->next) {
        expected(state, *end ? "a name" : "a closing quote");
        return NULL;
    }
    char *name = arena_allocate(state->memory, (size_t)(end - state->next) + 1, 1);
    for (char *to = name; name && state->next < end; to++) {
        state->next += *state->next == '\\';
        *to = *state->next++;
    }
    state->next = end + 1;
    return name;
}

static const char *parse_name(parser *state)
{
    if (*state->next == '"')
        return parse_quoted_name(state);
    int length = (int)strcspn(state->next, name_ends);
    if (length == 0) {
        expected(state, "a name");
        return NULL;
    }
    state->next += length;
    return arena_format(state->memory, "%.*s", length, state->next - length);
}

static bool parse_axis(parser *state, void *item)
{
    axis_spec *axis = item;
    *axis = (axis_spec){NULL, UNSTATED, UNSTATED, UNSTATED, UNSTATED};
    size_t length = strcspn(state->next, name_ends);
    if (length == 1 && skip(state, "_"))
        return true;
    if (length > 0 && strspn(state->next, digits) == length)
        return parse_number(state, &axis->size);
    axis->name = parse_name(state);
    if (!axis->name)
        return false;
    if (skip(state, "=") &&
        !(parse_number(state, &axis->low) && (skip(state, "..") || expected(state, "\"..\"")) &&
          parse_number(state, &axis->high)))
        return false;
    if (skip(state, "%"))
        return parse_number(state, &axis->multiple) &&
               (axis->multiple > 0 || expected(state, "a positive multiple"));
    return true;
}

static bool parse_tensor(parser *state, void *item)
{
    tensor_spec *spec = item;
    spec->rank = UNSTATED;
    spec->name = parse_name(state);
    if (!spec->name || !skip(state, "["))
        return spec->name;
    spec->rank = 0;
    if (skip(state, "]"))
        return true;
    while (spec->rank < WK_MAX_DIMS && parse_axis(state, &spec->axes[spec->rank++]) &&
           spec->rank < WK_MAX_DIMS && skip(state, ","))
        continue;
    return !failed() && (skip(state, "]") || expected(state, "\"]\""));
}

static bool parse_pair(parser *state, void *item)
{
    name_pair *pair = item;
    pair->left = parse_name(state);
    pair->right =
        pair->left && (skip(state, "=") || expected(state, "\"=\"")) ? parse_name(state) : NULL;
    return pair->right;
}

static void *parse_list(parser state, bool (*parse_item)(parser *, void *), size_t size, int *count)
{
    size_t most = 1;
    for (const char *comma = strchr(state.next, ','); comma; comma = strchr(comma + 1, ','))
        most++;
    char *items = arena_allocate(state.memory, most, size);
    for (*count = 0; items && *state.next && !failed(); ++*count) {
        if (*count > 0 && !skip(&state, ",")) {
            expected(&state, "a comma");
            break;
        }
        if (parse_item(&state, items + (size_t)*count * size))
            state.next += strspn(state.next, spaces);
    }
    return failed() ? NULL : items;
}

tensor_spec *parse_name_list(arena *memory, const char *text, const char *role, int *count)
{
    return parse_list(start_parser(memory, text, role, "tokens[batch, time=1..512], scale"),
                      parse_tensor, sizeof(tensor_spec), count);
}

axis_spec *parse_bounds(arena *memory, const char *text, int *count)
{
    return parse_list(start_parser(memory, text, "bound", "batch=1..8, time=1..512"), parse_axis,
                      sizeof(axis_spec), count);
}

name_pair *parse_state_pairs(arena *memory, const char *text, int *count)
{
    return parse_list(start_parser(memory, text, "state pair", "h=next_h, past.*=present.*"),
                      parse_pair, sizeof(name_pair), count);
}

tensor_spec *parse_signature(arena *memory, const char *text, const char *role, int count)
{
    int named;
    const tensor_spec *given = parse_name_list(memory, text, role, &named);
    if (given && named > count)
        return fail_null(WK_ERROR_ARGUMENT, "\"%.300s\" names more %ss than the %d that there are",
                         text, role, count);
    tensor_spec *specs = given ? arena_allocate(memory, (size_t)count, sizeof *specs) : NULL;
    for (int i = 0; specs && i < count; i++) {
        if (i < named)
            specs[i] = given[i];
        else
            specs[i] = (tensor_spec){count == 1 ? role : arena_format(memory, "%s_%d", role, i),
                                     .rank = UNSTATED};
    }
    return failed() ? NULL : specs;
}

void append_quoted_name(text_builder *text, const char *name)
{
    if (!name[strcspn(name, name_ends)] && name[strspn(name, digits)] && strcmp(name, "_") != 0) {
        text_append(text, "%s", name);
        return;
    }
    text_append(text, "\"");
    for (; *name; name++)
        text_append(text, "%s%c", *name == '"' || *name == '\\' ? "\\" : "", *name);
    text_append(text, "\"");
}

bool check_spec_fits(const tensor_spec *spec, wk_dims shape)
{
    if (spec->rank != UNSTATED && spec->rank != shape.count)
        return fail(WK_ERROR_SHAPE, "\"%s\" is given %d axes, but has the shape %s", spec->name,
                    spec->rank, DIMS_TEXT(shape));
    for (int d = 0; d < spec->rank; d++) {
        if (spec->axes[d].size != UNSTATED && spec->axes[d].size != shape.items[d])
            return fail(WK_ERROR_SHAPE,
                        "axis %d of \"%s\" is given as %" PRId64 ", but its shape is %s", d,
                        spec->name, spec->axes[d].size, DIMS_TEXT(shape));
    }
    return true;
}
