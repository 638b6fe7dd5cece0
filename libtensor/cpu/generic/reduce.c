/* Reductions of bools and integers. */
#include "libtensor/ops/reduce.h"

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

/* The terms as int64: where they lie if they are that already, and else in `buffer`. */
static const int64_t *read_terms(int64_t *buffer, wk_dtype dtype, const char *from, int64_t stride,
                                 int64_t count)
{
    if (dtype == WK_INT64 && stride == sizeof *buffer)
        return (const int64_t *)from;
    dtypes[dtype].load_integers(buffer, from, stride, count);
    return buffer;
}

/* Each term is combined with `flip` by exclusive or. It is inlined, so that `merge` is too. */
static inline __attribute__((always_inline)) void
fold_integers(accumulator *totals, const term_block *block, int64_t flip,
              accumulator (*merge)(accumulator a, accumulator b))
{
    wk_dtype dtype = block->call->inputs[0]->dtype;
    int64_t buffer[REDUCTION_TILE];
    if (block->lines > block->length || (block->lines >= 16 && block->stride < block->step)) {
        for (int64_t i = 0; i < block->length; i++) {
            const int64_t *terms = read_terms(buffer, dtype, block->data + i * block->step,
                                              block->stride, block->lines);
            for (int64_t j = 0; j < block->lines; j++)
                totals[j] = merge(totals[j], (accumulator){.integer = terms[j] ^ flip});
        }
        return;
    }
    for (int64_t j = 0; j < block->lines; j++) {
        int64_t total = totals[j].integer;
        for (int64_t first = 0; first < block->length; first += REDUCTION_TILE) {
            int64_t count = min_int64(block->length - first, REDUCTION_TILE);
            const int64_t *terms =
                read_terms(buffer, dtype, block->data + j * block->stride + first * block->step,
                           block->step, count);
            for (int64_t i = 0; i < count; i++)
                total = merge((accumulator){.integer = total},
                              (accumulator){.integer = terms[i] ^ flip})
                            .integer;
        }
        totals[j].integer = total;
    }
}

static void fold_sum(accumulator *totals, const term_block *block)
{
    fold_integers(totals, block, 0, add_integers);
}

static void run_sum(const op_call *call)
{
    run_reduction(call, &(reducer){{.integer = 0}, fold_sum, .merge = add_integers});
}

static void fold_product(accumulator *totals, const term_block *block)
{
    fold_integers(totals, block, 0, multiply_integers);
}

static void run_prod(const op_call *call)
{
    run_reduction(call, &(reducer){{.integer = 1}, fold_product, .merge = multiply_integers});
}

/* The bits to flip, so that the wanted element is the largest as a signed integer. */
static int64_t order_flip(const op_call *call)
{
    int64_t flip = call->inputs[0]->dtype == WK_UINT64 ? INT64_MIN : 0;
    return call->op == &amin_op ? ~flip : flip;
}

static void fold_extreme(accumulator *totals, const term_block *block)
{
    fold_integers(totals, block, order_flip(block->call), larger_integer);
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
    fold_integers(totals, block, 1, add_integers);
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
