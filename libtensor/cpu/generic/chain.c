/* A chain is itself a row function, so the usual loop broadcasts its inputs and shares out the
 * work. It takes a block at a time through all its steps, whose results stay in the first-level
 * cache. */
#include "libtensor/ops/chain.h"

#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/tensor/dims.h"

_Static_assert(CHAIN_INPUTS + 1 <= MAX_OPERANDS, "the loop must take a chain's operands");

enum {
    BLOCK_BYTES = 1024,
    FILL_BYTES = 64
};

typedef union chain_block {
    _Alignas(DATA_ALIGNMENT) float floats[BLOCK_BYTES / sizeof(float)];
    double doubles[BLOCK_BYTES / sizeof(double)];
} chain_block;

typedef struct chain_job {
    const op_call *call;
    int64_t size, block_length; /* the bytes of a real, and the reals of a block */
    chain_block numbers[CHAIN_NUMBERS];
} chain_job;

static void run_steps(const chain_attrs *chain, const void *const *slots, chain_block *results,
                      void *output, int64_t count)
{
    for (int i = 0; i < chain->step_count; i++) {
        const chain_step *step = &chain->steps[i];
        const void *operands[CHAIN_ARITY];
        for (int j = 0; j < CHAIN_ARITY; j++)
            operands[j] = slots[step->operands[j]];
        step->function.row(i + 1 < chain->step_count ? &results[i] : output, operands, count,
                           step->function.attrs);
    }
}

static void chain_row(void *output, const void *const *inputs, int64_t count, const void *context)
{
    const chain_job *job = context;
    const op_call *call = job->call;
    const chain_attrs *chain = call->attrs;
    chain_block results[CHAIN_STEPS];
    const void *slots[CHAIN_SLOTS];
    for (int i = 0; i < chain->number_count; i++)
        slots[FIRST_NUMBER_SLOT + i] = &job->numbers[i];
    for (int i = 0; i < chain->step_count; i++)
        slots[FIRST_STEP_SLOT + i] = &results[i];
    for (int64_t done = 0; done < count; done += job->block_length) {
        for (int i = 0; i < call->input_count; i++)
            slots[i] = (const char *)inputs[i] +
                       done * (call->inputs[i]->dtype == WK_BOOL ? 1 : job->size);
        run_steps(chain, slots, results, (char *)output + done * job->size,
                  min_int64(job->block_length, count - done));
    }
}

static void repeat_number(chain_block *to, double number, int64_t count, wk_dtype dtype)
{
    enum {
        FLOATS = FILL_BYTES / sizeof(float)
    };
    for (int64_t i = 0; dtype == WK_FLOAT64 && i < count; i++)
        to->doubles[i] = number;
    for (int64_t i = 0; dtype != WK_FLOAT64 && i < count; i += FLOATS) {
        for (int j = 0; j < FLOATS; j++)
            to->floats[i + j] = (float)number;
    }
}

static void run_chain(const op_call *call)
{
    const chain_attrs *chain = call->attrs;
    const wk_tensor *output = call->outputs[0];
    chain_job job;
    job.call = call;
    job.size = element_size(output);
    job.block_length = output->dtype == WK_FLOAT64 ? COUNT_OF(job.numbers[0].doubles)
                                                   : COUNT_OF(job.numbers[0].floats);
    for (int i = 0; i < chain->number_count; i++)
        repeat_number(&job.numbers[i], chain->numbers[i],
                      min_int64(job.block_length, output->numel), output->dtype);
    op_call with_job = *call;
    with_job.attrs = &job;
    run_rows(&with_job, chain_row, output->dtype);
}

const kernel chain_kernels[] = {
    {&chain_op, .run = run_chain},
    {0},
};
