#include "onnx_format/references.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libtensor/os/file.h"
#include "onnx_format/reader.h"
#include "onnx_format/wire.h"

enum {
    IR_VERSION = 1,
    HIGHEST_IR_VERSION = 63,
    MODEL_VERSION = 5,
    DEEPEST_MESSAGE = 1000,
    ENTRY_KEY = 1
};

/* Returns false to end the search. */
typedef bool field_visitor(void *user, wire_reader *wire, wire_field field, bool is_tensor_entry);

/* A tensor names its data in an entry. A field that wick does not know may hold tensors too. */
static bool search_message(field_visitor *visit, void *user, wire_reader *wire,
                           const ProtobufCMessageDescriptor *type, int64_t end, int depth)
{
    for (wire_field field; wire->position < end; wire->position = field.end) {
        if (depth == DEEPEST_MESSAGE || !read_field(wire, end, &field))
            return false;
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);
        if (field.type != WIRE_BYTES || (known && known->type != PROTOBUF_C_TYPE_MESSAGE))
            continue;
        bool goes_on =
            known && known->descriptor != &wk_onnx__entry__descriptor
                ? search_message(visit, user, wire, known->descriptor, field.end, depth + 1)
                : visit(user, wire, field, known && type == &wk_onnx__tensor__descriptor);
        if (!goes_on)
            return false;
    }
    return true;
}

static bool keep_named_in_field(void *old, wire_reader *wire, wire_field field,
                                bool is_tensor_entry)
{
    (void)is_tensor_entry;
    return keep_data_named_in(old, wire->file, field.start, field.end);
}

/* Tells a damaged model from a file that starts as one by chance. Protobuf's writers put fields in
 * the order of their numbers, and the second may be cut short. */
static bool has_first_fields(wire_reader *wire)
{
    wire_field field;
    wire->position = 0;
    if (!read_field(wire, wire->file->size, &field) || field.number != IR_VERSION ||
        field.value > HIGHEST_IR_VERSION)
        return false;
    read_field(wire, wire->file->size, &field);
    return field.type == (field.number == MODEL_VERSION ? WIRE_VARINT : WIRE_BYTES) &&
           protobuf_c_message_descriptor_get_field(&wk_onnx__model__descriptor,
                                                   (unsigned)field.number);
}

/* A small file is searched whole, whatever it is, and so is a damaged model. */
bool keep_external_data(old_data *old, const file_reader *file)
{
    if (file->size <= WIRE_WINDOW_SIZE)
        return keep_data_named_in(old, file, 0, file->size);
    if (!starts_as_model(file))
        return !failed();
    wire_reader wire = {.file = file};
    if (search_message(keep_named_in_field, old, &wire, &wk_onnx__model__descriptor, file->size, 0))
        return true;
    return wk_error() != WK_ERROR_IO &&
           (!has_first_fields(&wire) || keep_data_named_in(old, file, 0, file->size));
}

typedef struct data_search {
    const char *models[2]; /* the data of a link lies beside it, or beside its target */
    char wanted[PATH_MAX];
    bool is_found;
} data_search;

static bool leads_to(const char *model, const char *relative, const char *wanted)
{
    char path[2 * PATH_MAX], real[PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", folder_length(model), model, relative);
    return realpath(path, real) && strcmp(real, wanted) == 0;
}

static bool compare_location(void *user, wire_reader *wire, wire_field entry, bool is_tensor_entry)
{
    data_search *search = user;
    bool is_location = false;
    for (wire_field field; is_tensor_entry && wire->position < entry.end;
         wire->position = field.end) {
        char text[PATH_MAX];
        if (!read_field(wire, entry.end, &field))
            return false;
        int64_t size = field.end - field.start < PATH_MAX ? field.end - field.start : 0;
        if (!file_read_at(wire->file, field.start, text, size))
            return false;
        text[size] = '\0';
        if (field.number == ENTRY_KEY)
            is_location = strcmp(text, "location") == 0;
        else if (is_location)
            search->is_found = leads_to(search->models[0], text, search->wanted) ||
                               leads_to(search->models[1], text, search->wanted);
    }
    return !search->is_found;
}

bool has_data_in(const char *model, const char *path)
{
    char target[PATH_MAX];
    struct stat status;
    data_search search = {.models = {model, target}};
    if (!realpath(path, search.wanted) || !realpath(model, target) || stat(model, &status) != 0 ||
        !S_ISREG(status.st_mode))
        return false;
    file_reader file = {model, status.st_size,
                        .descriptor = open(model, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    if (file.descriptor < 0)
        return false;
    errors_mute();
    if (starts_as_model(&file))
        search_message(compare_location, &search, &(wire_reader){.file = &file},
                       &wk_onnx__model__descriptor, file.size, 0);
    errors_unmute(true);
    close(file.descriptor);
    return search.is_found;
}
