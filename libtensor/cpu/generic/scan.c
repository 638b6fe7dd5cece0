#include "libtensor/ops/scan.h"

#include "libtensor/cpu/lines.h"
#include "libtensor/dispatch/kernel.h"

enum {
    BUFFER_LENGTH = 256
};

/* Reals if the result is floating, and else integers, which wrap around. */
typedef union scan_buffer {
    double reals[BUFFER_LENGTH];
    uint64_t integers[BUFFER_LENGTH];
} scan_buffer;

typedef struct scan_job {
    const dtype_info *from, *to;
    bool floating, product, reverse;
} scan_job;

static void load(const scan_job *job, scan_buffer *to, const char *from, int64_t stride,
                 int64_t count)
{
    if (job->floating)
        job->from->load_reals(to->reals, from, stride, count);
    else
        job->from->load_integers((int64_t *)to->integers, from, stride, count);
}

static void store(const scan_job *job, char *to, int64_t stride, const scan_buffer *from,
                  int64_t count)
{
    if (job->floating)
        job->to->store_reals(to, stride, from->reals, count);
    else
        job->to->store_integers(to, stride, (const int64_t *)from->integers, count);
}

/* Element i of the lines from `line` on, counted in the direction of the scan. */
static char *element_at(const scan_job *job, const line_group *lines, int operand, int64_t line,
                        int64_t i)
{
    return line_start(lines, operand, line) +
           (job->reverse ? lines->length - 1 - i : i) * lines->steps[operand];
}

static void scan_line(const scan_job *job, const line_group *lines, int64_t line)
{
    int64_t direction = job->reverse ? -1 : 1;
    bool product = job->product;
    double real = product;
    uint64_t integer = product;
    scan_buffer terms;
    for (int64_t first = 0; first < lines->length; first += BUFFER_LENGTH) {
        int64_t count = min_int64(lines->length - first, BUFFER_LENGTH);
        load(job, &terms, element_at(job, lines, 0, line, first), direction * lines->steps[0],
             count);
        for (int64_t i = 0; job->floating && i < count; i++)
            terms.reals[i] = real = product ? real * terms.reals[i] : real + terms.reals[i];
        for (int64_t i = 0; !job->floating && i < count; i++)
            terms.integers[i] = integer =
                product ? integer * terms.integers[i] : integer + terms.integers[i];
        store(job, element_at(job, lines, 1, line, first), direction * lines->steps[1], &terms,
              count);
    }
}

static void scan_side_by_side(const scan_job *job, const line_group *lines, int64_t first,
                              int64_t count)
{
    bool product = job->product;
    scan_buffer totals, terms;
    for (int64_t i = 0; i < lines->length; i++) {
        load(job, i > 0 ? &terms : &totals, element_at(job, lines, 0, first, i), lines->strides[0],
             count);
        for (int64_t j = 0; i > 0 && job->floating && j < count; j++)
            totals.reals[j] =
                product ? totals.reals[j] * terms.reals[j] : totals.reals[j] + terms.reals[j];
        for (int64_t j = 0; i > 0 && !job->floating && j < count; j++)
            totals.integers[j] = product ? totals.integers[j] * terms.integers[j]
                                         : totals.integers[j] + terms.integers[j];
        store(job, element_at(job, lines, 1, first, i), lines->strides[1], &totals, count);
    }
}

static void scan_lines(void *context, const line_group *lines)
{
    enum {
        FEW = 8
    };
    if (lines->count >= FEW && (lines->strides[0] < lines->steps[0] || lines->length < FEW)) {
        for (int64_t first = 0; first < lines->count; first += BUFFER_LENGTH)
            scan_side_by_side(context, lines, first,
                              min_int64(lines->count - first, BUFFER_LENGTH));
        return;
    }
    for (int64_t line = 0; line < lines->count; line++)
        scan_line(context, lines, line);
}

static void run_scan(const op_call *call)
{
    const scan_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *output = call->outputs[0];
    scan_job job = {&dtypes[x->dtype], &dtypes[output->dtype], is_floating(x->dtype),
                    call->op == &cumprod_op, attrs->reverse};
    line_walk walk;
    line_walk_init(&walk, WK_ARRAY(const wk_tensor *, x, output), 2, attrs->dim);
    line_walk_run(&walk, scan_lines, &job);
}

const kernel scan_kernels[] = {
    {&cumsum_op, .run = run_scan},
    {&cumprod_op, .run = run_scan},
    {0},
};
