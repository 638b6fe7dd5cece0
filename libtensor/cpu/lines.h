/* The loop around kernels that work along one dimension, such as softmax, scans and sorts. */
#ifndef LIBTENSOR_CPU_LINES_H
#define LIBTENSOR_CPU_LINES_H

#include "libtensor/cpu/iterator.h"

/* Neighbouring lines. Element i of line j of operand k is at data[k] + i * steps[k] + j *
 * strides[k]. */
typedef struct line_group {
    char *const *data;
    const int64_t *steps, *strides;
    int64_t length; /* of the first operand's lines */
    int64_t count;
    int worker;
    const wk_dtype *dtypes;
} line_group;

typedef void line_visitor(void *context, const line_group *lines);

typedef struct line_walk {
    iterator starts;
    int64_t length;
    int64_t steps[MAX_OPERANDS];
    wk_dtype dtypes[MAX_OPERANDS];
} line_walk;

/* The operands have the same rank, and the same sizes in all dimensions but `dim`. A tensor with no
 * dimensions is one line of one element. */
void line_walk_init(line_walk *walk, const wk_tensor *const *operands, int operand_count, int dim);

/* Visits every line, on several threads if there are enough. */
void line_walk_run(const line_walk *walk, line_visitor *visit, void *context);

/* How many workers line_walk_run uses. */
int line_walk_workers(const line_walk *walk);

/* A tensor for iterating, in which each dimension of the bit set `dims` has size 1. */
wk_tensor collapse_dims(const wk_tensor *x, unsigned dims);

/* `x` without the dimensions along which it only repeats itself. */
wk_tensor distinct_part(const wk_tensor *x);

static inline char *line_start(const line_group *lines, int operand, int64_t line)
{
    return lines->data[operand] + line * lines->strides[operand];
}

#endif
