#include "libtensor/cpu/elementwise.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/cpu/parallel.h"

enum {
    BUFFER_BYTES = 2048
};

typedef struct elementwise_job {
    const op_call *call;
    const wk_tensor *operands[MAX_OPERANDS]; /* the output, then the inputs */
    wk_dtype row_dtypes[MAX_OPERANDS];
    elementwise_row *row;
} elementwise_job;

static void visit_through_buffers(const elementwise_job *job, char *const *data,
                                  const int64_t *strides, int64_t count, unsigned buffered)
{
    _Alignas(DATA_ALIGNMENT) char buffers[MAX_OPERANDS][BUFFER_BYTES];
    const op_call *call = job->call;
    int64_t chunk = job->row_dtypes[1] == WK_FLOAT32 ? BUFFER_BYTES / 4 : BUFFER_BYTES / 8;
    for (int64_t done = 0; done < count; done += chunk) {
        int64_t length = min_int64(chunk, count - done);
        void *rows[MAX_OPERANDS] = {0};
        for (int i = 0; i <= call->input_count; i++) {
            strided_row own = {data[i] + done * strides[i], strides[i], job->operands[i]->dtype};
            rows[i] = buffered >> i & 1 ? buffers[i] : own.data;
            if (i > 0 && buffered >> i & 1 && (done == 0 || strides[i] != 0))
                convert_row(
                    (strided_row){buffers[i], dtypes[job->row_dtypes[i]].size, job->row_dtypes[i]},
                    own, length);
        }
        job->row(rows[0], (const void *const *)rows + 1, length, call->attrs);
        if (buffered & 1)
            convert_row(
                (strided_row){data[0] + done * strides[0], strides[0], job->operands[0]->dtype},
                (strided_row){buffers[0], dtypes[job->row_dtypes[0]].size, job->row_dtypes[0]},
                length);
    }
}

static void visit_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const elementwise_job *job = context;
    const op_call *call = job->call;
    unsigned buffered = 0;
    for (int i = 0; i <= call->input_count; i++) {
        if (job->operands[i]->dtype != job->row_dtypes[i] ||
            strides[i] != dtypes[job->row_dtypes[i]].size)
            buffered |= 1U << i;
    }
    if (buffered)
        visit_through_buffers(job, data, strides, count, buffered);
    else
        job->row(data[0], (const void *const *)data + 1, count, call->attrs);
}

void run_rows(const op_call *call, elementwise_row *row, wk_dtype row_dtype)
{
    elementwise_job job = {.call = call, .row = row};
    for (int i = 0; i <= call->input_count; i++) {
        job.operands[i] = i ? call->inputs[i - 1] : call->outputs[0];
        bool stays_bool = job.operands[i]->dtype == WK_BOOL && is_floating(row_dtype);
        job.row_dtypes[i] = stays_bool ? WK_BOOL : row_dtype;
    }
    iterator walk;
    iterator_init(&walk, job.operands, call->input_count + 1);
    iterator_run_parallel(&walk, ELEMENTWISE_GRAIN, visit_row, &job);
}

void run_elementwise(const op_call *call)
{
    const kernel *chosen = call->kernel;
    wk_dtype dtype = kernel_dtype(call);
    if (dtype == WK_UINT64 && chosen->unsigned_row)
        run_rows(call, chosen->unsigned_row, dtype);
    else
        run_rows(call, chosen->row, is_floating(dtype) ? dtype : WK_INT64);
}
