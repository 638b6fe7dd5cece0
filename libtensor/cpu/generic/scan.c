#include "libtensor/ops/scan.h"

#include "libtensor/cpu/convert_row.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/cpu/loops.h"
#include "libtensor/dispatch/kernel.h"

enum {
    BUFFER_LENGTH = 256
};

/* A real if the result is floating, and else an integer, which wraps around. */
typedef union total {
    double real;
    uint64_t integer;
} total;

/* A run of terms, and where their running totals go. */
typedef struct scan_run {
    strided_row from, to;
    int64_t count;
    int64_t from_gap, to_gap; /* to the second line of a pair, or 0 */
    bool product;
} scan_run;

/* `along` takes the terms of a pair of lines, so that neither waits idly for its last sum. `across`
 * takes one term of each of several lines. */
#define SCAN_LOOPS(along, across, type, field)                                         \
    static void along(total *sums, const scan_run *shared)                             \
    {                                                                                  \
        const scan_run run = *shared;                                                  \
        total first = sums[0], second = sums[1];                                       \
        for (int64_t i = 0; i < run.count; i++) {                                      \
            const char *from = run.from.data + i * run.from.stride;                    \
            char *to = run.to.data + i * run.to.stride;                                \
            type a = *(const type *)from, b = *(const type *)(from + run.from_gap);    \
            first.field = run.product ? first.field * a : first.field + a;             \
            KEEP_SCALAR;                                                               \
            second.field = run.product ? second.field * b : second.field + b;          \
            *(type *)to = (type)first.field;                                           \
            *(type *)(to + run.to_gap) = (type)second.field;                           \
        }                                                                              \
        sums[0] = first;                                                               \
        sums[1] = second;                                                              \
    }                                                                                  \
    static void across(total *restrict sums, const scan_run *shared)                   \
    {                                                                                  \
        const scan_run run = *shared;                                                  \
        for (int64_t i = 0; i < run.count; i++) {                                      \
            KEEP_SCALAR;                                                               \
            type term = *(const type *)(run.from.data + i * run.from.stride);          \
            sums[i].field = run.product ? sums[i].field * term : sums[i].field + term; \
            *(type *)(run.to.data + i * run.to.stride) = (type)sums[i].field;          \
        }                                                                              \
    }

SCAN_LOOPS(floats_along, floats_across, float, real)
SCAN_LOOPS(doubles_along, doubles_across, double, real)
SCAN_LOOPS(integers_along, integers_across, uint64_t, integer)

typedef void scan_loop(total *sums, const scan_run *run);

typedef struct scan_job {
    wk_dtype dtype; /* that the loops take; any other passes through a buffer */
    scan_loop *along, *across;
    total identity;
    bool product, reverse;
} scan_job;

static void convert_lines(strided_row to, int64_t to_gap, strided_row from, int64_t from_gap,
                          int64_t count, bool is_pair)
{
    convert_row(to, from, count);
    to.data += to_gap;
    from.data += from_gap;
    if (is_pair)
        convert_row(to, from, count);
}

static void scan_converted(const scan_job *job, scan_loop *loop, total *sums, const scan_run *run)
{
    total buffers[2][BUFFER_LENGTH];
    strided_row buffered = {(char *)buffers, dtypes[job->dtype].size, job->dtype};
    bool is_pair = run->to_gap != 0;
    int64_t gap = is_pair ? sizeof *buffers : 0;
    scan_run inner = *run;
    convert_lines(buffered, gap, run->from, run->from_gap, run->count, is_pair);
    inner.from = buffered;
    inner.from_gap = gap;
    if (run->to.dtype != job->dtype) {
        inner.to = buffered;
        inner.to_gap = gap;
    }
    loop(sums, &inner);
    if (run->to.dtype != job->dtype)
        convert_lines(run->to, run->to_gap, buffered, gap, run->count, is_pair);
}

/* From element i of a line, which counts in the direction of the scan. */
static strided_row row_at(const scan_job *job, const line_group *lines, int operand, int64_t line,
                          int64_t i, bool across)
{
    int64_t step = lines->steps[operand];
    return (strided_row){line_start(lines, operand, line) +
                             (job->reverse ? lines->length - 1 - i : i) * step,
                         across         ? lines->strides[operand]
                         : job->reverse ? -step
                                        : step,
                         lines->dtypes[operand]};
}

static void scan_lines(void *context, const line_group *lines)
{
    enum {
        FEW = 16
    };
    const scan_job *job = context;
    bool across =
        lines->count >= FEW && (lines->strides[0] < lines->steps[0] || lines->length < FEW);
    scan_loop *loop = across ? job->across : job->along;
    int64_t width = across ? BUFFER_LENGTH : 2, depth = across ? 1 : BUFFER_LENGTH;
    total sums[BUFFER_LENGTH];
    for (int64_t line = 0; line < lines->count; line += width) {
        int64_t taken = min_int64(lines->count - line, width), is_pair = !across && taken == 2;
        for (int64_t j = 0; j < max_int64(taken, 2); j++)
            sums[j] = job->identity;
        for (int64_t i = 0; i < lines->length; i += depth) {
            scan_run run = {row_at(job, lines, 0, line, i, across),
                            row_at(job, lines, 1, line, i, across),
                            across ? taken : min_int64(lines->length - i, depth),
                            is_pair * lines->strides[0],
                            is_pair * lines->strides[1],
                            job->product};
            if (lines->dtypes[0] == job->dtype)
                loop(sums, &run);
            else
                scan_converted(job, loop, sums, &run);
        }
    }
}

static void run_scan(const op_call *call)
{
    const scan_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    bool product = call->op == &cumprod_op;
    scan_job job = {WK_INT64, integers_along, integers_across, {.integer = product},
                    product,  attrs->reverse};
    if (x->dtype == WK_FLOAT64)
        job = (scan_job){WK_FLOAT64, doubles_along, doubles_across,
                         {product},  product,       attrs->reverse};
    else if (is_floating(x->dtype))
        job =
            (scan_job){WK_FLOAT32, floats_along, floats_across, {product}, product, attrs->reverse};
    line_walk walk;
    line_walk_init(&walk, WK_ARRAY(const wk_tensor *, x, output), 2, attrs->dim);
    line_walk_run(&walk, scan_lines, &job);
}

const kernel scan_kernels[] = {
    {&cumsum_op, .run = run_scan},
    {&cumprod_op, .run = run_scan},
    {0},
};
