/* A chain is itself a row function, so the usual loop broadcasts its inputs and shares out the
 * work. It takes a block at a time through all its steps, whose results stay in the first-level
 * cache. */
#include "libtensor/ops/chain.h"

#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/tensor/dims.h"

_Static_assert(CHAIN_INPUTS + 1 <= MAX_OPERANDS, "the loop must take a chain's operands");

/* The numbers have one pool, and each thread's results another. A short chain gets long blocks. */
enum {
    POOL_BYTES = 12 * 1024,
    LONGEST_BLOCK = 4096,
    LINE_BYTES = 64
};

typedef union block_pool {
    _Alignas(DATA_ALIGNMENT) float floats[POOL_BYTES / sizeof(float)];
    double doubles[POOL_BYTES / sizeof(double)];
} block_pool;

typedef struct chain_job {
    const op_call *call;
    int64_t size, block_length; /* the bytes of a real, and the reals of a block */
    block_pool numbers;
} chain_job;

static void run_steps(const chain_attrs *chain, void **slots, int64_t count)
{
    for (int i = 0; i < chain->step_count; i++) {
        const chain_step *step = &chain->steps[i];
        const void *operands[CHAIN_ARITY];
        for (int j = 0; j < CHAIN_ARITY; j++)
            operands[j] = slots[step->operands[j]];
        step->function.row(slots[FIRST_STEP_SLOT + i], operands, count, step->function.attrs);
    }
}

static void chain_row(void *output, const void *const *inputs, int64_t count, const void *context)
{
    const chain_job *job = context;
    const op_call *call = job->call;
    const chain_attrs *chain = call->attrs;
    int64_t block_bytes = job->block_length * job->size;
    block_pool results;
    void *slots[CHAIN_SLOTS];
    for (int i = 0; i < chain->number_count; i++)
        slots[FIRST_NUMBER_SLOT + i] = (char *)&job->numbers + i * block_bytes;
    for (int i = 0; i + 1 < chain->step_count; i++)
        slots[FIRST_STEP_SLOT + i] = (char *)&results + i * block_bytes;
    for (int64_t done = 0; done < count; done += job->block_length) {
        for (int i = 0; i < call->input_count; i++)
            slots[i] =
                (char *)inputs[i] + done * (call->inputs[i]->dtype == WK_BOOL ? 1 : job->size);
        slots[FIRST_STEP_SLOT + chain->step_count - 1] = (char *)output + done * job->size;
        run_steps(chain, slots, min_int64(job->block_length, count - done));
    }
}

static void repeat_number(block_pool *pool, int64_t first, int64_t count, double number,
                          wk_dtype dtype)
{
    enum {
        FLOATS = LINE_BYTES / sizeof(float)
    };
    for (int64_t i = first; dtype == WK_FLOAT64 && i < first + count; i++)
        pool->doubles[i] = number;
    for (int64_t i = first; dtype != WK_FLOAT64 && i < first + count; i += FLOATS) {
        for (int j = 0; j < FLOATS; j++)
            pool->floats[i + j] = (float)number;
    }
}

/* Numbers are repeated at each call, so a small result gets short blocks of them. */
static int64_t choose_block_bytes(const chain_attrs *chain, int64_t result_bytes)
{
    int64_t blocks = max_int64(chain->step_count - 1, chain->number_count), bytes = LONGEST_BLOCK;
    while (bytes * blocks > POOL_BYTES ||
           (chain->number_count > 0 && bytes > LONGEST_BLOCK / 4 && 16 * bytes > result_bytes))
        bytes /= 2;
    return bytes;
}

static void run_chain(const op_call *call)
{
    const chain_attrs *chain = call->attrs;
    const wk_tensor *output = call->outputs[0];
    bool is_double = output->dtype == WK_FLOAT64;
    chain_job job;
    job.call = call;
    job.size = is_double ? sizeof(double) : sizeof(float);
    int64_t bytes = choose_block_bytes(chain, output->numel * job.size);
    job.block_length = is_double ? bytes / (int64_t)sizeof(double) : bytes / (int64_t)sizeof(float);
    for (int i = 0; i < chain->number_count; i++)
        repeat_number(&job.numbers, i * job.block_length,
                      min_int64(job.block_length, output->numel), chain->numbers[i], output->dtype);
    op_call with_job = *call;
    with_job.attrs = &job;
    run_rows(&with_job, chain_row, output->dtype);
}

const kernel chain_kernels[] = {
    {&chain_op, .run = run_chain},
    {0},
};
