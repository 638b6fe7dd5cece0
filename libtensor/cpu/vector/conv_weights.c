/* Moving weights between PyTorch's order, in which the taps are innermost, and conv_layout. A
 * training step does this three times for each layer, so it goes through transposes in registers.
 */
#include "libtensor/cpu/simd/vec_transpose.h"
#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/os/parallel.h"

/* Both sides are many short streams, which the CPU does not fetch ahead by itself. */
enum {
    RUNS_AHEAD = 2,
    ROWS_AHEAD = 4
};

/* The address may lie past the end of an array, so it is worked out as an integer. */
ALWAYS_INLINE void prefetch_ahead(const real *at, int64_t distance)
{
    uintptr_t address = (uintptr_t)at + (uintptr_t)distance * sizeof(real);
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

typedef struct pack_job {
    const conv_layout *layout;
    const wk_tensor *weight;
    int64_t group_stride, depth_stride, column_stride;
    const int64_t *places; /* of each tap, in the packed order */
    real *packed;
} pack_job;

/* A panel's row for one input channel and tap. Stepping goes in PyTorch's order. */
typedef struct weight_row {
    int64_t channel, tap;
} weight_row;

ALWAYS_INLINE void step_row(weight_row *row, int64_t taps)
{
    row->tap++;
    if (row->tap == taps)
        *row = (weight_row){row->channel + 1, 0};
}

static int64_t place_phase(const conv_problem *p, const conv_phase *phase, int64_t *places,
                           int64_t next)
{
    for (int64_t i = 0; i < phase->taps; i++) {
        int64_t tap = 0, rest = i, scale = 1;
        for (int axis = CONV_AXES - 1; axis >= 0; axis--) {
            int64_t taps = phase->inputs.axes[axis].taps;
            tap += (phase->first_weight[axis] + rest % taps * phase->weight_step[axis]) * scale;
            rest /= taps;
            scale *= p->axes[axis].window;
        }
        places[tap] = next++;
    }
    return next;
}

/* Taps that meet no output come last. */
static void place_taps(const conv_problem *p, int64_t *places)
{
    int64_t next = 0;
    for (int64_t tap = 0; tap < p->layout.taps; tap++)
        places[tap] = -1;
    for (int64_t i = 0; i < conv_phase_count(p); i++) {
        conv_phase phase = conv_phase_at(p, i);
        next = place_phase(p, &phase, places, next);
    }
    for (int64_t tap = 0; tap < p->layout.taps; tap++)
        places[tap] = places[tap] < 0 ? next++ : places[tap];
}

/* Packs `count` adjacent numbers, which start with tap 0 of `channel`, of up to a vector of
 * columns. */
static void pack_run(const pack_job *job, real *to, int64_t width, const void *from,
                     int64_t columns, int64_t channel, int64_t count)
{
    int64_t taps = job->layout->taps, depth = job->layout->depth;
    wk_dtype dtype = job->weight->dtype;
    vec buffer[STAGED_LENGTH];
    int64_t ahead = RUNS_AHEAD * (count == taps ? job->depth_stride : VEC_WIDTH);
    const int64_t *places = job->places;
    weight_row row = {channel, 0};
    for (int64_t at = 0; at < count; at += VEC_WIDTH) {
        int64_t rows = min_int64(VEC_WIDTH, count - at);
        const real *first = element_at(from, at, dtype);
        int64_t stride = job->column_stride;
        if (holds_halves(dtype)) {
            first = stage_square(
                buffer, (half_lines){first, dtype, count - at, 1, columns, stride, ahead}, at);
            stride = STAGED_LENGTH;
        }
        vec square[VEC_WIDTH];
#pragma GCC unroll 16
        for (int64_t j = 0; j < VEC_WIDTH; j++) { /* spare columns repeat the last */
            const real *column = first + min_int64(j, columns - 1) * stride;
            square[j] = vec_load_up_to(column, rows);
            prefetch_ahead(column, ahead);
        }
        vec_transpose(square);
#pragma GCC unroll 16
        for (int64_t i = 0; i < VEC_WIDTH; i++) {
            if (i == rows)
                break;
            real *target = to + (places[row.tap] * depth + row.channel) * width;
            vec_store(target, square[i]);
            prefetch_ahead(target, ROWS_AHEAD * width);
            step_row(&row, taps);
        }
    }
}

static void pack_contiguous(const pack_job *job, conv_panel panel, const void *from)
{
    int64_t taps = job->layout->taps, depth = job->layout->depth;
    int64_t together = job->depth_stride == taps ? depth : 1;
    for (int64_t channel = 0; channel < depth; channel += together) {
        for (int64_t j = 0; j < panel.columns; j += VEC_WIDTH)
            pack_run(job, job->packed + panel.offset + j, panel.width,
                     element_at(from, channel * job->depth_stride + j * job->column_stride,
                                job->weight->dtype),
                     panel.columns - j, channel, together * taps);
    }
}

static void pack_tap_by_tap(const pack_job *job, conv_panel panel, const void *from)
{
    const wk_tensor *weight = job->weight;
    int64_t taps = job->layout->taps, depth = job->layout->depth;
    for (int64_t tap = 0; tap < taps; tap++) {
        strided_matrix part = {
            from, depth, panel.columns, job->depth_stride, job->column_stride, weight->dtype};
        for (int64_t dim = weight->rank - 1, rest = tap; dim >= 2; rest /= weight->sizes[dim--])
            part = shifted_matrix(part, rest % weight->sizes[dim] * weight->strides[dim]);
        gemm_pack_rows(job->packed + panel.offset, taps * depth, job->places[tap] * depth, part);
    }
}

static void pack_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const pack_job *job = context;
    for (int64_t i = begin; i < end; i++) {
        conv_panel panel = conv_panel_at(job->layout, i);
        int64_t column = panel.channel - panel.group * job->layout->columns;
        const void *from = element_at(job->weight->data,
                                      panel.group * job->group_stride + column * job->column_stride,
                                      job->weight->dtype);
        if (job->weight->contiguous && job->layout->taps > 1)
            pack_contiguous(job, panel, from);
        else
            pack_tap_by_tap(job, panel, from);
    }
}

static int64_t panel_grain(const conv_layout *layout)
{
    return ceil_div(ELEMENTWISE_GRAIN / 2, conv_layout_count(layout) / conv_panel_count(layout));
}

void conv_pack(const conv_problem *p, const wk_tensor *weight, int64_t *places, real *packed)
{
    const conv_layout *layout = &p->layout;
    /* The columns of a depthwise weight are its groups, which lie along dimension 0 either way. */
    int column_dim = p->transposed && weight->sizes[1] == layout->columns ? 1 : 0;
    pack_job job = {.layout = layout,
                    .weight = weight,
                    .group_stride = weight->sizes[0] / layout->groups * weight->strides[0],
                    .depth_stride = weight->strides[1 - column_dim],
                    .column_stride = weight->strides[column_dim],
                    .places = places,
                    .packed = packed};
    place_taps(p, places);
    parallel_for(conv_panel_count(layout), panel_grain(layout), pack_panels, &job);
}

typedef struct unpack_job {
    const conv_layout *layout;
    real *sums;
    int64_t parts;
    const wk_tensor *weight;
} unpack_job;

/* Up to a vector of columns, from `column` on. */
static void unpack_columns(const unpack_job *job, int64_t column, const real *from, int64_t width,
                           int64_t columns)
{
    const conv_layout *layout = job->layout;
    wk_dtype dtype = job->weight->dtype;
    int64_t taps = layout->taps, depth = layout->depth, count = taps * depth;
    weight_row row = {0, 0};
    for (int64_t at = 0; at < count; at += VEC_WIDTH) {
        int64_t rows = min_int64(VEC_WIDTH, count - at);
        vec square[VEC_WIDTH];
#pragma GCC unroll 16
        for (int64_t i = 0; i < VEC_WIDTH; i++) {
            const real *source = from + (row.tap * depth + row.channel) * width;
            square[i] = vec_load(source);
            prefetch_ahead(source, ROWS_AHEAD * width);
            if (i + 1 < rows || at + rows < count)
                step_row(&row, taps);
        }
        vec_transpose(square);
        void *target = element_at(job->weight->data, column * count + at, dtype);
        vec buffer[VEC_WIDTH];
        real *to = holds_halves(dtype) ? (real *)buffer : target;
        int64_t stride = holds_halves(dtype) ? VEC_WIDTH : count;
#pragma GCC unroll 16
        for (int64_t j = 0; j < VEC_WIDTH; j++) {
            if (j == columns)
                break;
            vec_store_up_to(to + j * stride, square[j], rows);
            prefetch_ahead(to + j * stride, RUNS_AHEAD * VEC_WIDTH);
        }
        if (holds_halves(dtype))
            narrow_lines(&(half_lines){target, dtype, rows, 1, min_int64(VEC_WIDTH, columns), count,
                                       4 * VEC_WIDTH},
                         to, stride);
    }
}

static void unpack_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const unpack_job *job = context;
    int64_t rows = job->layout->taps * job->layout->depth;
    for (int64_t i = begin; i < end; i++) {
        conv_panel panel = conv_panel_at(job->layout, i);
        real *sums = job->sums + panel.offset;
        for (int64_t part = 1; part < job->parts; part++) {
            const real *more = sums + part * conv_layout_count(job->layout);
            for (int64_t at = 0; at < rows * panel.width; at += VEC_WIDTH)
                vec_store(sums + at, vec_load(sums + at) + vec_load(more + at));
        }
        for (int64_t j = 0; j < panel.columns; j += VEC_WIDTH)
            unpack_columns(job, panel.channel + j, sums + j, panel.width, panel.columns - j);
    }
}

void conv_unpack(const conv_layout *layout, real *sums, int64_t parts, const wk_tensor *weight)
{
    parallel_for(conv_panel_count(layout), panel_grain(layout), unpack_panels,
                 &(unpack_job){layout, sums, parts, weight});
}
