#include "onnx_format/opaque.h"

#include <string.h>
#include <wick/copy.h>

#include "libtensor/dispatch/transfer.h"
#include "libtensor/tensor/dims.h"

typedef struct opaque_reader {
    model_reader *reader;
    arena *memory;
    const char *name;
} opaque_reader;

/* 0 where elements have no fixed size. */
static int64_t element_bits(int code)
{
    static const uint8_t others[] = {[14] = 64, 128, [17] = 8, 8, 8, 8, 4, 4, 4, 8, 2, 2};
    wk_dtype dtype = dtype_of_onnx_code(code);
    if (dtype != WK_INFER_DTYPE)
        return 8 * (int64_t)wk_dtype_size(dtype);
    return code >= 0 && code < COUNT_OF(others) ? others[code] : 0;
}

/* -1 if the shape is impossible. */
static int64_t byte_count(const WkOnnx__Tensor *stored)
{
    int64_t bits = element_bits(stored->data_type);
    for (size_t d = 0; d < stored->n_dims; d++) {
        if (stored->dims[d] < 0 || __builtin_mul_overflow(bits, stored->dims[d], &bits))
            return -1;
    }
    return bits / 8 + (bits % 8 != 0);
}

/* They are read as a vector of bytes, with the checks that any tensor gets. */
static bool read_bytes(const opaque_reader *self, WkOnnx__Tensor *tensor)
{
    int64_t size = byte_count(tensor);
    WkOnnx__Tensor vector = *tensor;
    vector.data_type = onnx_dtype_code(WK_UINT8);
    vector.dims = &size;
    vector.n_dims = 1;
    stored_span span;
    if (vector.raw_data.len == sizeof span) {
        memcpy(&span, vector.raw_data.data, sizeof span);
        span.dtype = WK_INFER_DTYPE;
        vector.raw_data.data = (uint8_t *)&span;
    }
    wk_tensor *bytes = arena_retain(self->memory, read_tensor(self->reader, &vector, self->name));
    if (bytes)
        tensor->raw_data = (ProtobufCBinaryData){(size_t)size, bytes->data};
    return bytes;
}

static WkOnnx__Tensor *read_dense(const opaque_reader *self, const WkOnnx__Tensor *stored)
{
    WkOnnx__Tensor *tensor = stored ? arena_copy(self->memory, stored, 1, sizeof *stored) : NULL;
    if (!tensor)
        return NULL;
    tensor->has_raw_data =
        stored->data_location != 0 || stored->raw_data.len == sizeof(stored_span);
    if (!tensor->has_raw_data)
        tensor->raw_data.len = 0;
    else if (!read_bytes(self, tensor))
        return NULL;
    tensor->has_data_location = false;
    tensor->n_external_data = 0;
    tensor->string_data =
        without_terminators(self->memory, stored->string_data, stored->n_string_data);
    return tensor;
}

static WkOnnx__SparseTensor *read_sparse(const opaque_reader *self,
                                         const WkOnnx__SparseTensor *stored)
{
    WkOnnx__SparseTensor *tensor =
        stored ? arena_copy(self->memory, stored, 1, sizeof *stored) : NULL;
    if (tensor) {
        tensor->values = read_dense(self, stored->values);
        tensor->indices = read_dense(self, stored->indices);
    }
    return tensor;
}

const WkOnnx__Attribute *read_opaque(model_reader *reader, arena *memory,
                                     const WkOnnx__Attribute *stored, const char *name)
{
    const opaque_reader self = {reader, memory, name};
    WkOnnx__Attribute *copy = arena_copy(memory, stored, 1, sizeof *stored);
    if (!copy)
        return NULL;
    copy->tensor = read_dense(&self, stored->tensor);
    copy->sparse_tensor = read_sparse(&self, stored->sparse_tensor);
    copy->tensors = arena_allocate(memory, stored->n_tensors, sizeof(void *));
    copy->sparse_tensors = arena_allocate(memory, stored->n_sparse_tensors, sizeof(void *));
    for (size_t i = 0; i < stored->n_tensors && !failed(); i++)
        copy->tensors[i] = read_dense(&self, stored->tensors[i]);
    for (size_t i = 0; i < stored->n_sparse_tensors && !failed(); i++)
        copy->sparse_tensors[i] = read_sparse(&self, stored->sparse_tensors[i]);
    return failed() ? NULL : copy;
}

/* With room for `size` bytes, which are zero. */
static WkOnnx__Tensor *new_tensor(arena *memory, int code, const int64_t *sizes, int rank,
                                  int64_t size)
{
    WkOnnx__Tensor tensor = WK_ONNX__TENSOR__INIT;
    tensor.dims = arena_copy(memory, sizes, (size_t)rank, sizeof *sizes);
    tensor.n_dims = (size_t)rank;
    tensor.has_data_type = tensor.has_raw_data = true;
    tensor.data_type = code;
    tensor.raw_data = (ProtobufCBinaryData){(size_t)size, arena_allocate(memory, (size_t)size, 1)};
    return failed() ? NULL : arena_copy(memory, &tensor, 1, sizeof tensor);
}

const WkOnnx__Attribute *pack_nibbles(arena *memory, wk_tensor *x, int code)
{
    WkOnnx__Attribute holder = WK_ONNX__ATTRIBUTE__INIT;
    const wk_tensor *dense = on_host(wk_contiguous(x));
    holder.tensor = new_tensor(memory, code, x->sizes, x->rank, ceil_div(x->numel, 2));
    if (!dense || !holder.tensor)
        return NULL;
    int lowest = code == ONNX_INT4 ? -8 : 0;
    for (int64_t i = 0; i < x->numel; i++) {
        int64_t value = x->dtype == dtype_to_read(code)
                            ? load_integer(x->dtype, (const char *)dense->data + i)
                            : INT64_MAX;
        if (value < lowest || value > lowest + 15)
            return fail_null(
                WK_ERROR_DTYPE, "a tensor of %s was given values that are not %s from %d to %d",
                onnx_dtype_name(code), wk_dtype_name(dtype_to_read(code)), lowest, lowest + 15);
        holder.tensor->raw_data.data[i / 2] |= (uint8_t)(((uint64_t)value & 15) << (i % 2 * 4));
    }
    return arena_copy(memory, &holder, 1, sizeof holder);
}

const WkOnnx__Attribute *pack_sparse(arena *memory, wk_tensor *x)
{
    static const char zero[sizeof(int64_t)];
    const wk_tensor *dense = on_host(wk_contiguous(x));
    if (!dense)
        return NULL;
    const char *elements = dense->data;
    int64_t size = element_size(x), count = 0;
    for (int64_t i = 0; i < x->numel; i++)
        count += memcmp(elements + i * size, zero, (size_t)size) != 0;
    WkOnnx__SparseTensor sparse = WK_ONNX__SPARSE_TENSOR__INIT;
    sparse.dims = arena_copy(memory, x->sizes, (size_t)x->rank, sizeof *x->sizes);
    sparse.n_dims = (size_t)x->rank;
    sparse.values = new_tensor(memory, onnx_dtype_code(x->dtype), &count, 1, count * size);
    sparse.indices =
        new_tensor(memory, onnx_dtype_code(WK_INT64), &count, 1, count * (int64_t)sizeof count);
    if (!sparse.values || !sparse.indices)
        return NULL;
    for (int64_t i = 0, place = 0; place < count; i++) {
        if (memcmp(elements + i * size, zero, (size_t)size) == 0)
            continue;
        memcpy(sparse.values->raw_data.data + place * size, elements + i * size, (size_t)size);
        memcpy(sparse.indices->raw_data.data + place++ * (int64_t)sizeof i, &i, sizeof i);
    }
    WkOnnx__Attribute holder = WK_ONNX__ATTRIBUTE__INIT;
    holder.sparse_tensor = arena_copy(memory, &sparse, 1, sizeof sparse);
    return failed() ? NULL : arena_copy(memory, &holder, 1, sizeof holder);
}
