#include "onnx_format/writer.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>
#include <wick/file.h>

#include "libtensor/base/map.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

enum {
    SMALLEST_EXTERNAL_TENSOR = 1024,
    EXTERNAL_ALIGNMENT = 4096, /* so that a runtime can map a tensor */
    LOCATION_EXTERNAL = 1,
    HASH_DIGITS = 16,
};

typedef void tensor_visitor(WkOnnx__Tensor *tensor, void *user);

/* The initializers and the tensors of attributes, in subgraphs too. */
static void visit_tensors(const WkOnnx__Graph *graph, tensor_visitor *visit, void *user)
{
    for (size_t i = 0; i < graph->n_initializers; i++)
        visit(graph->initializers[i], user);
    for (size_t n = 0; n < graph->n_nodes; n++) {
        for (size_t i = 0; i < graph->nodes[n]->n_attributes; i++) {
            const WkOnnx__Attribute *attribute = graph->nodes[n]->attributes[i];
            if (attribute->graph)
                visit_tensors(attribute->graph, visit, user);
            if (attribute->tensor)
                visit(attribute->tensor, user);
        }
    }
}

static void add_size(WkOnnx__Tensor *tensor, void *sum)
{
    *(uint64_t *)sum += tensor->raw_data.len;
}

/* protobuf-c measures a nested message in 32 bits, so the tensors are added up apart. */
static bool fits_in_one_file(const WkOnnx__Model *model)
{
    uint64_t tensor_bytes = 0;
    visit_tensors(model->graph, add_size, &tensor_bytes);
    return tensor_bytes < INT32_MAX && wk_onnx__model__get_packed_size(model) < INT32_MAX;
}

void *write_model_bytes(const WkOnnx__Model *model, size_t *size)
{
    if (!fits_in_one_file(model))
        return fail_null(
            WK_ERROR_UNSUPPORTED,
            "a model of more than 2 GB needs external data, so it must be written to a file");
    void *bytes = scope_allocate(wk_onnx__model__get_packed_size(model), 1);
    *size = bytes ? wk_onnx__model__pack(model, bytes) : 0;
    return bytes;
}

static bool is_large(const WkOnnx__Tensor *tensor)
{
    return tensor->raw_data.len >= SMALLEST_EXTERNAL_TENSOR;
}

static void hash_if_large(WkOnnx__Tensor *tensor, void *user)
{
    uint64_t *hash = user;
    if (is_large(tensor))
        *hash = hash_bytes(*hash, tensor->raw_data.data, tensor->raw_data.len);
}

typedef struct data_file {
    arena *memory;
    wk_file *file;
    const char *name;
    uint64_t size;
} data_file;

static void move_if_large(WkOnnx__Tensor *tensor, void *user)
{
    static const char zeros[EXTERNAL_ALIGNMENT];
    data_file *data = user;
    arena *memory = data->memory;
    if (!is_large(tensor) || failed())
        return;
    size_t padding = -data->size % EXTERNAL_ALIGNMENT;
    size_t length = tensor->raw_data.len;
    wk_file_write(data->file, zeros, padding);
    wk_file_write(data->file, tensor->raw_data.data, length);
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "location", data->name);
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "offset",
              arena_format(memory, "%" PRIu64, data->size + padding));
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "length",
              arena_format(memory, "%zu", length));
    data->size += padding + length;
    tensor->has_raw_data = false;
    tensor->raw_data.len = 0;
    tensor->has_data_location = true;
    tensor->data_location = LOCATION_EXTERNAL;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The data file is named after its contents. So it never replaces the one that an existing model
 * points to, and that model stays whole until the new one takes its place. */
static const char *write_external_data(arena *memory, WkOnnx__Graph *graph, const char *path,
                                       bool *is_new)
{
    uint64_t hash = 0;
    visit_tensors(graph, hash_if_large, &hash);
    const char *data_path = arena_format(memory, "%s.%0*" PRIx64 ".data", path, HASH_DIGITS, hash);
    if (!data_path)
        return NULL;
    *is_new = access(data_path, F_OK) != 0;
    data_file data = {memory, wk_file_create(data_path), .name = file_name(data_path)};
    visit_tensors(graph, move_if_large, &data);
    return wk_file_commit(data.file) == WK_OK ? data_path : NULL;
}

static bool is_data_file_of(const char *name, const char *model_name)
{
    size_t length = strlen(model_name);
    return strncmp(name, model_name, length) == 0 && name[length] == '.' &&
           strspn(name + length + 1, "0123456789abcdef") == HASH_DIGITS &&
           strcmp(name + length + 1 + HASH_DIGITS, ".data") == 0;
}

/* `data_path` is the new model's own, or "". */
static void remove_replaced_data(const char *folder_path, const char *path, const char *data_path)
{
    DIR *folder = opendir(folder_path);
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (is_data_file_of(entry->d_name, file_name(path)) &&
            strcmp(entry->d_name, file_name(data_path)) != 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    closedir(folder);
}

typedef struct file_buffer {
    ProtobufCBuffer base;
    wk_file *file;
} file_buffer;

static void append_to_file(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    wk_file_write(((file_buffer *)buffer)->file, bytes, size);
}

static bool write_message(const WkOnnx__Model *model, wk_file *file)
{
    if (!fits_in_one_file(model))
        return fail(WK_ERROR_UNSUPPORTED, "the graph is over 2 GB even without its large tensors");
    file_buffer buffer = {{append_to_file}, file};
    wk_onnx__model__pack_to_buffer(model, &buffer.base);
    return wk_file_commit(file) == WK_OK;
}

bool write_model_file(arena *memory, WkOnnx__Model *model, const char *path, bool external_data)
{
    const char *folder = arena_format(memory, "%.*s.", (int)(file_name(path) - path), path);
    wk_file *file = folder ? wk_file_create(path) : NULL;
    if (!file)
        return false;
    bool is_new = false;
    const char *data_path = external_data || !fits_in_one_file(model)
                                ? write_external_data(memory, model->graph, path, &is_new)
                                : "";
    if (!data_path)
        return false;
    if (write_message(model, file))
        remove_replaced_data(folder, path, data_path);
    else if (is_new)
        unlink(data_path);
    return !failed();
}
