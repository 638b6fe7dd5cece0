/* Convolution in which each channel has a window of its own. A vector holds adjacent channels, and
 * a panel of weights is one vector wide. Both directions walk the pixels in strips, and within a
 * strip the channels.
 *
 * Groups of a few channels, which would leave most of a product's vectors empty, are done here too.
 * They take a round for each channel of a group: in round r, input c meets output c ^ r. */
#include <string.h>

#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/os/parallel.h"

enum {
    CACHE_LINE = 64,
    BYTES_AHEAD = 4096,
    BLOCK_PIXELS = 192,
    STRIP_PIXELS = 4 /* which share each load of a weight, or of its gradient */
};

typedef struct depthwise_job {
    const conv_problem *p;
    conv_phase phase;
    int64_t first_tap; /* of the phase, among the packed ones */
    const real **tables;
    real *sums, *block_sums; /* the gradient is summed block by block, which rounds less */
} depthwise_job;

typedef struct strip {
    const real *const *table, *const *outputs;
    int64_t taps;
    int pixels, vectors, rounds;
    bool slides; /* its windows are three wide, and each shares two columns with the next */
    const real *weights;
    real *sums; /* NULL in the forward direction */
} strip;

/* Stores the inputs of `count` taps from `tap` on: tap + j of pixel i is at [i + j]. So `count` is
 * 1, or 3 for a row of windows that slide, whose six columns are those of the first and the last.
 */
ALWAYS_INLINE void load_inputs(vec *inputs, strip s, int64_t tap, int count, int64_t channel,
                               int64_t lanes)
{
#pragma GCC unroll 6
    for (int i = 0; i < s.pixels + count - 1; i++) {
        int pixel = i - i % count;
        inputs[i] = vec_load_up_to(s.table[pixel * s.taps + tap + i % count] + channel, lanes);
    }
}

ALWAYS_INLINE void swap_for_round(vec *vectors, strip s, int round)
{
    if (round == 0)
        return;
#pragma GCC unroll 4
    for (int i = 0; i < s.pixels; i++)
        vectors[i] = vec_swap_lanes(vectors[i], round);
}

/* The sums of a strip, for one vector of channels or two. */
typedef vec strip_sums[2][STRIP_PIXELS];

ALWAYS_INLINE void add_taps(vec *sums, const real *weights, strip s, int64_t tap, int count,
                            int64_t channel, int64_t lanes)
{
    vec inputs[6];
    load_inputs(inputs, s, tap, count, channel, lanes);
#pragma GCC unroll 3
    for (int j = 0; j < count; j++) {
        vec weight = vec_load(weights + (tap + j) * s.rounds * VEC_WIDTH);
#pragma GCC unroll 4
        for (int i = 0; i < s.pixels; i++)
            sums[i] = vec_fma(inputs[i + j], weight, sums[i]);
    }
}

ALWAYS_INLINE void add_round(strip_sums sums, const conv_problem *p, strip s, int round, int count,
                             int64_t channel, int64_t lanes)
{
    int64_t per_channel = p->layout.taps * s.rounds;
    const real *weights = s.weights + channel * per_channel + round * VEC_WIDTH;
#pragma GCC unroll 2
    for (int v = 0; v < s.vectors; v++)
        swap_for_round(sums[v], s, round);
    for (int64_t tap = 0; tap < s.taps; tap += count) {
#pragma GCC unroll 2
        for (int v = 0; v < s.vectors; v++)
            add_taps(sums[v], weights + v * VEC_WIDTH * per_channel, s, tap, count,
                     channel + v * VEC_WIDTH, lanes);
    }
#pragma GCC unroll 2
    for (int v = 0; v < s.vectors; v++)
        swap_for_round(sums[v], s, round);
}

ALWAYS_INLINE void convolve_vectors(const conv_problem *p, strip s, int count, int64_t channel,
                                    int64_t lanes)
{
    strip_sums sums;
#pragma GCC unroll 2
    for (int v = 0; v < s.vectors; v++) {
        vec bias =
            p->bias ? vec_load_up_to(p->bias + channel + v * VEC_WIDTH, lanes) : vec_splat(0);
#pragma GCC unroll 4
        for (int i = 0; i < STRIP_PIXELS; i++)
            sums[v][i] = bias;
    }
    for (int round = 0; round < s.rounds; round++)
        add_round(sums, p, s, round, count, channel, lanes);
#pragma GCC unroll 4
    for (int i = 0; i < s.pixels; i++) {
        int64_t at = s.outputs[i] - p->y + channel;
#pragma GCC unroll 2
        for (int v = 0; v < s.vectors; v++)
            conv_store(p, at + v * VEC_WIDTH, sums[v][i], lanes);
    }
}

ALWAYS_INLINE void add_tap_grads(real *sums, const vec *grads, strip s, int count, int64_t channel,
                                 int64_t lanes)
{
    vec inputs[6];
    for (int64_t tap = 0; tap < s.taps; tap += count) {
        load_inputs(inputs, s, tap, count, channel, lanes);
#pragma GCC unroll 3
        for (int j = 0; j < count; j++, sums += s.rounds * VEC_WIDTH) {
            vec sum = vec_load(sums);
#pragma GCC unroll 4
            for (int i = 0; i < s.pixels; i++)
                sum = vec_fma(inputs[i + j], grads[i], sum);
            vec_store(sums, sum);
        }
    }
}

ALWAYS_INLINE void add_vector_grad(strip s, int count, int64_t channel, int64_t lanes)
{
    real *sums = s.sums + channel * s.taps * s.rounds;
    for (int round = 0; round < s.rounds; round++) {
        vec grads[STRIP_PIXELS];
#pragma GCC unroll 4
        for (int i = 0; i < s.pixels; i++)
            grads[i] = vec_load_up_to(s.outputs[i] + channel, lanes);
        swap_for_round(grads, s, round);
        add_tap_grads(sums + round * VEC_WIDTH, grads, s, count, channel, lanes);
    }
}

ALWAYS_INLINE void run_vector(const conv_problem *p, strip s, int64_t channel, int64_t lanes)
{
    if (s.sums && s.slides)
        add_vector_grad(s, 3, channel, lanes);
    else if (s.sums)
        add_vector_grad(s, 1, channel, lanes);
    else
        convolve_vectors(p, s, 1, channel, lanes);
}

/* Four sums would wait for each other, so whole vectors go in pairs. It returns the channel after
 * those. */
static __attribute__((noinline)) int64_t convolve_pairs(const conv_problem *restrict p,
                                                        const strip *from)
{
    strip s = *from;
    s.pixels = STRIP_PIXELS;
    s.vectors = 2;
    int64_t end = p->y_channels - p->y_channels % (2 * VEC_WIDTH);
    for (int64_t channel = 0; channel < end; channel += 2 * VEC_WIDTH) {
        if (s.slides && s.rounds == 1)
            convolve_vectors(p, s, 3, channel, VEC_WIDTH);
        else
            convolve_vectors(p, s, 1, channel, VEC_WIDTH);
    }
    return end;
}

/* Runs the next `pixels` pixels, and steps past them. */
ALWAYS_INLINE void run_strip(const conv_problem *p, strip *s, int pixels, bool slides)
{
    s->pixels = pixels;
    s->slides = slides;
    s->vectors = 1;
    int64_t channel = pixels == STRIP_PIXELS && !s->sums ? convolve_pairs(p, s) : 0;
    /* The commonest case gets code of its own. */
    if (s->sums && slides && s->rounds == 1) {
        for (; channel + VEC_WIDTH <= p->y_channels; channel += VEC_WIDTH)
            run_vector(p, *s, channel, VEC_WIDTH);
    }
    for (; channel + VEC_WIDTH <= p->y_channels; channel += VEC_WIDTH)
        run_vector(p, *s, channel, VEC_WIDTH);
    s->slides = false; /* for the last few channels, that is not worth its code */
    if (channel < p->y_channels)
        run_vector(p, *s, channel, p->y_channels - channel);
    s->table += pixels * s->taps;
    s->outputs += pixels;
}

/* Strips meet a few rows at once, a pattern that the CPU does not foresee. So they ask, in order,
 * for the part of a large image that later strips will meet first. */
typedef struct lookahead {
    uintptr_t at, step; /* the second is for each strip */
} lookahead;

/* `lead` counts the image's numbers, of which each pixel of work passes `pace`. */
static lookahead look_ahead(const real *image, int64_t size, double lead, double pace)
{
    if (size <= CACHED_NUMBERS)
        return (lookahead){0};
    return (lookahead){(uintptr_t)image + (uintptr_t)(int64_t)lead * sizeof(real) + BYTES_AHEAD,
                       (uintptr_t)(STRIP_PIXELS * pace) * sizeof(real)};
}

/* The gradient waits for the last rows under its windows. Wide strides skip most of the image. */
static lookahead inputs_ahead(const depthwise_job *job, int64_t first)
{
    const conv_windows *x = &job->phase.inputs;
    window_axis high = x->axes[1];
    int64_t row = x->axes[2].size * x->channels;
    int64_t size = job->p->batch * x->axes[0].size * high.size * row;
    int64_t rows = high.first + (high.taps - 1) * high.tap_step + high.step - 1;
    double pace = (double)size / (double)job->phase.pixels;
    if (pace > 4 * (double)x->channels)
        return (lookahead){0};
    return look_ahead(x->data, size, (double)first * pace + (double)(rows * row), pace);
}

/* A phase's share of the results from pixel `first` on, of the `most` that the first phase has. */
static lookahead results_ahead(const conv_problem *p, int64_t most, int64_t first, int64_t phase)
{
    int64_t size = conv_output_pixels(p) * p->y_channels;
    double lead = (double)first / (double)most * (double)size;
    return look_ahead(p->y, size, lead + (double)(phase * BLOCK_PIXELS * p->y_channels),
                      (double)p->y_channels);
}

static void fetch_for_strip(lookahead *ahead)
{
    for (uintptr_t at = ahead->at; at < ahead->at + ahead->step; at += CACHE_LINE)
        __builtin_prefetch((const void *)at, 0, 2); // NOLINT(performance-no-int-to-ptr)
    ahead->at += ahead->step;
}

static void run_block(const depthwise_job *job, int64_t first, int64_t count, const real **table,
                      real *sums, lookahead ahead)
{
    const conv_problem p = *job->p; /* a copy, which no store can change */
    const real *outputs[BLOCK_PIXELS];
    conv_locate(&job->phase.inputs, first, count, p.zeros, table);
    conv_locate(&job->phase.outputs, first, count, NULL, outputs);

    window_axis wide = job->phase.inputs.axes[2];
    bool slides = wide.taps == 3 && wide.step == wide.tap_step;
    strip s = {table, outputs, job->phase.taps, .rounds = (int)p.layout.depth, .sums = sums};
    s.weights = sums ? NULL : (const real *)p.weights + job->first_tap * s.rounds * VEC_WIDTH;
    int64_t left = count;
    for (int64_t column = first % wide.count; left >= STRIP_PIXELS; left -= STRIP_PIXELS) {
        fetch_for_strip(&ahead);
        column += STRIP_PIXELS;
        run_strip(&p, &s, STRIP_PIXELS, slides && column <= wide.count);
        column = column < wide.count ? column : column % wide.count;
    }
    for (; left > 0; left--)
        run_strip(&p, &s, 1, false);
    conv_activate(job->p, (conv_part){.end_panel = conv_panel_count(&p.layout)}, outputs, count);
}

/* In conv_layout a row is a channel of the group, and a lane one of the weight's dimension 0.
 * Skewed, a row is a round, and a lane an input channel. */
static void skew(const conv_problem *p, real *weights, bool undo)
{
    int64_t rounds = p->layout.depth, size = rounds * VEC_WIDTH;
    real copy[VEC_WIDTH * VEC_WIDTH];
    for (int64_t at = 0; rounds > 1 && at < conv_layout_count(&p->layout); at += size) {
        memcpy(copy, weights + at, (size_t)size * sizeof(real));
        for (int64_t i = 0; i < size; i++) {
            int64_t input = i % VEC_WIDTH, output = input ^ i / VEC_WIDTH;
            int64_t plain = p->transposed ? (output & (rounds - 1)) * VEC_WIDTH + input
                                          : (input & (rounds - 1)) * VEC_WIDTH + output;
            weights[at + (undo ? plain : i)] = copy[undo ? i : plain];
        }
    }
}

void conv_depthwise_skew(const conv_problem *p, real *packed)
{
    skew(p, packed, false);
}

/* About own * part / whole. It is exact at both ends, and never rises faster than `part`. */
static int64_t like_share(int64_t part, int64_t own, int64_t whole)
{
    return part - (int64_t)((double)part / (double)whole * (double)(whole - own));
}

/* The phases of a transpose take turns, each with a like share of its pixels. So the results that
 * they interleave, and the inputs that they share, stay in the cache. */
static void run_part(void *context, conv_part part)
{
    depthwise_job job = *(const depthwise_job *)context;
    const conv_problem *p = job.p;
    const real **table = job.tables + part.index * BLOCK_PIXELS * p->layout.taps;
    int64_t phases = conv_phase_count(p), most = job.phase.pixels;
    for (int64_t first = part.first_row; first < part.end_row; first += BLOCK_PIXELS) {
        int64_t end = min_int64(first + BLOCK_PIXELS, part.end_row);
        job.first_tap = 0;
        for (int64_t i = 0; i < phases; i++, job.first_tap += job.phase.taps) {
            if (phases > 1)
                job.phase = conv_phase_at(p, i);
            int64_t own_first = like_share(first, job.phase.pixels, most);
            int64_t count = like_share(end, job.phase.pixels, most) - own_first;
            if (count > 0)
                run_block(&job, own_first, count, table, NULL,
                          results_ahead(p, most, phases > 1 ? end : first, i));
        }
    }
}

static void run_grad_part(void *context, conv_part part)
{
    const depthwise_job *job = context;
    int64_t count = conv_layout_count(&job->p->layout);
    const real **table = job->tables + part.index * BLOCK_PIXELS * job->p->layout.taps;
    real *sums = job->sums + part.index * count, *block_sums = job->block_sums + part.index * count;
    memset(sums, 0, (size_t)count * sizeof(real));
    for (int64_t first = part.first_row; first < part.end_row; first += BLOCK_PIXELS) {
        memset(block_sums, 0, (size_t)count * sizeof(real));
        run_block(job, first, min_int64(BLOCK_PIXELS, part.end_row - first), table, block_sums,
                  inputs_ahead(job, first));
        for (int64_t at = 0; at < count; at += VEC_WIDTH)
            vec_store(sums + at, vec_load(sums + at) + vec_load(block_sums + at));
    }
    skew(job->p, sums, true);
}

/* Threads split the pixels alone, so that each streams through memory of its own. */
static conv_share share_pixels(const conv_problem *p, int64_t pixels)
{
    int parts = parallel_range_count(
        pixels, ceil_div(ELEMENTWISE_GRAIN / 4, p->y_channels * p->layout.depth));
    return (conv_share){pixels, 1, parts, 1};
}

static const real **take_tables(const conv_problem *p, workspace *space)
{
    return workspace_take(space, p->layout.taps,
                          parallel_workers() * BLOCK_PIXELS * sizeof(real *));
}

void conv_depthwise(const conv_problem *p, workspace *space)
{
    depthwise_job job = {p, conv_phase_at(p, 0), .tables = take_tables(p, space)};
    if (space->memory) /* no phase has more pixels than the first */
        conv_run_parts(share_pixels(p, job.phase.pixels), run_part, &job);
}

void conv_depthwise_grad(const conv_problem *p, workspace *space, const wk_tensor *grad)
{
    depthwise_job job = {p, conv_phase_at(p, 0), .tables = take_tables(p, space)};
    conv_share share = share_pixels(p, job.phase.pixels);
    int64_t count = conv_layout_count(&p->layout);
    job.sums = workspace_take(space, count, share.row_parts * sizeof(real));
    job.block_sums = workspace_take(space, count, share.row_parts * sizeof(real));
    if (!space->memory)
        return;
    conv_run_parts(share, run_grad_part, &job);
    conv_unpack(&p->layout, job.sums, share.row_parts, grad);
}
