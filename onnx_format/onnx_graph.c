#include "onnx_format/onnx_graph.h"

#include <string.h>

const onnx_attribute *onnx_find_attribute(const onnx_attribute *attributes, int count,
                                          const char *name)
{
    for (int i = 0; i < count; i++) {
        if (*attributes[i].name == *name && strcmp(attributes[i].name, name) == 0)
            return &attributes[i];
    }
    return NULL;
}

const char *onnx_find_note(const onnx_notes *notes, const char *key)
{
    for (int64_t i = 0; i < notes->metadata.count; i++) {
        if (strcmp(notes->metadata.items[i].key, key) == 0)
            return notes->metadata.items[i].value;
    }
    return NULL;
}
