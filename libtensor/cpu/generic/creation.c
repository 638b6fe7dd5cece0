#include "libtensor/ops/creation.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/dynamic.h"

enum {
    CHUNK_LENGTH = 256
};

static void run_full_like(const op_call *call)
{
    const full_like_attrs *attrs = call->attrs;
    fill_elements(call->outputs[0], attrs->value);
}

/* Stores start + i * step for each element i of a vector, where i starts at `origin`. */
static void store_real_steps(const wk_tensor *output, double start, double step, int64_t origin)
{
    int64_t size = element_size(output);
    for (int64_t first = 0; first < output->numel; first += CHUNK_LENGTH) {
        double values[CHUNK_LENGTH];
        int count = (int)min_int64(CHUNK_LENGTH, output->numel - first);
        for (int i = 0; i < count; i++)
            values[i] = start + step * ((double)(origin + first) + i);
        dtypes[output->dtype].store_reals((char *)output->data + first * size, size, values, count);
    }
}

static void store_integer_steps(const wk_tensor *output, int64_t start, int64_t step)
{
    int64_t size = element_size(output);
    for (int64_t first = 0; first < output->numel; first += CHUNK_LENGTH) {
        int64_t values[CHUNK_LENGTH];
        int64_t count = min_int64(CHUNK_LENGTH, output->numel - first);
        for (int64_t i = 0; i < count; i++)
            values[i] = (int64_t)((uint64_t)start + (uint64_t)step * (uint64_t)(first + i));
        dtypes[output->dtype].store_integers((char *)output->data + first * size, size, values,
                                             count);
    }
}

static void run_arange(const op_call *call)
{
    const range_attrs *attrs = call->attrs;
    if (is_floating(attrs->dtype))
        store_real_steps(call->outputs[0], attrs->start, attrs->step, 0);
    else
        store_integer_steps(call->outputs[0], (int64_t)attrs->start, (int64_t)attrs->step);
}

/* The second half counts back from the end, so that both ends are exact. */
static void run_linspace(const op_call *call)
{
    const range_attrs *attrs = call->attrs;
    int64_t count = attrs->count.concrete;
    int64_t half = count == 1 ? 1 : count / 2;
    double step = (attrs->end - attrs->start) / (double)max_int64(count - 1, 1);
    wk_tensor first = part_of(call->outputs[0], 0, 0, half, 1);
    wk_tensor second = part_of(call->outputs[0], 0, half, count - half, 1);
    store_real_steps(&first, attrs->start, step, 0);
    store_real_steps(&second, attrs->end, step, 1 - second.numel);
}

static void run_sizes(const op_call *call)
{
    const sizes_attrs *attrs = call->attrs;
    for (int i = 0; i < attrs->sizes.count; i++)
        ((int64_t *)call->outputs[0]->data)[i] = attrs->sizes.items[i].concrete;
}

const kernel creation_kernels[] = {
    {&full_like_op, .run = run_full_like},
    {&arange_op, .run = run_arange},
    {&sizes_op, .run = run_sizes},
    {&linspace_op, .run = run_linspace},
    {0},
};
