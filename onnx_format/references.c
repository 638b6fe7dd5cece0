#include "onnx_format/references.h"

#include "onnx_format/reader.h"
#include "onnx_format/wire.h"

enum {
    IR_VERSION = 1,
    HIGHEST_IR_VERSION = 63,
    MODEL_VERSION = 5,
    DEEPEST_MESSAGE = 1000
};

/* A tensor names its data in an entry. A field that wick does not know may hold tensors too. */
static bool search_message(old_data *old, wire_reader *wire, const ProtobufCMessageDescriptor *type,
                           int64_t end, int depth)
{
    for (wire_field field; wire->position < end; wire->position = field.end) {
        if (depth == DEEPEST_MESSAGE || !read_field(wire, end, &field))
            return false;
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(type, (unsigned)field.number);
        if (field.type != WIRE_BYTES || (known && known->type != PROTOBUF_C_TYPE_MESSAGE))
            continue;
        bool was_read = known && known->descriptor != &wk_onnx__entry__descriptor
                            ? search_message(old, wire, known->descriptor, field.end, depth + 1)
                            : keep_data_named_in(old, wire->file, field.start, field.end);
        if (!was_read)
            return false;
    }
    return true;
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
    if (search_message(old, &wire, &wk_onnx__model__descriptor, file->size, 0))
        return true;
    return wk_error() != WK_ERROR_IO &&
           (!has_first_fields(&wire) || keep_data_named_in(old, file, 0, file->size));
}
