#include "libtensor/cpu/vector/spans.h"

#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

enum {
    BLOCK_VECTORS = 4,
    LINE_LENGTH = 2048 /* in reals */
};

span_map take_span_map(const op_call *call, workspace *space)
{
    static const real one = 1;
    const wk_tensor *x = call->inputs[0], *y = call->outputs[0];
    span_map map = {
        .batch = x->sizes[0], .channels = x->sizes[1], .dtype = x->dtype, .to = y->data};
    for (int axis = 0; axis < MAX_SPATIAL_AXES; axis++) {
        int dim = x->rank - MAX_SPATIAL_AXES + axis;
        span_axis *along = &map.axes[axis];
        *along = dim < 2 ? (span_axis){1, 1, 1, NULL}
                         : (span_axis){x->sizes[dim], y->sizes[dim], 1, NULL};
        along->spans = workspace_take(space, along->to_size, sizeof(span));
        if (dim < 2 && along->spans)
            along->spans[0] = (span){0, 1, &one, 1};
    }
    map.input_copy = take_channels_last(space, x);
    return map;
}

typedef struct row_job {
    const span_map *map;
    box_row_task *task;
} row_job;

static void run_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const row_job *job = context;
    const span_map *map = job->map;
    const span_axis *depth = &map->axes[0], *height = &map->axes[1], *width = &map->axes[2];
    int64_t plane = height->from_size * width->from_size;
    int64_t rows = depth->to_size * height->to_size;
    for (int64_t row = begin; row < end; row++) {
        span_box box = {
            .depth = &depth->spans[row % rows / height->to_size],
            .height = &height->spans[row % height->to_size],
            .width = width->spans,
            .sample_start = row / rows * depth->from_size * plane * map->channels,
            .depth_step = depth->step * plane,
            .height_step = height->step * width->from_size,
            .width_step = width->step,
            .place = row % rows * width->to_size,
            .to = row * width->to_size * map->channels,
        };
        box.corner = box.depth->first * plane + box.height->first * width->from_size;
        job->task(map, &box);
    }
}

void for_each_box_row(span_map *map, const op_call *call, box_row_task *task)
{
    if (call->outputs[0]->numel == 0)
        return;
    map->from = read_channels_last(call->inputs[0], map->input_copy);
    int64_t rows = map->batch * map->axes[0].to_size * map->axes[1].to_size;
    int64_t row_cost = (call->inputs[0]->numel + call->outputs[0]->numel) / rows;
    parallel_for(rows, ceil_div(ELEMENTWISE_GRAIN, row_cost), run_rows, &(row_job){map, task});
}

/* Each row of the box is summed apart, which keeps the average of a whole image accurate. */
ALWAYS_INLINE void sum_box(const span_map *map, const span_box *box, int64_t channel, int vectors,
                           int64_t lanes)
{
    vec total[BLOCK_VECTORS] = {0};
    for (int64_t d = 0; d < box->depth->count; d++) {
        for (int64_t h = 0; h < box->height->count; h++) {
            int64_t position = box->corner + d * box->depth_step + h * box->height_step;
            int64_t row = box->sample_start + position * map->channels + channel;
            vec sum[BLOCK_VECTORS] = {0};
            for (int64_t w = 0; w < box->width->count * box->width_step; w += box->width_step) {
                vec weight = vec_splat(box->width->weights[w]);
                for (int v = 0; v < vectors; v++)
                    sum[v] = vec_fma(vec_load_as(map->dtype, map->from,
                                                 row + w * map->channels + v * VEC_WIDTH, lanes),
                                     weight, sum[v]);
            }
            vec weight = vec_splat(box->depth->weights[d * map->axes[0].step] *
                                   box->height->weights[h * map->axes[1].step]);
            for (int v = 0; v < vectors; v++)
                total[v] = vec_fma(sum[v], weight, total[v]);
        }
    }
    real divisor = box->depth->divisor * box->height->divisor * box->width->divisor;
    for (int v = 0; v < vectors; v++)
        vec_store_as(map->dtype, map->to, box->to + channel + v * VEC_WIDTH,
                     divisor == 1 ? total[v] : total[v] / divisor, lanes);
}

BOX_ROW(sum_row, sum_box, BLOCK_VECTORS)

/* Sums `count` adjacent elements from `position` on over the depth and height of a row's box. */
static void sum_down(real *line, const span_map *map, const span_box *row, int64_t position,
                     int64_t count)
{
    const wk_dtype dtype = map->dtype;
    memset(line, 0, (size_t)ceil_div(count, VEC_WIDTH) * sizeof(vec));
    for (int64_t d = 0; d < row->depth->count; d++) {
        for (int64_t h = 0; h < row->height->count; h++) {
            int64_t start = row->corner + d * row->depth_step + h * row->height_step + position;
            const void *from =
                element_at(map->from, row->sample_start + start * map->channels, dtype);
            vec weight = vec_splat(row->depth->weights[d * map->axes[0].step] *
                                   row->height->weights[h * map->axes[1].step]);
            for (int64_t i = 0; i < count; i += VEC_WIDTH)
                vec_store(line + i, vec_fma(vec_load_as(dtype, from, i, count - i), weight,
                                            vec_load(line + i)));
        }
    }
}

/* Finishes the results from `column` up to `end`, from a line that starts at `position`. */
static void sum_along(const real *line, const span_map *shared, const span_box *row,
                      int64_t position, int64_t column, int64_t end)
{
    const span_map map = *shared;
    real row_divisor = row->depth->divisor * row->height->divisor;
    for (int64_t to = row->to + column * map.channels; column < end; column++, to += map.channels) {
        const span width = row->width[column];
        real divisor = row_divisor * width.divisor;
        for (int64_t channel = 0; channel < map.channels; channel += VEC_WIDTH) {
            int64_t at = (width.first - position) * map.channels + channel,
                    lanes = map.channels - channel;
            vec sum = {0};
            for (int64_t w = 0; w < width.count; w++, at += map.channels)
                sum = vec_fma(vec_load_up_to(line + at, lanes), vec_splat(width.weights[w]), sum);
            vec_store_as(map.dtype, map.to, to + channel, divisor == 1 ? sum : sum / divisor,
                         lanes);
        }
    }
}

/* Neighbouring boxes share their sums down the columns, which also fill whole vectors however few
 * the channels are. */
static void sum_row_in_two_steps(const span_map *map, const span_box *row)
{
    _Alignas(vec) real line[LINE_LENGTH];
    int64_t room = LINE_LENGTH / map->channels;
    for (int64_t column = 0, end = 0; column < map->axes[2].to_size; column = end) {
        int64_t low = INT64_MAX, high = 0;
        for (; end < map->axes[2].to_size; end++) {
            const span *next = &row->width[end];
            if (next->count == 0)
                continue;
            int64_t lower = min_int64(low, next->first),
                    higher = max_int64(high, next->first + next->count);
            if (higher - lower > room)
                break;
            low = lower;
            high = higher;
        }
        low = min_int64(low, high);
        sum_down(line, map, row, low, (high - low) * map->channels);
        sum_along(line, map, row, low, column, end);
    }
}

void run_weighted_sums(span_map *map, const op_call *call)
{
    const span_axis *width = &map->axes[2];
    int64_t widest = 0, taps = 0;
    for (int64_t i = 0; i < width->to_size; i++) {
        widest = max_int64(widest, width->spans[i].count);
        taps += width->spans[i].count;
    }
    bool is_narrow = map->channels < BLOCK_VECTORS * VEC_WIDTH;
    bool gains = taps >= 2 * width->from_size || (is_narrow && 4 * taps >= width->from_size);
    bool fits = width->step == 1 && 4 * widest * map->channels <= LINE_LENGTH;
    for_each_box_row(map, call, fits && gains ? sum_row_in_two_steps : sum_row);
}
