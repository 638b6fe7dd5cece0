/* The public queries of a tensor, and the host's access to its values. */
#include <math.h>
#include <stdio.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/device.h>

#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/tensor/extent.h"

/* A cure in code is of use only to a caller who wrote the call. */
static const char *cure_for(const char *function, const char *cure)
{
    return this_thread.api_name == function ? cure : NULL;
}

wk_dtype wk_dtype_of(const wk_tensor *x)
{
    API_CALL;
    return PRESENT(x) ? x->dtype : WK_INFER_DTYPE;
}

int wk_dim(const wk_tensor *x)
{
    API_CALL;
    return PRESENT(x) ? x->rank : -1;
}

int64_t wk_size(const wk_tensor *x, int dim)
{
    API_CALL;
    int place = dim;
    if (!PRESENT(x) || !check_rank(x, 1, WK_MAX_DIMS, "the tensor") || !wrap_dim(&place, x->rank))
        return -1;
    extent size = extent_of(x, place);
    if (is_fixed(size))
        return size.concrete;
    char cure[160];
    snprintf(
        cure, sizeof cure,
        "write wk_size_of(x, %d) for wk_size(x, %d), and pass it to ops as a tensor or in WK_SIZES",
        dim, dim);
    return read_extent(size, cure_for(__func__, cure));
}

int64_t wk_numel(const wk_tensor *x)
{
    API_CALL;
    const char *cure =
        "write wk_numel_of(x) for wk_numel(x), and pass it to ops as a tensor or in WK_SIZES";
    return PRESENT(x) ? read_extent(element_count_of(x), cure_for(__func__, cure)) : -1;
}

wk_dims wk_shape(const wk_tensor *x)
{
    API_CALL;
    const char *cure = "write wk_shape_tensor(x) for wk_shape(x), as in wk_reshape_dynamic(y, "
                       "wk_shape_tensor(x)), or read the fixed sizes alone with wk_size";
    return PRESENT(x) ? read_extents(extents_of(x), cure_for(__func__, cure))
                      : (wk_dims){.count = -1};
}

wk_dims wk_strides(const wk_tensor *x)
{
    API_CALL;
    if (!PRESENT(x))
        return (wk_dims){.count = -1};
    read_extents(extents_of(x), NULL);
    return dims_from(x->strides, x->rank);
}

bool wk_is_contiguous(const wk_tensor *x)
{
    API_CALL;
    if (x && this_thread.tracer)
        this_thread.tracer->before_layout_read(x);
    return PRESENT(x) && x->contiguous;
}

static bool begin_item_read(const wk_tensor *x)
{
    if (!PRESENT(x))
        return false;
    if (x->numel != 1)
        return fail(WK_ERROR_SHAPE, "the tensor %s has %" PRId64 " elements, not one",
                    SHAPE_TEXT(x), x->numel);
    return begin_host_read(x);
}

double wk_item(const wk_tensor *x)
{
    API_CALL;
    return begin_item_read(x) ? read_real(x, 0) : NAN;
}

int64_t wk_item_int(const wk_tensor *x)
{
    API_CALL;
    return begin_item_read(x) ? read_integer(x, 0) : -1;
}

static bool check_array(const wk_tensor *x, const void *array, wk_dtype dtype, int64_t count)
{
    if (!PRESENT(x) || !check_dtype(dtype) || (count > 0 && !PRESENT(array)))
        return false;
    return count == x->numel ||
           fail(WK_ERROR_SHAPE,
                "the array has %" PRId64 " elements, but the tensor %s has %" PRId64, count,
                SHAPE_TEXT(x), x->numel);
}

wk_status wk_to_array(const wk_tensor *x, void *array, wk_dtype dtype, int64_t count)
{
    API_CALL;
    if (!check_array(x, array, dtype, count) || !begin_host_read(x))
        return wk_error();
    wk_tensor target = dense_tensor_over(array, dtype, x);
    return transfer_elements(&target, x) ? WK_OK : wk_error();
}

wk_status wk_copy_from_array(wk_tensor *x, const void *array, wk_dtype dtype, int64_t count)
{
    API_CALL;
    if (!check_array(x, array, dtype, count))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    wk_copy_(x, wk_from_array(array, dtype, shape_of(x), NULL));
    wk_scope_close(scope);
    return wk_error();
}

static bool check_on_host(const wk_tensor *x)
{
    return x->device == WK_CPU ||
           fail(WK_ERROR_DEVICE,
                "the tensor is on %s, where the program has no pointer to it; use wk_to_array, "
                "wk_copy_from_array, or wk_to_device with WK_CPU",
                wk_device_name(x->device));
}

static bool check_contiguous(const wk_tensor *x)
{
    if (!PRESENT(x) || !check_on_host(x))
        return false;
    return x->contiguous || fail(WK_ERROR_ARGUMENT,
                                 "the tensor %s has the strides %s and is not contiguous; use "
                                 "wk_contiguous, wk_to_array or wk_strided_data",
                                 SHAPE_TEXT(x), DIMS_TEXT(dims_from(x->strides, x->rank)));
}

void *wk_strided_data(wk_tensor *x, wk_dims *strides)
{
    API_CALL;
    if (!READY(x, strides) || !check_on_host(x) || !begin_host_write(x))
        return NULL;
    x->storage->host_writable = true;
    *strides = dims_from(x->strides, x->rank);
    return x->data;
}

void *wk_data(wk_tensor *x)
{
    API_CALL;
    wk_dims strides;
    return check_contiguous(x) ? wk_strided_data(x, &strides) : NULL;
}

const void *wk_const_data(const wk_tensor *x)
{
    API_CALL;
    return check_contiguous(x) && begin_host_read(x) ? x->data : NULL;
}
