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

/* Between float32 and a half type, for `count` adjacent elements. */
typedef struct half_conversions {
    void (*widen)(float *to, const void *from, int64_t count, wk_dtype dtype);
    void (*narrow)(void *to, const float *from, int64_t count, wk_dtype dtype);
    void (*add)(void *sums, const void *terms, int64_t count, wk_dtype dtype); /* both halves */
} half_conversions;

extern const half_conversions half_conversions_avx512, half_conversions_avx2, half_conversions_neon,
    half_conversions_scalar;

/* Those of the instruction set in use. It never fails. */
const half_conversions *find_half_conversions(void);

/* Lines of elements: the bytes from one element to the next, and from one line to the next. */
typedef struct strided_lines {
    char *data;
    int64_t along, across;
} strided_lines;

/* Moves `count` lines of `length` elements, of `size` bytes each. */
void move_lines(strided_lines to, strided_lines from, int64_t length, int64_t count, int64_t size);

#endif
