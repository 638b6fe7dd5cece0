#include "libtensor/tensor/dims.h"

#include <stdio.h>
#include <string.h>

#include "libtensor/tensor/extent.h"

const char *dims_text(wk_dims dims, char *text)
{
    int used = snprintf(text, DIMS_TEXT_SIZE, "[");
    for (int d = 0; d < dims.count && d < WK_MAX_DIMS; d++)
        used += snprintf(text + used, (size_t)(DIMS_TEXT_SIZE - used), "%s%" PRId64, d ? ", " : "",
                         dims.items[d]);
    snprintf(text + used, (size_t)(DIMS_TEXT_SIZE - used), "]");
    return text;
}

wk_dims dims_from(const int64_t *items, int count)
{
    wk_dims dims = {.count = count};
    for (int d = 0; d < count; d++)
        dims.items[d] = items[d];
    return dims;
}

bool dims_equal(wk_dims a, wk_dims b)
{
    return a.count == b.count && memcmp(a.items, b.items, (size_t)a.count * sizeof *a.items) == 0;
}

int64_t dims_product(wk_dims dims, int begin, int end)
{
    int64_t product = 1;
    for (int d = begin; d < end; d++)
        product *= dims.items[d];
    return product;
}

wk_dims dims_without(wk_dims dims, int index)
{
    dims.count--;
    for (int d = index; d < dims.count; d++)
        dims.items[d] = dims.items[d + 1];
    return dims;
}

wk_dims dims_with(wk_dims dims, int index, int64_t item)
{
    for (int d = dims.count++; d > index; d--)
        dims.items[d] = dims.items[d - 1];
    dims.items[index] = item;
    return dims;
}

bool dims_from_tensor(const wk_tensor *vector, wk_dims *dims)
{
    extents sizes;
    if (!extents_in(vector, "the list of sizes", &sizes))
        return false;
    *dims = read_extents(sizes, NULL);
    return !failed();
}

bool wrap_dim(int *dim, int rank)
{
    int count = rank > 0 ? rank : 1;
    if (*dim < -count || *dim >= count)
        return fail(WK_ERROR_SHAPE, "dimension %d is outside the range from %d to %d", *dim, -count,
                    count - 1);
    *dim += *dim < 0 ? count : 0;
    return true;
}

bool wrap_dim_set(wk_dims dims, int rank, unsigned *set)
{
    *set = 0;
    if (!check_rank_limit(dims.count))
        return false;
    for (int i = 0; i < dims.count; i++) {
        int dim = (int)max_int64(INT32_MIN, min_int64(dims.items[i], INT32_MAX));
        if (!wrap_dim(&dim, rank))
            return false;
        if (*set >> dim & 1)
            return fail(WK_ERROR_SHAPE, "dimension %d appears twice in %s", dim, DIMS_TEXT(dims));
        *set |= 1U << dim;
    }
    return true;
}

bool broadcast_shapes(wk_tensor *const *tensors, int count, wk_dims *shape)
{
    *shape = WK_NO_DIMS;
    for (int i = 0; i < count; i++) {
        const wk_tensor *x = tensors[i];
        if (!x)
            continue;
        wk_dims merged = *shape;
        while (merged.count < x->rank)
            merged = dims_with(merged, 0, 1);
        for (int d = 0; d < x->rank; d++) {
            int64_t *size = &merged.items[merged.count - x->rank + d];
            if (*size == 1)
                *size = x->sizes[d];
            else if (x->sizes[d] != 1 && x->sizes[d] != *size)
                return fail(WK_ERROR_SHAPE, "the shapes %s and %s do not broadcast",
                            DIMS_TEXT(*shape), SHAPE_TEXT(x));
        }
        *shape = merged;
    }
    return true;
}

bool broadcasts_to(wk_dims from, wk_dims to)
{
    if (from.count > to.count)
        return false;
    for (int d = 0; d < from.count; d++) {
        if (from.items[d] != 1 && from.items[d] != to.items[to.count - from.count + d])
            return false;
    }
    return true;
}
