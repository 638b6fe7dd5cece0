/* The common elementwise ops on integers and bools, which keep their width. */
#include <string.h>

#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/ops/activation.h"
#include "libtensor/ops/arithmetic.h"
#include "libtensor/ops/compare.h"

typedef struct integer_job {
    integer_step step;
    integer_blocks *compute;
    const op_call *call;
} integer_job;

/* What is left after the whole blocks is padded to one more. */
static void integer_row(void *output, const void *const *inputs, int64_t count, const void *context)
{
    const integer_job *job = context;
    const op_call *call = job->call;
    int last = call->input_count - 1;
    const void *rows[] = {inputs[0], inputs[last > 0], inputs[last]};
    int64_t done = count & -INTEGER_BLOCK, rest = count - done;
    if (done > 0)
        job->compute(&job->step, output, rows, done);
    if (rest == 0)
        return;
    uint64_t result[INTEGER_BLOCK], padded[COUNT_OF(rows)][INTEGER_BLOCK];
    for (int i = 0; i <= last; i++) {
        int64_t size = element_size(call->inputs[i]);
        memset(padded[i], 0, (size_t)(INTEGER_BLOCK * size));
        memcpy(padded[i], (const char *)inputs[i] + done * size, (size_t)(rest * size));
    }
    job->compute(&job->step, result, (const void *[]){padded[0], padded[last > 0], padded[last]},
                 INTEGER_BLOCK);
    int64_t size = element_size(call->outputs[0]);
    memcpy((char *)output + done * size, result, (size_t)(rest * size));
}

/* X(op, operation, whether it is negated). a > b is b < a, and a <= b is its negation. */
#define OPS(X)                                    \
    X(add_op, INTEGER_ADD, false)                 \
    X(sub_op, INTEGER_SUB, false)                 \
    X(mul_op, INTEGER_MUL, false)                 \
    X(neg_op, INTEGER_NEG, false)                 \
    X(abs_op, INTEGER_ABS, false)                 \
    X(relu_op, INTEGER_RELU, false)               \
    X(maximum_op, INTEGER_LARGER, false)          \
    X(minimum_op, INTEGER_SMALLER, false)         \
    X(clamp_min_op, INTEGER_LARGER, false)        \
    X(clamp_max_op, INTEGER_SMALLER, false)       \
    X(clamp_op, INTEGER_CLAMP, false)             \
    X(and_op, INTEGER_AND, false)                 \
    X(or_op, INTEGER_OR, false)                   \
    X(xor_op, INTEGER_XOR, false)                 \
    X(not_op, INTEGER_NOT, false)                 \
    X(left_shift_op, INTEGER_LEFT_SHIFT, false)   \
    X(right_shift_op, INTEGER_RIGHT_SHIFT, false) \
    X(eq_op, INTEGER_EQUAL, false)                \
    X(ne_op, INTEGER_EQUAL, true)                 \
    X(lt_op, INTEGER_LESS, false)                 \
    X(ge_op, INTEGER_LESS, true)                  \
    X(gt_op, INTEGER_LESS, false)                 \
    X(le_op, INTEGER_LESS, true)                  \
    X(where_op, INTEGER_WHERE, false)

extern const kernel integer_elementwise_kernels[];

static void run_integers(const op_call *call)
{
#define STEP(op, operation, is_negated) {operation, .negates = (is_negated)},
    static const integer_step steps[] = {OPS(STEP)};
    op_call own = *call;
    integer_job job = {steps[call->kernel - integer_elementwise_kernels],
                       find_dense_loops()->compute_integers, &own};
    job.step.dtype = kernel_dtype(call);
    job.step.has_one_amount =
        (call->op == &left_shift_op || call->op == &right_shift_op) && call->inputs[1]->numel == 1;
    own.attrs = &job;
    wk_tensor *swapped[2];
    if (call->op == &gt_op || call->op == &le_op) {
        swapped[0] = call->inputs[1];
        swapped[1] = call->inputs[0];
        own.inputs = swapped;
    }
    run_rows(&own, integer_row, job.step.dtype);
}

#define KERNEL(op, operation, is_negated) {&(op), .run = run_integers},
const kernel integer_elementwise_kernels[] = {OPS(KERNEL){0}};
