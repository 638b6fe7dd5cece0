/* Moving blocks of halves to and from buffers of reals, on the calling thread. */
#ifndef LIBTENSOR_CPU_VECTOR_HALF_LINES_H
#define LIBTENSOR_CPU_VECTOR_HALF_LINES_H

#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/tensor/dims.h"

#define widen_row PER_VARIANT(widen_row)
#define narrow_row PER_VARIANT(narrow_row)
#define widen_lines PER_VARIANT(widen_lines)
#define narrow_lines PER_VARIANT(narrow_lines)

/* `count` adjacent elements. */
void widen_row(real *to, const void *from, int64_t count, wk_dtype dtype);
void narrow_row(void *to, const real *from, int64_t count, wk_dtype dtype);

/* Element i of line j is data[i * along + j * across]. */
typedef struct half_lines {
    const void *data;
    wk_dtype dtype;
    int64_t length, along, count, across;
    int64_t ahead; /* what lies this far beyond each element is wanted soon, and is prefetched */
} half_lines;

/* For a walk that goes line by line. */
enum {
    LINES_AHEAD = 8
};

/* In the buffer, lines start `stride` apart, and are padded to whole vectors: by the first, with
 * zeros. */
void widen_lines(real *buffer, int64_t stride, const half_lines *from);
void narrow_lines(const half_lines *to, const real *buffer, int64_t stride);

/* Halves that are to be transposed pass through a buffer of this many vectors, which holds as many
 * elements of each of VEC_WIDTH lines. */
enum {
    STAGED_LENGTH = 32
};

/* For a walk along lines that has come `done` elements, a vector at a time, and has `rest` to go.
 * Returns the next square of reals, whose lines lie STAGED_LENGTH apart. */
static inline const real *stage_square(vec *buffer, half_lines rest, int64_t done)
{
    rest.length = min_int64(rest.length, STAGED_LENGTH);
    rest.count = min_int64(rest.count, VEC_WIDTH);
    rest.ahead = max_int64(rest.ahead, 2 * STAGED_LENGTH);
    if (done % STAGED_LENGTH == 0)
        widen_lines((real *)buffer, STAGED_LENGTH, &rest);
    return (real *)buffer + done % STAGED_LENGTH;
}

#endif
