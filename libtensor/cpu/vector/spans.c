#include "libtensor/cpu/vector/spans.h"

#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

enum {
    BLOCK_VECTORS = 4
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

void run_weighted_sums(span_map *map, const op_call *call)
{
    for_each_box_row(map, call, sum_row);
}
