/* Strips let one vector kernel work along any dimension. A strip is a run of vectors that holds
 * either one line, cut into vectors, or up to VEC_WIDTH lines side by side, one in each lane. */
#ifndef LIBTENSOR_CPU_VECTOR_STRIP_H
#define LIBTENSOR_CPU_VECTOR_STRIP_H

#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/dispatch/kernel.h"

#define gather_lanes PER_VARIANT(gather_lanes)
#define for_each_strip PER_VARIANT(for_each_strip)
#define strip_scratch_size PER_VARIANT(strip_scratch_size)
#define strip_load PER_VARIANT(strip_load)
#define strip_place PER_VARIANT(strip_place)
#define strip_read PER_VARIANT(strip_read)
#define strip_store PER_VARIANT(strip_store)
#define strip_exponentials PER_VARIANT(strip_exponentials)

typedef struct strip {
    const line_group *group;
    int64_t first_line, lines;
    int64_t vectors;
    bool side_by_side;
    vec *buffers; /* the worker's own, of `vectors` each */
} strip;

typedef void strip_visitor(void *context, const strip *part);

/* The scratch memory that gives each strip of a walk this many buffers. */
size_t strip_scratch_size(const line_walk *walk, int buffer_count);

void for_each_strip(const line_walk *walk, void *scratch, int buffer_count, strip_visitor *visit,
                    void *context);

/* Copies an operand into a buffer. Lanes past the end of a line hold `fill`. */
void strip_load(vec *buffer, const strip *part, int operand, real fill);

void strip_store(const strip *part, int operand, const vec *buffer);

/* An operand's own memory, if that can stand in for a buffer, and else `buffer`. strip_store takes
 * either. */
vec *strip_place(vec *buffer, const strip *part, int operand);

/* That place, with the operand in it. */
const vec *strip_read(vec *buffer, const strip *part, int operand, real fill);

/* In these, each lane holds the value of the line that it belongs to. */
typedef struct exponential_sums {
    vec largest; /* the line's largest element */
    vec sum;     /* of exp(element - largest) */
} exponential_sums;

/* What softmax needs of a buffer that was filled up with -inf. Those exponentials go to `powers`,
 * which may be the same buffer, or NULL. */
exponential_sums strip_exponentials(const strip *part, const vec *buffer, vec *powers);

/* Long sums are made of runs of this many vectors, which keeps their error small. */
enum {
    STRIP_RUN = 64
};

/* From sums for each lane to sums for each line. */
ALWAYS_INLINE vec strip_total(const strip *part, vec lane_sums)
{
    return part->side_by_side ? lane_sums : vec_splat(vec_sum(lane_sums));
}

/* Element `index` of one of the strip's lines, in a buffer. */
ALWAYS_INLINE real *strip_element(const strip *part, vec *buffer, int64_t line, int64_t index)
{
    return (real *)buffer + (part->side_by_side ? index * VEC_WIDTH + line : index);
}

/* The first element of one of the strip's lines, in an operand. */
ALWAYS_INLINE char *strip_line(const strip *part, int operand, int64_t line)
{
    return line_start(part->group, operand, part->first_line + line);
}

/* Up to `count` elements that lie `stride` bytes apart. The other lanes are 0. */
vec gather_lanes(const char *from, int64_t stride, int64_t count, wk_dtype dtype);

ALWAYS_INLINE vec load_lanes(const char *from, int64_t stride, int64_t count, wk_dtype dtype)
{
    if (__builtin_expect(stride == stored_size(dtype), 1))
        return vec_load_as(dtype, from, 0, count);
    return gather_lanes(from, stride, count, dtype);
}

/* `v` with `fill` in the lanes from `count` on. */
ALWAYS_INLINE vec fill_lanes_from(vec v, int64_t count, real fill)
{
    static const real lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    if (count >= VEC_WIDTH)
        return v;
    return vec_select((vec_mask)(vec_load(lanes) < (real)count), v, vec_splat(fill));
}

/* Vector `index` of an operand. Lanes past the end of a line hold `fill`. */
ALWAYS_INLINE vec strip_vector(const strip *part, int operand, int64_t index, real fill)
{
    const line_group *group = part->group;
    const char *start = strip_line(part, operand, 0);
    int64_t step = group->steps[operand];
    wk_dtype dtype = group->dtypes[operand];
    if (part->side_by_side)
        return load_lanes(start + index * step, group->strides[operand], part->lines, dtype);
    int64_t rest = group->length - index * VEC_WIDTH;
    return fill_lanes_from(load_lanes(start + index * VEC_WIDTH * step, step, rest, dtype), rest,
                           fill);
}

#endif
