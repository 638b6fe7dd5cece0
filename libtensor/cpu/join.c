/* Where parts interleave in memory, as channels do, a thread takes some rows of all of them. Each
 * part alone may be too small to share out, and the ops around divide their work by rows too. */
#include "libtensor/cpu/join.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/os/parallel.h"

typedef struct join_job {
    const op_call *call;
    int dim, row_dim; /* the second is -1 where there are no rows */
} join_job;

static wk_tensor rows_of(const join_job *job, const wk_tensor *x, int64_t begin, int64_t end)
{
    return job->row_dim < 0 ? *x : part_of(x, job->row_dim, begin, end - begin, 1);
}

static void join_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const join_job *job = context;
    wk_tensor output = rows_of(job, job->call->outputs[0], begin, end);
    int64_t first = 0;
    for (int i = 0; i < job->call->input_count; i++) {
        wk_tensor from = rows_of(job, job->call->inputs[i], begin, end);
        wk_tensor to = part_of(&output, job->dim, first, from.sizes[job->dim], 1);
        copy_elements(&to, &from);
        first += from.sizes[job->dim];
    }
}

/* The outermost dimension in memory, if it is not `dim` and can be divided among the threads. */
static int find_row_dim(const wk_tensor *output, int dim)
{
    if (output->numel < ELEMENTWISE_GRAIN / 2 || parallel_workers() == 1)
        return -1;
    int order[WK_MAX_DIMS], outer = 0;
    tensor_memory_order(output, order);
    while (output->sizes[order[outer]] == 1)
        outer++;
    int64_t rows = output->sizes[order[outer]];
    bool divides = rows % parallel_workers() == 0 || rows >= 3 * parallel_workers();
    return order[outer] != dim && divides ? order[outer] : -1;
}

void join_inputs(const op_call *call, int dim)
{
    const wk_tensor *output = call->outputs[0];
    join_job job = {call, dim, find_row_dim(output, dim)};
    if (job.row_dim < 0) {
        join_rows(&job, 0, 0, 0);
        return;
    }
    int64_t rows = output->sizes[job.row_dim];
    parallel_for(rows, ceil_div(ELEMENTWISE_GRAIN / 4, output->numel / rows), join_rows, &job);
}
