#include <stdlib.h>
#include <string.h>

#include "io/elements.h"
#include "io/header_json.h"
#include "io/safetensors.h"
#include "libtensor/base/arena.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

typedef struct source {
    const file_reader *file;
    const json *header;
    int64_t data_start;
    arena *results; /* owns what is returned */
} source;

typedef struct entry {
    const char *name;
    wk_dtype dtype;
    wk_dims shape;
    int64_t begin, end; /* from data_start */
} entry;

#define fail_entry(status, from, item, format, ...) \
    fail(status, "\"%s\": the tensor \"%s\" " format, (from)->file->path, (item)->name, __VA_ARGS__)

static bool read_header_length(const file_reader *file, uint64_t *length)
{
    char start[SAFETENSORS_PREFIX_SIZE + 1] = {0};
    if (!file_read_at(file, 0, start, min_int64(file->size, sizeof start)))
        return false;
    memcpy(length, start, sizeof *length);
    if (start[SAFETENSORS_PREFIX_SIZE] == '{' && *length <= SAFETENSORS_HEADER_LIMIT)
        return true;
    if (start[SAFETENSORS_PREFIX_SIZE] == '{' && *length < (uint64_t)file->size)
        return fail(WK_ERROR_FORMAT, "\"%s\" has a header of %" PRIu64 " bytes; the limit is %d",
                    file->path, *length, SAFETENSORS_HEADER_LIMIT);
    record_wrong_format(file, "a safetensors file");
    return false;
}

static bool open_source(const char *path, source *from)
{
    uint64_t length;
    from->results = arena_new();
    from->file = file_open(path);
    if (!from->results || !from->file || !read_header_length(from->file, &length))
        return false;
    from->header = json_read(from->file, SAFETENSORS_PREFIX_SIZE, (int)length);
    from->data_start = SAFETENSORS_PREFIX_SIZE + (int64_t)length;
    return from->header;
}

/* Whether `array` is a list of up to WK_MAX_DIMS integers that are not negative. */
static bool parse_counts(const json *array, wk_dims *counts)
{
    if (!array || array->kind != JSON_ARRAY || array->count > WK_MAX_DIMS)
        return false;
    counts->count = 0;
    for (const json *item = array->first; item; item = item->next) {
        counts->items[counts->count] = json_count(item);
        if (counts->items[counts->count++] < 0)
            return false;
    }
    return true;
}

static bool parse_dtype(const source *from, const json *given, entry *item)
{
    if (!given || given->kind != JSON_STRING)
        return fail_entry(WK_ERROR_FORMAT, from, item, "has no %s", "dtype");
    const char *name = given->text;
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        item->dtype = (wk_dtype)dtype;
        if (strcmp(name, safetensors_dtype_names[dtype]) == 0)
            return true;
    }
    return fail_entry(WK_ERROR_UNSUPPORTED, from, item, "has the dtype %s, which wick lacks", name);
}

static bool parse_entry(const source *from, const json *fields, entry *item)
{
    const json *shape = json_member(fields, "shape");
    wk_dims offsets;
    item->name = fields->key;
    if (!parse_dtype(from, json_member(fields, "dtype"), item))
        return false;
    if (shape && shape->count > WK_MAX_DIMS)
        return fail_entry(WK_ERROR_UNSUPPORTED, from, item, "has %d dimensions; the limit is %d",
                          shape->count, WK_MAX_DIMS);
    if (!parse_counts(shape, &item->shape))
        return fail_entry(WK_ERROR_FORMAT, from, item, "has no valid %s", "shape");
    if (!parse_counts(json_member(fields, "data_offsets"), &offsets) || offsets.count != 2)
        return fail_entry(WK_ERROR_FORMAT, from, item, "has no valid %s", "data_offsets");
    item->begin = offsets.items[0];
    item->end = offsets.items[1];

    int64_t size = stored_size(item->dtype, item->shape);
    if (size < 0)
        return fail_entry(WK_ERROR_FORMAT, from, item, "has the shape %s, whose size overflows",
                          DIMS_TEXT(item->shape));
    return size == item->end - item->begin ||
           fail_entry(WK_ERROR_FORMAT, from, item,
                      "of shape %s takes %" PRId64 " bytes, but its offsets are %s",
                      DIMS_TEXT(item->shape), size, DIMS_TEXT(offsets));
}

static int compare_places(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* The tensors must tile the data. That also bounds the memory that a file can ask for. */
static bool check_tiling(const source *from, const entry *entries, int64_t count)
{
    entry *sorted = scope_allocate((size_t)count, sizeof *sorted);
    if (!sorted)
        return false;
    qsort(memcpy(sorted, entries, (size_t)count * sizeof *sorted), (size_t)count, sizeof *sorted,
          compare_places);
    int64_t end = 0;
    for (const entry *item = sorted; item < sorted + count; end = item++->end) {
        if (item->begin != end)
            return fail_entry(WK_ERROR_FORMAT, from, item, "at offset %" PRId64 " %s", item->begin,
                              item->begin < end ? "overlaps another" : "leaves a gap before it");
    }
    int64_t spare = from->file->size - from->data_start - end;
    return file_check_span(from->file, from->data_start, end) &&
           (spare == 0 ||
            fail(WK_ERROR_FORMAT, "\"%s\" has %" PRId64 " bytes after its last tensor",
                 from->file->path, spare));
}

static entry *parse_entries(const source *from, int64_t *count)
{
    entry *entries = scope_allocate((size_t)from->header->count, sizeof *entries);
    if (!entries)
        return NULL;
    for (const json *fields = from->header->first; fields; fields = fields->next) {
        if (strcmp(fields->key, SAFETENSORS_METADATA) != 0 &&
            !parse_entry(from, fields, &entries[(*count)++]))
            return NULL;
    }
    return check_tiling(from, entries, *count) ? entries : NULL;
}

static wk_named_tensors read_tensors(const source *from, const wk_load_opts *options)
{
    int64_t count = 0;
    const entry *entries = parse_entries(from, &count);
    wk_named_tensor *items =
        entries ? arena_allocate(from->results, (size_t)count, sizeof *items) : NULL;
    for (int64_t i = 0; items && i < count && !failed(); i++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *x = read_elements(from->file, from->data_start + entries[i].begin,
                                     entries[i].dtype, entries[i].shape);
        items[i].name = arena_format(from->results, "%s", entries[i].name);
        items[i].tensor = arena_retain(from->results, convert_loaded(x, options));
        wk_scope_close(scope);
    }
    return (wk_named_tensors){items, count};
}

static wk_metadata read_metadata(const source *from)
{
    static const json none = {.kind = JSON_OBJECT};
    const json *texts = json_member(from->header, SAFETENSORS_METADATA);
    if (!texts || texts->kind == JSON_NULL)
        texts = &none; /* only a failed call gives no items */
    if (texts->kind != JSON_OBJECT)
        record_error(WK_ERROR_FORMAT, "\"%s\": the metadata is not an object", from->file->path);
    wk_metadata_entry *items = arena_allocate(from->results, (size_t)texts->count, sizeof *items);
    int64_t count = 0;
    for (const json *text = texts->first; items && text && !failed(); text = text->next) {
        if (text->kind == JSON_STRING)
            items[count++] = (wk_metadata_entry){arena_format(from->results, "%s", text->key),
                                                 arena_format(from->results, "%s", text->text)};
        else
            record_error(WK_ERROR_FORMAT, "\"%s\": the metadata entry \"%s\" is not a text",
                         from->file->path, text->key);
    }
    return (wk_metadata){items, count};
}

/* With no options, it leaves the tensors unread. */
static safetensors_contents load(const char *path, const wk_load_opts *options)
{
    if (!READY(path))
        return (safetensors_contents){0};
    wk_scope *scope = wk_scope_open();
    safetensors_contents contents = {0};
    source from = {0};
    if (open_source(path, &from)) {
        contents.metadata = read_metadata(&from);
        if (options && !failed())
            contents.tensors = read_tensors(&from, options);
    }
    wk_scope_return(scope, failed() ? NULL : from.results);
    return failed() ? (safetensors_contents){0} : contents;
}

safetensors_contents safetensors_load(const char *path)
{
    wk_load_opts options = read_load_opts(NULL);
    return load(path, &options);
}

wk_named_tensors wk_load_safetensors(const char *path, const wk_load_opts *opts)
{
    API_CALL;
    wk_load_opts options = read_load_opts(opts);
    return load(path, &options).tensors;
}

wk_metadata wk_safetensors_metadata(const char *path)
{
    API_CALL;
    return load(path, NULL).metadata;
}
