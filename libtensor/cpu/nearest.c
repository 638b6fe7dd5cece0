#include "libtensor/cpu/nearest.h"

#include <string.h>

#include "libtensor/cpu/items.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/ops/resample.h"
#include "libtensor/os/parallel.h"

enum {
    FEW_CHANNELS = 4 /* up to this many are taken one by one, wherever they lie */
};

/* The image is the input of the resize, and what the backward op computes. With fewer than three
 * axes, the first ones have size 1. */
typedef struct nearest_job {
    const wk_tensor *input, *output;
    bool backward;
    int64_t image_sizes[MAX_SPATIAL_AXES], resized_sizes[MAX_SPATIAL_AXES];
    int64_t *sources[MAX_SPATIAL_AXES]; /* of each resized place, in the image */
    void *input_copy;
    wk_tensor staged;
} nearest_job;

bool takes_nearest(const op_call *call)
{
    const resize_attrs *attrs = call->attrs;
    bool would_round_each_sum = call->op == &resize_backward_op && is_half(call->inputs[0]->dtype);
    return attrs->filter == RESIZE_NEAREST && attrs->coordinates != RESIZE_TF_CROP_AND_RESIZE &&
           !would_round_each_sum;
}

/* The dimension that has an axis, or one below 2 if none does. */
static int dim_of(const wk_tensor *x, int axis)
{
    return x->rank - MAX_SPATIAL_AXES + axis;
}

static void lay_out(nearest_job *job, const op_call *call, workspace *space)
{
    const wk_tensor *x = job->input = call->inputs[0], *y = job->output = call->outputs[0];
    job->backward = call->op == &resize_backward_op;
    for (int axis = 0; axis < MAX_SPATIAL_AXES; axis++) {
        int dim = dim_of(x, axis);
        job->image_sizes[axis] = dim < 2 ? 1 : (job->backward ? y : x)->sizes[dim];
        job->resized_sizes[axis] = dim < 2 ? 1 : (job->backward ? x : y)->sizes[dim];
        job->sources[axis] = workspace_take(space, job->resized_sizes[axis], sizeof(int64_t));
    }
    job->input_copy = x->sizes[1] > FEW_CHANNELS ? take_channels_last(space, x) : NULL;
}

void prepare_nearest(op_call *call)
{
    nearest_job job;
    workspace space = {0};
    lay_out(&job, call, &space);
    call->scratch_size = space.size;
}

static int64_t stride_of(const wk_tensor *x, int axis)
{
    return dim_of(x, axis) < 2 ? 0 : x->strides[dim_of(x, axis)] * element_size(x);
}

static char *row_of(const wk_tensor *x, int64_t sample, int64_t depth, int64_t height)
{
    return (char *)x->data + sample * x->strides[0] * element_size(x) + depth * stride_of(x, 0) +
           height * stride_of(x, 1);
}

static void transfer_row(const nearest_job *job, char *to, char *from)
{
    const wk_tensor *x = job->input;
    int64_t size = element_size(x), channels = x->sizes[1];
    int64_t length = x->strides[1] == 1 ? channels : 1;
    item_places image = {.index_stride = stride_of(job->backward ? job->output : x, 2)};
    item_places resized = {.step = stride_of(job->backward ? x : job->output, 2)};
    item_transfer items = {job->backward ? image : resized, job->backward ? resized : image,
                           (char *)job->sources[2], sizeof(int64_t), job->resized_sizes[2]};
    for (int64_t channel = 0; channel < channels; channel += length) {
        items.to.data = to + channel * size;
        items.from.data = from + channel * x->strides[1] * size;
        if (job->backward)
            add_items(&items, length, x->dtype);
        else
            move_items(&items, length * size);
    }
}

static void resize_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const nearest_job *job = context;
    const int64_t *sizes = job->resized_sizes;
    int64_t bytes = sizes[2] * job->output->sizes[1] * element_size(job->output);
    const char *previous = NULL;
    for (int64_t row = begin; row < end; row++) {
        int64_t plane = row / sizes[1];
        char *to = (char *)job->output->data + row * bytes;
        char *from = row_of(job->input, plane / sizes[0], job->sources[0][plane % sizes[0]],
                            job->sources[1][row % sizes[1]]);
        if (from == previous)
            memcpy(to, to - bytes, (size_t)bytes);
        else
            transfer_row(job, to, from);
        previous = from;
    }
}

/* Sources never fall along an axis, so the places that share one are neighbours. */
static int64_t first_place_from(const nearest_job *job, int axis, int64_t source)
{
    int64_t low = 0, high = job->resized_sizes[axis];
    while (low < high) {
        int64_t middle = (low + high) / 2;
        bool is_before = job->sources[axis][middle] < source;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    return low;
}

static void sum_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const nearest_job *job = context;
    const int64_t *sizes = job->image_sizes, *counts = job->resized_sizes;
    int64_t bytes = sizes[2] * job->output->sizes[1] * element_size(job->output);
    for (int64_t row = begin; row < end; row++) {
        int64_t plane = row / sizes[1], depth = plane % sizes[0], height = row % sizes[1];
        char *to = memset((char *)job->output->data + row * bytes, 0, (size_t)bytes);
        for (int64_t d = first_place_from(job, 0, depth);
             d < counts[0] && job->sources[0][d] == depth; d++) {
            for (int64_t h = first_place_from(job, 1, height);
                 h < counts[1] && job->sources[1][h] == height; h++)
                transfer_row(job, to, row_of(job->input, plane / sizes[0], d, h));
        }
    }
}

void run_nearest(const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *y = call->outputs[0];
    if (y->numel == 0)
        return;
    nearest_job job;
    lay_out(&job, call, &(workspace){call->scratch, 0});
    for (int axis = 0; axis < MAX_SPATIAL_AXES; axis++) {
        int own = dim_of(x, axis) - 2;
        double weight;
        for (int64_t place = 0; place < job.resized_sizes[axis]; place++)
            job.sources[axis][place] =
                own < 0
                    ? 0
                    : resize_window(call->attrs, own, job.image_sizes[axis], place, &weight).first;
    }
    if (job.input_copy) {
        job.staged = *x;
        job.staged.data = (void *)read_channels_last(x, job.input_copy);
        tensor_order_channels_last(&job.staged);
        job.input = &job.staged;
    }
    int64_t rows = y->numel / (y->sizes[1] * y->sizes[y->rank - 1]);
    int64_t row_cost = (job.backward ? x->numel + y->numel : y->numel) / rows;
    parallel_for(rows, ceil_div(ELEMENTWISE_GRAIN, row_cost), job.backward ? sum_rows : resize_rows,
                 &job);
}
