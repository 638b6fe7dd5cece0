#include <errno.h>
#include <string.h>

#include "io/elements.h"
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

/* Takes the reference to `value`. Only errno tells Jansson's lack of memory from bad UTF-8. */
static bool add_member(json_t *object, const char *name, json_t *value, const char *what)
{
    if (json_object_get(object, name)) {
        json_decref(value);
        return fail(WK_ERROR_ARGUMENT, "the %s name \"%s\" is used twice", what, name);
    }
    if (json_object_set_new(object, name, value) == 0)
        return true;
    return errno == ENOMEM
               ? fail(WK_ERROR_MEMORY, "out of memory for a JSON header")
               : fail(WK_ERROR_ARGUMENT, "the %s entry \"%s\" is not valid UTF-8", what, name);
}

static bool add_metadata(json_t *header, wk_metadata metadata)
{
    if (metadata.count == 0)
        return true;
    json_t *texts = scope_adopt_json(json_object());
    for (int64_t i = 0; texts && i < metadata.count; i++) {
        wk_metadata_entry entry = metadata.items[i];
        if (!PRESENT(entry.key, entry.value) ||
            !add_member(texts, entry.key, json_string(entry.value), "metadata"))
            return false;
    }
    return texts && add_member(header, SAFETENSORS_METADATA, json_incref(texts), "metadata");
}

static bool check_entries(wk_named_tensors tensors)
{
    for (int64_t i = 0; i < tensors.count; i++) {
        wk_named_tensor entry = tensors.items[i];
        if (!entry.name)
            return fail(WK_ERROR_ARGUMENT, "tensor %" PRId64 " has no name", i);
        if (!entry.tensor)
            return fail(WK_ERROR_ARGUMENT, "the tensor \"%s\" is NULL", entry.name);
        if (strcmp(entry.name, SAFETENSORS_METADATA) == 0)
            return fail(WK_ERROR_ARGUMENT, "the format reserves the name \"%s\"", entry.name);
    }
    return true;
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

static json_t *describe_tensor(const wk_tensor *x, json_int_t offset)
{
    json_t *shape = json_array();
    for (int d = 0; d < x->rank; d++) {
        if (json_array_append_new(shape, json_integer(x->sizes[d])) != 0) {
            json_decref(shape);
            return NULL;
        }
    }
    json_int_t end = offset + x->numel * element_size(x);
    return json_pack("{s:s, s:o, s:[II]}", "dtype", safetensors_dtype_names[x->dtype], "shape",
                     shape, "data_offsets", offset, end);
}

static json_t *build_header(wk_named_tensors tensors, wk_metadata metadata)
{
    errno = 0;
    json_t *header = scope_adopt_json(json_object());
    int64_t *offsets = assign_offsets(tensors);
    if (!header || !offsets || !add_metadata(header, metadata))
        return NULL;
    for (int64_t i = 0; i < tensors.count; i++) {
        wk_named_tensor entry = tensors.items[i];
        if (!add_member(header, entry.name, describe_tensor(entry.tensor, offsets[i]), "tensor"))
            return NULL;
    }
    return header;
}

static bool write_header(wk_file *file, const json_t *header)
{
    size_t length = json_dumpb(header, NULL, 0, JSON_COMPACT);
    uint64_t padded = (length + WIDEST_ELEMENT - 1) / WIDEST_ELEMENT * WIDEST_ELEMENT;
    if (padded > SAFETENSORS_HEADER_LIMIT)
        return fail(WK_ERROR_UNSUPPORTED, "the header would have %zu bytes, and the limit is %d",
                    length, SAFETENSORS_HEADER_LIMIT);
    char *text = scope_allocate(padded, 1);
    if (!text)
        return false;
    memset(text, ' ', padded);
    if (length == 0 || json_dumpb(header, text, length, JSON_COMPACT) != length)
        return fail(WK_ERROR_MEMORY, "out of memory for a JSON header");
    wk_file_write(file, &padded, sizeof padded);
    return wk_file_write(file, text, padded) == WK_OK;
}

static void write_file(const char *path, const json_t *header, wk_named_tensors tensors)
{
    wk_file *file = wk_file_create(path);
    if (!file || !write_header(file, header))
        return;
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
        !check_list(metadata.items, metadata.count, "metadata entries") || !check_entries(tensors))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    const json_t *header = build_header(tensors, metadata);
    if (header)
        write_file(path, header, tensors);
    wk_scope_close(scope);
    return wk_error();
}
