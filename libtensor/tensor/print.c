#include <stdio.h>
#include <wick/device.h>

#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"

enum {
    SUMMARY_FROM = 1001,
    EDGE_ITEMS = 3,
    SHOWN_DIGITS = 5
};

static void append_element(text_builder *text, wk_dtype dtype, const char *element)
{
    if (dtype == WK_BOOL)
        text_append(text, "%s", *element ? "true" : "false");
    else if (is_floating(dtype))
        text_append_number(text, load_real(dtype, element), SHOWN_DIGITS);
    else if (dtype == WK_UINT64)
        text_append(text, "%" PRIu64, (uint64_t)load_integer(dtype, element));
    else
        text_append(text, "%" PRId64, load_integer(dtype, element));
}

static void append_values(text_builder *text, const wk_tensor *x, int dim, const char *data)
{
    if (dim == x->rank) {
        append_element(text, x->dtype, data);
        return;
    }
    int64_t size = x->sizes[dim];
    text_append(text, "[");
    for (int64_t i = 0; i < size; i++) {
        if (i > 0 && dim == x->rank - 1)
            text_append(text, ", ");
        else if (i > 0)
            text_append(text, ",\n%*s", dim + 1, "");
        if (x->numel >= SUMMARY_FROM && i == EDGE_ITEMS && size > (int64_t)2 * EDGE_ITEMS) {
            text_append(text, "...");
            i = size - EDGE_ITEMS - 1;
        } else {
            append_values(text, x, dim + 1, data + i * x->strides[dim] * element_size(x));
        }
    }
    text_append(text, "]");
}

const char *wk_to_string(const wk_tensor *x)
{
    API_CALL;
    if (!PRESENT(x) || !begin_host_read(x))
        return NULL;
    const wk_tensor *values = on_host(x);
    if (!values)
        return NULL;
    text_builder text = {0};
    if (x->numel > 0)
        append_values(&text, values, 0, values->data);
    else
        text_append(&text, "[]");
    text_append(&text, " %s%s", wk_dtype_name(x->dtype), SHAPE_TEXT(x));
    if (x->device) {
        text_append(&text, " on %s", wk_device_name(x->device));
        wk_drop((wk_tensor *)values);
    }
    return text_finish(&text);
}

wk_status wk_print(const wk_tensor *x)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    const char *text = wk_to_string(x);
    bool printed = text && (puts(text) >= 0 || fail(WK_ERROR_IO, "cannot write to stdout"));
    wk_scope_close(scope);
    return printed ? WK_OK : wk_error();
}
