#include "onnx_format/writer.h"

#include <sys/stat.h>

#include "libtensor/base/map.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"
#include "onnx_format/data_checksum.h"
#include "onnx_format/references.h"

enum {
    SMALLEST_EXTERNAL_TENSOR = 1024,
    EXTERNAL_ALIGNMENT = 4096, /* so that a runtime can map a tensor */
    LOCATION_EXTERNAL = 1,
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

static void make_external(arena *memory, WkOnnx__Tensor *tensor, uint64_t offset)
{
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "offset",
              arena_format(memory, "%" PRIu64, offset));
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "length",
              arena_format(memory, "%zu", tensor->raw_data.len));
    tensor->has_raw_data = false;
    tensor->raw_data.len = 0;
    tensor->has_data_location = true;
    tensor->data_location = LOCATION_EXTERNAL;
}

typedef struct loosener {
    arena *memory;
    loose_tensors *loose;
} loosener;

static void loosen_if_large(WkOnnx__Tensor *tensor, void *user)
{
    const loosener *self = user;
    if (is_large(tensor) && LIST_PUSH(&self->loose->elements, tensor->raw_data))
        make_external(self->memory, tensor, self->loose->elements.count - 1);
}

bool loosen_tensors(arena *memory, WkOnnx__Model *model, loose_tensors *loose)
{
    visit_tensors(model->graph, loosen_if_large, &(loosener){memory, loose});
    return !failed();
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
    /* Other tools start at 0, so what they save under this name is not held to the checksums. */
    size_t padding = data->size ? -data->size % EXTERNAL_ALIGNMENT : EXTERNAL_ALIGNMENT;
    size_t length = tensor->raw_data.len;
    wk_file_write(data->file, zeros, padding);
    wk_file_write(data->file, tensor->raw_data.data, length);
    set_entry(memory, &tensor->external_data, &tensor->n_external_data, "location", data->name);
    make_external(memory, tensor, data->size + padding);
    add_data_checksum(memory, tensor, tensor->raw_data.data, length);
    data->size += padding + length;
}

static wk_file *write_external_data(arena *memory, WkOnnx__Graph *graph, const wk_file *model)
{
    uint64_t hash = 0;
    visit_tensors(graph, hash_if_large, &hash);
    data_file data = {.memory = memory};
    data.file = data_file_create(model, hash, &data.name);
    visit_tensors(graph, move_if_large, &data);
    return data.file;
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
    return !failed();
}

/* This comes before the file is opened, which for a pipe waits for a reader. */
static bool check_can_have_data(const char *path)
{
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) ||
           fail(WK_ERROR_IO,
                "cannot write \"%s\": a pipe or device cannot have external data beside it; "
                "write to a regular file",
                path);
}

bool write_model_file(arena *memory, WkOnnx__Model *model, const char *path, bool external_data)
{
    bool has_data = external_data || !fits_in_one_file(model);
    if (has_data && !check_can_have_data(path))
        return false;
    wk_file *file = wk_file_create(path), *data = NULL;
    if (file && has_data)
        data = write_external_data(memory, model->graph, file);
    return !failed() && write_message(model, file) &&
           commit_with_data(file, data, keep_external_data);
}
