/* Where the windows of a convolution lie, and which thread takes which. */
#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/os/parallel.h"

static bool is_inside(int64_t position, const window_axis *axis)
{
    return (uint64_t)position < (uint64_t)axis->size;
}

/* Fills in the taps that `count` windows, from `first` on, have in one row of pixels or of padding.
 */
static void locate_in_row(const conv_windows *windows, const real *row, int64_t first,
                          int64_t count, const real *outside, const real **table,
                          int64_t table_stride)
{
    window_axis axis = windows->axes[2];
    int64_t channels = windows->channels;
    for (int64_t tap = 0; tap < axis.taps; tap++, table++) {
        int64_t at = axis.first + first * axis.step + tap * axis.tap_step, begin = 0, end = count;
        while (end > 0 && (!row || at + (end - 1) * axis.step >= axis.size))
            table[--end * table_stride] = outside;
        while (begin < end && at + begin * axis.step < 0)
            table[begin++ * table_stride] = outside;
#pragma GCC unroll 4
        for (int64_t i = begin; i < end; i++)
            table[i * table_stride] = row + (at + i * axis.step) * channels;
    }
}

static bool window_is_inside(const window_axis *axis, int64_t window)
{
    int64_t first = axis->first + window * axis->step;
    return is_inside(first, axis) && is_inside(first + (axis->taps - 1) * axis->tap_step, axis);
}

/* Fills in `count` taps from those of the row of windows above, which lie `distance` before. */
static void shift_taps(const real **restrict table, const real *const *restrict above,
                       int64_t count, int64_t distance, const real *outside)
{
    for (int64_t i = 0; i < count; i++)
        table[i] = above[i] + (above[i] == outside ? 0 : distance);
}

static void locate_run(const conv_windows *windows, int64_t image, int64_t d, int64_t h, int64_t w,
                       int64_t count, const real *outside, const real **table)
{
    const window_axis *deep = &windows->axes[0], *high = &windows->axes[1],
                      *wide = &windows->axes[2];
    int64_t taps = deep->taps * high->taps * wide->taps, row_size = wide->size * windows->channels;
    for (int64_t i = 0; i < deep->taps; i++) {
        int64_t z = deep->first + d * deep->step + i * deep->tap_step;
        for (int64_t j = 0; j < high->taps; j++) {
            int64_t y = high->first + h * high->step + j * high->tap_step;
            const real *row = NULL;
            if (is_inside(z, deep) && is_inside(y, high))
                row = windows->data + ((image * deep->size + z) * high->size + y) * row_size;
            locate_in_row(windows, row, w, count, outside,
                          table + (i * high->taps + j) * wide->taps, taps);
        }
    }
}

void conv_locate(const conv_windows *windows, int64_t first, int64_t count, const real *outside,
                 const real **table)
{
    const window_axis *deep = &windows->axes[0], *high = &windows->axes[1],
                      *wide = &windows->axes[2];
    int64_t taps = deep->taps * high->taps * wide->taps, row_size = wide->size * windows->channels;
    int64_t w = first % wide->count, h = first / wide->count % high->count;
    int64_t plane = first / wide->count / high->count;
    int64_t d = plane % deep->count, image = plane / deep->count;
    for (int64_t done = 0; done < count;) {
        int64_t run = min_int64(count - done, wide->count - w);
        if (done >= wide->count && h > 0 && window_is_inside(high, h - 1) &&
            window_is_inside(high, h))
            shift_taps(table, table - wide->count * taps, run * taps, high->step * row_size,
                       outside);
        else
            locate_run(windows, image, d, h, w, run, outside, table);
        table += run * taps;
        done += run;
        w = 0;
        h = h + 1 < high->count ? h + 1 : 0;
        d = h > 0 ? d : d + 1 < deep->count ? d + 1 : 0;
        image += h == 0 && d == 0;
    }
}

static int64_t phases_along(const conv_problem *p, int axis)
{
    return axis_phase_count(p->axes[axis], p->transposed);
}

int64_t conv_phase_count(const conv_problem *p)
{
    return phases_along(p, 0) * phases_along(p, 1) * phases_along(p, 2);
}

conv_phase conv_phase_at(const conv_problem *p, int64_t index)
{
    conv_phase phase = {.inputs = {.data = p->x, .channels = p->x_channels},
                        .outputs = {.data = p->y, .channels = p->y_channels},
                        .pixels = p->batch,
                        .taps = 1};
    for (int axis = CONV_AXES - 1; axis >= 0; axis--) {
        axis_phase own = axis_phase_at(p->axes[axis], p->transposed, index % phases_along(p, axis));
        phase.inputs.axes[axis] = own.inputs;
        phase.outputs.axes[axis] = own.outputs;
        phase.first_weight[axis] = own.first_weight;
        phase.weight_step[axis] = own.weight_step;
        index /= phases_along(p, axis);
        phase.pixels *= phase.inputs.axes[axis].count;
        phase.taps *= phase.inputs.axes[axis].taps;
    }
    return phase;
}

conv_share conv_share_out(const conv_problem *p, int64_t rows, int64_t taps)
{
    enum {
        FETCH_COST = 32 /* of an input or a weight, in multiply-adds */
    };
    const conv_layout *layout = &p->layout;
    int64_t panels = conv_panel_count(layout);
    int64_t width = min_int64(layout->panel_columns, round_up_to_vectors(layout->columns));
    int64_t output_cost = taps * layout->depth + FETCH_COST;
    int threads = parallel_range_count(rows * panels * width, ceil_div(GEMM_GRAIN, output_cost));

    conv_share best = {0};
    int64_t least = INT64_MAX;
    for (int64_t across = 1; across <= min_int64(threads, panels); across++) {
        conv_share share = {rows, panels, min_int64(threads / across, rows), across};
        int64_t high = ceil_div(rows, share.row_parts), wide = ceil_div(panels, across) * width;
        /* The ops that follow share out y by pixels, so they fetch what others wrote in theirs. */
        int64_t handed_over = p->sums_weights ? 0
                                              : 2 * high * wide * (across - 1) / across /
                                                    max_int64(taps * layout->depth, 1);
        int64_t cost = high * wide + FETCH_COST * (high + wide + handed_over);
        if (cost < least) {
            least = cost;
            best = share;
        }
    }
    return best;
}

typedef struct shared_job {
    conv_share share;
    void (*task)(void *job, conv_part part);
    void *job;
} shared_job;

static void run_some_parts(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const shared_job *shared = context;
    conv_share s = shared->share;
    for (int64_t i = begin; i < end; i++) {
        int64_t down = i / s.panel_parts, across = i % s.panel_parts;
        conv_part part = {.index = i,
                          .row_part = down,
                          .first_row = s.rows * down / s.row_parts,
                          .end_row = s.rows * (down + 1) / s.row_parts,
                          .first_panel = s.panels * across / s.panel_parts,
                          .end_panel = s.panels * (across + 1) / s.panel_parts};
        shared->task(shared->job, part);
    }
}

void conv_run_parts(conv_share share, void (*task)(void *job, conv_part part), void *job)
{
    parallel_for(share.row_parts * share.panel_parts, 1, run_some_parts,
                 &(shared_job){share, task, job});
}

void conv_activate(const conv_problem *p, conv_part part, const real *const *pixels, int64_t count)
{
    if (!p->activation)
        return;
    conv_panel last = conv_panel_at(&p->layout, part.end_panel - 1);
    int64_t channel = conv_panel_at(&p->layout, part.first_panel).channel;
    for (int64_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (pixels[first] == p->zeros)
            continue;
        while (end < count && pixels[end] == pixels[end - 1] + p->y_channels &&
               pixels[end] != p->zeros)
            end++;
        int64_t at = pixels[first] - p->y + channel;
        activate_rows(p->activation, p->y + at, p->kept ? p->kept + at : NULL, end - first,
                      last.channel + last.columns - channel, p->y_channels);
    }
}
