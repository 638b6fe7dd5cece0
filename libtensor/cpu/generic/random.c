#include "libtensor/ops/random.h"

#include <math.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/philox.h"
#include "libtensor/dispatch/kernel.h"

/* Reads a stream from its start. */
typedef struct bit_reader {
    random_state source;
    uint64_t used; /* words */
    uint32_t words[PHILOX_BLOCK];
} bit_reader;

static uint64_t next_bits(bit_reader *reader)
{
    uint64_t place = reader->used % PHILOX_BLOCK;
    if (place == 0)
        find_dense_loops()->philox_block(reader->source, (int64_t)(reader->used / PHILOX_BLOCK),
                                         reader->words);
    reader->used += 2;
    return join_words(reader->words + place);
}

/* Draws from the last, incomplete multiple of `range` are refused, so no value is favoured. */
static uint64_t next_below(bit_reader *reader, uint64_t range)
{
    for (;;) {
        uint64_t bits = next_bits(reader);
        uint64_t value = bits % range;
        if (bits - value <= -range)
            return value;
    }
}

static void run_randint(const op_call *call)
{
    const randint_attrs *attrs = call->attrs;
    bit_reader reader = {.source = take_random_stream()};
    uint64_t *output = call->outputs[0]->data;
    uint64_t low = (uint64_t)attrs->low.concrete;
    for (int64_t i = 0; i < call->outputs[0]->numel; i++)
        output[i] = low + next_below(&reader, (uint64_t)attrs->high.concrete - low);
}

static void run_randperm(const op_call *call)
{
    bit_reader reader = {.source = take_random_stream()};
    int64_t *output = call->outputs[0]->data;
    for (int64_t i = 0; i < call->outputs[0]->numel; i++) {
        uint64_t other = next_below(&reader, (uint64_t)i + 1);
        output[i] = i;
        output[i] = output[other];
        output[other] = i;
    }
}

static void run_bernoulli(const op_call *call)
{
    const wk_tensor *output = call->outputs[0];
    const dtype_info *type = &dtypes[output->dtype];
    bit_reader reader = {.source = take_random_stream()};
    copy_elements(output, call->inputs[0]);
    for (int64_t first = 0; first < output->numel; first += PHILOX_BLOCK) {
        double values[PHILOX_BLOCK];
        char *data = (char *)output->data + first * type->size;
        int64_t count = min_int64(PHILOX_BLOCK, output->numel - first);
        type->load_reals(values, data, type->size, count);
        for (int64_t i = 0; i < count; i++) {
            if (!(values[i] >= 0 && values[i] <= 1)) {
                record_error(WK_ERROR_ARGUMENT, "the probability %g is outside [0, 1]", values[i]);
                return;
            }
            values[i] = unit_double(next_bits(&reader)) < values[i];
        }
        type->store_reals(data, type->size, values, count);
    }
}

/* Loads a row of weights, divided by the largest so that no sum overflows. */
static bool load_weights(const wk_tensor *x, int64_t row, double *weights)
{
    int64_t size = element_size(x), classes = x->sizes[1];
    dtypes[x->dtype].load_reals(weights, (char *)x->data + row * x->strides[0] * size,
                                x->strides[1] * size, classes);
    double largest = 0;
    for (int64_t i = 0; i < classes; i++) {
        if (!(weights[i] >= 0) || isinf(weights[i]))
            return fail(WK_ERROR_ARGUMENT, "row %" PRId64 " has the weight %g", row, weights[i]);
        largest = weights[i] > largest ? weights[i] : largest;
    }
    if (largest == 0)
        return fail(WK_ERROR_ARGUMENT, "all the weights of row %" PRId64 " are 0", row);
    for (int64_t i = 0; i < classes; i++)
        weights[i] /= largest;
    return true;
}

/* `tree` has the weights as its leaves, from `classes` on. Node i is the sum of 2i and 2i + 1. */
static void sum_children(double *tree, int64_t node)
{
    tree[node] = tree[2 * node] + tree[2 * node + 1];
}

static int64_t draw_leaf(const double *tree, int64_t classes, bit_reader *reader)
{
    double rest = unit_double(next_bits(reader)) * tree[1];
    int64_t node = 1;
    while (node < classes) {
        node *= 2;
        if (rest >= tree[node] && tree[node + 1] > 0)
            rest -= tree[node++];
    }
    return node;
}

static void draw_row(const op_call *call, int64_t row, bit_reader *reader)
{
    const multinomial_attrs *attrs = call->attrs;
    int64_t classes = call->inputs[0]->sizes[1];
    int64_t *output = (int64_t *)call->outputs[0]->data + row * attrs->count.concrete;
    double *tree = call->scratch;
    for (int64_t node = classes - 1; node > 0; node--)
        sum_children(tree, node);

    /* A weight that is taken becomes -0, which tells it from those that were 0 all along. */
    for (int64_t i = 0; i < classes; i++)
        tree[classes + i] = fabs(tree[classes + i]);
    int64_t next_unweighted = classes;
    for (int64_t i = 0; i < attrs->count.concrete; i++) {
        while (tree[1] == 0 && signbit(tree[next_unweighted]))
            next_unweighted++;
        int64_t node = tree[1] > 0 ? draw_leaf(tree, classes, reader) : next_unweighted;
        output[i] = node - classes;
        if (attrs->replacement)
            continue;
        tree[node] = -0.0;
        for (node /= 2; node > 0; node /= 2)
            sum_children(tree, node);
    }
}

static void prepare_multinomial(op_call *call)
{
    call->scratch_size = 2 * (size_t)call->inputs[0]->sizes[1] * sizeof(double);
}

static void run_multinomial(const op_call *call)
{
    const wk_tensor *weights = call->inputs[0];
    bit_reader reader = {.source = take_random_stream()};
    double *leaves = (double *)call->scratch + weights->sizes[1];
    for (int64_t row = 0; row < weights->sizes[0] && load_weights(weights, row, leaves); row++)
        draw_row(call, row, &reader);
}

const kernel random_kernels[] = {
    {&randint_op, .run = run_randint},
    {&randperm_op, .run = run_randperm},
    {&bernoulli_op, .run = run_bernoulli},
    {&multinomial_op, run_multinomial, .prepare = prepare_multinomial},
    {0},
};
