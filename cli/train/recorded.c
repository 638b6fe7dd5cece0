/* The preprocessing that `wick train` recorded in a model: an object of texts, numbers and lists.
 */
#include "cli/train/dataset.h"

#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

typedef struct member_search {
    const char *key;
    bool is_inside;
    text_list values;
} member_search;

static int take_key(void *user, const unsigned char *key, size_t length)
{
    member_search *search = user;
    search->is_inside = length == strlen(search->key) && memcmp(key, search->key, length) == 0;
    return true;
}

static int take_number(void *user, const char *text, size_t length)
{
    member_search *search = user;
    return !search->is_inside || append_text(&search->values, format("%.*s", (int)length, text));
}

static int take_text(void *user, const unsigned char *text, size_t length)
{
    return take_number(user, (const char *)text, length);
}

static bool refuse_record(void)
{
    return reject("the model's wick.preprocessing is not as `wick train` writes it");
}

/* The one value of a member, or the items of its list. There are none if it is absent or null. */
static text_list values_of(const char *record, const char *key)
{
    static const yajl_callbacks callbacks = {
        .yajl_number = take_number, .yajl_string = take_text, .yajl_map_key = take_key};
    member_search search = {.key = key};
    yajl_handle parser = record && ok() ? yajl_alloc(&callbacks, NULL, &search) : NULL;
    if (!parser)
        return (text_list){0};
    if (yajl_parse(parser, (const unsigned char *)record, strlen(record)) != yajl_status_ok ||
        yajl_complete_parse(parser) != yajl_status_ok)
        refuse_record();
    yajl_free(parser);
    return search.values;
}

static void adopt(const char *key, const char *option_name, bool is_given)
{
    text_list values = values_of(settings.recorded, key);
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
    if (values_of(settings.recorded, "features").count > 0)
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
    return values_of(settings.recorded, "features");
}

wk_tensor *recorded_numbers(const char *key, int64_t count)
{
    text_list values =
        recorded_features().count ? values_of(settings.recorded, key) : (text_list){0};
    if (values.count > 0 && values.count != count)
        reject("the model was trained on %d features, not %lld", values.count, (long long)count);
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
