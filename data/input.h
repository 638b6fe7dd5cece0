/* Reading a file that may be gzipped. Every failure is an error that names the file. */
#ifndef DATA_INPUT_H
#define DATA_INPUT_H

#include <stdio.h>
#include <zlib.h>

#include "data/buffer.h"

enum {
    BEST_DEFLATE_RATIO = 1032
};

typedef struct input {
    const char *path;   /* the caller's */
    int64_t most_bytes; /* a bound on all that it can give */
    FILE *stream;
    bool is_gzipped, member_ended;
    z_stream zlib; /* its input is what remains of `chunk`, in a plain file too */
    unsigned char chunk[1 << 14];
} input;

/* A handle of the current scope. */
input *input_open(const char *path);

/* Reads up to `size` bytes, fewer only at the end. Returns how many, or -1 on failure. All members
 * of a gzip file are read, and other bytes after them are an error. */
int64_t input_read(input *file, void *bytes, int64_t size);

/* All of a file, in the current scope. */
buffer *input_read_whole(const char *path);

#endif
