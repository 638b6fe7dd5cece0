/* Reading channels-last images at the points of a grid, and adding into them there. */
#include <math.h>
#include <string.h>

#include "libtensor/cpu/loops.h"
#include "libtensor/cpu/simd/vec.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/ops/resample.h"
#include "libtensor/os/parallel.h"

typedef struct grid_job {
    const grid_attrs *attrs;
    grid_taps filters[MAX_SPATIAL_AXES];
    wk_dims sizes;
    int64_t channels, pixels, points; /* of one sample */
    const real *from, *grid;
    real *to;
    void *from_copy, *grid_copy;
} grid_job;

/* The pixels that one point touches, along one axis or all. */
typedef struct footprint {
    int count;
    int64_t pixels[MAX_GRID_TAPS * MAX_GRID_TAPS];
    real weights[MAX_GRID_TAPS * MAX_GRID_TAPS];
} footprint;

static grid_job take_job(const op_call *call, workspace *space)
{
    grid_job job = {.attrs = call->attrs, .to = call->outputs[0]->data};
    job.from_copy = take_channels_last(space, call->inputs[0]);
    job.grid_copy = take_contiguous(space, call->inputs[1]);
    return job;
}

static void prepare_grid(op_call *call)
{
    workspace space = {0};
    take_job(call, &space);
    call->scratch_size = space.size;
}

static grid_job start_job(const op_call *call, const wk_tensor *image)
{
    grid_job job = take_job(call, &(workspace){call->scratch, 0});
    job.sizes = spatial_sizes(shape_of(image));
    job.channels = image->sizes[1];
    job.pixels = dims_product(job.sizes, 0, job.sizes.count);
    job.points = dims_product(shape_of(call->inputs[1]), 1, 1 + job.sizes.count);
    job.from = read_channels_last(call->inputs[0], job.from_copy);
    job.grid = read_contiguous(call->inputs[1], job.grid_copy);
    for (int axis = 0; axis < job.sizes.count; axis++)
        job.filters[axis] = grid_taps_of(job.attrs, axis);
    return job;
}

static real clamped(real value, real lowest, real highest)
{
    return value < lowest ? lowest : value > highest ? highest : value;
}

/* Brings a position into the image as the padding says, and multiplies `slope` by the derivative.
 */
static real padded(const grid_attrs *attrs, real position, real size, real *slope)
{
    if (attrs->padding == WK_GRID_ZEROS)
        return position;
    if (attrs->padding == WK_GRID_REFLECTION && size > 1) {
        real start = attrs->align_corners ? 0 : (real)-0.5,
             span = attrs->align_corners ? size - 1 : size;
        real phase = position - start;
        phase -= 2 * span * REAL_FUNCTION(floor)(phase / (2 * span));
        *slope *= phase < span ? 1 : -1;
        position = start + (phase < span ? phase : 2 * span - phase);
    }
    *slope *= position > 0 && position < size - 1 ? 1 : 0;
    return clamped(position, 0, size - 1);
}

static void find_axis_footprint(const grid_job *job, int axis, real coordinate, footprint *found)
{
    const grid_attrs *attrs = job->attrs;
    const grid_taps *filter = &job->filters[axis];
    real size = (real)job->sizes.items[axis];
    real slope = (attrs->align_corners ? size - 1 : size) / 2, factor = 1, unused = 0;
    coordinate = isnan(coordinate) ? -1 : clamped(coordinate, (real)-1e15, (real)1e15);
    real position = (coordinate + 1) * slope - (attrs->align_corners ? 0 : (real)0.5);
    /* The cubic filter pads each of its taps, and the others the point itself. */
    if (attrs->filter != RESIZE_CUBIC)
        position = padded(attrs, position, size, &slope);
    for (int64_t order = 0; order < attrs->orders.items[axis]; order++) {
        KEEP_SCALAR;
        factor *= slope;
    }
    real base = attrs->filter == RESIZE_NEAREST ? REAL_FUNCTION(rint)(position)
                                                : REAL_FUNCTION(floor)(position);
    double t = position - base;
    found->count = 0;
    for (int k = 0; k < filter->count; k++) {
        real index = base + (real)(filter->first + k);
        if (attrs->filter == RESIZE_CUBIC)
            index = padded(attrs, index, size, &unused);
        if (index < 0 || index >= size)
            continue;
        const double *c = filter->coefficients[k];
        found->pixels[found->count] = (int64_t)index;
        found->weights[found->count++] = factor * (real)(c[0] + t * (c[1] + t * (c[2] + t * c[3])));
    }
}

/* A point lists its coordinates from the last axis to the first. */
static void find_footprint(const grid_job *job, int64_t point, footprint *all)
{
    int axes = job->sizes.count;
    all->count = 1;
    all->pixels[0] = point / job->points;
    all->weights[0] = 1;
    for (int axis = 0; axis < axes; axis++) {
        footprint along;
        find_axis_footprint(job, axis, job->grid[point * axes + axes - 1 - axis], &along);
        for (int i = all->count - 1; i >= 0; i--) {
            for (int k = along.count - 1; k >= 0; k--) {
                KEEP_SCALAR;
                all->pixels[i * along.count + k] =
                    all->pixels[i] * job->sizes.items[axis] + along.pixels[k];
                all->weights[i * along.count + k] = all->weights[i] * along.weights[k];
            }
        }
        all->count *= along.count;
    }
}

static void sample_points(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const grid_job *job = context;
    const int64_t channels = job->channels;
    for (int64_t point = begin; point < end; point++) {
        footprint taps;
        find_footprint(job, point, &taps);
        for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
            vec sum = {0};
            for (int k = 0; k < taps.count; k++)
                sum =
                    vec_fma(vec_load_up_to(job->from + taps.pixels[k] * channels + c, channels - c),
                            vec_splat(taps.weights[k]), sum);
            vec_store_up_to(job->to + point * channels + c, sum, channels - c);
        }
    }
}

/* What one point costs, in cheap elements. */
static int64_t point_cost(const grid_job *job)
{
    return 64 + job->channels;
}

static void run_grid_sample(const op_call *call)
{
    grid_job job = start_job(call, call->inputs[0]);
    parallel_for(call->inputs[0]->sizes[0] * job.points,
                 ceil_div(ELEMENTWISE_GRAIN, point_cost(&job)), sample_points, &job);
}

static void scatter_samples(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const grid_job *job = context;
    const int64_t channels = job->channels, sample_size = job->pixels * channels;
    memset(job->to + begin * sample_size, 0, (size_t)((end - begin) * sample_size) * sizeof(real));
    for (int64_t point = begin * job->points; point < end * job->points; point++) {
        footprint taps = {0};
        find_footprint(job, point, &taps);
        for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
            vec value = vec_load_up_to(job->from + point * channels + c, channels - c);
#pragma GCC unroll 1
            for (int k = 0; k < taps.count; k++) {
                real *to = job->to + taps.pixels[k] * channels + c;
                vec_store_up_to(
                    to,
                    vec_fma(value, vec_splat(taps.weights[k]), vec_load_up_to(to, channels - c)),
                    channels - c);
            }
        }
    }
}

static void run_grid_scatter(const op_call *call)
{
    grid_job job = start_job(call, call->outputs[0]);
    int64_t sample_cost = max_int64(job.points, 1) * point_cost(&job);
    parallel_for(call->inputs[0]->sizes[0], ceil_div(ELEMENTWISE_GRAIN, sample_cost),
                 scatter_samples, &job);
}

const kernel PER_VARIANT(resample_grid_kernels)[] = {
    {&grid_sample_op, run_grid_sample, .prepare = prepare_grid},
    {&grid_scatter_op, run_grid_scatter, .prepare = prepare_grid},
    {0},
};
