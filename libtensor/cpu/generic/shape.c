#include "libtensor/ops/shape.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/join.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

static void run_cat(const op_call *call)
{
    join_inputs(call, ((const cat_attrs *)call->attrs)->dim);
}

static void run_split(const op_call *call)
{
    int dim = ((const split_attrs *)call->attrs)->dim;
    int64_t first = 0;
    for (int i = 0; i < call->output_count; i++) {
        wk_tensor part = part_of(call->inputs[0], dim, first, call->outputs[i]->sizes[dim], 1);
        copy_elements(call->outputs[i], &part);
        first += part.sizes[dim];
    }
}

/* Copies `length` items along `dim`. */
static void copy_items(const wk_tensor *to, int64_t to_first, const wk_tensor *from,
                       int64_t from_first, int dim, int64_t length)
{
    wk_tensor target = part_of(to, dim, to_first, length, 1);
    wk_tensor source = part_of(from, dim, from_first, length, 1);
    copy_elements(&target, &source);
}

/* The block at the start of `x` that has the sizes of `model` in its first `count` dimensions. */
static wk_tensor corner_of(wk_tensor x, const wk_tensor *model, int count)
{
    for (int d = 0; d < count; d++)
        x = part_of(&x, d, 0, model->sizes[d], 1);
    return x;
}

/* Copies the input into a corner, and then doubles that along each dimension in turn. */
static void run_repeat(const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    if (output->numel == 0)
        return;
    wk_tensor block = corner_of(*output, x, x->rank);
    copy_elements(&block, x);
    for (int d = x->rank - 1; d >= 0; d--) {
        block = corner_of(*output, x, d);
        for (int64_t done = x->sizes[d]; done < output->sizes[d]; done *= 2)
            copy_items(&block, done, &block, 0, d, min_int64(done, output->sizes[d] - done));
    }
}

static void run_repeat_positions(const op_call *call)
{
    const wk_tensor *counts = call->inputs[0];
    int64_t *output = call->outputs[0]->data;
    for (int64_t i = 0; i < counts->numel; i++) {
        for (int64_t left = ((const int64_t *)counts->data)[i * counts->strides[0]]; left > 0;
             left--)
            *output++ = i;
    }
}

static void run_flip(const op_call *call)
{
    const flip_attrs *attrs = call->attrs;
    wk_tensor reversed = *call->inputs[0];
    for (int i = 0; i < attrs->dims.count; i++) {
        int dim = (int)attrs->dims.items[i];
        reversed = part_of(&reversed, dim, reversed.sizes[dim] - 1, reversed.sizes[dim], -1);
    }
    copy_elements(call->outputs[0], &reversed);
}

static void run_roll(const op_call *call)
{
    const roll_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    int64_t size = x->sizes[attrs->dim], distance = roll_distance(attrs->shift.concrete, size);
    copy_items(output, distance, x, 0, attrs->dim, size - distance);
    copy_items(output, 0, x, size - distance, attrs->dim, distance);
}

static void zero_outside_triangle(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const op_call *call = context;
    const triangle_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    int64_t rows = output->sizes[output->rank - 2], columns = output->sizes[output->rank - 1];
    int64_t size = element_size(output);
    for (int64_t i = begin; i < end; i++) {
        char *row = (char *)output->data + i * columns * size;
        int64_t edge =
            max_int64(0, min_int64(i % rows + attrs->diagonal.concrete + !attrs->upper, columns));
        if (attrs->upper)
            memset(row, 0, (size_t)(edge * size));
        else
            memset(row + edge * size, 0, (size_t)((columns - edge) * size));
    }
}

static void run_triangle(const op_call *call)
{
    const wk_tensor *output = call->outputs[0];
    int64_t columns = output->sizes[output->rank - 1];
    if (output->numel == 0)
        return;
    copy_elements(output, call->inputs[0]);
    parallel_for(output->numel / columns, ceil_div(ELEMENTWISE_GRAIN, columns),
                 zero_outside_triangle, (void *)call);
}

const kernel shape_kernels[] = {
    {&cat_op, .run = run_cat},           {&split_op, .run = run_split},
    {&repeat_op, .run = run_repeat},     {&repeat_positions_op, .run = run_repeat_positions},
    {&flip_op, .run = run_flip},         {&roll_op, .run = run_roll},
    {&triangle_op, .run = run_triangle}, {0},
};
