/* Lists of extents, and the extents of tensors. */
#include "libtensor/tensor/extent.h"

#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/tensor/formula.h"

extents fixed_extents(wk_dims dims)
{
    extents sizes = {.count = dims.count};
    for (int d = 0; d < dims.count && d < WK_MAX_DIMS; d++)
        sizes.items[d].concrete = dims.items[d];
    return sizes;
}

wk_dims concrete_dims(extents sizes)
{
    wk_dims dims = {.count = sizes.count};
    for (int d = 0; d < sizes.count && d < WK_MAX_DIMS; d++)
        dims.items[d] = sizes.items[d].concrete;
    return dims;
}

bool are_fixed(extents sizes)
{
    for (int d = 0; d < sizes.count; d++) {
        if (!is_fixed(sizes.items[d]))
            return false;
    }
    return true;
}

bool extents_same(extents a, extents b)
{
    for (int d = 0; d < a.count && d < b.count; d++) {
        if (!extent_same(a.items[d], b.items[d]))
            return false;
    }
    return a.count == b.count;
}

extent extents_product(extents sizes, int begin, int end)
{
    extent product = begin < end ? sizes.items[begin] : fixed_extent(1);
    for (int d = begin + 1; d < end; d++)
        product = extent_mul(product, sizes.items[d]);
    return product;
}

extents extents_without(extents sizes, int index)
{
    sizes.count--;
    for (int d = index; d < sizes.count; d++)
        sizes.items[d] = sizes.items[d + 1];
    return sizes;
}

extents extents_with(extents sizes, int index, extent item)
{
    for (int d = sizes.count++; d > index; d--)
        sizes.items[d] = sizes.items[d - 1];
    sizes.items[index] = item;
    return sizes;
}

extents extents_part(extents sizes, int begin, int end)
{
    extents part = NO_EXTENTS;
    for (int d = begin; d < end; d++)
        part.items[part.count++] = sizes.items[d];
    return part;
}

extents extents_broadcast(extents a, extents b)
{
    extents longer = a.count >= b.count ? a : b;
    for (int back = 1; back <= a.count && back <= b.count; back++)
        longer.items[longer.count - back] =
            extent_broadcast(a.items[a.count - back], b.items[b.count - back]);
    return longer;
}

static const extents *traced_extents(const wk_tensor *x)
{
    const observer *tracer = this_thread.tracer;
    return tracer ? tracer->find_extents(x) : NULL;
}

extent extent_of(const wk_tensor *x, int dim)
{
    const extents *traced = traced_extents(x);
    return traced ? traced->items[dim] : fixed_extent(x->sizes[dim]);
}

void store_extents_of(const wk_tensor *x, extents *sizes)
{
    const extents *traced = traced_extents(x);
    if (traced) {
        *sizes = *traced;
        return;
    }
    sizes->count = x->rank;
#pragma GCC unroll 8
    for (int d = 0; d < WK_MAX_DIMS; d++)
        sizes->items[d] = fixed_extent(0);
    for (int d = 0; d < x->rank; d++)
        sizes->items[d].concrete = x->sizes[d];
}

extents extents_of(const wk_tensor *x)
{
    extents sizes;
    store_extents_of(x, &sizes);
    return sizes;
}

bool has_extents(const wk_tensor *x, const extents *sizes)
{
    const extents *traced = traced_extents(x);
    if (traced)
        return extents_same(*traced, *sizes);
    for (int d = 0; d < x->rank && d < sizes->count; d++) {
        if (!is_fixed_at(sizes->items[d], x->sizes[d]))
            return false;
    }
    return x->rank == sizes->count;
}

extent element_count_of(const wk_tensor *x)
{
    const extents *traced = traced_extents(x);
    return traced ? extents_product(*traced, 0, x->rank) : fixed_extent(x->numel);
}

static bool check_holds_sizes(const wk_tensor *x, const char *role)
{
    if (dtypes[x->dtype].kind != KIND_INTEGER)
        return fail(WK_ERROR_DTYPE, "%s is %s; sizes must have an integer dtype, which wk_to gives",
                    role, wk_dtype_name(x->dtype));
    return check_has_values(x);
}

bool element_in(const wk_tensor *x, int index, const char *role, extent *size)
{
    if (!READY(x) || !check_holds_sizes(x, role))
        return false;
    /* In a branch that is not taken any number would do, and 1 suits most ops. */
    int64_t offset = index > 0 ? index * x->strides[0] : 0;
    *size = fixed_extent(is_hollow(x) ? 1 : read_integer(x, offset));
    if (this_thread.tracer)
        *size = this_thread.tracer->find_element(x, index, size->concrete);
    return !failed();
}

bool extent_in(const wk_tensor *x, const char *role, extent *size)
{
    if (!READY(x) || !check_holds_sizes(x, role))
        return false;
    if (x->numel != 1)
        return fail(WK_ERROR_SHAPE, "%s %s must have one element", role, SHAPE_TEXT(x));
    return element_in(x, 0, role, size);
}

bool extents_in(const wk_tensor *x, const char *role, extents *sizes)
{
    if (!READY(x) || !check_holds_sizes(x, role))
        return false;
    if (x->rank != 1 || x->numel > WK_MAX_DIMS)
        return fail(WK_ERROR_SHAPE,
                    "%s has the shape %s, and must be a vector of up to %d integers, as from "
                    "WK_SIZES",
                    role, SHAPE_TEXT(x), WK_MAX_DIMS);
    *sizes = (extents){.count = (int)read_extent(extent_of(x, 0), NULL)};
    for (int i = 0; i < sizes->count; i++)
        element_in(x, i, role, &sizes->items[i]);
    return !failed();
}

static int64_t read_plainly(extent size, const char *cure, bool counts_ops)
{
    if (!is_fixed(size) && this_thread.tracer)
        this_thread.tracer->before_size_read(size, cure, counts_ops);
    else if (formula_of(size))
        record_error(WK_ERROR_TRACE, "a dynamic size was read as an integer after its trace");
    return size.concrete;
}

int64_t read_extent(extent size, const char *cure)
{
    return read_plainly(size, cure, false);
}

int64_t read_op_count(extent size, const char *cure)
{
    return read_plainly(size, cure, true);
}

wk_dims read_extents(extents sizes, const char *cure)
{
    for (int d = 0; d < sizes.count; d++)
        read_extent(sizes.items[d], cure);
    return concrete_dims(sizes);
}
