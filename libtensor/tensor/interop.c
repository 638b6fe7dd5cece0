#include <dlpack/dlpack.h>
#include <wick/interop.h>

#include "libtensor/base/memory.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

void wk_blob_opts_init(wk_blob_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_blob_opts, opts, size, .destroy = NULL);
}

/* Finds how many elements `x` spans at these strides. */
static bool find_span(const wk_tensor *x, wk_dims *strides, int64_t *span)
{
    if (!check_rank_limit(strides->count))
        return false;
    if (strides->count != x->rank)
        return fail(WK_ERROR_SHAPE, "the strides %s do not pair with the shape %s",
                    DIMS_TEXT(*strides), SHAPE_TEXT(x));
    const int64_t limit = PTRDIFF_MAX / 16;
    *span = 1;
    for (int d = 0; d < x->rank; d++) {
        int64_t steps = x->sizes[d] - 1;
        if (steps <= 0 || x->numel == 0)
            strides->items[d] = x->strides[d]; /* any value is right, and producers give odd ones */
        else if (strides->items[d] < 0 || strides->items[d] > (limit - *span) / steps)
            return fail(WK_ERROR_ARGUMENT, "one of the strides %s is negative or too large",
                        DIMS_TEXT(*strides));
        else
            *span += steps * strides->items[d];
    }
    return true;
}

static bool check_address(const void *data, wk_dtype dtype)
{
    return PRESENT(data) && ((uintptr_t)data % wk_dtype_size(dtype) == 0 ||
                             fail(WK_ERROR_ARGUMENT, "the address %p is not aligned for %s", data,
                                  wk_dtype_name(dtype)));
}

/* On success the tensor's storage owns `options.user`. */
static wk_tensor *wrap_memory(void *data, wk_dtype dtype, wk_dims shape, wk_blob_opts options)
{
    static int64_t no_elements; /* an empty tensor needs an address too, or it would be hollow */
    wk_tensor *x = failed() ? NULL : tensor_describe(dtype, shape.items, shape.count);
    if (!x)
        return NULL;
    wk_dims strides = options.strides.count ? options.strides : dims_from(x->strides, x->rank);
    int64_t span;
    if (!find_span(x, &strides, &span) || (x->numel > 0 && !check_address(data, dtype)))
        return NULL;
    size_t size = x->numel > 0 ? (size_t)(span * element_size(x)) : 0;
    storage *memory =
        storage_wrap(size > 0 ? data : &no_elements, size, options.destroy, options.user);
    if (!memory)
        return NULL;
    tensor_attach(x, memory, 0, strides.items);
    release(memory);
    return x;
}

wk_tensor *wk_from_blob(void *data, wk_dtype dtype, wk_dims shape, const wk_blob_opts *opts)
{
    API_CALL;
    wk_blob_opts options = READ_OPTS(wk_blob_opts, opts);
    wk_tensor *x = wrap_memory(data, dtype, shape, options);
    if (!x && options.destroy)
        options.destroy(options.user);
    return x;
}

static DLDataType dlpack_type(wk_dtype dtype)
{
    enum {
        DLPACK_BOOL = 6 /* kDLBool, which headers before version 0.8 lack */
    };
    DLDataType type = {dtypes[dtype].is_signed ? kDLInt : kDLUInt,
                       (uint8_t)(8 * dtypes[dtype].size), 1};
    if (is_floating(dtype))
        type.code = dtype == WK_BFLOAT16 ? kDLBfloat : kDLFloat;
    if (dtype == WK_BOOL)
        type.code = DLPACK_BOOL;
    return type;
}

static wk_dtype dtype_from_dlpack(DLDataType given)
{
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_FLOAT64; dtype++) {
        DLDataType type = dlpack_type(dtype);
        if (type.code == given.code && type.bits == given.bits && given.lanes == 1)
            return dtype;
    }
    record_error(WK_ERROR_DTYPE, "there is no dtype for DLPack's code %d with %d bits and %d lanes",
                 given.code, given.bits, given.lanes);
    return WK_INFER_DTYPE;
}

static void delete_managed(void *user)
{
    DLManagedTensor *managed = user;
    if (managed->deleter)
        managed->deleter(managed);
}

wk_tensor *wk_from_dlpack(struct DLManagedTensor *managed)
{
    API_CALL;
    if (!PRESENT(managed))
        return NULL;
    const DLTensor *source = &managed->dl_tensor;
    if (source->device.device_type != kDLCPU && source->device.device_type != kDLCUDAHost)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the tensor is on a device of DLPack's type %d, not the CPU",
                     (int)source->device.device_type);
    if (!check_rank_limit(source->ndim) || (source->ndim > 0 && !PRESENT(source->shape))) {
        delete_managed(managed);
        return NULL;
    }
    wk_dims strides = dims_from(source->strides, source->strides ? source->ndim : 0);
    return wk_from_blob(
        source->data ? (char *)source->data + source->byte_offset : NULL,
        dtype_from_dlpack(source->dtype), dims_from(source->shape, source->ndim),
        WK_OPTS(wk_blob_opts, .strides = strides, .destroy = delete_managed, .user = managed));
}

typedef struct lent_tensor {
    DLManagedTensor managed; /* its context is the retained storage */
    wk_dims shape, strides;
} lent_tensor;

static void take_back(DLManagedTensor *managed)
{
    release(managed->manager_ctx);
    memory_free(managed);
}

struct DLManagedTensor *wk_to_dlpack(wk_tensor *x)
{
    API_CALL;
    wk_dims strides;
    void *data = READY(x) ? wk_strided_data(x, &strides) : NULL;
    lent_tensor *lent = data ? memory_allocate(sizeof *lent) : NULL;
    if (!lent)
        return NULL;
    lent->shape = shape_of(x);
    lent->strides = strides;
    DLTensor view = {
        data, {kDLCPU, 0}, x->rank, dlpack_type(x->dtype), lent->shape.items, lent->strides.items,
        0};
    lent->managed = (DLManagedTensor){view, retain(x->storage), take_back};
    return &lent->managed;
}
