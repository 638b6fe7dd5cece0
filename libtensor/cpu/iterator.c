#include "libtensor/cpu/iterator.h"

#include <string.h>

#include "libtensor/cpu/loops.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

static int64_t broadcast_stride(const wk_tensor *x, int rank, int dim)
{
    int own = dim - (rank - x->rank);
    return own < 0 || x->sizes[own] == 1 ? 0 : x->strides[own] * element_size(x);
}

/* Adds a dimension outside the others, or merges it with the last if it continues that. */
static void add_dimension(iterator *walk, const wk_tensor *const *operands, int dim)
{
    int last = walk->rank - 1;
    bool continues = last >= 0;
    for (int i = 0; i < walk->operand_count; i++) {
        int64_t stride = broadcast_stride(operands[i], operands[0]->rank, dim);
        walk->strides[walk->rank][i] = stride;
        continues = continues && stride == walk->strides[last][i] * walk->sizes[last];
    }
    if (continues)
        walk->sizes[last] *= operands[0]->sizes[dim];
    else
        walk->sizes[walk->rank++] = operands[0]->sizes[dim];
}

void iterator_init(iterator *walk, const wk_tensor *const *operands, int operand_count)
{
    const wk_tensor *first = operands[0];
    walk->operand_count = operand_count;
    walk->count = walk->sizes[0] = first->numel;
    walk->rank = 1;
    bool one_row = true;
    for (int i = 0; i < operand_count; i++) {
        const wk_tensor *x = operands[i];
        walk->data[i] = x->data;
        walk->strides[0][i] = x->numel == first->numel ? element_size(x) : 0;
        one_row &= x->numel == 1 || (x->contiguous && x->numel == first->numel);
    }
    if (one_row || first->numel == 0)
        return;

    int order[WK_MAX_DIMS];
    tensor_memory_order(first, order);
    walk->rank = 0;
    for (int i = first->rank - 1; i >= 0; i--) {
        if (first->sizes[order[i]] > 1)
            add_dimension(walk, operands, order[i]);
    }
}

int64_t iterator_take_rows(iterator *walk, int64_t *steps)
{
    int64_t length = walk->sizes[0];
    memcpy(steps, walk->strides[0], (size_t)walk->operand_count * sizeof *steps);
    walk->count /= max_int64(length, 1);
    walk->sizes[0] = walk->count;
    if (walk->rank > 1) {
        walk->rank--;
        memmove(walk->sizes, walk->sizes + 1, (size_t)walk->rank * sizeof *walk->sizes);
        memmove(walk->strides, walk->strides + 1, (size_t)walk->rank * sizeof *walk->strides);
    }
    return length;
}

static inline void advance(const iterator *walk, char **data, int dim, int64_t steps)
{
#pragma GCC unroll 1
    for (int i = 0; i < walk->operand_count; i++) {
        KEEP_SCALAR;
        data[i] += steps * walk->strides[dim][i];
    }
}

void iterator_run(const iterator *walk, int64_t begin, int64_t end, row_visitor *visit,
                  void *context)
{
    if (begin >= end)
        return;
    if (begin == 0 && walk->rank == 1) {
        visit(context, walk->data, walk->strides[0], end);
        return;
    }
    int64_t index[WK_MAX_DIMS] = {0};
    char *data[MAX_OPERANDS];
    memcpy(data, walk->data, sizeof data);
    for (int64_t d = 0, rest = begin; rest > 0; rest /= walk->sizes[d++]) {
        index[d] = rest % walk->sizes[d];
        advance(walk, data, (int)d, index[d]);
    }
    for (int64_t skipped = index[0];; skipped = 0) {
        int64_t count = min_int64(walk->sizes[0] - skipped, end - begin);
        visit(context, data, walk->strides[0], count);
        begin += count;
        if (begin == end)
            return;
        if (skipped > 0)
            advance(walk, data, 0, -skipped);
        int d = 1;
        for (; ++index[d] == walk->sizes[d]; index[d++] = 0)
            advance(walk, data, d, 1 - walk->sizes[d]);
        advance(walk, data, d, 1);
    }
}

typedef struct walk_job {
    const iterator *walk;
    row_visitor *visit;
    void *context;
} walk_job;

static void walk_range(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const walk_job *job = context;
    iterator_run(job->walk, begin, end, job->visit, job->context);
}

void iterator_run_parallel(const iterator *walk, int64_t grain, row_visitor *visit, void *context)
{
    if (walk->count < grain)
        iterator_run(walk, 0, walk->count, visit, context);
    else
        parallel_for(walk->count, grain, walk_range, &(walk_job){walk, visit, context});
}
