/* Each dimension of the result is a few runs that step evenly through the input, so the result is a
 * few blocks that are each one strided copy. */
#include "libtensor/ops/pad.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

enum {
    CACHED_BYTES = 128 << 10 /* of the result, whose borders are written while it is near */
};

typedef struct run {
    int64_t first, step; /* in the input */
    int64_t length;      /* at most */
    bool is_constant;
} run;

static int64_t wrap_around(int64_t position, int64_t period)
{
    int64_t rest = position % period;
    return rest < 0 ? rest + period : rest;
}

/* The run that starts at `position`, which counts from the input's first element. */
static run run_at(wk_pad_mode mode, int64_t position, int64_t size)
{
    if (position >= 0 && position < size)
        return (run){position, 1, size - position, false};
    if (mode == WK_PAD_CIRCULAR) {
        int64_t first = wrap_around(position, size);
        return (run){first, 1, size - first, false};
    }
    if (mode == WK_PAD_REFLECT && size > 1) {
        int64_t period = 2 * (size - 1), phase = wrap_around(position, period);
        return phase < size - 1 ? (run){phase, 1, size - phase, false}
                                : (run){period - phase, -1, period - phase, false};
    }
    bool is_constant = mode == WK_PAD_CONSTANT;
    return position < 0 ? (run){0, 0, -position, is_constant}
                        : (run){size - 1, 0, INT64_MAX, is_constant};
}

/* The dimensions before `dim` are settled: there `output` and `x` have equal sizes. */
static __attribute__((noinline)) void
pad_from(const pad_attrs *attrs,
         int dim, // NOLINT(misc-no-recursion): once for each dimension
         const wk_tensor *output, wk_tensor x)
{
    if (dim == x.rank) {
        copy_elements(output, &x);
        return;
    }
    int64_t before = attrs->before.items[dim].concrete;
    if (attrs->mode == WK_PAD_CIRCULAR) {
        int64_t cut = max_int64(-before, 0);
        x = part_of(&x, dim, cut,
                    x.sizes[dim] - cut + min_int64(attrs->after.items[dim].concrete, 0), 1);
        before += cut;
    }
    for (int64_t done = 0; done < output->sizes[dim];) {
        run next = run_at(attrs->mode, done - before, x.sizes[dim]);
        int64_t length = min_int64(next.length, output->sizes[dim] - done);
        wk_tensor block = part_of(output, dim, done, length, 1);
        if (next.is_constant) {
            fill_elements(&block, attrs->value);
        } else {
            wk_tensor source = part_of(&x, dim, next.first, length, next.step);
            pad_from(attrs, dim + 1, &block, source);
        }
        done += length;
    }
}

typedef struct pad_job {
    const op_call *call;
    int dim; /* one that is not padded */
} pad_job;

static void pad_share(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const pad_job *job = context;
    const wk_tensor *whole = job->call->outputs[0];
    int64_t at_once =
        ceil_div(CACHED_BYTES, whole->numel / whole->sizes[job->dim] * element_size(whole));
    for (int64_t first = begin; first < end; first += at_once) {
        int64_t count = min_int64(at_once, end - first);
        wk_tensor output = part_of(whole, job->dim, first, count, 1);
        pad_from(job->call->attrs, 0, &output,
                 part_of(job->call->inputs[0], job->dim, first, count, 1));
    }
}

/* Borders share cache lines with the inside, so a thread takes all blocks of its samples. */
static void run_pad(const op_call *call)
{
    const pad_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    if (output->numel == 0)
        return;
    int order[WK_MAX_DIMS];
    tensor_memory_order(output, order);
    for (int i = 0; i < output->rank; i++) {
        int dim = order[i];
        int64_t size = output->sizes[dim];
        if (attrs->before.items[dim].concrete != 0 || attrs->after.items[dim].concrete != 0)
            break;
        if (size % parallel_workers() == 0 || size > 4 * parallel_workers()) {
            parallel_for(size, ceil_div(ELEMENTWISE_GRAIN, output->numel / size), pad_share,
                         &(pad_job){call, dim});
            return;
        }
    }
    pad_from(attrs, 0, output, *call->inputs[0]);
}

const kernel pad_kernels[] = {
    {&pad_op, .run = run_pad},
    {0},
};
