#include "libtensor/ops/pool.h"

#include <math.h>

#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/spans.h"
#include "libtensor/ops/reduce.h"

enum {
    BLOCK_VECTORS = 2
};

typedef struct pool_plan {
    span_map map;
    real *weights[MAX_SPATIAL_AXES]; /* one for each item of the source */
    void *positions_copy;
} pool_plan;

static pool_plan take_pool_plan(const op_call *call, workspace *space)
{
    pool_plan plan = {.map = take_span_map(call, space)};
    const wk_tensor *x = call->inputs[0];
    for (int axis = 0; axis < x->rank - 2; axis++)
        plan.weights[axis] = workspace_take(space, x->sizes[2 + axis], sizeof(real));
    if (call->op == &max_pool_backward_op)
        plan.positions_copy = take_channels_last(space, call->inputs[1]);
    return plan;
}

static void prepare_pool(op_call *call)
{
    workspace space = {0};
    take_pool_plan(call, &space);
    call->scratch_size = space.size;
}

static void fill_windows(span_axis *along, real *weights, const pool_attrs *attrs, int axis)
{
    along->step = pool_step(attrs, axis);
    for (int64_t i = 0; i < along->from_size; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
        weights[i] = 1;
    for (int64_t place = 0; place < along->to_size; place++) {
        axis_window window = pool_window(attrs, axis, along->from_size, place);
        along->spans[place] = (span){window.first, window.count, weights, (real)window.divisor};
    }
}

/* For each item of the pooling's input, the windows that hold it. They are evenly spaced. */
static void fill_transposed(span_axis *along, real *weights, const pool_attrs *attrs, int axis)
{
    for (int64_t i = 0; i < along->to_size; i++)
        along->spans[i] = (span){0, 0, weights, 1};
    for (int64_t place = 0; place < along->from_size; place++) {
        axis_window window = pool_window(attrs, axis, along->to_size, place);
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
        weights[place] = (real)(1 / window.divisor);
        for (int64_t k = 0; k < window.count; k++) {
            span *holders = &along->spans[window.first + k * pool_step(attrs, axis)];
            if (holders->count == 0)
                *holders = (span){place, 0, weights + place, 1};
            else if (holders->count == 1)
                along->step = place - holders->first;
            holders->count++;
        }
    }
}

static pool_plan plan_pool(const op_call *call)
{
    const pool_attrs *attrs = call->attrs;
    pool_plan plan = take_pool_plan(call, &(workspace){call->scratch, 0});
    for (int axis = 0; axis < call->inputs[0]->rank - 2; axis++)
        (attrs->input_size.count ? fill_transposed : fill_windows)(
            span_axis_at(&plan.map, call, axis), plan.weights[axis], attrs, axis);
    return plan;
}

static bool averages_whole_channels(const span_map *map)
{
    for (const span_axis *axis = map->axes; axis < map->axes + MAX_SPATIAL_AXES; axis++) {
        if (axis->to_size != 1 || axis->spans->count != axis->from_size ||
            axis->spans->divisor != (real)axis->from_size)
            return false;
    }
    return true;
}

/* A mean takes any layout as it is. It needs less scratch memory than the copy that it spares. */
static void run_as_mean(const op_call *call, void *scratch)
{
    bool is_half_type;
    op_call mean = *call;
    mean.op = &mean_op;
    mean.attrs = &(reduce_attrs){(1U << call->inputs[0]->rank) - 4, true};
    mean.scratch = scratch;
    mean.kernel = find_kernel(&mean_op, REAL_DTYPE, &is_half_type);
    if (mean.kernel)
        mean.kernel->run(&mean);
}

static void run_avg_pool(const op_call *call)
{
    pool_plan plan = plan_pool(call);
    if (call->op == &avg_pool_op && !is_channels_last(call->inputs[0]) &&
        averages_whole_channels(&plan.map))
        run_as_mean(call, plan.map.input_copy);
    else
        run_weighted_sums(&plan.map, call);
}

/* Positions are int32 in memory. Where a real is as wide, they move as the bits of a vec. */
ALWAYS_INLINE vec_mask load_positions(const int32_t *from, int64_t count)
{
    vec_mask positions = {0};
    if (sizeof(real) == sizeof *from)
        return (vec_mask)vec_load_up_to((const void *)from, count);
    for (int lane = 0; lane < min_int64(count, VEC_WIDTH); lane++)
        positions[lane] = from[lane];
    return positions;
}

ALWAYS_INLINE void store_positions(int32_t *to, vec_mask positions, int64_t count)
{
    if (sizeof(real) == sizeof *to) {
        vec_store_up_to((void *)to, (vec)positions, count);
        return;
    }
    for (int lane = 0; lane < min_int64(count, VEC_WIDTH); lane++)
        to[lane] = (int32_t)positions[lane];
}

ALWAYS_INLINE vec_mask splat_position(int64_t position)
{
    return (vec_mask){0} + (real_bits)position;
}

/* Without their positions. A NaN is lost by the maximum, and comes back as a mask of all bits. */
ALWAYS_INLINE void find_plain_maxima(const span_map *map, const span_box *box, int64_t channel,
                                     int vectors, int64_t lanes)
{
    vec best[BLOCK_VECTORS];
    vec_mask special[BLOCK_VECTORS] = {0};
    for (int v = 0; v < vectors; v++)
        best[v] = vec_splat(-INFINITY);
    const real *corner = (const real *)map->from + box->sample_start + box->corner * map->channels;
    for (int64_t h = 0; h < box->height->count; h++) {
        const real *from = corner + h * box->height_step * map->channels + channel;
        for (int64_t w = 0; w < box->width->count; w++) {
            for (int v = 0; v < vectors; v++) {
                vec value = vec_load_up_to(
                    from + w * box->width_step * map->channels + v * VEC_WIDTH, lanes);
                best[v] = vec_max(value, best[v]);
                special[v] |= vec_is_nan(value);
            }
        }
    }
    for (int v = 0; v < vectors; v++)
        vec_store_up_to((real *)map->to + box->to + channel + v * VEC_WIDTH,
                        (vec)((vec_mask)best[v] | special[v]), lanes);
}

ALWAYS_INLINE void find_maxima(const span_map *map, const span_box *box, int64_t channel,
                               int vectors, int64_t lanes)
{
    vec best[BLOCK_VECTORS], found_at[BLOCK_VECTORS];
    for (int v = 0; v < vectors; v++) {
        best[v] = vec_splat(-INFINITY);
        found_at[v] = (vec)splat_position(box->corner);
    }
    for (int64_t d = 0; d < box->depth->count; d++) {
        for (int64_t h = 0; h < box->height->count; h++) {
            int64_t position = box->corner + d * box->depth_step + h * box->height_step;
            for (int64_t w = 0; w < box->width->count; w++, position += box->width_step) {
                int64_t from = box->sample_start + position * map->channels + channel;
                for (int v = 0; v < vectors; v++) {
                    vec value = vec_stream_as(map->dtype, map->from, from + v * VEC_WIDTH, lanes);
                    vec_mask wins = (vec_mask)(value > best[v]) | vec_is_nan(value);
                    best[v] = vec_select(wins, value, best[v]);
                    found_at[v] = vec_select(wins, (vec)splat_position(position), found_at[v]);
                }
            }
        }
    }
    for (int v = 0; v < vectors; v++) {
        int64_t to = box->to + channel + v * VEC_WIDTH;
        vec_store_as(map->dtype, map->to, to, best[v], lanes);
        if (map->positions)
            store_positions(map->positions + to, (vec_mask)found_at[v], lanes);
    }
}

/* Sums the gradients of those windows in the box whose maximum lay at this place. */
ALWAYS_INLINE void collect_gradients(const span_map *map, const span_box *box, int64_t channel,
                                     int vectors, int64_t lanes)
{
    vec sum[BLOCK_VECTORS] = {0};
    for (int64_t d = 0; d < box->depth->count; d++) {
        for (int64_t h = 0; h < box->height->count; h++) {
            int64_t window = box->corner + d * box->depth_step + h * box->height_step;
            for (int64_t w = 0; w < box->width->count; w++, window += box->width_step) {
                for (int v = 0; v < vectors; v++) {
                    int64_t from =
                        box->sample_start + window * map->channels + channel + v * VEC_WIDTH;
                    vec_mask won = (vec_mask)(load_positions(map->positions + from, lanes) ==
                                              splat_position(box->place));
                    sum[v] +=
                        vec_select(won, vec_load_as(map->dtype, map->from, from, lanes), (vec){0});
                }
            }
        }
    }
    for (int v = 0; v < vectors; v++)
        vec_store_as(map->dtype, map->to, box->to + channel + v * VEC_WIDTH, sum[v], lanes);
}

/* A row whose places each lie in at most one window, as with a stride no less than the window. */
ALWAYS_INLINE void copy_gradients(const span_map *map, const span_box *row, wk_dtype dtype)
{
    const int64_t channels = map->channels, columns = map->axes[2].to_size;
    const void *grad = element_at(map->from, row->sample_start + row->corner * channels, dtype);
    const int32_t *positions = map->positions + row->sample_start + row->corner * channels;
    const span *windows = row->width;
    const bool covered = row->depth->count > 0 && row->height->count > 0;
    void *to = element_at(map->to, row->to, dtype);
    for (int64_t column = 0, place = row->place; column < columns; column++, place++) {
        int64_t at = windows[column].first * channels;
        bool has_window = covered && windows[column].count > 0;
        for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
            vec share = {0};
            if (has_window) {
                vec_mask won = (vec_mask)(load_positions(positions + at + c, channels - c) ==
                                          splat_position(place));
                share += vec_select(won, vec_load_as(dtype, grad, at + c, channels - c), share);
            }
            vec_store_as(dtype, to, column * channels + c, share, channels - c);
        }
    }
}

static void copy_gradients_row(const span_map *map, const span_box *row)
{
    if (holds_halves(map->dtype))
        copy_gradients(map, row, map->dtype);
    else
        copy_gradients(map, row, REAL_DTYPE);
}

static bool windows_overlap(const span_map *map)
{
    for (const span_axis *axis = map->axes; axis < map->axes + MAX_SPATIAL_AXES; axis++) {
        for (int64_t i = 0; i < axis->to_size; i++) {
            if (axis->spans[i].count > 1)
                return true;
        }
    }
    return false;
}

BOX_ROW(find_maxima_row, find_maxima, BLOCK_VECTORS)
BOX_ROW(find_plain_maxima_row, find_plain_maxima, BLOCK_VECTORS)
BOX_ROW(collect_gradients_row, collect_gradients, BLOCK_VECTORS)

static void run_max_pool(const op_call *call)
{
    pool_plan plan = plan_pool(call);
    plan.map.positions = call->outputs[1] ? call->outputs[1]->data : NULL;
    bool is_plain =
        !plan.map.positions && !holds_halves(plan.map.dtype) && call->inputs[0]->rank < 5;
    for_each_box_row(&plan.map, call, is_plain ? find_plain_maxima_row : find_maxima_row);
}

static void run_max_pool_backward(const op_call *call)
{
    pool_plan plan = plan_pool(call);
    plan.map.positions = (int32_t *)read_channels_last(call->inputs[1], plan.positions_copy);
    for_each_box_row(&plan.map, call,
                     windows_overlap(&plan.map) ? collect_gradients_row : copy_gradients_row);
}

const kernel PER_VARIANT(pool_kernels)[] = {
    {&max_pool_op, run_max_pool, prepare_pool, TAKES_HALVES(first_operands)},
    {&max_pool_backward_op, run_max_pool_backward, prepare_pool, TAKES_HALVES(first_operands)},
    {&avg_pool_op, run_avg_pool, prepare_pool, TAKES_HALVES(first_operands)},
    {&avg_pool_backward_op, run_avg_pool, prepare_pool, TAKES_HALVES(first_operands)},
    {0},
};
