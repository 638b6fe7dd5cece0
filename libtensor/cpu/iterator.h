/* The strided iterator under elementwise ops, copies and reductions. It walks several tensors in
 * step, as rows that are as long as their layouts allow. */
#ifndef LIBTENSOR_CPU_ITERATOR_H
#define LIBTENSOR_CPU_ITERATOR_H

#include "libtensor/tensor/tensor.h"

enum {
    MAX_OPERANDS = 6
};

typedef struct iterator {
    int operand_count;
    int rank;      /* at least 1, after merging; dimension 0 is the innermost */
    int64_t count; /* of elements */
    char *data[MAX_OPERANDS];
    int64_t sizes[WK_MAX_DIMS];
    int64_t strides[WK_MAX_DIMS][MAX_OPERANDS]; /* in bytes */
} iterator;

/* Visits `count` elements of each operand, which start at `data` and are `strides` bytes apart. */
typedef void row_visitor(void *context, char *const *data, const int64_t *strides, int64_t count);

/* Walks the shape of the first operand, in its memory order. The others broadcast to it. */
void iterator_init(iterator *walk, const wk_tensor *const *operands, int operand_count);

/* Takes the innermost dimension out of a walk, which then visits runs of whole rows. It returns a
 * row's length, and stores each operand's stride along it. */
int64_t iterator_take_rows(iterator *walk, int64_t *steps);

/* Visits the elements from `begin` up to `end`. */
void iterator_run(const iterator *walk, int64_t begin, int64_t end, row_visitor *visit,
                  void *context);

/* Visits all elements, on as many threads as get `grain` each. */
void iterator_run_parallel(const iterator *walk, int64_t grain, row_visitor *visit, void *context);

#endif
