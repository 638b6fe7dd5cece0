#include "libtensor/cpu/convert.h"

#include <string.h>

#include "libtensor/cpu/iterator.h"
#include "libtensor/cpu/parallel.h"
#include "libtensor/shape.h"

enum {
    BUFFER_LENGTH = 256
};

/* Inlined with a constant `size`, so that each memcpy is one move. */
static inline void move_items(strided_row to, strided_row from, int64_t count, int64_t size)
{
    if (from.stride == 0 && to.stride == size) {
        char item[sizeof(int64_t)];
        memcpy(item, from.data, (size_t)size);
        for (int64_t i = 0; i < count; i++)
            memcpy(to.data + i * size, item, (size_t)size);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        memmove(to.data + i * to.stride, from.data + i * from.stride, (size_t)size);
}

static void move_row(strided_row to, strided_row from, int64_t count)
{
    int64_t size = dtypes[to.dtype].size;
    if (to.stride == size && from.stride == size)
        memmove(to.data, from.data, (size_t)(count * size));
    else if (size == 4)
        move_items(to, from, count, 4);
    else if (size == 8)
        move_items(to, from, count, 8);
    else if (size == 2)
        move_items(to, from, count, 2);
    else
        move_items(to, from, count, 1);
}

/* Integers go through int64_t, since a double cannot hold them all. */
static void convert_through_buffer(strided_row to, strided_row from, int64_t count)
{
    if (is_floating(from.dtype) || (from.dtype == WK_UINT64 && is_floating(to.dtype))) {
        double buffer[BUFFER_LENGTH];
        dtypes[from.dtype].load_reals(buffer, from.data, from.stride, count);
        dtypes[to.dtype].store_reals(to.data, to.stride, buffer, count);
    } else {
        int64_t buffer[BUFFER_LENGTH];
        dtypes[from.dtype].load_integers(buffer, from.data, from.stride, count);
        dtypes[to.dtype].store_integers(to.data, to.stride, buffer, count);
    }
}

static strided_row row_from(strided_row row, int64_t first)
{
    row.data += first * row.stride;
    return row;
}

void convert_row(strided_row to, strided_row from, int64_t count)
{
    if (to.dtype == from.dtype) {
        move_row(to, from, count);
        return;
    }
    for (int64_t i = 0; i < count; i += BUFFER_LENGTH)
        convert_through_buffer(row_from(to, i), row_from(from, i),
                               min_int64(BUFFER_LENGTH, count - i));
}

static void visit_copy(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const wk_tensor *const *operands = context;
    convert_row((strided_row){data[0], strides[0], operands[0]->dtype},
                (strided_row){data[1], strides[1], operands[1]->dtype}, count);
}

void copy_elements(const wk_tensor *to, const wk_tensor *from)
{
    const wk_tensor *operands[] = {to, from};
    iterator walk;
    iterator_init(&walk, operands, COUNT_OF(operands));
    iterator_run_parallel(&walk, ELEMENTWISE_GRAIN, visit_copy, operands);
}

void fill_elements(const wk_tensor *to, double value)
{
    int64_t element;
    store_real(to->dtype, &element, value);
    copy_elements(to, &(wk_tensor){.data = &element, .dtype = to->dtype, .numel = 1});
}

wk_tensor dense_tensor_over(void *memory, wk_dtype dtype, const wk_tensor *model)
{
    static const int row_major[WK_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    wk_tensor dense = {.data = memory, .dtype = dtype, .rank = model->rank, .numel = model->numel};
    memcpy(dense.sizes, model->sizes, (size_t)model->rank * sizeof *dense.sizes);
    tensor_order_as(&dense, row_major);
    return dense;
}

wk_tensor part_of(const wk_tensor *x, int dim, int64_t first, int64_t length, int64_t step)
{
    wk_tensor part = *x;
    part.numel = length > 0 ? x->numel / x->sizes[dim] * length : 0;
    if (part.numel > 0)
        part.data = (char *)x->data + first * x->strides[dim] * element_size(x);
    part.sizes[dim] = length;
    part.strides[dim] *= length > 1 ? step : 1;
    part.contiguous = x->contiguous && length == x->sizes[dim] && step == 1;
    return part;
}
