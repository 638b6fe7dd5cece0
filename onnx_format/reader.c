#include "onnx_format/reader.h"

#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"
#include "onnx_format/wire.h"

enum {
    LENGTH_SIZE = 5, /* a length is padded to this, so that it can be filled in afterwards */
    DEEPEST_TYPE = 16
};

typedef struct outliner {
    model_reader *reader;
    wire_reader wire;
    int depth, type_depth;
    LIST_OF(uint8_t) outline;
} outliner;

bool charge_bytes(model_reader *reader, int64_t count, int64_t item_size)
{
    if (count > (reader->max_bytes - reader->used_bytes) / item_size)
        return fail(WK_ERROR_UNSUPPORTED,
                    "\"%s\" needs more than the limit of %" PRId64 " bytes; see max_bytes",
                    reader->file->path, reader->max_bytes);
    reader->used_bytes += count * item_size;
    return true;
}

/* Adds `size` bytes to the outline, which are valid until the next addition. */
static uint8_t *extend(outliner *self, int64_t size)
{
    if (size > INT32_MAX - (int64_t)self->outline.count)
        return fail_null(WK_ERROR_UNSUPPORTED,
                         "the graph of \"%s\" passes the format's limit of 2 GB",
                         self->reader->file->path);
    if (!memory_reserve(&self->outline.items, &self->outline.capacity,
                        self->outline.count + (size_t)size + 1, 1))
        return NULL;
    self->outline.count += (size_t)size;
    return self->outline.items + self->outline.count - size;
}

static void store_varint(uint8_t *bytes, int size, uint64_t value)
{
    for (int i = 0; i < size; i++, value /= WIRE_MORE)
        bytes[i] = (uint8_t)(value % WIRE_MORE + (i + 1 < size ? WIRE_MORE : 0));
}

static bool put_varint(outliner *self, uint64_t value)
{
    int size = (70 - __builtin_clzll(value | 1)) / 7;
    uint8_t *bytes = extend(self, size);
    if (bytes)
        store_varint(bytes, size, value);
    return bytes;
}

static bool put_tag(outliner *self, uint64_t number, wire_type type)
{
    return put_varint(self, number << 3 | type);
}

static bool copy_contents(outliner *self, const wire_field *field,
                          const ProtobufCFieldDescriptor *known)
{
    int64_t size = field->end - field->start;
    bool terminated = known->type == PROTOBUF_C_TYPE_BYTES && field->type == WIRE_BYTES;
    if (field->type == WIRE_BYTES && !put_varint(self, (uint64_t)size + terminated))
        return false;
    uint8_t *bytes = extend(self, size);
    if (!bytes)
        return false;
    if (field->end <= self->wire.window_end)
        memcpy(bytes, self->wire.window + (field->start - self->wire.window_start), (size_t)size);
    else if (!file_read_at(self->reader->file, field->start, bytes, size))
        return false;
    if (known->type == PROTOBUF_C_TYPE_STRING && memchr(bytes, 0, (size_t)size))
        return fail(WK_ERROR_FORMAT, "\"%s\" has a NUL in the name or text \"%.100s\"",
                    self->reader->file->path, (const char *)bytes);
    return !terminated || put_varint(self, 0);
}

/* Whether a field holds a tensor's elements as they lie in memory. */
static bool is_span(const ProtobufCMessageDescriptor *message,
                    const ProtobufCFieldDescriptor *known, const wire_field *field)
{
    enum {
        STRING_DATA = 6
    };
    return message == &wk_onnx__tensor__descriptor && field->type == WIRE_BYTES &&
           field->end > field->start && known->id != STRING_DATA &&
           (known->type == PROTOBUF_C_TYPE_BYTES || known->type == PROTOBUF_C_TYPE_FLOAT ||
            known->type == PROTOBUF_C_TYPE_DOUBLE);
}

static bool put_span(outliner *self, const wire_field *field, ProtobufCType type)
{
    enum {
        RAW_DATA = 9
    };
    stored_span span = {field->start, field->end - field->start, WK_INFER_DTYPE};
    if (type != PROTOBUF_C_TYPE_BYTES)
        span.dtype = type == PROTOBUF_C_TYPE_FLOAT ? WK_FLOAT32 : WK_FLOAT64;
    uint8_t *bytes = put_tag(self, RAW_DATA, WIRE_BYTES) && put_varint(self, sizeof span)
                         ? extend(self, sizeof span)
                         : NULL;
    return bytes && memcpy(bytes, &span, sizeof span);
}

static bool outline_message(outliner *self, const ProtobufCMessageDescriptor *message, int64_t end);

/* Only graphs and types nest without bound in onnx.proto. */
static bool outline_inner_message(outliner *self, const wire_field *field,
                                  const ProtobufCMessageDescriptor *message)
{
    bool is_graph = message == &wk_onnx__graph__descriptor;
    bool is_type = message == &wk_onnx__type__descriptor;
    if (is_type && self->type_depth == DEEPEST_TYPE)
        return fail_as_damaged(&self->wire, "types that are nested too deeply");
    if (field->type != WIRE_BYTES)
        return fail_as_damaged(&self->wire, "a number in place of a message");
    if (is_graph && self->depth > self->reader->max_depth)
        return fail(WK_ERROR_UNSUPPORTED,
                    "the graphs of \"%s\" are nested more than %d deep; see max_depth",
                    self->reader->file->path, self->reader->max_depth);
    if (!charge_bytes(self->reader, 1, (int64_t)message->sizeof_message) ||
        !put_tag(self, field->number, WIRE_BYTES) || !extend(self, LENGTH_SIZE))
        return false;
    size_t start = self->outline.count;
    self->depth += is_graph;
    self->type_depth += is_type;
    bool ok = outline_message(self, message, field->end);
    self->depth -= is_graph;
    self->type_depth -= is_type;
    store_varint(self->outline.items + start - LENGTH_SIZE, LENGTH_SIZE,
                 self->outline.count - start);
    return ok;
}

static bool outline_message(outliner *self, const ProtobufCMessageDescriptor *message, int64_t end)
{
    uint64_t seen = 0;
    for (wire_field field; self->wire.position < end; self->wire.position = field.end) {
        if (!read_field(&self->wire, end, &field))
            return false;
        const ProtobufCFieldDescriptor *known =
            field.number < 64
                ? protobuf_c_message_descriptor_get_field(message, (unsigned)field.number)
                : NULL;
        if (!known)
            continue;
        bool is_message = known->type == PROTOBUF_C_TYPE_MESSAGE;
        bool is_single = is_span(message, known, &field) ||
                         (is_message && known->label != PROTOBUF_C_LABEL_REPEATED);
        if (is_single && seen >> field.number & 1)
            return fail_as_damaged(&self->wire, "a second copy of a field");
        seen |= (uint64_t)is_single << field.number;

        if (is_message)
            outline_inner_message(self, &field, known->descriptor);
        else if (is_span(message, known, &field))
            put_span(self, &field, known->type);
        else if (put_tag(self, field.number, field.type) && field.type == WIRE_VARINT)
            put_varint(self, field.value);
        else
            copy_contents(self, &field, known);
        if (failed())
            return false;
    }
    return true;
}

/* A model starts with one of its own fields: a version, or else some text or a message. */
bool starts_as_model(const file_reader *file)
{
    uint8_t tag;
    if (file->size == 0 || !file_read_at(file, 0, &tag, 1))
        return false;
    const ProtobufCFieldDescriptor *known =
        protobuf_c_message_descriptor_get_field(&wk_onnx__model__descriptor, tag >> 3U);
    return known && (tag & 7U) == (known->type == PROTOBUF_C_TYPE_INT64 ? WIRE_VARINT : WIRE_BYTES);
}

static void *allocate_for_protobuf(void *memory, size_t size)
{
    return arena_allocate(memory, 1, size);
}

static void leave_to_arena(void *memory, void *block)
{
    (void)memory;
    (void)block;
}

ProtobufCBinaryData *without_terminators(arena *memory, const ProtobufCBinaryData *texts,
                                         size_t count)
{
    ProtobufCBinaryData *copies = arena_copy(memory, texts, count, sizeof *texts);
    for (size_t i = 0; copies && i < count; i++)
        copies[i].len -= copies[i].len > 0;
    return copies;
}

const WkOnnx__Model *read_model(model_reader *reader, arena *memory)
{
    const file_reader *file = reader->file;
    if (!starts_as_model(file)) {
        record_wrong_format(file, "an ONNX model");
        return NULL;
    }
    outliner *self = charge_bytes(reader, file->size, 1) ? scope_allocate(1, sizeof *self) : NULL;
    if (!self)
        return NULL;
    reader->used_bytes = 0;
    self->reader = reader;
    self->wire.file = file;
    ProtobufCAllocator allocator = {allocate_for_protobuf, leave_to_arena, memory};
    const WkOnnx__Model *model =
        outline_message(self, &wk_onnx__model__descriptor, file->size)
            ? wk_onnx__model__unpack(&allocator, self->outline.count, self->outline.items)
            : NULL;
    memory_free(self->outline.items);
    if (!model)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is damaged: a field does not have the type that ONNX gives it",
                         file->path);
    if (!model->graph)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" has no graph: it is cut short, or is not an ONNX model",
                         file->path);
    return model;
}
