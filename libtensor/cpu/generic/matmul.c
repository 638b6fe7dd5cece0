/* Products of integers, which wrap around. */
#include "libtensor/ops/matmul.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

enum {
    CHUNK = 128
};

typedef struct integer_product {
    const dtype_info *type;
    int64_t depth, a_step, b_step; /* the steps are in bytes */
} integer_product;

static int64_t integer_dot(const integer_product *p, const char *a, const char *b)
{
    uint64_t sum = 0;
    for (int64_t k = 0; k < p->depth; k += CHUNK) {
        int64_t row[CHUNK], column[CHUNK], count = min_int64(CHUNK, p->depth - k);
        p->type->load_integers(row, a + k * p->a_step, p->a_step, count);
        p->type->load_integers(column, b + k * p->b_step, p->b_step, count);
        for (int64_t i = 0; i < count; i++)
            sum += (uint64_t)row[i] * (uint64_t)column[i];
    }
    return (int64_t)sum;
}

static void store_dots(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const integer_product *p = context;
    for (int64_t i = 0; i < count; i++) {
        int64_t sum = integer_dot(p, data[1] + i * strides[1], data[2] + i * strides[2]);
        p->type->store_integers(data[0] + i * strides[0], 0, &sum, 1);
    }
}

/* The first elements along `dim`, which need not exist. */
static wk_tensor starts_along(const wk_tensor *x, int dim)
{
    wk_tensor starts = *x;
    starts.sizes[dim] = 1;
    starts.numel = dims_product(shape_of(&starts), 0, x->rank);
    starts.contiguous = false;
    return starts;
}

static void run_matmul(const op_call *call)
{
    const wk_tensor *a = call->inputs[0], *b = call->inputs[1];
    integer_product p = {&dtypes[a->dtype], a->sizes[a->rank - 1],
                         a->strides[a->rank - 1] * element_size(a),
                         b->strides[b->rank - 2] * element_size(b)};
    wk_tensor rows = starts_along(a, a->rank - 1), columns = starts_along(b, b->rank - 2);
    if (p.depth == 0)
        rows = columns = *call->outputs[0];
    iterator walk;
    iterator_init(&walk, WK_ARRAY(const wk_tensor *, call->outputs[0], &rows, &columns), 3);
    iterator_run_parallel(&walk, ceil_div(ELEMENTWISE_GRAIN, p.depth + 1), store_dots, &p);
}

const kernel matmul_kernels[] = {
    {&matmul_op, .run = run_matmul},
    {0},
};
