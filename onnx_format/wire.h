/* The fields of a protobuf message in a file, without reading their contents. */
#ifndef ONNX_FORMAT_WIRE_H
#define ONNX_FORMAT_WIRE_H

#include "libtensor/os/file_read.h"

enum {
    WIRE_WINDOW_SIZE = 1 << 14,
    WIRE_MORE = 0x80 /* in each byte of a number but its last */
};

typedef enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_BYTES = 2,
    WIRE_32_BITS = 5
} wire_type;

/* Start it zeroed, but for the file. */
typedef struct wire_reader {
    const file_reader *file;
    int64_t position, window_start, window_end;
    uint8_t window[WIRE_WINDOW_SIZE];
} wire_reader;

/* A field of the file. Its contents, without their length, lie from `start` to `end`. */
typedef struct wire_field {
    uint64_t number, value;
    wire_type type;
    int64_t start, end;
} wire_field;

/* Reads the next field of a message that ends at `end`, and stops before its contents. */
bool read_field(wire_reader *self, int64_t end, wire_field *field);

bool fail_as_damaged(const wire_reader *self, const char *what);

#endif
