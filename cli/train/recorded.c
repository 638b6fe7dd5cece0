/* What `wick train` recorded in a model: its preprocessing, as an object of texts, numbers and
 * lists, and the list of its classes. */
#include "cli/train/dataset.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    NAMED_CLASSES = 10 /* in a message */
};

typedef struct member_search {
    const char *key;
    bool is_inside;
    int capacity;
    text_list values;
} member_search;

static int take_key(void *user, const unsigned char *key, size_t length)
{
    member_search *search = user;
    search->is_inside =
        search->key && length == strlen(search->key) && memcmp(key, search->key, length) == 0;
    return true;
}

static int take_number(void *user, const char *text, size_t length)
{
    member_search *search = user;
    text_list *values = &search->values;
    if (!search->is_inside)
        return true;
    if (values->count == search->capacity) {
        search->capacity = 2 * values->count + 4;
        const char **items = wk_handle_new(search->capacity * sizeof *items, NULL);
        if (!items)
            return false;
        for (int i = 0; i < values->count; i++)
            items[i] = values->items[i];
        values->items = items;
    }
    values->items[values->count++] = format("%.*s", (int)length, text);
    return true;
}

static int take_text(void *user, const unsigned char *text, size_t length)
{
    return take_number(user, (const char *)text, length);
}

static bool refuse_record(void)
{
    return reject(
        "the model's wick.preprocessing or wick.classes is not as `wick train` writes it");
}

/* The one value of a member, or the items of its list. There are none if it is absent or null.
 * With no key, the record itself is the list. */
static text_list values_of(const char *record, const char *key)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = take_number, .yajl_string = take_text, .yajl_map_key = take_key};
    member_search search = {.key = key, .is_inside = !key};
    yajl_handle parser = record && ok() ? yajl_alloc(&callbacks, NULL, &search) : NULL;
    if (!parser)
        return (text_list){0};
    if (yajl_parse(parser, (const unsigned char *)record, strlen(record)) != yajl_status_ok ||
        yajl_complete_parse(parser) != yajl_status_ok)
        refuse_record();
    yajl_free(parser);
    return search.values;
}

void use_records(wk_metadata metadata)
{
    for (int64_t i = 0; i < metadata.count; i++) {
        if (same_text(metadata.items[i].key, "wick.preprocessing"))
            settings.recorded_steps = metadata.items[i].value;
        if (same_text(metadata.items[i].key, "wick.classes"))
            settings.recorded_classes = metadata.items[i].value;
    }
}

static void adopt(const char *key, const char *option_name, bool is_given)
{
    text_list values = values_of(settings.recorded_steps, key);
    const char *joined = NULL;
    for (int i = 0; i < values.count; i++)
        joined = listed(joined, values.items[i]);
    if (joined && !is_given && !set_option(train_options, option_name, joined)) {
        wk_clear_error();
        refuse_record();
    }
}

void adopt_recorded_image_steps(void)
{
    if (values_of(settings.recorded_steps, "features").count > 0)
        return;
    adopt("color", "--color", settings.color);
    adopt("layout", "--layout", settings.layout);
    adopt("resize", "--resize", settings.resize.count);
    adopt("crop", "--crop", settings.crop.count);
    adopt("max_pixel", "--max-pixel", settings.max_pixel != 0);
    adopt("mean", "--mean", settings.mean.count);
    adopt("std", "--std", settings.std.count);
}

text_list recorded_features(void)
{
    return values_of(settings.recorded_steps, "features");
}

wk_tensor *recorded_numbers(const char *key, int64_t count)
{
    text_list values =
        recorded_features().count ? values_of(settings.recorded_steps, key) : (text_list){0};
    if (values.count > 0 && values.count != count)
        reject("the model was trained on %d features, not %lld; choose them with --feature",
               values.count, (long long)count);
    wk_tensor *vector = values.count
                            ? wk_empty(WK_DIMS(count), WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64))
                            : NULL;
    double *numbers = vector ? wk_data(vector) : NULL;
    for (int i = 0; numbers && i < values.count; i++) {
        char *end;
        numbers[i] = strtod(values.items[i], &end);
        if (*end || !isfinite(numbers[i]))
            refuse_record();
    }
    return vector;
}

wk_names recorded_classes(void)
{
    bool apply = is_classifying() && !settings.classes;
    text_list names = values_of(apply ? settings.recorded_classes : NULL, NULL);
    return (wk_names){names.items, names.count};
}

/* A name that is not UTF-8 was recorded in its printable form. */
static int64_t find_class(wk_names classes, const char *name)
{
    const char *shown = printable(name), *some = "";
    for (int64_t i = 0; i < classes.count; i++)
        if (same_text(classes.items[i], name) || same_text(classes.items[i], shown))
            return i;
    for (int64_t i = 0; i < classes.count && i <= NAMED_CLASSES; i++)
        some = listed(some, i < NAMED_CLASSES ? format("\"%s\"", classes.items[i]) : "...");
    reject("\"%s\" has the class \"%s\", but the model has only %s; correct the data, or give "
           "--classes for a new last layer",
           settings.data, name, some);
    return -1;
}

bool number_classes(dataset *data, wk_names found)
{
    wk_names recorded = recorded_classes();
    data->classes = recorded.count ? recorded : found;
    data->labels = wk_handle_new(found.count * sizeof *data->labels, NULL);
    for (int64_t i = 0; i < found.count && ok(); i++)
        data->labels[i] = recorded.count ? find_class(recorded, found.items[i]) : i;
    return ok();
}
