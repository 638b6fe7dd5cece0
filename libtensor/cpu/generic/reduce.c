/* Reductions of bools and integers. */
#include "libtensor/ops/reduce.h"

#include <string.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/order.h"
#include "libtensor/cpu/reduce_loop.h"

enum {
    BUFFER_LENGTH = 256,
    SEARCH_STEP = 32 /* elements that a search loads at once */
};

static accumulator add_integers(accumulator a, accumulator b)
{
    return (accumulator){.integer = (int64_t)((uint64_t)a.integer + (uint64_t)b.integer)};
}

static accumulator multiply_integers(accumulator a, accumulator b)
{
    return (accumulator){.integer = (int64_t)((uint64_t)a.integer * (uint64_t)b.integer)};
}

static accumulator larger_integer(accumulator a, accumulator b)
{
    return (accumulator){.integer = max_int64(a.integer, b.integer)};
}

static void fold_sum(accumulator *totals, const term_block *block)
{
    find_dense_loops()->fold_integers(totals, block, INTEGER_SUM, 0);
}

static void run_sum(const op_call *call)
{
    run_reduction(call, &(reducer){{.integer = 0}, fold_sum, .merge = add_integers});
}

static void fold_product(accumulator *totals, const term_block *block)
{
    find_dense_loops()->fold_integers(totals, block, INTEGER_PRODUCT, 0);
}

static void run_prod(const op_call *call)
{
    run_reduction(call, &(reducer){{.integer = 1}, fold_product, .merge = multiply_integers});
}

/* The bits to flip, so that the wanted element is the largest as a signed integer. */
static int64_t order_flip(const op_call *call)
{
    const dtype_info *type = &dtypes[call->inputs[0]->dtype];
    int64_t flip = type->is_signed ? 0 : (int64_t)(UINT64_MAX << (8 * type->size - 1));
    return call->op == &amin_op || call->op == &min_dim_op ? ~flip : flip;
}

static void fold_extreme(accumulator *totals, const term_block *block)
{
    find_dense_loops()->fold_integers(totals, block, INTEGER_LARGEST, order_flip(block->call));
}

static void finish_extreme(accumulator *totals, int64_t count, const op_call *call)
{
    int64_t flip = order_flip(call);
    for (int64_t i = 0; i < count; i++)
        totals[i].integer ^= flip;
}

static void run_extreme(const op_call *call)
{
    run_reduction(
        call,
        &(reducer){{.integer = INT64_MIN}, fold_extreme, larger_integer, .finish = finish_extreme});
}

static void fold_false_count(accumulator *totals, const term_block *block)
{
    find_dense_loops()->fold_integers(totals, block, INTEGER_SUM, 1);
}

static void finish_all(accumulator *totals, int64_t count, const op_call *call)
{
    (void)call;
    for (int64_t i = 0; i < count; i++)
        totals[i].integer = totals[i].integer == 0;
}

static void run_all(const op_call *call)
{
    run_reduction(call,
                  &(reducer){{.integer = 0}, fold_false_count, add_integers, .finish = finish_all});
}

static int64_t find_extreme(strided_row line, int64_t length, bool largest)
{
    uint64_t keys[BUFFER_LENGTH];
    uint64_t best = UINT64_MAX;
    int64_t position = 0;
    for (int64_t first = 0; first < length; first += BUFFER_LENGTH) {
        int64_t count = min_int64(length - first, BUFFER_LENGTH);
        load_order_keys(keys, line, count, largest);
        line.data += count * line.stride;
        for (int64_t i = 0; i < count; i++) {
            /* NaN is the extreme in both directions. */
            uint64_t key = is_floating(line.dtype) && keys[i] == UINT64_MAX ? 0 : keys[i];
            if (key < best) {
                best = key;
                position = first + i;
            }
        }
    }
    return position;
}

/* The first element that has the low bits of `wanted`. There is one. */
static int64_t find_integer(strided_row line, int64_t length, int64_t wanted)
{
    const uint64_t own_bits = UINT64_MAX >> (64 - 8 * dtypes[line.dtype].size);
    for (int64_t first = 0; first < length; first += SEARCH_STEP) {
        int64_t values[SEARCH_STEP], count = min_int64(length - first, SEARCH_STEP);
        dtypes[line.dtype].load_integers(values, line.data + first * line.stride, line.stride,
                                         count);
        for (int64_t i = 0; i < count; i++) {
            if (((uint64_t)(values[i] ^ wanted) & own_bits) == 0)
                return first + i;
        }
    }
    return 0;
}

/* The extremes of integers are found in vectors, and then looked for. */
static void choose_in_lines(void *context, const line_group *lines)
{
    const op_call *call = context;
    const wk_dtype dtype = call->inputs[0]->dtype;
    const bool folds = !is_floating(dtype) && dtype != WK_BOOL;
    for (int64_t first = 0; first < lines->count; first += SEARCH_STEP) {
        term_block block = {call,
                            line_start(lines, 0, first),
                            lines->length,
                            lines->steps[0],
                            min_int64(lines->count - first, SEARCH_STEP),
                            lines->strides[0],
                            dtype};
        accumulator extremes[SEARCH_STEP];
        for (int i = 0; i < SEARCH_STEP; i++)
            extremes[i].integer = INT64_MIN;
        if (folds) {
            fold_extreme(extremes, &block);
            finish_extreme(extremes, block.lines, call);
        }
        for (int64_t j = first; j < first + block.lines; j++) {
            strided_row line = {line_start(lines, 0, j), lines->steps[0], dtype};
            int64_t position = folds
                                   ? find_integer(line, lines->length, extremes[j - first].integer)
                                   : find_extreme(line, lines->length, call->op == &max_dim_op);
            memcpy(line_start(lines, 1, j), line.data + position * line.stride,
                   (size_t)dtypes[dtype].size);
            *(int64_t *)line_start(lines, 2, j) = position;
        }
    }
}

void run_extreme_with_index(const op_call *call)
{
    wk_tensor values = output_with_kept_dims(call, 0), indices = output_with_kept_dims(call, 1);
    line_walk walk;
    line_walk_init(&walk, WK_ARRAY(const wk_tensor *, call->inputs[0], &values, &indices), 3,
                   only_reduced_dim(call->attrs));
    line_walk_run(&walk, choose_in_lines, (void *)call);
}

const kernel reduce_kernels[] = {
    {&sum_op, run_sum, .prepare = prepare_reduction},
    {&prod_op, run_prod, .prepare = prepare_reduction},
    {&amax_op, run_extreme, .prepare = prepare_reduction},
    {&amin_op, run_extreme, .prepare = prepare_reduction},
    {&any_op, run_sum, .prepare = prepare_reduction},
    {&all_op, run_all, .prepare = prepare_reduction},
    {&max_dim_op, .run = run_extreme_with_index},
    {&min_dim_op, .run = run_extreme_with_index},
    {0},
};
