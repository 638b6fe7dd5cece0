#include "onnx_format/wire.h"

#include "libtensor/tensor/dims.h"

bool fail_as_damaged(const wire_reader *self, const char *what)
{
    return fail(WK_ERROR_FORMAT, "\"%s\" is damaged: near byte %" PRId64 " it has %s",
                self->file->path, self->position, what);
}

static bool check_within(const wire_reader *self, uint64_t size, int64_t end)
{
    const file_reader *file = self->file;
    if (size <= (uint64_t)(end - self->position))
        return true;
    if (end == file->size && size <= INT64_MAX)
        return file_check_span(file, self->position, (int64_t)size);
    return fail_as_damaged(self, "a field that overruns its message");
}

static bool read_varint(wire_reader *self, int64_t end, uint64_t *value)
{
    const file_reader *file = self->file;
    *value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        if (!check_within(self, 1, end))
            return false;
        if (self->position < self->window_start || self->position >= self->window_end) {
            self->window_start = self->position;
            self->window_end = min_int64(file->size, self->position + WIRE_WINDOW_SIZE);
            if (!file_read_at(file, self->position, self->window,
                              self->window_end - self->position))
                return false;
        }
        uint8_t byte = self->window[self->position++ - self->window_start];
        *value |= (uint64_t)(byte % WIRE_MORE) << shift;
        if (byte < WIRE_MORE)
            return true;
    }
    return fail_as_damaged(self, "a number that does not end");
}

bool read_field(wire_reader *self, int64_t end, wire_field *field)
{
    uint64_t tag, size = 0;
    if (!read_varint(self, end, &tag))
        return false;
    *field = (wire_field){.number = tag >> 3, .type = (wire_type)(tag & 7)};
    if (field->type == WIRE_VARINT || field->type == WIRE_BYTES) {
        if (!read_varint(self, end, field->type == WIRE_BYTES ? &size : &field->value))
            return false;
    } else if (field->type == WIRE_32_BITS || field->type == WIRE_64_BITS) {
        size = field->type == WIRE_32_BITS ? 4 : 8;
    } else {
        return fail_as_damaged(self, "a field of an unknown kind");
    }
    if (field->number == 0)
        return fail_as_damaged(self, "a field with no number");
    if (!check_within(self, size, end))
        return false;
    field->start = self->position;
    field->end = field->start + (int64_t)size;
    return true;
}
