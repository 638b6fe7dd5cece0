/* Convolution in which each channel has a window of its own. A vector holds adjacent channels, and a
 * panel of weights is one vector wide. */
#include <string.h>

#include "libtensor/cpu/parallel.h"
#include "libtensor/cpu/vector/conv.h"

enum {
    BLOCK_PIXELS = 48,
    STRIP_PIXELS = 4 /* which share each load of a weight */
};

typedef struct depthwise_job {
    const conv_problem *p;
    conv_phase phase;
    int64_t first_tap; /* of the phase, among the packed ones */
    const real **tables;
    real *sums;
} depthwise_job;

/* Threads split the pixels alone, so that no two write to one cache line. */
static conv_share share_pixels(const conv_problem *p, int64_t pixels)
{
    int parts = parallel_range_count(pixels, ceil_div(ELEMENTWISE_GRAIN / 4, p->y_channels));
    return (conv_share){pixels, 1, parts, 1};
}

static const real **take_tables(const conv_problem *p, workspace *space)
{
    return workspace_take(space, p->layout.taps, parallel_workers() * BLOCK_PIXELS * sizeof(real *));
}

ALWAYS_INLINE void convolve_vector(const conv_problem *p, const real *weights, int64_t taps,
                                   const real *const *table, const real *const *outputs, int pixels,
                                   int64_t channel, int64_t lanes)
{
    vec bias = p->bias ? vec_load_up_to(p->bias + channel, lanes) : vec_splat(0);
    vec sums[STRIP_PIXELS] = {bias, bias, bias, bias};
    for (int64_t tap = 0; tap < taps; tap++) {
        vec weight = vec_load(weights + tap * VEC_WIDTH);
#pragma GCC unroll 4
        for (int i = 0; i < pixels; i++)
            sums[i] = vec_fma(vec_load_up_to(table[i * taps + tap] + channel, lanes), weight, sums[i]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < pixels; i++)
        conv_store(p, outputs[i] - p->y + channel, sums[i], lanes);
}

ALWAYS_INLINE void convolve_strip(const conv_problem *p, const real *weights, int64_t taps,
                                  const real *const *table, const real *const *outputs, int pixels)
{
    int64_t channel = 0;
    for (; channel + VEC_WIDTH <= p->y_channels; channel += VEC_WIDTH)
        convolve_vector(p, weights + channel * p->layout.taps, taps, table, outputs, pixels, channel, VEC_WIDTH);
    if (channel < p->y_channels)
        convolve_vector(p, weights + channel * p->layout.taps, taps, table, outputs, pixels, channel, p->y_channels - channel);
}

static void run_part(void *context, conv_part part)
{
    const depthwise_job *job = context;
    const conv_problem p = *job->p; /* a copy, which no store can change */
    const real *weights = p.weights + job->first_tap * VEC_WIDTH;
    const real **table = job->tables + part.index * BLOCK_PIXELS * p.layout.taps;
    const real *outputs[BLOCK_PIXELS];
    int64_t taps = job->phase.taps;
    for (int64_t first = part.first_row; first < part.end_row; first += BLOCK_PIXELS) {
        int64_t count = min_int64(BLOCK_PIXELS, part.end_row - first), i = 0;
        conv_locate(&job->phase.inputs, first, count, p.zeros, table);
        conv_locate(&job->phase.outputs, first, count, NULL, outputs);
        for (; i + STRIP_PIXELS <= count; i += STRIP_PIXELS)
            convolve_strip(&p, weights, taps, table + i * taps, outputs + i, STRIP_PIXELS);
        for (; i < count; i++)
            convolve_strip(&p, weights, taps, table + i * taps, outputs + i, 1);
    }
}

void conv_depthwise(const conv_problem *p, workspace *space)
{
    depthwise_job job = {p, .tables = take_tables(p, space)};
    for (int64_t i = 0; space->memory && i < conv_phase_count(p); i++) {
        job.phase = conv_phase_at(p, i);
        conv_run_parts(share_pixels(p, job.phase.pixels), run_part, &job);
        job.first_tap += job.phase.taps;
    }
}

/* One vector of channels in a block of pixels. */
typedef struct grad_column {
    const real *const *table;
    const real *grad;
    int64_t pixels, table_stride, grad_stride, channel;
    real *sums;
} grad_column;

ALWAYS_INLINE void add_taps(grad_column column, int64_t first_tap, int taps, int64_t lanes)
{
    vec sums[9] = {{0}};
    for (int64_t i = 0; i < column.pixels; i++) {
        const real *const *window = column.table + i * column.table_stride + first_tap;
        vec grad = vec_load_up_to(column.grad + i * column.grad_stride + column.channel, lanes);
#pragma GCC unroll 9
        for (int tap = 0; tap < taps; tap++)
            sums[tap] = vec_fma(vec_load_up_to(window[tap] + column.channel, lanes), grad, sums[tap]);
    }
    real *to = column.sums + first_tap * VEC_WIDTH;
#pragma GCC unroll 9
    for (int tap = 0; tap < taps; tap++)
        vec_store(to + tap * VEC_WIDTH, vec_load(to + tap * VEC_WIDTH) + sums[tap]);
}

static void add_column(grad_column column, int64_t taps, int64_t lanes)
{
    int64_t tap = 0;
    for (; lanes >= VEC_WIDTH && tap + 9 <= taps; tap += 9)
        add_taps(column, tap, 9, VEC_WIDTH);
    for (; tap + 3 <= taps; tap += 3)
        add_taps(column, tap, 3, lanes);
    for (; tap < taps; tap++)
        add_taps(column, tap, 1, lanes);
}

static void run_grad_part(void *context, conv_part part)
{
    const depthwise_job *job = context;
    const conv_problem *p = job->p;
    int64_t taps = p->layout.taps, channels = p->y_channels;
    const real **table = job->tables + part.index * BLOCK_PIXELS * taps;
    real *sums = job->sums + part.row_part * conv_layout_count(&p->layout);
    memset(sums, 0, (size_t)conv_layout_count(&p->layout) * sizeof(real));
    for (int64_t first = part.first_row; first < part.end_row; first += BLOCK_PIXELS) {
        int64_t count = min_int64(BLOCK_PIXELS, part.end_row - first);
        conv_locate(&job->phase.inputs, first, count, p->zeros, table);
        for (int64_t channel = 0; channel < channels; channel += VEC_WIDTH) {
            grad_column column = {table, p->y + first * channels, count, taps, channels, channel, sums + channel * taps};
            add_column(column, taps, channels - channel);
        }
    }
}

void conv_depthwise_grad(const conv_problem *p, workspace *space, real *grad)
{
    depthwise_job job = {p, conv_phase_at(p, 0), .tables = take_tables(p, space)};
    conv_share share = share_pixels(p, job.phase.pixels);
    job.sums = workspace_take(space, conv_layout_count(&p->layout), share.row_parts * sizeof(real));
    if (!space->memory)
        return;
    conv_run_parts(share, run_grad_part, &job);
    conv_unpack(&p->layout, job.sums, share.row_parts, grad);
}
