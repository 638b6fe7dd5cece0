#include "onnx_format/data_checksum.h"

#include <stdlib.h>
#include <string.h>

#include "io/checksum.h"
#include "onnx_format/encode.h"

static uint64_t hash_place(const WkOnnx__Tensor *tensor)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < tensor->n_external_data; i++) {
        const char *value = text_or_empty(tensor->external_data[i]->value);
        hash = checksum_bytes(hash, value, strlen(value));
    }
    return hash;
}

void add_data_checksum(arena *memory, WkOnnx__Tensor *tensor, const void *bytes, size_t size)
{
    /* The list may be an import's, which must not change and has no room to grow. */
    WkOnnx__Entry *const *others = tensor->metadata;
    size_t count = tensor->n_metadata;
    tensor->n_metadata = 0;
    for (size_t i = 0; i < count; i++)
        set_entry(memory, &tensor->metadata, &tensor->n_metadata, text_or_empty(others[i]->key),
                  text_or_empty(others[i]->value));
    set_entry(memory, &tensor->metadata, &tensor->n_metadata, DATA_CHECKSUM_KEY,
              arena_format(memory, "%016" PRIx64 ":%016" PRIx64, hash_place(tensor),
                           checksum_bytes(0, bytes, size)));
}

bool check_data_checksum(const WkOnnx__Tensor *stored, const void *bytes, size_t size,
                         const file_reader *file, const char *name)
{
    for (size_t i = 0; i < stored->n_metadata; i++) {
        const WkOnnx__Entry *entry = stored->metadata[i];
        char *rest;
        if (strcmp(text_or_empty(entry->key), DATA_CHECKSUM_KEY) == 0 &&
            strtoull(text_or_empty(entry->value), &rest, 16) == hash_place(stored) &&
            *rest == ':' && strtoull(rest + 1, NULL, 16) != checksum_bytes(0, bytes, size))
            return fail(WK_ERROR_FORMAT,
                        "\"%s\" is damaged: \"%s\" does not match its checksum. Copy the file "
                        "again, or if it was changed on purpose, remove " DATA_CHECKSUM_KEY
                        " from that tensor's metadata",
                        file->path, name);
    }
    return true;
}
