#include "libtensor/cpu/vector/half_lines.h"

#include "libtensor/tensor/dims.h"

/* A walk along rows goes in blocks, and computes between them, so each block asks for the next. */
enum {
    HALVES_AHEAD = 1024
};

ALWAYS_INLINE void prefetch_ahead(const uint16_t *at, int64_t distance)
{
    uintptr_t address = (uintptr_t)at + (uintptr_t)distance * sizeof *at;
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* These two convert the whole vectors of a dense line, and return how many elements that makes. */
ALWAYS_INLINE int64_t widen_vectors(real *to, const uint16_t *from, int64_t count, int64_t ahead,
                                    wk_dtype dtype)
{
    int64_t i = 0;
#pragma GCC unroll 1
    for (; i + VEC_WIDTH <= count; i += VEC_WIDTH) {
        prefetch_ahead(from + i, ahead);
        vec_store(to + i, vec_widen(load_halves(from + i, VEC_WIDTH), dtype));
    }
    return i;
}

ALWAYS_INLINE int64_t narrow_vectors(uint16_t *to, const real *from, int64_t count, int64_t ahead,
                                     wk_dtype dtype)
{
    int64_t i = 0;
    for (; i + VEC_WIDTH <= count; i += VEC_WIDTH) {
        prefetch_ahead(to + i, ahead);
        store_halves(to + i, vec_narrow(vec_load(from + i), dtype), VEC_WIDTH);
    }
    return i;
}

/* Up to a vector of halves that lie `stride` apart. */
ALWAYS_INLINE vec_halves gather(const uint16_t *from, int64_t stride, int64_t count)
{
    if (stride == 1)
        return load_halves(from, count);
    vec_halves halves = {0};
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < count; lane++)
        halves[lane] = from[lane * stride];
    return halves;
}

ALWAYS_INLINE void scatter(uint16_t *to, int64_t stride, vec_halves halves, int64_t count)
{
    if (stride == 1) {
        store_halves(to, halves, count);
        return;
    }
#pragma GCC unroll 1
    for (int64_t lane = 0; lane < count; lane++)
        to[lane * stride] = halves[lane];
}

void widen_lines(real *buffer, int64_t stride, const half_lines *from)
{
    const half_lines lines = *from;
    int64_t dense = lines.along == 1 ? lines.length : 0;
    for (int64_t j = 0; j < lines.count; j++, buffer += stride) {
        const uint16_t *line = (const uint16_t *)lines.data + j * lines.across;
        int64_t i = lines.dtype == WK_FLOAT16
                        ? widen_vectors(buffer, line, dense, lines.ahead, WK_FLOAT16)
                        : widen_vectors(buffer, line, dense, lines.ahead, WK_BFLOAT16);
        for (; i < lines.length; i += VEC_WIDTH) {
            prefetch_ahead(line, lines.ahead);
            vec_halves halves =
                gather(line + i * lines.along, lines.along, min_int64(VEC_WIDTH, lines.length - i));
            vec_store(buffer + i, vec_widen(halves, lines.dtype));
        }
    }
}

void narrow_lines(const half_lines *to, const real *buffer, int64_t stride)
{
    const half_lines lines = *to;
    int64_t dense = lines.along == 1 ? lines.length : 0;
    for (int64_t j = 0; j < lines.count; j++, buffer += stride) {
        uint16_t *line = (uint16_t *)lines.data + j * lines.across;
        int64_t i = lines.dtype == WK_FLOAT16
                        ? narrow_vectors(line, buffer, dense, lines.ahead, WK_FLOAT16)
                        : narrow_vectors(line, buffer, dense, lines.ahead, WK_BFLOAT16);
        for (; i < lines.length; i += VEC_WIDTH)
            scatter(line + i * lines.along, lines.along,
                    vec_narrow(vec_load(buffer + i), lines.dtype),
                    min_int64(VEC_WIDTH, lines.length - i));
    }
}

void widen_row(real *to, const void *from, int64_t count, wk_dtype dtype)
{
    int64_t done = dtype == WK_FLOAT16 ? widen_vectors(to, from, count, HALVES_AHEAD, WK_FLOAT16)
                                       : widen_vectors(to, from, count, HALVES_AHEAD, WK_BFLOAT16);
    if (done < count)
        vec_store_partial(
            to + done, vec_widen(load_halves((const uint16_t *)from + done, count - done), dtype),
            count - done);
}

void narrow_row(void *to, const real *from, int64_t count, wk_dtype dtype)
{
    int64_t done = dtype == WK_FLOAT16 ? narrow_vectors(to, from, count, HALVES_AHEAD, WK_FLOAT16)
                                       : narrow_vectors(to, from, count, HALVES_AHEAD, WK_BFLOAT16);
    if (done < count)
        store_halves((uint16_t *)to + done,
                     vec_narrow(vec_load_partial(from + done, count - done), dtype), count - done);
}
