/* Reductions of bools and integers. */
#include "libtensor/ops/reduce.h"

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/order.h"
#include "libtensor/cpu/reduce_loop.h"

enum {
    BUFFER_LENGTH = 256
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
    return call->op == &amin_op ? ~flip : flip;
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

static void choose_in_lines(void *context, const line_group *lines)
{
    const op_call *call = context;
    for (int64_t j = 0; j < lines->count; j++) {
        strided_row line = {line_start(lines, 0, j), lines->steps[0], call->inputs[0]->dtype};
        int64_t position = find_extreme(line, lines->length, call->op == &max_dim_op);
        line.data += position * line.stride;
        convert_row((strided_row){line_start(lines, 1, j), 0, line.dtype}, line, 1);
        *(int64_t *)line_start(lines, 2, j) = position;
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
