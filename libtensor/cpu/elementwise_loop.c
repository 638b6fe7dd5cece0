#include "libtensor/cpu/elementwise_loop.h"

#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/os/parallel.h"

enum {
    BUFFER_BYTES = 4096,
    /* Rows up to this long are joined, since a call for each would cost too much. Where that adds a
     * copy it pays only up to SHORT_ROW elements. */
    JOINED_BYTES = BUFFER_BYTES / 4,
    SHORT_ROW = 64,
    FEWEST_WITH_VALUE = 16, /* elements in a row that is worth a call of a value_row */
    FAR_STRIDE = 64,        /* in bytes: each element has a cache line of its own */
    FEWEST_REPEATS = 256    /* of a broadcast element, in a buffer that is used again and again */
};

_Static_assert((int)REPEAT_SPARE <= (int)DATA_ALIGNMENT, "the room after a buffer");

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

/* For an operand that is broadcast along each item. */
static void repeat_items(const operand_format *format, char *data, int64_t stride, char *buffer,
                         int64_t count, int64_t length)
{
    int64_t size = dtypes[format->row_dtype].size;
    int64_t values[BUFFER_BYTES / sizeof(int64_t) / 2]; /* one item, or items of two at least */
    if (format->dtype != format->row_dtype) {
        convert_row((strided_row){(char *)values, size, format->row_dtype},
                    (strided_row){data, stride, format->dtype}, count);
        data = (char *)values;
        stride = size;
    }
    repeat_elements(buffer, data, stride, length, count, size);
}

/* Copies `count` items, `stride` bytes apart, to or from a dense buffer. */
static void transfer_items(const elementwise_job *job, int operand, char *data, int64_t stride,
                           char *buffer, int64_t count)
{
    const operand_format *format = &job->formats[operand];
    int64_t length = job->item_length;
    int64_t size = dtypes[format->row_dtype].size;
    if (operand > 0 && stride == 0 && (length == 1 || format->step == 0)) {
        repeat_items(format, data, 0, buffer, 1, count * length);
        return;
    }
    if (operand > 0 && format->step == 0) {
        repeat_items(format, data, stride, buffer, count, length);
        return;
    }
    if (length == 1 || stride == length * format->step) {
        transfer((strided_row){data, length == 1 ? stride : format->step, format->dtype},
                 (strided_row){buffer, size, format->row_dtype}, count * length, operand > 0);
        return;
    }
    if (operand > 0 && format->dtype == format->row_dtype) {
        move_lines(&(strided_lines){buffer, size, length * size},
                   &(strided_lines){data, format->step, stride}, length, count, size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        transfer((strided_row){data + i * stride, format->step, format->dtype},
                 (strided_row){buffer + i * length * size, size, format->row_dtype}, length,
                 operand > 0);
}

static void visit_through_buffers(const elementwise_job *job, char *const *data,
                                  const int64_t *strides, int64_t count, unsigned buffered,
                                  int64_t most_items)
{
    _Alignas(DATA_ALIGNMENT) char buffers[MAX_OPERANDS][BUFFER_BYTES + DATA_ALIGNMENT];
    for (int64_t done = 0; done < count; done += most_items) {
        int64_t items = min_int64(most_items, count - done);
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
    unsigned buffered = 0, moving = 0;
    for (int i = 0; i < job->operand_count; i++) {
        const operand_format *format = &job->formats[i];
        int64_t size = dtypes[format->dtype].size;
        if (format->dtype != format->row_dtype || format->step != size ||
            strides[i] != job->item_length * size)
            buffered |= 1U << i;
        moving |= (unsigned)(strides[i] != 0) << i;
    }
    int64_t most_items = job->buffer_items;
    if (!(buffered & moving) && job->item_length == 1)
        most_items = min_int64(most_items, max_int64(count / 8 & -FEWEST_REPEATS, FEWEST_REPEATS));
    if (buffered)
        visit_through_buffers(job, data, strides, count, buffered, most_items);
    else
        job->row(data[0], (const void *const *)data + 1, count * job->item_length, job->attrs);
}

static bool has_short_rows(const iterator *walk, wk_dtype row_dtype)
{
    if (walk->rank == 1)
        return false;
    bool adds_copies = false;
    for (int i = 0; i < walk->operand_count; i++) {
        int64_t along = walk->strides[0][i], across = walk->strides[1][i];
        adds_copies |= along != 0 && across != 0 && across != along * walk->sizes[0];
    }
    return walk->sizes[0] <= (adds_copies ? SHORT_ROW : JOINED_BYTES / dtypes[row_dtype].size);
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
    bool is_mask = (is_floating(row_dtype) || kernel_dtype(call) != WK_BOOL) &&
                   operand_of(call, operand)->dtype == WK_BOOL;
    return is_verdict || is_mask ? WK_BOOL : row_dtype;
}

/* A copy transposes tile by tile, many times as fast as a walk along the output's rows would. So
 * such an input is first copied into the output, if nothing else needs that memory. */
static bool stage_transposed_input(const iterator *walk, const wk_tensor **operands)
{
    const wk_tensor *output = operands[0];
    int chosen = 0;
    for (int i = 1; i < walk->operand_count; i++) {
        if (may_overlap(operands[i], output))
            return false;
        bool is_transposed = walk->strides[0][i] >= FAR_STRIDE && walk->strides[1][i] != 0 &&
                             walk->strides[1][i] < walk->strides[0][i];
        chosen = is_transposed && operands[i]->dtype == output->dtype ? i : chosen;
    }
    if (chosen == 0)
        return false;
    copy_elements(output, operands[chosen]);
    operands[chosen] = output;
    return true;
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
    if (walk.rank > 1 && walk.count >= BUFFER_BYTES && stage_transposed_input(&walk, operands))
        iterator_init(&walk, operands, job.operand_count);
    if (has_short_rows(&walk, row_dtype))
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

typedef struct value_job {
    value_row *row;
    int dense, single; /* operands */
    int64_t length; /* of the rows that the iterator hands over, or 0 if it hands over elements */
} value_job;

static void visit_with_values(void *context, char *const *data, const int64_t *strides,
                              int64_t count)
{
    const value_job job = *(const value_job *)context;
    for (int64_t i = 0; i < (job.length ? count : 1); i++)
        job.row(data[0] + i * strides[0], data[job.dense] + i * strides[job.dense],
                data[job.single] + i * strides[job.single], job.length ? job.length : count);
}

static bool walks_with_values(const op_call *call, value_row *const with_value[2])
{
    const wk_tensor *output = call->outputs[0], *a = call->inputs[0], *b = call->inputs[1];
    int64_t count = output->numel;
    bool are_dense = a->contiguous && b->contiguous && a->numel == count && b->numel == count;
    bool are_reals = !is_half(a->dtype) && b->dtype == a->dtype && output->dtype == a->dtype;
    if (are_dense || !are_reals || count < FEWEST_WITH_VALUE)
        return false;
    iterator walk;
    iterator_init(&walk, WK_ARRAY(const wk_tensor *, output, a, b), 3);
    int64_t size = element_size(output), *along = walk.strides[0], steps[MAX_OPERANDS];
    int single = along[1] == 0 ? 1 : 2;
    value_job job = {with_value[single - 1], 3 - single, single, 0};
    if (along[0] != size || along[job.dense] != size || along[single] != 0 ||
        walk.sizes[0] < FEWEST_WITH_VALUE)
        return false;
    if (walk.sizes[0] < ELEMENTWISE_GRAIN)
        job.length = iterator_take_rows(&walk, steps);
    iterator_run_parallel(&walk, ELEMENTWISE_GRAIN / max_int64(job.length, 1), visit_with_values,
                          &job);
    return true;
}

void run_binary(const op_call *call, value_row *const with_value[2])
{
    if (!walks_with_values(call, with_value))
        run_elementwise(call);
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
