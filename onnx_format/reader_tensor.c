/* The elements of stored tensors: in the model's file, in lists of numbers, or in another file. */
#include <stdlib.h>
#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"
#include "onnx_format/data_checksum.h"
#include "onnx_format/external_file.h"

enum {
    LOCATION_EXTERNAL = 1
};

const char *onnx_dtype_name(int64_t code)
{
    static const char *const others[] = {[8] = "string",
                                         [14] = "complex64",
                                         "complex128",
                                         [17] = "float8e4m3fn",
                                         "float8e4m3fnuz",
                                         "float8e5m2",
                                         "float8e5m2fnuz",
                                         "uint4",
                                         "int4",
                                         "float4e2m1",
                                         "float8e8m0",
                                         "uint2",
                                         "int2"};
    if (dtype_of_onnx_code(code) != WK_INFER_DTYPE)
        return wk_dtype_name(dtype_of_onnx_code(code));
    return code > 0 && code < COUNT_OF(others) && others[code] ? others[code] : "undefined";
}

wk_dtype dtype_to_read(int64_t code)
{
    if (is_nibble_type(code))
        return code == ONNX_INT4 ? WK_INT8 : WK_UINT8;
    return dtype_of_onnx_code(code);
}

static const char *external_entry(const WkOnnx__Tensor *stored, const char *key)
{
    for (size_t i = 0; i < stored->n_external_data; i++) {
        if (strcmp(text_or_empty(stored->external_data[i]->key), key) == 0)
            return stored->external_data[i]->value;
    }
    return NULL;
}

static bool read_external_number(const WkOnnx__Tensor *stored, const char *key, const char *name,
                                 int64_t *number)
{
    enum {
        MOST_DIGITS = 18
    };
    const char *text = external_entry(stored, key);
    if (!text)
        return true;
    size_t length = strspn(text, "0123456789");
    if (length == 0 || length > MOST_DIGITS || text[length])
        return fail(WK_ERROR_FORMAT, "the external data of \"%s\" has the %s \"%.100s\"", name, key,
                    text);
    *number = strtoll(text, NULL, 10);
    return true;
}

static bool check_stored_size(const wk_tensor *x, int64_t size, int64_t needed, const char *unit,
                              const char *name)
{
    return size == needed ||
           fail(WK_ERROR_FORMAT,
                "the tensor \"%s\" holds %" PRId64 " %s, but its shape %s of %s needs %" PRId64,
                name, size, unit, SHAPE_TEXT(x), wk_dtype_name(x->dtype), needed);
}

static bool allocate_charged(model_reader *reader, wk_tensor *x)
{
    return charge_bytes(reader, x->numel, element_size(x)) && tensor_allocate(x, false);
}

static bool read_span(model_reader *reader, const file_reader *file, stored_span span, wk_tensor *x,
                      const char *name)
{
    if (span.dtype != WK_INFER_DTYPE && span.dtype != x->dtype)
        return fail(WK_ERROR_FORMAT, "the %s tensor \"%s\" holds %s numbers",
                    wk_dtype_name(x->dtype), name, wk_dtype_name(span.dtype));
    if (!check_stored_size(x, span.size, x->numel * element_size(x), "bytes", name) ||
        !file_check_span(file, span.offset, span.size) || !allocate_charged(reader, x) ||
        !file_read_at(file, span.offset, x->data, span.size))
        return false;
    uint8_t *bytes = x->data;
    for (int64_t i = 0; x->dtype == WK_BOOL && i < x->numel; i++)
        bytes[i] = bytes[i] != 0;
    return true;
}

static bool read_external(model_reader *reader, const WkOnnx__Tensor *stored, wk_tensor *x,
                          const char *name)
{
    stored_span span = {0, x->numel * element_size(x), WK_INFER_DTYPE};
    wk_scope *scope = wk_scope_open();
    const file_reader *file = open_external(reader, external_entry(stored, "location"), name);
    bool ok = file && read_external_number(stored, "offset", name, &span.offset) &&
              read_external_number(stored, "length", name, &span.size) &&
              read_span(reader, file, span, x, name) &&
              check_data_checksum(stored, x->data, (size_t)span.size, file, name);
    wk_scope_close(scope);
    return ok;
}

/* Only wick writes a model that has these. */
static bool read_loose(model_reader *reader, const WkOnnx__Tensor *stored, wk_tensor *x,
                       const char *name)
{
    int64_t place = 0;
    if (!read_external_number(stored, "offset", name, &place))
        return false;
    ProtobufCBinaryData elements = reader->loose->elements.items[place];
    if (!reader->loose->are_lent)
        return allocate_charged(reader, x) && memcpy(x->data, elements.data, elements.len);
    storage *memory = scope_adopt(storage_wrap(elements.data, elements.len, NULL, NULL));
    if (memory)
        tensor_attach(x, memory, 0, x->strides);
    return memory;
}

typedef struct number_list {
    const void *items;
    size_t count;
    wk_dtype dtype;
} number_list;

static number_list list_for(const WkOnnx__Tensor *stored, wk_dtype dtype)
{
    switch (dtype) {
    case WK_FLOAT32:
        return (number_list){stored->float_data, stored->n_float_data, dtype};
    case WK_FLOAT64:
        return (number_list){stored->double_data, stored->n_double_data, dtype};
    case WK_INT64:
        return (number_list){stored->int64_data, stored->n_int64_data, dtype};
    case WK_UINT32:
    case WK_UINT64:
        return (number_list){stored->uint64_data, stored->n_uint64_data, WK_UINT64};
    default:
        return (number_list){stored->int32_data, stored->n_int32_data, WK_INT32};
    }
}

/* The half types are listed as their bits. */
static bool read_list(model_reader *reader, const WkOnnx__Tensor *stored, wk_tensor *x,
                      const char *name)
{
    number_list list = list_for(stored, x->dtype);
    if (!check_stored_size(x, (int64_t)list.count, x->numel, "numbers", name) ||
        !allocate_charged(reader, x))
        return false;
    if (list.dtype == x->dtype && x->numel > 0)
        memcpy(x->data, list.items, list.count * wk_dtype_size(list.dtype));
    for (int64_t i = 0; list.dtype != x->dtype && i < x->numel; i++)
        store_integer(
            is_half(x->dtype) ? WK_UINT16 : x->dtype, (char *)x->data + i * element_size(x),
            load_integer(list.dtype, (const char *)list.items + i * dtypes[list.dtype].size));
    return true;
}

static wk_tensor *describe_stored(int64_t code, const int64_t *sizes, size_t rank, const char *name)
{
    if (dtype_to_read(code) == WK_INFER_DTYPE)
        return fail_null(WK_ERROR_UNSUPPORTED,
                         "the tensor \"%s\" has the element type %s, which wick lacks", name,
                         onnx_dtype_name(code));
    if (rank > WK_MAX_DIMS)
        return fail_null(WK_ERROR_UNSUPPORTED, "the tensor \"%s\" has %zu dimensions, more than %d",
                         name, rank, WK_MAX_DIMS);
    wk_dims shape = dims_from(sizes, (int)rank);
    int64_t bytes = 16;
    for (int d = 0; d < shape.count; d++) {
        if (shape.items[d] < 0 ||
            __builtin_mul_overflow(bytes, max_int64(shape.items[d], 1), &bytes))
            return fail_null(WK_ERROR_FORMAT, "the tensor \"%s\" has the impossible shape %s", name,
                             DIMS_TEXT(shape));
    }
    return tensor_describe(dtype_to_read(code), shape.items, shape.count);
}

static bool read_elements(model_reader *reader, const WkOnnx__Tensor *stored, wk_tensor *x,
                          const char *name)
{
    if (stored->data_location == LOCATION_EXTERNAL)
        return (reader->loose ? read_loose : read_external)(reader, stored, x, name);
    stored_span span;
    if (stored->raw_data.len != sizeof span)
        return read_list(reader, stored, x, name);
    memcpy(&span, stored->raw_data.data, sizeof span);
    return read_span(reader, reader->file, span, x, name);
}

/* Each stored byte holds two elements, the first in its low half. */
static bool read_nibbles(model_reader *reader, const WkOnnx__Tensor *stored, wk_tensor *x,
                         const char *name)
{
    wk_tensor *packed = tensor_describe(WK_UINT8, (const int64_t[]){ceil_div(x->numel, 2)}, 1);
    if (!packed || !read_elements(reader, stored, packed, name) || !allocate_charged(reader, x))
        return false;
    const uint8_t *pairs = packed->data;
    int sign = x->dtype == WK_INT8 ? 8 : 0;
    for (int64_t i = 0; i < x->numel; i++)
        ((int8_t *)x->data)[i] = (int8_t)(((pairs[i / 2] >> (i % 2 * 4) & 15) ^ sign) - sign);
    wk_drop(packed);
    return true;
}

wk_tensor *read_tensor(model_reader *reader, const WkOnnx__Tensor *stored, const char *name)
{
    wk_tensor *x = describe_stored(stored->data_type, stored->dims, stored->n_dims, name);
    if (x && is_nibble_type(stored->data_type))
        return read_nibbles(reader, stored, x, name) ? x : NULL;
    return x && read_elements(reader, stored, x, name) ? x : NULL;
}

/* The place in `x` of a sparse tensor's value, given as that or as coordinates; -1 if outside. */
static int64_t sparse_place(const wk_tensor *x, const wk_tensor *indices, int64_t which)
{
    const int64_t *items = indices->data;
    if (indices->rank == 1)
        return items[which] >= 0 && items[which] < x->numel ? items[which] : -1;
    int64_t place = 0;
    for (int d = 0; d < x->rank; d++) {
        int64_t index = items[which * x->rank + d];
        if (index < 0 || index >= x->sizes[d])
            return -1;
        place += index * x->strides[d];
    }
    return place;
}

wk_tensor *read_sparse_tensor(model_reader *reader, const WkOnnx__SparseTensor *stored,
                              const char *name)
{
    if (!stored->values || !stored->indices)
        return fail_null(WK_ERROR_FORMAT, "the sparse tensor \"%s\" lacks its values or indices",
                         name);
    wk_tensor *x = describe_stored(stored->values->data_type, stored->dims, stored->n_dims, name);
    const wk_tensor *values = x ? read_tensor(reader, stored->values, name) : NULL;
    const wk_tensor *indices = values ? read_tensor(reader, stored->indices, name) : NULL;
    if (!indices || !allocate_charged(reader, x))
        return NULL;
    wk_dims expected =
        indices->rank == 1 ? WK_DIMS(values->numel) : WK_DIMS(values->numel, x->rank);
    bool valid = indices->dtype == WK_INT64 && dims_equal(shape_of(indices), expected);
    int64_t size = element_size(x);
    memset(x->data, 0, (size_t)(x->numel * size));
    for (int64_t i = 0; valid && i < values->numel; i++) {
        int64_t place = sparse_place(x, indices, i);
        valid = place >= 0;
        if (valid)
            memcpy((char *)x->data + place * size, (const char *)values->data + i * size,
                   (size_t)size);
    }
    return valid ? x
                 : fail_null(
                       WK_ERROR_FORMAT,
                       "the indices of the sparse tensor \"%s\" do not fit its values and shape",
                       name);
}
