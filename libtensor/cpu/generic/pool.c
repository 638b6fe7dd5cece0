/* Max pooling of integers. */
#include "libtensor/ops/pool.h"

#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

typedef struct maximum {
    int64_t value, position;
} maximum;

static bool is_greater(int64_t a, int64_t b, wk_dtype dtype)
{
    return dtype == WK_UINT64 ? (uint64_t)a > (uint64_t)b : a > b;
}

/* The maximum in a box of `volume` elements, of the channel that starts at `start`. */
static maximum search_box(const op_call *call, const axis_window *box, int64_t volume,
                          int64_t start)
{
    const wk_tensor *x = call->inputs[0];
    maximum best = {0};
    for (int64_t k = 0; k < volume; k++) {
        int64_t offset = start, position = 0, inner = volume;
        for (int axis = 0; axis < x->rank - 2; axis++) {
            inner /= box[axis].count; // NOLINT(clang-analyzer-core.DivideZero): no window is empty
            int64_t i =
                box[axis].first + k / inner % box[axis].count * pool_step(call->attrs, axis);
            offset += i * x->strides[2 + axis];
            position = position * x->sizes[2 + axis] + i;
        }
        int64_t value = load_integer(x->dtype, (const char *)x->data + offset * element_size(x));
        if (k == 0 || is_greater(value, best.value, x->dtype))
            best = (maximum){value, position};
    }
    return best;
}

/* The items are the result's pixels, whose channels lie together. */
static void pool_pixels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const op_call *call = context;
    const wk_tensor *x = call->inputs[0], *y = call->outputs[0];
    for (int64_t pixel = begin; pixel < end; pixel++) {
        axis_window box[MAX_SPATIAL_AXES] = {0};
        int64_t sample = pixel, volume = 1;
        for (int dim = x->rank - 1; dim >= 2; sample /= y->sizes[dim--]) {
            box[dim - 2] = pool_window(call->attrs, dim - 2, x->sizes[dim], sample % y->sizes[dim]);
            volume *= box[dim - 2].count;
        }
        for (int64_t channel = 0; channel < x->sizes[1]; channel++) {
            maximum best =
                search_box(call, box, volume, sample * x->strides[0] + channel * x->strides[1]);
            int64_t to = pixel * x->sizes[1] + channel;
            store_integer(y->dtype, (char *)y->data + to * element_size(y), best.value);
            if (((const pool_attrs *)call->attrs)->with_positions)
                ((int32_t *)call->outputs[1]->data)[to] = (int32_t)best.position;
        }
    }
}

static void run_max_pool(const op_call *call)
{
    const wk_tensor *y = call->outputs[0];
    parallel_for(y->numel / y->sizes[1], ceil_div(ELEMENTWISE_GRAIN / 16, y->sizes[1]), pool_pixels,
                 (void *)call);
}

const kernel pool_kernels[] = {
    {&max_pool_op, .run = run_max_pool},
    {0},
};
