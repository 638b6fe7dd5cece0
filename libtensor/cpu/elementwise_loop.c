#include "libtensor/cpu/elementwise_loop.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/os/parallel.h"

enum {
    BUFFER_BYTES = 4096,
    REPEAT_BLOCK = 16,
    SHORT_ROW = 64 /* rows up to this long are joined, since a call for each would cost too much */
};

typedef struct operand_format {
    wk_dtype dtype, row_dtype;
    int64_t step; /* in bytes, between the elements of an item */
} operand_format;

/* The iterator hands over runs of items. An item is one element, or one short row. */
typedef struct elementwise_job {
    elementwise_row *row;
    const void *attrs;
    int operand_count;
    int64_t item_length;
    int64_t buffer_items;
    operand_format formats[MAX_OPERANDS]; /* the output, then the inputs */
} elementwise_job;

static void transfer(strided_row own, strided_row buffer, int64_t count, bool into_buffer)
{
    convert_row(into_buffer ? buffer : own, into_buffer ? own : buffer, count);
}

/* The common case of a float32 that is broadcast along each item. It writes whole blocks, for
 * which the buffer has room to spare. */
static void repeat_floats(float *buffer, const char *data, int64_t stride, int64_t count,
                          int64_t length)
{
    for (int64_t i = 0; i < count; i++, buffer += length) {
        float value = *(const float *)(data + i * stride);
        for (int64_t j = 0; j < length; j += REPEAT_BLOCK) {
            for (int k = 0; k < REPEAT_BLOCK; k++)
                buffer[j + k] = value;
        }
    }
}

/* Copies `count` items, `stride` bytes apart, to or from a dense buffer. */
static void transfer_items(const elementwise_job *job, int operand, char *data, int64_t stride,
                           char *buffer, int64_t count)
{
    const operand_format *format = &job->formats[operand];
    int64_t length = job->item_length;
    int64_t size = dtypes[format->row_dtype].size;
    bool floats = operand > 0 && format->dtype == WK_FLOAT32 && format->row_dtype == WK_FLOAT32;
    if (floats && length == 1 && stride == 0) {
        repeat_floats((float *)buffer, data, 0, 1, count);
        return;
    }
    if (floats && format->step == 0) {
        repeat_floats((float *)buffer, data, stride, count, length);
        return;
    }
    if (operand > 0 && is_half(format->dtype) && format->row_dtype == WK_FLOAT32 &&
        format->step == 0) {
        float values[BUFFER_BYTES / sizeof(float) / 2]; /* an item has at least two elements */
        convert_row((strided_row){(char *)values, sizeof(float), WK_FLOAT32},
                    (strided_row){data, stride, format->dtype}, count);
        repeat_floats((float *)buffer, (char *)values, sizeof(float), count, length);
        return;
    }
    if (length == 1 || stride == length * format->step) {
        transfer((strided_row){data, length == 1 ? stride : format->step, format->dtype},
                 (strided_row){buffer, size, format->row_dtype}, count * length, operand > 0);
        return;
    }
    if (operand > 0 && format->dtype == format->row_dtype) {
        move_lines((strided_lines){buffer, size, length * size},
                   (strided_lines){data, format->step, stride}, length, count, size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        transfer((strided_row){data + i * stride, format->step, format->dtype},
                 (strided_row){buffer + i * length * size, size, format->row_dtype}, length,
                 operand > 0);
}

static void visit_through_buffers(const elementwise_job *job, char *const *data,
                                  const int64_t *strides, int64_t count, unsigned buffered)
{
    _Alignas(
        DATA_ALIGNMENT) char buffers[MAX_OPERANDS][BUFFER_BYTES + REPEAT_BLOCK * sizeof(float)];
    for (int64_t done = 0; done < count; done += job->buffer_items) {
        int64_t items = min_int64(job->buffer_items, count - done);
        void *rows[MAX_OPERANDS] = {0};
        for (int i = 0; i < job->operand_count; i++) {
            char *own = data[i] + done * strides[i];
            rows[i] = buffered >> i & 1 ? buffers[i] : own;
            if (i > 0 && buffered >> i & 1 && (done == 0 || strides[i] != 0))
                transfer_items(job, i, own, strides[i], buffers[i], items);
        }
        job->row(rows[0], (const void *const *)rows + 1, items * job->item_length, job->attrs);
        if (buffered & 1)
            transfer_items(job, 0, data[0] + done * strides[0], strides[0], buffers[0], items);
    }
}

static void visit_items(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const elementwise_job *job = context;
    unsigned buffered = 0;
    for (int i = 0; i < job->operand_count; i++) {
        const operand_format *format = &job->formats[i];
        int64_t size = dtypes[format->dtype].size;
        if (format->dtype != format->row_dtype || format->step != size ||
            strides[i] != job->item_length * size)
            buffered |= 1U << i;
    }
    if (buffered)
        visit_through_buffers(job, data, strides, count, buffered);
    else
        job->row(data[0], (const void *const *)data + 1, count * job->item_length, job->attrs);
}

/* Makes the innermost dimension the item, so that the iterator walks the others. */
static void join_short_rows(elementwise_job *job, iterator *walk)
{
    int64_t steps[MAX_OPERANDS];
    job->item_length = iterator_take_rows(walk, steps);
    job->buffer_items /= job->item_length;
    for (int i = 0; i < job->operand_count; i++)
        job->formats[i].step = steps[i];
}

/* Operand 0 is the output, and the inputs follow. */
static const wk_tensor *operand_of(const op_call *call, int operand)
{
    return operand > 0 ? call->inputs[operand - 1] : call->outputs[0];
}

static wk_dtype dtype_in_rows(const op_call *call, int operand, wk_dtype row_dtype)
{
    bool is_verdict = operand == 0 && call->op->flags & OP_GIVES_BOOL;
    bool is_mask = is_floating(row_dtype) && operand_of(call, operand)->dtype == WK_BOOL;
    return is_verdict || is_mask ? WK_BOOL : row_dtype;
}

static void walk_rows(const op_call *call, elementwise_row *row, wk_dtype row_dtype)
{
    elementwise_job job = {row, call->attrs, call->input_count + 1, .item_length = 1,
                           .buffer_items = BUFFER_BYTES / dtypes[row_dtype].size};
    const wk_tensor *operands[MAX_OPERANDS];
    for (int i = 0; i < job.operand_count; i++) {
        const wk_tensor *x = operands[i] = operand_of(call, i);
        job.formats[i] =
            (operand_format){x->dtype, dtype_in_rows(call, i, row_dtype), element_size(x)};
    }
    iterator walk;
    iterator_init(&walk, operands, job.operand_count);
    if (walk.rank > 1 && walk.sizes[0] <= SHORT_ROW)
        join_short_rows(&job, &walk);
    iterator_run_parallel(&walk, ELEMENTWISE_GRAIN / job.item_length, visit_items, &job);
}

/* Small dense operands, for which setting up a walk would be most of the work, go straight in. */
void run_rows(const op_call *call, elementwise_row *row, wk_dtype row_dtype)
{
    int64_t count = call->outputs[0]->numel;
    void *rows[MAX_OPERANDS];
    for (int i = 0; i <= call->input_count; i++) {
        const wk_tensor *x = operand_of(call, i);
        if (count >= ELEMENTWISE_GRAIN || !x->contiguous || x->numel != count ||
            x->dtype != dtype_in_rows(call, i, row_dtype)) {
            walk_rows(call, row, row_dtype);
            return;
        }
        rows[i] = x->data;
    }
    row(call->outputs[0]->data, (const void *const *)rows + 1, count, call->attrs);
}

void run_elementwise(const op_call *call)
{
    const kernel *chosen = call->kernel;
    wk_dtype dtype = kernel_dtype(call);
    if (dtype == WK_UINT64 && chosen->unsigned_row)
        run_rows(call, chosen->unsigned_row, dtype);
    else
        run_rows(call, chosen->row, is_floating(dtype) ? widened_dtype(dtype) : WK_INT64);
}
