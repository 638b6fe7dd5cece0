#include "libtensor/cpu/vector/strip.h"

#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/half_lines.h"

/* Up to this length, gathering lines costs less than the steps that each would take alone. */
enum {
    SHORT_LINE = VEC_WIDTH >= 8 ? 12 : 1
};

typedef struct strip_job {
    bool side_by_side;
    int64_t vectors;
    vec *buffers;
    int buffer_count;
    strip_visitor *visit;
    void *context;
} strip_job;

vec gather_lanes(const char *from, int64_t stride, int64_t count, wk_dtype dtype)
{
    real lanes[VEC_WIDTH] = {0};
    if (holds_halves(dtype)) {
        widen_lines(lanes, 0,
                    &(half_lines){from, dtype, min_int64(count, VEC_WIDTH),
                                  stride / stored_size(dtype), 1, 0, 0});
        return vec_load(lanes);
    }
    if (count >= VEC_WIDTH) {
        /* In registers, since a vector that is loaded from single stores waits for them all. */
        vec whole = {0};
#pragma GCC unroll 16
        for (int lane = 0; lane < VEC_WIDTH; lane++)
            whole[lane] = *(const real *)(from + lane * stride);
        return whole;
    }
    for (int64_t lane = 0; lane < count; lane++)
        lanes[lane] = *(const real *)(from + lane * stride);
    return vec_load(lanes);
}

static void store_lanes(char *to, int64_t stride, const vec *from, int64_t count)
{
    if (stride == sizeof(real)) {
        vec_store_up_to((real *)to, *from, count);
        return;
    }
    for (int64_t lane = 0; lane < count && lane < VEC_WIDTH; lane++)
        *(real *)(to + lane * stride) = (*from)[lane];
}

/* Lines go side by side if there are enough of them, and they are strided or short. */
static strip_job plan_strips(const line_walk *walk)
{
    bool side_by_side =
        2 * walk->starts.sizes[0] >= VEC_WIDTH && walk->starts.sizes[0] > 1 &&
        (walk->steps[0] != stored_size(walk->dtypes[0]) || walk->length <= SHORT_LINE);
    return (strip_job){.side_by_side = side_by_side,
                       .vectors = side_by_side ? walk->length : ceil_div(walk->length, VEC_WIDTH)};
}

size_t strip_scratch_size(const line_walk *walk, int buffer_count)
{
    workspace space = {0};
    if (walk->starts.count > 0)
        workspace_take(&space, plan_strips(walk).vectors,
                       (size_t)line_walk_workers(walk) * buffer_count * sizeof(vec));
    return space.size;
}

static void visit_strips(void *context, const line_group *group)
{
    const strip_job *job = context;
    strip part = {.group = group, .vectors = job->vectors, .side_by_side = job->side_by_side};
    if (job->buffers)
        part.buffers = job->buffers + group->worker * job->buffer_count * job->vectors;
    for (; part.first_line < group->count; part.first_line += part.lines) {
        part.lines = job->side_by_side ? min_int64(group->count - part.first_line, VEC_WIDTH) : 1;
        job->visit(job->context, &part);
    }
}

void for_each_strip(const line_walk *walk, void *scratch, int buffer_count, strip_visitor *visit,
                    void *context)
{
    strip_job job = plan_strips(walk);
    job.buffers = scratch;
    job.buffer_count = buffer_count;
    job.visit = visit;
    job.context = context;
    line_walk_run(walk, visit_strips, &job);
}

/* How many of the strip's first vectors are whole in an operand's memory, `gap` bytes apart. */
static int64_t whole_vectors(const strip *part, int operand, int64_t *gap)
{
    const line_group *group = part->group;
    *gap = group->steps[operand] * (part->side_by_side ? 1 : VEC_WIDTH);
    if (part->side_by_side)
        return group->strides[operand] == sizeof(real) && part->lines == VEC_WIDTH ? part->vectors
                                                                                   : 0;
    return group->steps[operand] == sizeof(real) ? group->length / VEC_WIDTH : 0;
}

/* An operand of halves, as the lines of a buffer: one, or one for each vector. */
static half_lines halves_in_strip(const strip *part, int operand)
{
    const line_group *group = part->group;
    wk_dtype dtype = group->dtypes[operand];
    int64_t step = group->steps[operand] / stored_size(dtype);
    int64_t stride = group->strides[operand] / stored_size(dtype);
    const char *data = strip_line(part, operand, 0);
    return part->side_by_side ? (half_lines){data,          dtype, part->lines,           stride,
                                             group->length, step,  2 * LINES_AHEAD * step}
                              : (half_lines){data, dtype, group->length, step, 1, 0, group->length};
}

void strip_load(vec *buffer, const strip *part, int operand, real fill)
{
    if (holds_halves(part->group->dtypes[operand])) {
        half_lines lines = halves_in_strip(part, operand);
        widen_lines((real *)buffer, VEC_WIDTH, &lines);
        int64_t last = lines.length / VEC_WIDTH;
        if (!part->side_by_side && last < part->vectors)
            buffer[last] = fill_lanes_from(buffer[last], lines.length % VEC_WIDTH, fill);
        return;
    }
    const char *from = strip_line(part, operand, 0);
    int64_t gap, whole = whole_vectors(part, operand, &gap);
    for (int64_t i = 0; i < whole; i++)
        buffer[i] = vec_load((const real *)(from + i * gap));
    for (int64_t i = whole; i < part->vectors; i++)
        buffer[i] = strip_vector(part, operand, i, fill);
}

vec *strip_place(vec *buffer, const strip *part, int operand)
{
    char *own = strip_line(part, operand, 0);
    int64_t gap, whole = whole_vectors(part, operand, &gap);
    bool fits = whole == part->vectors && gap == sizeof(vec) && (uintptr_t)own % sizeof(vec) == 0;
    return fits && !holds_halves(part->group->dtypes[operand]) ? (vec *)own : buffer;
}

const vec *strip_read(vec *buffer, const strip *part, int operand, real fill)
{
    vec *place = strip_place(buffer, part, operand);
    if (place == buffer)
        strip_load(buffer, part, operand, fill);
    return place;
}

void strip_store(const strip *part, int operand, const vec *buffer)
{
    const line_group *group = part->group;
    if ((const char *)buffer == strip_line(part, operand, 0))
        return;
    if (holds_halves(group->dtypes[operand])) {
        half_lines lines = halves_in_strip(part, operand);
        narrow_lines(&lines, (const real *)buffer, VEC_WIDTH);
        return;
    }
    char *to = strip_line(part, operand, 0);
    int64_t gap, whole = whole_vectors(part, operand, &gap);
    for (int64_t i = 0; i < whole; i++) {
        /* The hardware does not foresee long strides. */
        __builtin_prefetch(to + min_int64(i + 16, whole - 1) * gap, 1);
        vec_store((real *)(to + i * gap), buffer[i]);
    }
    int64_t stride = part->side_by_side ? group->strides[operand] : group->steps[operand];
    for (int64_t i = whole; i < part->vectors; i++)
        store_lanes(to + i * gap, stride, &buffer[i],
                    part->side_by_side ? part->lines : group->length - i * VEC_WIDTH);
}

exponential_sums strip_exponentials(const strip *part, const vec *buffer, vec *powers)
{
    /* The maximum may miss a NaN, which then reaches the sum through its own exponential. */
    int64_t count = part->vectors;
    vec largest = vec_splat(-INFINITY);
    for (int64_t i = 0; i < count; i++)
        largest = vec_max(buffer[i], largest);
    if (!part->side_by_side)
        largest = vec_splat(vec_largest(largest));

    vec sum = {0};
    for (int64_t first = 0; first < count; first += STRIP_RUN) {
        vec run = {0};
        for (int64_t i = first; i < min_int64(first + STRIP_RUN, count); i++) {
            vec power = vec_exp(buffer[i] - largest);
            if (powers)
                powers[i] = power;
            run += power;
        }
        sum += run;
    }
    return (exponential_sums){largest, strip_total(part, sum)};
}
