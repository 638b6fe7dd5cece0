/* 3x3 convolution with a quarter of the multiplications. The outputs are cut into tiles of 4x4.
 * Each tile's 6x6 inputs, and the weights, are transformed into 36 points; for each point, a matrix
 * product sums over the channels; and the 36 sums are transformed into the tile's outputs.
 *
 * Transformed weights are four times as large as plain ones. So they are never stored whole, but
 * made in the cache for each block of tiles, just before they are used. */
#include <stdatomic.h>
#include <string.h>

#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/cpu/vector/winograd_few.h"

enum {
    BLOCK_TILES = 11 * TILE_ROWS, /* the most that a thread transforms at once */
    GRAD_ROWS = 4 * TILE_ROWS     /* input channels in one product of the gradient */
};

typedef struct winograd_job {
    const conv_problem *p;
    conv_windows inputs, outputs; /* of the tiles */
    int64_t tiles, block_tiles;
    real *sums, *buffers;
    int64_t buffer_size; /* for each part */
    _Atomic bool met_special;
} winograd_job;

/* The spare vector keeps the planes from starting in the same set of the cache. */
static planes planes_at(real *data, int64_t rows, int64_t row_stride)
{
    return (planes){data, row_stride, rows * row_stride + VEC_WIDTH};
}

static int64_t planes_size(int64_t rows, int64_t row_stride)
{
    return POINTS * planes_at(NULL, rows, row_stride).plane_stride;
}

static int64_t count_tiles(const conv_problem *p)
{
    return p->batch * p->axes[0].outputs * ceil_div(p->axes[1].outputs, 4) *
           ceil_div(p->axes[2].outputs, 4);
}

/* See winograd_few.h. Its memory does not grow with the image, as a plan of many sizes expects. */
static bool has_few_tiles(const conv_problem *p)
{
    return TRANSFORMS_IN_REGISTERS && !p->sums_weights && !p->sizes_vary &&
           !holds_halves(p->weights_dtype) && p->depth >= CHUNK && count_tiles(p) <= 4 * TILE_GROUP;
}

static int64_t round_up_to_groups(int64_t tiles)
{
    return ceil_div(tiles, TILE_GROUP) * TILE_GROUP;
}

bool conv_winograd_pays(const conv_problem *p)
{
    enum {
        FEWEST_CHANNELS = 16,
        PIXEL_COST = 8, /* of transforming a point, in multiply-adds */
        WEIGHT_COST = 12
    };
    const conv_layout *layout = &p->layout;
    for (int axis = 0; axis < CONV_AXES; axis++) {
        conv_axis a = p->axes[axis];
        if (a.window != (axis == 0 ? 1 : 3) || a.stride != 1 || a.dilation != 1)
            return false;
    }
    if (layout->groups != 1 || min_int64(layout->depth, layout->columns) < FEWEST_CHANNELS)
        return false;
    if (has_few_tiles(p))
        return 2 * POINTS * round_up_to_groups(count_tiles(p)) < 9 * conv_output_pixels(p);
    double tiles = (double)count_tiles(p), weights = (double)(layout->depth * layout->columns);
    double transforms =
        WEIGHT_COST * weights + PIXEL_COST * tiles * (double)(layout->depth + layout->columns);
    return POINTS * (tiles * weights + transforms) < 9 * (double)conv_output_pixels(p) * weights;
}

static void find_tiles(winograd_job *job, const conv_problem *p)
{
    conv_phase phase = conv_phase_at(p, 0);
    job->p = p;
    job->inputs = phase.inputs;
    job->outputs = phase.outputs;
    job->tiles = count_tiles(p);
    for (int axis = 1; axis < CONV_AXES; axis++) {
        window_axis *in = &job->inputs.axes[axis], *out = &job->outputs.axes[axis];
        in->count = out->count = ceil_div(out->count, 4);
        in->step = out->step = out->taps = 4;
        in->tap_step = out->tap_step = 1;
        in->taps = 6;
    }
}

/* A vector of sums of value * 0 is NaN wherever a value was not finite. */
static void note_special(winograd_job *job, vec probe)
{
    if (vec_sum(probe) != 0)
        job->met_special = true;
}

/* ---- Transforms in two dimensions, of one vector of channels ---- */

/* From a square of pixels, whose side is 6 for inputs and 4 for a gradient, to points. */
ALWAYS_INLINE void spread_square(real *to, int64_t plane_stride, const real *const *pixels,
                                 int side, int64_t channel)
{
    vec rows[6][6];
#pragma GCC unroll 6
    for (int i = 0; i < side; i++) {
#pragma GCC unroll 6
        for (int j = 0; j < side; j++)
            rows[i][j] = vec_load(pixels[i * side + j] + channel);
        side == 6 ? winograd_apply_bt(rows[i]) : winograd_apply_a(rows[i]);
    }
#pragma GCC unroll 6
    for (int j = 0; j < 6; j++) {
        vec column[6];
#pragma GCC unroll 6
        for (int i = 0; i < side; i++)
            column[i] = rows[i][j];
        side == 6 ? winograd_apply_bt(column) : winograd_apply_a(column);
#pragma GCC unroll 6
        for (int i = 0; i < 6; i++)
            vec_store(to + (i * 6 + j) * plane_stride, column[i]);
    }
}

/* The last channels of a pixel go through a buffer, where they fill a whole vector. */
static __attribute__((noinline)) void spread_pixels(real *to, int64_t plane_stride,
                                                    const real *const *pixels, int side,
                                                    int64_t channel, int64_t lanes)
{
    real buffer[36][VEC_WIDTH];
    const real *buffered[36];
    if (lanes < VEC_WIDTH) {
        for (int i = 0; i < side * side; i++) {
            vec_store(buffer[i], vec_load_partial(pixels[i] + channel, lanes));
            buffered[i] = buffer[i];
        }
        pixels = buffered;
        channel = 0;
    }
    if (side == 6)
        spread_square(to, plane_stride, pixels, 6, channel);
    else
        spread_square(to, plane_stride, pixels, 4, channel);
}

/* From points to a square whose side is 4 for outputs and 3 for a window. */
ALWAYS_INLINE void collect_points(vec *square, int side, const real *from, int64_t plane_stride)
{
    vec rows[6][6];
#pragma GCC unroll 6
    for (int i = 0; i < 6; i++) {
#pragma GCC unroll 6
        for (int j = 0; j < 6; j++, from += plane_stride)
            rows[i][j] = vec_load(from);
        side == 4 ? winograd_apply_at(rows[i]) : winograd_apply_gt(rows[i]);
    }
#pragma GCC unroll 4
    for (int j = 0; j < side; j++) {
        vec column[6] = {rows[0][j], rows[1][j], rows[2][j], rows[3][j], rows[4][j], rows[5][j]};
        side == 4 ? winograd_apply_at(column) : winograd_apply_gt(column);
#pragma GCC unroll 4
        for (int i = 0; i < side; i++)
            square[i * side + j] = column[i];
    }
}

/* ---- Transforms of a block of tiles ---- */

/* A transform is too long for the CPU to look past, so the next tile's pixels are asked for early.
 */
ALWAYS_INLINE void prefetch_pixels(const real *const *pixels, int count, int64_t channel)
{
#pragma GCC unroll 12
    for (int i = 0; i < count; i++)
        __builtin_prefetch(pixels[i] + channel);
}

typedef struct tile_block {
    int64_t count;
    const real *inputs[BLOCK_TILES * 36], *outputs[BLOCK_TILES * 16];
} tile_block;

static void locate_block(const winograd_job *job, int64_t first, int64_t count, tile_block *block)
{
    block->count = count;
    conv_locate(&job->inputs, first, count, job->p->zeros, block->inputs);
    conv_locate(&job->outputs, first, count, job->p->zeros, block->outputs);
}

static int64_t chunk_width(const conv_problem *p)
{
    return min_int64(CHUNK, round_up_to_vectors(p->depth));
}

static int64_t input_points_size(const winograd_job *job)
{
    return ceil_div(job->p->depth, CHUNK) * planes_size(job->block_tiles, chunk_width(job->p));
}

/* The transformed inputs of the chunk that starts with `channel`. */
static planes input_points(const winograd_job *job, real *memory, int64_t channel)
{
    int64_t width = chunk_width(job->p);
    return planes_at(memory + channel / CHUNK * planes_size(job->block_tiles, width),
                     job->block_tiles, width);
}

static void transform_inputs(const winograd_job *job, const tile_block *block, real *memory)
{
    for (int64_t first = 0; first < job->p->depth; first += CHUNK) {
        planes to = input_points(job, memory, first);
        int64_t count = min_int64(CHUNK, job->p->depth - first);
        for (int64_t tile = 0; tile < block->count; tile++, to.data += to.row_stride) {
            for (int64_t j = 0; j < count; j += VEC_WIDTH) {
                if (tile + 1 < block->count)
                    prefetch_pixels(block->inputs + (tile + 1) * 36, 36, first + j);
                spread_pixels(to.data + j, to.plane_stride, block->inputs + tile * 36, 6, first + j,
                              count - j);
            }
        }
    }
}

/* Makes the six points of one row, for `count` input channels from `first` on. */
ALWAYS_INLINE void transform_weights_of(const conv_problem *p, conv_panel panel, int64_t first,
                                        int64_t count, int64_t row, planes to, wk_dtype dtype)
{
    const void *from = element_at(p->weights, panel.offset + first * panel.width, dtype);
    int64_t tap_stride = p->depth * panel.width;
    const double *g = winograd_g[row];
    vec top = vec_splat((real)g[0]), middle = vec_splat((real)g[1]), bottom = vec_splat((real)g[2]);
    for (int64_t at = 0; at < count * panel.width; at += VEC_WIDTH) {
        vec points[6];
#pragma GCC unroll 3
        for (int j = 0; j < 3; j++) {
            int64_t tap = j * tap_stride + at;
            points[j] = top * vec_load_as(dtype, from, tap, VEC_WIDTH);
            points[j] = vec_fma(middle, vec_load_as(dtype, from, tap + 3 * tap_stride, VEC_WIDTH),
                                points[j]);
            points[j] = vec_fma(bottom, vec_load_as(dtype, from, tap + 6 * tap_stride, VEC_WIDTH),
                                points[j]);
        }
        winograd_apply_g(points);
#pragma GCC unroll 6
        for (int j = 0; j < 6; j++)
            vec_store(to.data + j * to.plane_stride + at, points[j]);
    }
}

static void transform_weights(const conv_problem *p, conv_panel panel, int64_t first, int64_t count,
                              int64_t row, planes to)
{
    if (holds_halves(p->weights_dtype))
        transform_weights_of(p, panel, first, count, row, to, p->weights_dtype);
    else
        transform_weights_of(p, panel, first, count, row, to, REAL_DTYPE);
}

static void transform_outputs(winograd_job *job, const tile_block *block, conv_panel panel,
                              planes sums)
{
    const conv_problem p = *job->p; /* a copy, which no store can change */
    vec probe = vec_splat(0);
    for (int64_t tile = 0; tile < block->count; tile++, sums.data += sums.row_stride) {
        const real *const *outputs = block->outputs + tile * 16;
        for (int64_t j = 0; j < panel.columns; j += VEC_WIDTH) {
            int64_t channel = panel.channel + j, lanes = panel.columns - j;
            vec bias = p.bias ? vec_load_up_to(p.bias + channel, lanes) : vec_splat(0);
            vec square[16], total = vec_splat(0);
            if (tile + 1 < block->count)
                prefetch_pixels(outputs + 16, 16, channel);
            collect_points(square, 4, sums.data + j, sums.plane_stride);
#pragma GCC unroll 2
            for (int i = 0; i < 16; i++) {
                total += square[i];
                if (outputs[i] != p.zeros)
                    conv_store(&p, outputs[i] - p.y + channel, square[i] + bias, lanes);
            }
            probe = times_plus(0, total, probe);
        }
    }
    note_special(job, probe);
}

/* ---- Forward and transposed ---- */

/* A part's buffer holds the points of the inputs, those of the sums, and a row of the weights'. */
static void multiply_panel(winograd_job *job, const tile_block *block, int64_t index, real *buffer)
{
    const conv_problem *p = job->p;
    conv_panel panel = conv_panel_at(&p->layout, index);
    planes sums = planes_at(buffer + input_points_size(job), job->block_tiles, panel.width);
    planes weights = planes_at(sums.data + POINTS * sums.plane_stride, CHUNK, panel.width);
    gemm_problem product = {.rows = block->count,
                            .columns = panel.width,
                            .c_stride = panel.width,
                            .addend_stride = panel.width};
    for (int64_t channel = 0; channel < p->depth; channel += CHUNK) {
        planes inputs = input_points(job, buffer, channel);
        product.depth = min_int64(CHUNK, p->depth - channel);
        product.a = (gemm_left){.row_stride = inputs.row_stride, .step = 1};
        for (int64_t row = 0; row < 6; row++) {
            transform_weights(p, panel, channel, product.depth, row, weights);
            for (int64_t j = 0; j < 6; j++) {
                product.a.data = inputs.data + (row * 6 + j) * inputs.plane_stride;
                product.b = gemm_in_place(weights.data + j * weights.plane_stride, panel.width);
                product.c = sums.data + (row * 6 + j) * sums.plane_stride;
                product.addend = channel > 0 ? product.c : NULL;
                product.upcoming = weights_ahead(p, panel, channel, row * 6 + j);
                gemm(&product);
            }
        }
    }
    transform_outputs(job, block, panel, sums);
}

static void multiply_few_tiles(winograd_job *job, const tile_block *block, int64_t index,
                               real *buffer)
{
    const conv_problem *p = job->p;
    conv_panel panel = conv_panel_at(&p->layout, index);
    planes sums = planes_at(buffer + input_points_size(job), job->block_tiles, panel.width);
    memset(sums.data, 0, (size_t)(POINTS * sums.plane_stride) * sizeof(real));
    for (int64_t channel = 0; channel < p->depth; channel += CHUNK)
        winograd_add_chunk(p, panel, channel, input_points(job, buffer, channel), sums,
                           block->count);
    transform_outputs(job, block, panel, sums);
}

static void run_part(void *context, conv_part part)
{
    winograd_job *job = context;
    real *buffer = job->buffers + part.index * job->buffer_size;
    int64_t tiles = conv_block_rows(part, job->block_tiles);
    tile_block block;
    for (int64_t first = part.first_row; first < part.end_row; first += tiles) {
        locate_block(job, first, min_int64(tiles, part.end_row - first), &block);
        if (has_few_tiles(job->p) && block.count % TILE_GROUP != 0)
            memset(buffer, 0, (size_t)input_points_size(job) * sizeof(real));
        transform_inputs(job, &block, buffer);
        for (int64_t i = part.first_panel; i < part.end_panel; i++)
            (has_few_tiles(job->p) ? multiply_few_tiles : multiply_panel)(job, &block, i, buffer);
        conv_activate(job->p, part, block.outputs, block.count * 16);
    }
}

bool conv_winograd(const conv_problem *p, workspace *space)
{
    winograd_job job = {0};
    find_tiles(&job, p);
    conv_share share = conv_share_out(p, job.tiles, POINTS);
    job.block_tiles = min_int64(BLOCK_TILES, ceil_div(job.tiles, share.row_parts));
    if (has_few_tiles(p))
        job.block_tiles = round_up_to_groups(job.block_tiles);
    job.buffer_size = input_points_size(&job) + planes_size(job.block_tiles, TILE_COLUMNS) +
                      planes_size(CHUNK, TILE_COLUMNS) / 6;
    job.buffers =
        workspace_take(space, job.buffer_size, share.row_parts * share.panel_parts * sizeof(real));
    if (!space->memory)
        return false;
    conv_run_parts(share, run_part, &job);
    return !job.met_special;
}

/* ---- The weight gradient, whose products sum over the tiles of a block ---- */

static void transform_gradient(const tile_block *block, conv_panel panel, planes to)
{
    for (int64_t tile = 0; tile < block->count; tile++, to.data += to.row_stride) {
        for (int64_t j = 0; j < panel.columns; j += VEC_WIDTH) {
            if (tile + 1 < block->count)
                prefetch_pixels(block->outputs + (tile + 1) * 16, 16, panel.channel + j);
            spread_pixels(to.data + j, to.plane_stride, block->outputs + tile * 16, 4,
                          panel.channel + j, panel.columns - j);
        }
    }
}

/* Turns `count` numbers of each plane into windows, and stores or adds those. */
static void transform_windows(winograd_job *job, planes points, int64_t count, real *sums,
                              bool adds)
{
    int64_t tap_stride = job->p->depth * points.row_stride;
    vec probe = vec_splat(0);
    for (int64_t at = 0; at < count; at += VEC_WIDTH) {
        vec window[9], total = vec_splat(0);
        collect_points(window, 3, points.data + at, points.plane_stride);
#pragma GCC unroll 9
        for (int tap = 0; tap < 9; tap++) {
            real *to = sums + tap * tap_stride + at;
            total += window[tap];
            vec_store(to, adds ? vec_load(to) + window[tap] : window[tap]);
        }
        probe = times_plus(0, total, probe);
    }
    note_special(job, probe);
}

/* A part's buffer holds the points of the inputs, those of the gradient, and their products. */
static void add_panel(winograd_job *job, const tile_block *block, conv_panel panel, real *buffer,
                      real *sums, bool adds)
{
    planes grad = planes_at(buffer + input_points_size(job), job->block_tiles, panel.width);
    planes points = planes_at(grad.data + POINTS * grad.plane_stride, GRAD_ROWS, panel.width);
    gemm_problem product = {.columns = panel.width, .depth = block->count, .c_stride = panel.width};
    transform_gradient(block, panel, grad);
    for (int64_t channel = 0; channel < job->p->depth; channel += product.rows) {
        planes inputs = input_points(job, buffer, channel);
        int64_t in_chunk = channel % CHUNK;
        product.rows = min_int64(GRAD_ROWS, min_int64(CHUNK - in_chunk, job->p->depth - channel));
        product.a = (gemm_left){.row_stride = 1, .step = inputs.row_stride};
        for (int64_t point = 0; point < POINTS; point++) {
            product.a.data = inputs.data + point * inputs.plane_stride + in_chunk;
            product.b = gemm_in_place(grad.data + point * grad.plane_stride, panel.width);
            product.c = points.data + point * points.plane_stride;
            gemm(&product);
        }
        transform_windows(job, points, product.rows * panel.width,
                          sums + panel.offset + channel * panel.width, adds);
    }
}

static void run_grad_part(void *context, conv_part part)
{
    winograd_job *job = context;
    const conv_layout *layout = &job->p->layout;
    real *buffer = job->buffers + part.index * job->buffer_size;
    real *sums = job->sums + part.row_part * conv_layout_count(layout);
    int64_t tiles = conv_block_rows(part, job->block_tiles);
    tile_block block;
    for (int64_t first = part.first_row; first < part.end_row; first += tiles) {
        locate_block(job, first, min_int64(tiles, part.end_row - first), &block);
        transform_inputs(job, &block, buffer);
        for (int64_t i = part.first_panel; i < part.end_panel; i++)
            add_panel(job, &block, conv_panel_at(layout, i), buffer, sums, first > part.first_row);
    }
}

bool conv_winograd_grad(const conv_problem *p, workspace *space, const wk_tensor *grad)
{
    winograd_job job = {0};
    find_tiles(&job, p);
    conv_share share = conv_share_out(p, job.tiles, POINTS);
    job.block_tiles = min_int64(BLOCK_TILES, ceil_div(job.tiles, share.row_parts));
    job.buffer_size = input_points_size(&job) + planes_size(job.block_tiles, TILE_COLUMNS) +
                      planes_size(GRAD_ROWS, TILE_COLUMNS);
    job.buffers =
        workspace_take(space, job.buffer_size, share.row_parts * share.panel_parts * sizeof(real));
    job.sums = workspace_take(space, conv_layout_count(&p->layout), share.row_parts * sizeof(real));
    if (!space->memory)
        return false;
    conv_run_parts(share, run_grad_part, &job);
    conv_unpack(&p->layout, job.sums, share.row_parts, grad);
    return !job.met_special;
}
