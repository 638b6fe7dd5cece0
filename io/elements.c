#include "io/elements.h"

#include <wick/copy.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are stored as memory has them");

int64_t stored_size(wk_dtype dtype, wk_dims shape)
{
    int64_t size = dtypes[dtype].size;
    bool is_empty = false;
    for (int d = 0; d < shape.count; d++) {
        is_empty |= shape.items[d] == 0;
        if (shape.items[d] > 0 && __builtin_mul_overflow(size, shape.items[d], &size))
            return -1;
    }
    if (!is_empty)
        return size;
    /* The file's length does not bound the other sizes of an empty tensor: see tensor.c. */
    return size / dtypes[dtype].size <= PTRDIFF_MAX / 16 ? 0 : -1;
}

static void tidy_bools(const wk_tensor *x)
{
    uint8_t *bytes = x->data;
    for (int64_t i = 0; x->dtype == WK_BOOL && i < x->numel; i++)
        bytes[i] = bytes[i] != 0;
}

const wk_tensor *as_stored(const wk_tensor *x)
{
    if (failed() || !begin_host_read(x))
        return NULL;
    if (x->contiguous && x->dtype != WK_BOOL && x->device == WK_CPU)
        return x;
    const wk_tensor *dense = tensor_new(x->dtype, shape_of(x));
    if (!dense || !transfer_elements(dense, x))
        return NULL;
    tidy_bools(dense);
    return dense;
}

bool write_elements(wk_file *file, const wk_tensor *x)
{
    wk_scope *scope = wk_scope_open();
    const wk_tensor *stored = as_stored(x);
    if (stored)
        wk_file_write(file, stored->data, (size_t)(x->numel * element_size(x)));
    wk_scope_close(scope);
    return !failed();
}

wk_tensor *read_elements(const file_reader *file, int64_t offset, wk_dtype dtype, wk_dims shape)
{
    int64_t size = stored_size(dtype, shape);
    wk_tensor *x = file_check_span(file, offset, size) ? tensor_new(dtype, shape) : NULL;
    if (!x || !file_read_at(file, offset, x->data, size))
        return NULL;
    tidy_bools(x);
    return x;
}

void wk_load_opts_init(wk_load_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_load_opts, opts, size, .floating_dtype = WK_INFER_DTYPE);
}

wk_load_opts read_load_opts(const wk_load_opts *opts)
{
    wk_load_opts options = READ_OPTS(wk_load_opts, opts);
    if (options.floating_dtype != WK_INFER_DTYPE &&
        !wk_dtype_is_floating_point(options.floating_dtype))
        record_error(WK_ERROR_DTYPE, "floating_dtype is %s, which is not a floating type",
                     wk_dtype_name(options.floating_dtype));
    return options;
}

wk_tensor *convert_loaded(wk_tensor *x, const wk_load_opts *options)
{
    bool converts = x && is_floating(x->dtype) && options->floating_dtype != WK_INFER_DTYPE;
    return converts ? wk_to(x, options->floating_dtype) : x;
}
