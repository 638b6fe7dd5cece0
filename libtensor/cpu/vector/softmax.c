#include "libtensor/ops/softmax.h"

#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/vector/strip.h"

/* The operands of the walk. In a backward op, SOURCE is the forward op's output. */
enum {
    SOURCE,
    RESULT,
    GRAD
};

static void softmax_strip(void *context, const strip *part)
{
    (void)context;
    const vec *x = strip_read(part->buffers, part, SOURCE, -INFINITY);
    vec *y = strip_place(part->buffers, part, RESULT);
    vec scale = 1 / strip_exponentials(part, x, y).sum;
    for (int64_t i = 0; i < part->vectors; i++)
        y[i] *= scale;
    strip_store(part, RESULT, y);
}

static void log_softmax_strip(void *context, const strip *part)
{
    (void)context;
    const vec *x = strip_read(part->buffers, part, SOURCE, -INFINITY);
    vec *y = strip_place(part->buffers, part, RESULT);
    exponential_sums sums = strip_exponentials(part, x, NULL);
    vec log_sum = vec_log(sums.sum);
    for (int64_t i = 0; i < part->vectors; i++)
        y[i] = x[i] - sums.largest - log_sum;
    strip_store(part, RESULT, y);
}

/* The sum of each line of `terms`, times `factors` unless that is NULL. */
static vec sum_lines(const strip *part, const vec *terms, const vec *factors)
{
    vec sum = {0};
    for (int64_t first = 0; first < part->vectors; first += STRIP_RUN) {
        vec run = {0};
        for (int64_t i = first; i < min_int64(first + STRIP_RUN, part->vectors); i++)
            run += factors ? terms[i] * factors[i] : terms[i];
        sum += run;
    }
    return strip_total(part, sum);
}

static void softmax_backward_strip(void *context, const strip *part)
{
    (void)context;
    const vec *y = strip_read(part->buffers, part, SOURCE, 0);
    const vec *grad = strip_read(part->buffers + part->vectors, part, GRAD, 0);
    vec *result = strip_place(part->buffers, part, RESULT);
    vec sum = sum_lines(part, grad, y);
    for (int64_t i = 0; i < part->vectors; i++)
        result[i] = y[i] * (grad[i] - sum);
    strip_store(part, RESULT, result);
}

static void log_softmax_backward_strip(void *context, const strip *part)
{
    (void)context;
    const vec *y = strip_read(part->buffers, part, SOURCE, 0);
    const vec *grad = strip_read(part->buffers + part->vectors, part, GRAD, 0);
    vec *result = strip_place(part->buffers, part, RESULT);
    vec sum = sum_lines(part, grad, NULL);
    for (int64_t i = 0; i < part->vectors; i++)
        result[i] = grad[i] - vec_exp(y[i]) * sum;
    strip_store(part, RESULT, result);
}

static void init_walk(line_walk *walk, const op_call *call)
{
    const softmax_attrs *attrs = call->attrs;
    const wk_tensor *operands[] = {call->inputs[0], call->outputs[0],
                                   call->inputs[call->input_count - 1]};
    line_walk_init(walk, operands, call->input_count + 1, attrs->dim);
}

static void prepare_softmax(op_call *call)
{
    line_walk walk;
    init_walk(&walk, call);
    call->scratch_size = strip_scratch_size(&walk, call->input_count);
}

static void run_strips(const op_call *call, strip_visitor *visit)
{
    line_walk walk;
    init_walk(&walk, call);
    if (walk.length > 0)
        for_each_strip(&walk, call->scratch, call->input_count, visit, NULL);
}

static void run_softmax(const op_call *call)
{
    run_strips(call, softmax_strip);
}

static void run_log_softmax(const op_call *call)
{
    run_strips(call, log_softmax_strip);
}

static void run_softmax_backward(const op_call *call)
{
    run_strips(call, softmax_backward_strip);
}

static void run_log_softmax_backward(const op_call *call)
{
    run_strips(call, log_softmax_backward_strip);
}

const kernel PER_VARIANT(softmax_kernels)[] = {
    {&softmax_op, run_softmax, prepare_softmax, TAKES_HALVES(all_operands)},
    {&log_softmax_op, run_log_softmax, prepare_softmax, TAKES_HALVES(all_operands)},
    {&softmax_backward_op, run_softmax_backward, prepare_softmax, TAKES_HALVES(all_operands)},
    {&log_softmax_backward_op, run_log_softmax_backward, prepare_softmax,
     TAKES_HALVES(all_operands)},
    {0},
};
