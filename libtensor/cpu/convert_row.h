/* Moving and converting rows of elements, on the calling thread. */
#ifndef LIBTENSOR_CPU_CONVERT_ROW_H
#define LIBTENSOR_CPU_CONVERT_ROW_H

#include "libtensor/tensor/dtype.h"

/* Elements of one dtype, `stride` bytes apart. */
typedef struct strided_row {
    char *data;
    int64_t stride;
    wk_dtype dtype;
} strided_row;

void convert_row(strided_row to, strided_row from, int64_t count);

/* Lines of elements: the bytes from one element to the next, and from one line to the next. */
typedef struct strided_lines {
    char *data;
    int64_t along, across;
} strided_lines;

/* Moves `count` lines of `length` elements, of `size` bytes each. The two sides do not overlap, or
 * are the same. */
void move_lines(const strided_lines *to, const strided_lines *from, int64_t length, int64_t count,
                int64_t size);

enum {
    REPEAT_SPARE = 16
};

/* Stores each of `count` elements, `stride` bytes apart, `length` times into a dense buffer. It may
 * overwrite REPEAT_SPARE more bytes. */
void repeat_elements(char *to, const char *from, int64_t stride, int64_t length, int64_t count,
                     int64_t size);

#endif
