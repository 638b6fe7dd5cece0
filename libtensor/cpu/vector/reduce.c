#include "libtensor/ops/reduce.h"

#include <math.h>

#include "libtensor/cpu/reduce_loop.h"
#include "libtensor/cpu/vector/strip.h"

/* How many terms a lane gathers in `real` before they move to the accumulator. */
enum {
    LANE_RUN = 128
};

/* From here up, a total has lost nothing that matters to terms that underflowed. */
#define SAFE_DOUBLE_TOTAL 1e-290
#define SAFE_TOTAL (sizeof(real) == sizeof(double) ? SAFE_DOUBLE_TOTAL : 1e-30)

typedef enum fold_kind {
    FOLD_SUM,
    FOLD_SQUARES,
    FOLD_PRODUCT,
    FOLD_MAX,
    FOLD_NEGATED_MAX,
} fold_kind;

static accumulator add_reals(accumulator a, accumulator b)
{
    return (accumulator){a.real + b.real};
}

static accumulator multiply_reals(accumulator a, accumulator b)
{
    return (accumulator){a.real * b.real};
}

static accumulator larger_real(accumulator a, accumulator b)
{
    return (accumulator){a.real > b.real || isnan(a.real) ? a.real : b.real};
}

/* The functions that take a fold_kind are inlined with a constant one. */
ALWAYS_INLINE real identity_of(fold_kind kind)
{
    return kind >= FOLD_MAX ? -INFINITY : kind == FOLD_PRODUCT ? 1 : 0;
}

ALWAYS_INLINE vec term_of(fold_kind kind, vec v)
{
    return kind == FOLD_SQUARES ? v * v : kind == FOLD_NEGATED_MAX ? -v : v;
}

ALWAYS_INLINE vec combine(fold_kind kind, vec a, vec b)
{
    if (kind >= FOLD_MAX) /* a mask of all bits is a NaN */
        return (vec)((vec_mask)vec_max(a, b) | vec_is_nan(a));
    return kind == FOLD_PRODUCT ? a * b : a + b;
}

/* Halves that are left over from the fours are not worth inline code. */
ALWAYS_INLINE vec load_rest(const char *from, int64_t stride, int64_t count, wk_dtype dtype)
{
    return holds_halves(dtype) || stride != sizeof(real)
               ? gather_lanes(from, stride, count, dtype)
               : vec_load_up_to((const real *)from, count);
}

/* Combines four vectors of `lanes` terms that lie `gap` bytes apart. Those of halves are whole. */
ALWAYS_INLINE vec combine_four(fold_kind kind, const char *from, int64_t gap, int64_t lanes,
                               wk_dtype dtype)
{
    vec terms[4];
    if (holds_halves(dtype)) {
        vec_widen_several(terms, 4, from, gap, dtype);
    } else {
#pragma GCC unroll 4
        for (int i = 0; i < 4; i++)
            terms[i] = vec_load_up_to((const real *)(from + i * gap), lanes);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        terms[i] = term_of(kind, terms[i]);
    return combine(kind, combine(kind, terms[0], terms[1]), combine(kind, terms[2], terms[3]));
}

ALWAYS_INLINE real combine_lanes(fold_kind kind, vec v)
{
    if (kind >= FOLD_MAX)
        return vec_largest(v) + vec_sum(vec_select(vec_is_nan(v), v, (vec){0}));
    if (kind != FOLD_PRODUCT)
        return vec_sum(v);
    real product = 1;
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        product *= v[lane];
    return product;
}

ALWAYS_INLINE double accumulate(fold_kind kind, double total, double part)
{
    if (kind >= FOLD_MAX)
        return larger_real((accumulator){total}, (accumulator){part}).real;
    return kind == FOLD_PRODUCT ? total * part : total + part;
}

/* The lanes hold neighbouring terms of one line. */
ALWAYS_INLINE real fold_along(fold_kind kind, const char *from, int64_t step, int64_t count,
                              wk_dtype dtype)
{
    vec partial = vec_splat(identity_of(kind));
    int64_t i = 0;
    for (; step == stored_size(dtype) && i + 4 * VEC_WIDTH <= count; i += 4 * VEC_WIDTH)
        partial = combine(kind, partial,
                          combine_four(kind, from + i * step, VEC_WIDTH * step, VEC_WIDTH, dtype));
    for (; i < count; i += VEC_WIDTH) {
        vec terms = term_of(kind, load_rest(from + i * step, step, count - i, dtype));
        partial = combine(kind, partial, fill_lanes_from(terms, count - i, identity_of(kind)));
    }
    return combine_lanes(kind, partial);
}

/* The lanes hold the first lines of a block. */
ALWAYS_INLINE vec fold_rows(fold_kind kind, vec partial, term_block block)
{
    int64_t row = 0;
    bool by_fours = block.stride == stored_size(block.dtype) &&
                    (block.lines >= VEC_WIDTH || !holds_halves(block.dtype));
    for (; by_fours && row + 4 <= block.length; row += 4)
        partial = combine(kind, partial,
                          combine_four(kind, block.data + row * block.step, block.step, block.lines,
                                       block.dtype));
#pragma GCC unroll 1
    for (; row < block.length; row++) {
        vec terms =
            load_rest(block.data + row * block.step, block.stride, block.lines, block.dtype);
        partial = combine(kind, partial, term_of(kind, terms));
    }
    return partial;
}

/* The lanes hold neighbouring lines. Memory is read in bands of rows that fit the nearest cache. */
ALWAYS_INLINE void fold_across(fold_kind kind, accumulator *totals, term_block block)
{
    vec partials[REDUCTION_TILE / VEC_WIDTH];
    int64_t vectors = ceil_div(block.lines, VEC_WIDTH);
    int64_t band_rows = 4 * (REDUCTION_TILE / block.lines);
    for (int64_t first = 0; first < block.length; first += band_rows) {
        term_block band = block;
        band.length = min_int64(block.length - first, band_rows);
        for (int64_t v = 0; v < vectors; v++) {
            band.data = block.data + first * block.step + v * VEC_WIDTH * block.stride;
            band.lines = block.lines - v * VEC_WIDTH;
            partials[v] =
                fold_rows(kind, first > 0 ? partials[v] : vec_splat(identity_of(kind)), band);
        }
    }
    for (int64_t j = 0; j < block.lines; j++) {
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): a block is never empty
        totals[j].real = accumulate(kind, totals[j].real, ((const real *)partials)[j]);
    }
}

ALWAYS_INLINE void fold_block(fold_kind kind, accumulator *totals, const term_block *block)
{
    bool short_lines = 2 * block->length < VEC_WIDTH;
    if (block->lines > 1 && (block->stride < block->step || short_lines)) {
        for (int64_t first = 0; first < block->length; first += LANE_RUN) {
            term_block run = *block;
            run.data += first * block->step;
            run.length = min_int64(block->length - first, LANE_RUN);
            fold_across(kind, totals, run);
        }
        return;
    }
    for (int64_t j = 0; j < block->lines; j++) {
        for (int64_t first = 0; first < block->length; first += LANE_RUN * VEC_WIDTH) {
            real part =
                fold_along(kind, block->data + j * block->stride + first * block->step, block->step,
                           min_int64(block->length - first, LANE_RUN * VEC_WIDTH), block->dtype);
            totals[j].real = accumulate(kind, totals[j].real, part);
        }
    }
}

static void fold_sum(accumulator *totals, const term_block *block)
{
    fold_block(FOLD_SUM, totals, block);
}

static void run_sum(const op_call *call)
{
    run_reduction(call, &(reducer){{0}, fold_sum, add_reals, .power = 1});
}

static void finish_mean(accumulator *totals, int64_t count, const op_call *call)
{
    int64_t terms = call->inputs[0]->numel / call->outputs[0]->numel;
    for (int64_t i = 0; i < count; i++)
        totals[i].real /= (double)terms;
}

static void run_mean(const op_call *call)
{
    run_reduction(call, &(reducer){{0}, fold_sum, add_reals, finish_mean, .power = 1});
}

static void fold_product(accumulator *totals, const term_block *block)
{
    fold_block(FOLD_PRODUCT, totals, block);
}

static void run_prod(const op_call *call)
{
    run_reduction(call, &(reducer){{1}, fold_product, .merge = multiply_reals});
}

static void fold_max(accumulator *totals, const term_block *block)
{
    fold_block(FOLD_MAX, totals, block);
}

static void run_amax(const op_call *call)
{
    run_reduction(call, &(reducer){{-INFINITY}, fold_max, .merge = larger_real});
}

static void fold_negated_max(accumulator *totals, const term_block *block)
{
    fold_block(FOLD_NEGATED_MAX, totals, block);
}

static void finish_min(accumulator *totals, int64_t count, const op_call *call)
{
    (void)call;
    for (int64_t i = 0; i < count; i++)
        totals[i].real = -totals[i].real;
}

static void run_amin(const op_call *call)
{
    run_reduction(call,
                  &(reducer){{-INFINITY}, fold_negated_max, larger_real, .finish = finish_min});
}

static void fold_squares(accumulator *totals, const term_block *block)
{
    fold_block(FOLD_SQUARES, totals, block);
}

static void fold_powers(accumulator *totals, const term_block *block)
{
    const p_norm_attrs *attrs = block->call->attrs;
    for (int64_t j = 0; j < block->lines; j++) {
        const char *line = block->data + j * block->stride;
        double total = totals[j].real;
        for (int64_t i = 0; i < block->length; i++) {
            double size = fabs((double)load_one_as(block->dtype, line + i * block->step, 0));
            total += attrs->p == 1 ? size : pow(size, attrs->p);
        }
        totals[j].real = total;
    }
}

static void finish_norm(accumulator *totals, int64_t count, const op_call *call)
{
    const p_norm_attrs *attrs = call->attrs;
    for (int64_t i = 0; i < count; i++)
        totals[i].real = attrs->p == 2 ? sqrt(totals[i].real) : pow(totals[i].real, 1 / attrs->p);
}

static void run_norm(const op_call *call)
{
    double p = ((const p_norm_attrs *)call->attrs)->p;
    double smallest = p == 2 ? sqrt(SAFE_TOTAL) : pow(SAFE_DOUBLE_TOTAL, 1 / p);
    run_reduction(call, &(reducer){{0},
                                   p == 2 ? fold_squares : fold_powers,
                                   add_reals,
                                   finish_norm,
                                   p,
                                   .smallest = smallest});
}

static void finish_mean_square(accumulator *totals, int64_t count, const op_call *call)
{
    const mean_square_attrs *attrs = call->attrs;
    double divisor = *(const real *)call->inputs[1]->data;
    for (int64_t i = 0; i < count; i++)
        totals[i].real = attrs->root ? sqrt(totals[i].real / divisor) : totals[i].real / divisor;
}

static void run_mean_square(const op_call *call)
{
    bool root = ((const mean_square_attrs *)call->attrs)->root;
    run_reduction(call, &(reducer){{0},
                                   fold_squares,
                                   add_reals,
                                   finish_mean_square,
                                   2,
                                   root ? sqrt(SAFE_TOTAL) : SAFE_TOTAL,
                                   !root});
}

static void store_choice(const strip *part, int64_t line, int64_t position)
{
    const char *chosen = strip_line(part, 0, line) + position * part->group->steps[0];
    if (holds_halves(part->group->dtypes[0]))
        *(uint16_t *)strip_line(part, 1, line) = *(const uint16_t *)chosen;
    else
        *(real *)strip_line(part, 1, line) = *(const real *)chosen;
    *(int64_t *)strip_line(part, 2, line) = position;
}

/* Finds the first largest of the elements times `sign`, where NaN is larger than all else. */
static void choose_in_strip(void *context, const strip *part)
{
    real sign = *(const real *)context;
    vec best = vec_splat(-INFINITY);
    vec_mask where = {0};
    for (int64_t i = 0; i < part->vectors; i++) {
        vec v = sign * strip_vector(part, 0, i, -sign * INFINITY);
        vec_mask stays = (vec_mask)(v <= best) | vec_is_nan(best);
        best = vec_select(stays, best, v);
        where = (stays & where) | (~stays & (real_bits)i);
    }
    if (part->side_by_side) {
        for (int64_t line = 0; line < part->lines; line++)
            store_choice(part, line, where[line]);
        return;
    }
    vec_mask wins = (vec_mask)(best == combine_lanes(FOLD_MAX, best)) | vec_is_nan(best);
    int64_t first = INT64_MAX;
    for (int lane = 0; lane < VEC_WIDTH; lane++)
        first = min_int64(first, wins[lane] ? where[lane] * VEC_WIDTH + lane : INT64_MAX);
    store_choice(part, 0, first);
}

static void run_choice(const op_call *call)
{
    wk_tensor values = output_with_kept_dims(call, 0), indices = output_with_kept_dims(call, 1);
    line_walk walk;
    line_walk_init(&walk, WK_ARRAY(const wk_tensor *, call->inputs[0], &values, &indices), 3,
                   only_reduced_dim(call->attrs));
    real sign = call->op == &max_dim_op ? 1 : -1;
    if (walk.length > INT32_MAX) /* a lane could not hold the position */
        run_extreme_with_index(call);
    else
        for_each_strip(&walk, NULL, 0, choose_in_strip, &sign);
}

const kernel PER_VARIANT(reduce_kernels)[] = {
    {&sum_op, run_sum, prepare_reduction, TAKES_HALVES(all_operands)},
    {&mean_op, run_mean, prepare_reduction, TAKES_HALVES(all_operands)},
    {&prod_op, run_prod, prepare_reduction, TAKES_HALVES(all_operands)},
    {&amax_op, run_amax, prepare_reduction, TAKES_HALVES(all_operands)},
    {&amin_op, run_amin, prepare_reduction, TAKES_HALVES(all_operands)},
    {&norm_op, run_norm, prepare_reduction, TAKES_HALVES(all_operands)},
    {&mean_square_op, run_mean_square, .prepare = prepare_reduction},
    {&max_dim_op, run_choice, TAKES_HALVES(all_operands)},
    {&min_dim_op, run_choice, TAKES_HALVES(all_operands)},
    {0},
};
