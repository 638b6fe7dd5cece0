#include <string.h>

#include "io/elements.h"
#include "io/header_json.h"
#include "io/safetensors.h"
#include "libtensor/base/list.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

enum {
    WIDEST_ELEMENT = 8
};

void wk_save_opts_init(wk_save_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_save_opts, opts, size, .metadata = {NULL, 0});
}

static bool check_text(const char *text, const char *what, const char *name)
{
    return is_utf8(text) ||
           fail(WK_ERROR_ARGUMENT, "the %s entry \"%s\" is not valid UTF-8", what, name);
}

static bool check_distinct(const char **names, int64_t count, const char *what)
{
    const char *twice = repeated_key(names, (size_t)count);
    return !twice || fail(WK_ERROR_ARGUMENT, "the %s name \"%s\" is used twice", what, twice);
}

static bool check_metadata(wk_metadata metadata)
{
    const char **keys = scope_allocate((size_t)metadata.count, sizeof *keys);
    for (int64_t i = 0; keys && i < metadata.count; i++) {
        wk_metadata_entry entry = metadata.items[i];
        if (!PRESENT(entry.key, entry.value) || !check_text(entry.key, "metadata", entry.key) ||
            !check_text(entry.value, "metadata", entry.key))
            return false;
        keys[i] = entry.key;
    }
    return keys && check_distinct(keys, metadata.count, "metadata");
}

static bool check_entries(wk_named_tensors tensors)
{
    const char **names = scope_allocate((size_t)tensors.count, sizeof *names);
    for (int64_t i = 0; names && i < tensors.count; i++) {
        wk_named_tensor entry = tensors.items[i];
        if (!entry.name)
            return fail(WK_ERROR_ARGUMENT, "tensor %" PRId64 " has no name", i);
        if (!CHECK_HANDLE(entry.tensor, tensor_kind, "the tensor \"%s\"", entry.name))
            return false;
        if (strcmp(entry.name, SAFETENSORS_METADATA) == 0)
            return fail(WK_ERROR_ARGUMENT, "the format reserves the name \"%s\"", entry.name);
        if (!check_text(entry.name, "tensor", entry.name))
            return false;
        names[i] = entry.name;
    }
    return names && check_distinct(names, tensors.count, "tensor");
}

/* Wider elements come first, so that every tensor is aligned for readers that map the file. */
static int64_t *assign_offsets(wk_named_tensors tensors)
{
    int64_t *offsets = scope_allocate((size_t)tensors.count, sizeof *offsets);
    int64_t end = 0;
    for (int width = WIDEST_ELEMENT; offsets && width > 0; width /= 2) {
        for (int64_t i = 0; i < tensors.count; i++) {
            const wk_tensor *x = tensors.items[i].tensor;
            if (element_size(x) != width)
                continue;
            offsets[i] = end;
            if (__builtin_add_overflow(end, x->numel * width, &end))
                return fail_null(WK_ERROR_MEMORY, "the size of the file overflows");
        }
    }
    return offsets;
}

static void append_metadata(text_builder *header, wk_metadata metadata)
{
    for (int64_t i = 0; i < metadata.count; i++) {
        text_append(header, i == 0 ? "\"" SAFETENSORS_METADATA "\":{" : ",");
        text_append_json(header, metadata.items[i].key);
        text_append(header, ":");
        text_append_json(header, metadata.items[i].value);
    }
    if (metadata.count > 0)
        text_append(header, "}");
}

static void append_tensor(text_builder *header, wk_named_tensor entry, int64_t offset)
{
    const wk_tensor *x = entry.tensor;
    text_append_json(header, entry.name);
    text_append(header, ":{\"dtype\":\"%s\",\"shape\":[", safetensors_dtype_names[x->dtype]);
    for (int d = 0; d < x->rank; d++)
        text_append(header, "%s%" PRId64, d ? "," : "", x->sizes[d]);
    text_append(header, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", offset,
                offset + x->numel * element_size(x));
}

/* Padded with spaces, so that the elements are aligned. */
static const char *build_header(wk_named_tensors tensors, wk_metadata metadata)
{
    const int64_t *offsets = assign_offsets(tensors);
    text_builder header = {0};
    text_append(&header, "{");
    append_metadata(&header, metadata);
    for (int64_t i = 0; offsets && i < tensors.count; i++) {
        if (i > 0 || metadata.count > 0)
            text_append(&header, ",");
        append_tensor(&header, tensors.items[i], offsets[i]);
    }
    text_append(&header, "}%*s", (int)(-(header.count + 1) % WIDEST_ELEMENT), "");
    if (header.count > SAFETENSORS_HEADER_LIMIT)
        record_error(WK_ERROR_UNSUPPORTED, "the header would have %zu bytes, and the limit is %d",
                     header.count, SAFETENSORS_HEADER_LIMIT);
    const char *text = text_finish(&header);
    return failed() ? NULL : text;
}

static void write_file(const char *path, const char *header, wk_named_tensors tensors)
{
    wk_file *file = header ? wk_file_create(path) : NULL;
    if (!file)
        return;
    uint64_t length = strlen(header);
    wk_file_write(file, &length, sizeof length);
    wk_file_write(file, header, length);
    for (int width = WIDEST_ELEMENT; width > 0; width /= 2) {
        for (int64_t i = 0; i < tensors.count; i++) {
            if (element_size(tensors.items[i].tensor) == width)
                write_elements(file, tensors.items[i].tensor);
        }
    }
    wk_file_commit(file);
}

wk_status wk_save_safetensors(wk_named_tensors tensors, const char *path, const wk_save_opts *opts)
{
    API_CALL;
    wk_metadata metadata = READ_OPTS(wk_save_opts, opts).metadata;
    if (!READY(path) || !check_list(tensors.items, tensors.count, "tensors") ||
        !check_list(metadata.items, metadata.count, "metadata entries"))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    if (check_entries(tensors) && check_metadata(metadata))
        write_file(path, build_header(tensors, metadata), tensors);
    wk_scope_close(scope);
    return wk_error();
}
